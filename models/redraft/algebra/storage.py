"""The stored form of a model: MessagePack with a version, holding only numbers, text and arrays."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self, TypeVar, get_origin
from uuid import uuid4

import msgspec
import numpy as np

from redraft.errors import RedraftError
from redraft.features.rows import CELL

T = TypeVar("T")
MAGIC = b"redraft model 1\n"
_DTYPES: dict[str, np.dtype[Any]] = {dtype.str: dtype for dtype in (CELL, *map(np.dtype, "?bBhHiIlLqQfd"))}


class Stored(ABC):
    """A model with a stored form, which files and other processes both get."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes) -> Self: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        write(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except OSError as error:
            raise RedraftError(f"Cannot read {path}: {error.strerror}.") from None
        except RedraftError as error:
            raise RedraftError(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)


def encode(value: Any) -> bytes:
    return MAGIC + msgspec.msgpack.encode(value, enc_hook=_flatten)


def decode(data: bytes, shape: type[T]) -> T:
    if not data.startswith(MAGIC):
        if data.startswith(MAGIC[:-2]):
            raise RedraftError(
                "This model was saved in another format. Open it with the version that saved it."
            )
        raise RedraftError("This is not a saved Redraft model.")
    return unpack(memoryview(data)[len(MAGIC) :], shape)


def unpack(data: Any, shape: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(data, type=shape, dec_hook=_restore)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise damaged(str(error)) from None


def damaged(cause: str) -> RedraftError:
    return RedraftError(f"The saved model is damaged: {cause.rstrip('.')}.")


def write(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a failure leaves the old file."""
    draft = path.parent / f".{uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise RedraftError(f"Cannot write {path}: {error.strerror}.") from None


def _flatten(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.str in _DTYPES:
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "stored"):  # an object that stands for an array
        return value.stored()
    if hasattr(value, "to_bytes"):
        return value.to_bytes()
    raise RedraftError(f"A model that holds a {type(value).__name__} cannot be saved.")


def _restore(shape: Any, value: Any) -> Any:
    shape = get_origin(shape) or shape
    if hasattr(shape, "from_stored"):
        return shape.from_stored(_restore(np.ndarray, value))
    if shape is not np.ndarray:
        return shape.from_bytes(msgspec.convert(value, bytes))
    dtype, sizes, data = msgspec.convert(value, tuple[str, list[int], bytes])
    if dtype not in _DTYPES:
        raise ValueError("an array has an unknown type")
    return np.frombuffer(data, _DTYPES[dtype]).reshape(sizes).copy()
