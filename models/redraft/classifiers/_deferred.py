"""Classifiers whose fit is too costly to repeat for each record.

What predicts is a function of the summary, built when it is first asked for. Records that come one at a time
wait beside the summary until they would grow it by the share `refresh`, so a stream of n records costs about
log n fits. The waiting records are saved too, so a restart changes no answer.
"""

from abc import abstractmethod
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from redraft.algebra.batch import Batch
from redraft.algebra.floats import Floats
from redraft.algebra.monoid import require
from redraft.classifiers import _records
from redraft.classifiers._online import Online
from redraft.compiled import Array
from redraft.features.rows import Rows

Refresh = Annotated[
    float,
    msgspec.Meta(ge=0, le=1, description="On a stream, refit when the records have grown by this share."),
]
MAX_WAITING = 8192  # bounds the buffer, and so how stale a fit can be


class BufferedSummary(msgspec.Struct):
    waiting: bytearray = msgspec.field(default_factory=bytearray)  # packed records
    room: int = 1  # how many more come before the next fit


class Deferred(Online):
    """Its summary extends `BufferedSummary`, and its options include `refresh`."""

    _fitted: Any = None
    _most_absorbed = 1 << 17  # records at a time, which bounds the memory for learning a table

    @abstractmethod
    def _absorb(self, words: Array) -> None:
        """Take packed records into the summary."""

    @abstractmethod
    def _merge(self, other: Self) -> None:
        """Take in all but the waiting records of `other`."""

    @abstractmethod
    def _fitted_records(self) -> float:
        """How many records a fit would use."""

    @abstractmethod
    def _fit(self) -> Any:
        """Something with `answer(rows, first, end)` and `answer_floats(columns)`."""

    def _limit(self) -> float:
        """A record with this key or a greater one would change nothing."""
        return _records.NO_LIMIT

    @property
    def fitted(self) -> Any:
        if self._fitted is None:
            self._fitted = self._fit()
        return self._fitted

    def _waiting(self) -> Array:
        return np.frombuffer(self.summary.waiting).copy()

    def _flush(self) -> None:
        if self.summary.waiting:
            self._absorb(self._waiting())
            self.summary.waiting = bytearray()
        self.summary.room = int(min(max(self._fitted_records() * self.options.refresh, 1), MAX_WAITING))
        self._fitted = None

    def _pack(self, batch: Batch, first: int, room: int) -> tuple[Array, Array, int, int]:
        return _records.pack(*batch.rows[:3], *batch[1:], first, self._limit(), room)

    def learn(self, batch: Batch) -> None:
        if self.summary.waiting:
            self._flush()
        first = 0
        while first < batch.size:
            words, _, first, _ = self._pack(batch, first, min(max(MAX_WAITING, first), self._most_absorbed))
            if len(words):
                self._absorb(words)
        self._flush()

    def merge(self, other: Self) -> None:
        self._flush()
        self._merge(other)
        self.summary.waiting += other.summary.waiting
        self._flush()

    def answer(self, rows: Rows) -> Array:
        shares: Array = self.fitted.answer(rows, 0, rows.size)
        return shares

    def answer_floats(self, columns: Floats) -> Array:
        shares: Array = self.fitted.answer_floats(columns)
        return shares

    def run(self, batch: Batch) -> Array:
        answers: list[Array] = []
        self.learn_stream(batch, answers)
        return answers[0] if len(answers) == 1 else self.join(answers or [np.zeros((0, 0))])

    def learn_stream(self, batch: Batch, answers: list[Array] | None = None) -> None:
        first = 0
        while first < batch.size:
            words, rows, end, room = self._pack(batch, first, self.summary.room)
            if answers is not None:
                answers.append(self._answer_stream(batch, first, end, rows))
            elif self._fitted is not None and len(rows):
                self._add_to_fit(batch, rows)
            self.summary.waiting += words.data
            self.summary.room = room
            if room <= 0:
                self._flush()
            first = end

    def _add_to_fit(self, batch: Batch, rows: Array) -> None:
        """These rows are about to wait. A fit that can use them at once does so here."""

    def _answer_stream(self, batch: Batch, first: int, end: int, rows: Array) -> Array:
        """Answer from `first` to `end`, while `rows` join the waiting records."""
        shares: Array = self.fitted.answer(batch.rows, first, end)
        return shares

    def renumber(self, numbers: Array) -> None:
        _records.renumber(np.frombuffer(self.summary.waiting), numbers)
        self._fitted = None

    def canonical(self) -> Any:
        twin = self.copy()
        twin._flush()
        return twin.summary

    def check(self) -> None:
        require(1 <= self.summary.room <= MAX_WAITING, "its next fit is out of range")
        _records.check(self._waiting())
