"""The packed records that wait for a model's next fit, where a kernel can add to them."""

from typing import Any, Self

import numpy as np

from redraft.compiled import Array

# The header. ROOM is how many more records come before the next fit, and LIMIT is what their keys must be
# under. The buffer at the address WORDS has CAPACITY words. FOREST is the address of the fit, or 0.
ROOM, LIMIT, USED, CAPACITY, WORDS, FOREST, FACTS = range(7)


class Waiting:
    """Only the records are saved. The model sets ROOM, LIMIT and FOREST."""

    __slots__ = ("_buffer", "header")

    def __init__(self) -> None:
        self.header, self._buffer = np.zeros(FACTS, np.int64), np.empty(0)

    @property
    def words(self) -> Array:
        return self._buffer[: self.header[USED]]

    @property
    def nbytes(self) -> int:
        return self._buffer.nbytes

    def reserve(self, more: int) -> None:
        words = self.words
        self._buffer = np.empty(len(words) + more)
        self._buffer[: len(words)] = words
        self.header[CAPACITY], self.header[WORDS] = len(self._buffer), self._buffer.ctypes.data

    def extend(self, words: Array) -> None:
        used = self.header.item(USED)
        if used + len(words) > len(self._buffer):
            self.reserve(len(words) + used // 4)
        self._buffer[used : used + len(words)] = words
        self.header[USED] = used + len(words)

    def to_bytes(self) -> bytes:
        return self.words.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        waiting = cls()
        waiting.extend(np.frombuffer(data))
        return waiting

    def __deepcopy__(self, memo: Any) -> Self:
        return self.from_bytes(self.to_bytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Waiting) and self.to_bytes() == other.to_bytes()
