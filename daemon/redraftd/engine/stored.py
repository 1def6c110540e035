"""The one encoding of what is kept in Kafka: a version byte, a checksum, and MessagePack under LZ4.

An array is stored with its type, and a table column by column, which compresses better. Columns are matched
by name when it is opened, so that a later version can add one.
"""

from typing import Any, TypeVar
from zlib import crc32

import cramjam
import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError

T = TypeVar("T")
VERSION = 1


def _encode_array(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{type(array)} cannot be stored")
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    return array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _decode_array(_: type, value: Any) -> Array:
    if not isinstance(value, dict):
        return _column(*value).copy()
    columns = {name: _column(*column) for name, column in value.items()}
    (length,) = {len(column) for column in columns.values()}
    table = np.empty(length, [(name, column.dtype, column.shape[1:]) for name, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return table


def _column(kind: str, shape: list[int], data: bytes) -> Array:
    return np.frombuffer(data, kind).reshape(shape)


_encode = msgspec.msgpack.Encoder(enc_hook=_encode_array).encode


def dump(value: Any) -> bytes:
    body = cramjam.lz4.compress_block(_encode(value))
    return b"".join((bytes([VERSION]), crc32(body).to_bytes(4), body))


def load(data: bytes, shape: type[T] | Any) -> T:
    body = memoryview(data)[5:]
    if data[:1] != bytes([VERSION]):
        raise RedraftError(
            f"The stored state is not of version {VERSION}. Was it written by a newer Redraft?"
        )
    if data[1:5] != crc32(body).to_bytes(4):
        raise RedraftError("The stored state is damaged: its checksum does not match.")
    try:
        return msgspec.msgpack.decode(cramjam.lz4.decompress_block(body), type=shape, dec_hook=_decode_array)
    except (cramjam.DecompressionError, msgspec.DecodeError) as error:
        raise RedraftError(f"The stored state is damaged: {error}.") from None


def upgraded(table: Array, columns: np.dtype[Any]) -> Array:
    current = np.zeros(len(table), columns)
    for name in set(table.dtype.names or ()) & set(columns.names or ()):
        current[name] = table[name]
    return current
