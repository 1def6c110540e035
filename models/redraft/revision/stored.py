"""The saved form of one of the paper's revisers."""

import zlib
from typing import Annotated

import msgspec
import numpy as np

from redraft.compiled import Array

VERSION = 1


class Saved(msgspec.Struct, array_like=True):
    version: int
    owner: int  # a checksum of the kind and its starting point
    fields: tuple[str, ...] | None = None  # None until the first label
    overflow: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    agreed: Annotated[int, msgspec.Meta(ge=0, lt=2**62)] = 0
    weights: bytes = b""


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Saved).decode


def deflate(weights: Array) -> bytes:
    return zlib.compress(weights.astype("<i4", copy=False).data, 1)


def inflate(data: bytes, size: int) -> Array:
    """Exactly `size` weights, or ValueError."""
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(data, 4 * size + 1)
    except zlib.error as error:
        raise ValueError(error) from error
    if len(plain) != 4 * size or not stream.eof:
        raise ValueError("it has the wrong number of weights")
    return np.frombuffer(plain, "<i4").astype(np.int32)
