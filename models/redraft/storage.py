"""The one encoding of everything stored: a version byte, a checksum, and MessagePack under LZ4.

Fields, and the columns of a table, are matched by name, so a new one with a default needs nothing more. Any
other change raises the format's version, and adds a migration. CONTRIBUTING.md has the steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, get_origin
from zlib import crc32

import cramjam
import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError

T = TypeVar("T")

# Turns data of one version into the next version's, and returns any other data as it is.
Migration = Callable[[bytes], bytes]

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]  # with room to grow within a kernel's int64

_HEADER_BYTES = 5  # the version and the checksum
_NUMERIC = {np.dtype(code).str for code in "?bBhHiIqQefd"}  # an array of any other type could hold pointers


class Unrecognised(RedraftError):
    """The data is in no known format, or its checksum does not match."""


@dataclass(frozen=True)
class Format(Generic[T]):
    name: str  # as errors call it, such as "saved model"
    shape: type[T] | Any  # what msgspec decodes it to
    version: int = 1
    migrations: Sequence[Migration] = ()  # oldest first

    def dump(self, value: T) -> bytes:
        return pack(self.version, value)

    def copied(self, value: T) -> "Copied":
        return Copied(len(encoded := encode(value)), partial(_compressed, self.version, encoded))

    def load(self, data: bytes) -> T:
        return self.unpacked(data)()

    def unpacked(self, data: bytes) -> Callable[[], T]:
        """The half of `load` that releases the GIL, and so gains from a thread. The result does the rest."""
        try:
            if (version := version_of(data)) != self.version:
                for migrate in self.migrations:
                    data = migrate(data)
                version = version_of(data)
            if version == self.version:
                return partial(self._decoded, _decompressed(data))
        except (ValueError, RecursionError, cramjam.DecompressionError) as error:
            raise self.damaged(str(error)) from None
        if version is None:
            raise Unrecognised(f"The {self.name} is damaged: its checksum does not match.")
        raise RedraftError(
            f"The {self.name} is of version {version}, and this Redraft reads up to {self.version}. "
            "Run the version that wrote it, or a later one."
        )

    def _decoded(self, body: memoryview) -> T:
        try:
            value: T = decode(body, self.shape)
        except (ValueError, RecursionError) as error:
            raise self.damaged(str(error)) from None
        return value

    def damaged(self, cause: str) -> RedraftError:
        return RedraftError(f"The {self.name} is damaged: {cause.rstrip('.')}.")


class Copied(NamedTuple):
    """The quick half of `Format.dump`. The value may change from now on, and any thread can do the rest."""

    size: int  # in memory
    dump: Callable[[], bytes]

    @classmethod
    def of(cls, data: bytes) -> "Copied":
        """With nothing left to do."""
        return cls(len(data), lambda: data)


def pack(version: int, value: Any) -> bytes:
    return _compressed(version, encode(value))


def _compressed(version: int, encoded: bytes) -> bytes:
    body = cramjam.lz4.compress_block(encoded)
    return b"".join((bytes([version]), crc32(body).to_bytes(4), body))


def version_of(data: bytes) -> int | None:
    """None unless `pack` wrote this data and it is whole."""
    is_whole = data[1:_HEADER_BYTES] == crc32(memoryview(data)[_HEADER_BYTES:]).to_bytes(4)
    return data[0] if is_whole else None


def unpacked_bytes(data: bytes) -> int:
    """What `unpack` would allocate, as LZ4's own header states it. It is 0 for data of another encoding."""
    return 0 if version_of(data) is None else _stated_bytes(data)


def unpack(data: bytes, shape: Any = Any) -> Any:
    """With no shape, it gives plain lists and dicts, which is what a migration works on."""
    return decode(_decompressed(data), shape)


def _decompressed(data: bytes) -> memoryview:
    body = np.empty(_stated_bytes(data), np.uint8).data  # a `msgspec.Raw` over cramjam's own buffer crashes
    return body[: cramjam.lz4.decompress_block_into(memoryview(data)[_HEADER_BYTES:], body)]


def _stated_bytes(data: bytes) -> int:
    return int.from_bytes(data[_HEADER_BYTES : _HEADER_BYTES + 4], "little")


def encode(value: Any) -> bytes:
    """Only the MessagePack, for a part of something packed. An object goes as its `to_bytes`."""
    return _ENCODER.encode(value)


def decode(body: Any, shape: Any = Any) -> Any:
    """Raises ValueError."""
    return msgspec.msgpack.decode(body, type=shape, dec_hook=_decode_object)


def with_columns(table: Array, columns: np.dtype[Any]) -> Array:
    """A stored table in today's columns. One that it lacks is zero."""
    current = np.zeros(len(table), columns)
    for name in set(table.dtype.names or ()) & set(columns.names or ()):
        current[name] = table[name]
    return current


def _encode_object(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and (value.dtype.names or value.dtype.str in _NUMERIC):
        return _encode_array(value)
    if hasattr(value, "to_bytes"):
        return value.to_bytes()
    raise RedraftError(f"A {type(value).__name__} like {value!r:.40} cannot be stored.")


def _decode_object(shape: Any, value: Any) -> Any:
    shape = get_origin(shape) or shape
    if hasattr(shape, "from_bytes"):
        return shape.from_bytes(msgspec.convert(value, bytes))
    return _decode_array(value)


def _encode_array(array: Array) -> Any:
    """An array goes with its type, and a table column by column, which compresses better."""
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    return array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _decode_array(value: Any) -> Array:
    if not isinstance(value, dict):
        return _column(*value).copy()
    columns = {name: _column(*column) for name, column in value.items()}
    (length,) = {len(column) for column in columns.values()}
    table = np.empty(length, [(name, column.dtype, column.shape[1:]) for name, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return table


def _column(kind: str, shape: list[int], data: bytes) -> Array:
    if kind not in _NUMERIC:
        raise ValueError("an array has an unknown type")
    return np.frombuffer(data, kind).reshape(shape)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_encode_object)
