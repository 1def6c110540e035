"""Classifiers whose fit is too costly to repeat for each record.

What predicts is a function of the summary, built when it is first asked for. Records that come one at a time
wait beside the summary until they would grow it by the share `refresh`, so a stream of n records costs about
log n fits. The waiting records are saved too, so a restart changes no answer.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, Self

import msgspec

from redraft.algebra.batch import Batch
from redraft.algebra.monoid import require
from redraft.classifiers import _records
from redraft.classifiers._online import Online
from redraft.classifiers._waiting import FOREST, LIMIT, ROOM, USED, Waiting
from redraft.compiled import Array

Refresh = Annotated[
    float,
    msgspec.Meta(ge=0, le=1, description="On a stream, refit when the records have grown by this share."),
]
MAX_WAITING = 8192  # bounds the buffer, and so how stale a fit can be


class BufferedSummary(msgspec.Struct):
    waiting: Waiting = msgspec.field(default_factory=Waiting)


class Deferred(Online):
    """Its summary extends `BufferedSummary`, and its options include `refresh`."""

    _fitted: Any = None
    _most_absorbed = 1 << 17  # records at a time, which bounds the memory for learning a table

    @abstractmethod
    def _absorb(self, words: Array) -> None:
        """Take packed records into the summary, leaving `words` as it is."""

    @abstractmethod
    def _merge(self, other: Self) -> None:
        """Take in all but the waiting records of `other`."""

    @abstractmethod
    def _fitted_records(self) -> float:
        """How many records a fit would use."""

    @abstractmethod
    def _fit(self) -> Any:
        """What predicts. It has `nbytes`."""

    @abstractmethod
    def _check_summary(self) -> None:
        """As `check`, for all but the waiting records."""

    def _limit(self) -> float:
        """A record with this key or a greater one would change nothing."""
        return _records.NO_LIMIT

    @property
    def fitted(self) -> Any:
        if self._fitted is None:
            fit = self._fit()
            if self._fitted is None:  # or another thread's came first, and a kernel may be reading it
                self._fitted = fit
        return self._fitted

    @cached_property
    def _header(self) -> Array:
        """That of the waiting records, with this model's schedule."""
        self._schedule(_records.totals(self.summary.waiting.words)[1])
        header: Array = self.summary.waiting.header
        return header

    def _schedule(self, room_taken: int) -> None:
        """Say which records bring on the next fit."""
        header, room = self.summary.waiting.header, self._fitted_records() * self.options.refresh
        header[ROOM], header[LIMIT] = int(min(max(room, 1), MAX_WAITING)) - room_taken, int(self._limit())

    def _forget_fit(self) -> None:
        self.summary.waiting.header[FOREST], self._fitted = 0, None

    def _begin(self, summary: Any) -> None:
        super()._begin(summary)
        self._forget_fit()  # the summary may have been another model's

    def _flush(self) -> None:
        waiting = self.summary.waiting
        if waiting.header[USED]:
            self._absorb(waiting.words)
            waiting.header[USED] = 0
        self._schedule(0)
        self._forget_fit()

    def _pack(self, batch: Batch, first: int, room: int) -> tuple[Array, Array, int, int]:
        return _records.pack(*batch.rows[:3], *batch[1:], first, self._limit(), room)

    def learn(self, batch: Batch) -> None:
        if self.summary.waiting.header[USED]:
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
        if len(words := other.summary.waiting.words):
            self._absorb(words)
        self._flush()

    def renumber(self, numbers: Array) -> None:
        _records.renumber(self.summary.waiting.words, numbers)
        self._forget_fit()

    def memory_bytes(self) -> int:
        """Of the waiting records and the fit."""
        return int(self.summary.waiting.nbytes + (0 if self._fitted is None else self._fitted.nbytes))

    def canonical(self) -> Any:
        twin = self.copy()
        twin._flush()
        return twin.summary

    def check(self) -> None:
        _records.check(self.summary.waiting.words)
        self._check_summary()
        require(self._header[ROOM] > 0, "too many of its records are waiting")
