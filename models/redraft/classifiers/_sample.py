"""A bottom-k sample: the records whose hashes are least.

The least of a union are among the least of its parts, so samples merge exactly, however a stream was split.
"""

from typing import Annotated, Any, Self

import msgspec
import numpy as np

from redraft.algebra.monoid import require
from redraft.classifiers import _records
from redraft.classifiers._deferred import BufferedSummary, Deferred
from redraft.classifiers._records import COUNT, KEY, LABEL, NO_LIMIT, SIZE, WIDE, length_of, starts
from redraft.classifiers._sorting import sort
from redraft.compiled import Array, inner, kernel
from redraft.parsing.chars import unsigned

Capacity = Annotated[int, msgspec.Meta(ge=1, le=10**7, description="Keep at most this many records.")]


class Sample(msgspec.Struct):
    """Every record seen whose key is under `limit`, packed in order of key. Equal records share a count."""

    words: Array = msgspec.field(default_factory=lambda: np.empty(0))
    limit: float = NO_LIMIT

    @property
    def complete(self) -> bool:
        return self.limit == NO_LIMIT

    def counts(self) -> Array:
        counts: Array = self.words[starts(self.words) + COUNT]
        return counts

    def add(self, words: Array, capacity: int, limit: float = NO_LIMIT, key: int = KEY) -> None:
        """Take in packed records, which are all there were with keys under `limit`.

        `key` says which word of their headers is to be their key.
        """
        self.words, self.limit = _merged(self.words, words, key, capacity, min(self.limit, limit))

    def check(self) -> None:
        _records.check(self.words)
        require(0 <= self.limit <= NO_LIMIT, "its sample's limit is out of range")


@kernel
def _merged(ours: Array, theirs: Array, key: int, capacity: int, limit: float) -> tuple[Array, float]:
    first = starts(theirs)
    keys, order = np.empty(len(first)), np.empty(len(first), np.int32)
    for record in range(len(first)):
        keys[record], order[record] = theirs[first[record] + key], record
    sort(keys, order)
    most = min(len(ours) + len(theirs), max(capacity, 1024) * length_of(WIDE))
    kept = np.empty(_rounded(most))
    end, limit = _least(ours, theirs, first, keys, order, kept[:most], capacity, limit)
    return kept[:end] if 4 * end >= 3 * most else kept[:end].copy(), limit  # which frees the rest


@inner
def _rounded(length: int) -> int:
    """Up to one of a few sizes, so that what one tenant's sample frees fits another's."""
    unit = 1
    while 4 * unit < length:
        unit *= 2
    return (length + unit - 1) // unit * unit


@inner
def _least(
    ours: Array,
    theirs: Array,
    first: Array,
    keys: Array,
    order: Array,
    kept: Array,
    capacity: int,
    limit: float,
) -> tuple[int, float]:
    """Copy both sides' records in order of key until a limit is met. Those with one key stay or go together.

    Theirs begin at `first`, and `keys` are theirs in `order`. Returns where `kept` ends, and its limit.
    """
    at = taken = end = count = 0
    run = 0  # where the records with the latest key begin
    while at < len(ours) or taken < len(keys):
        if taken == len(keys) or (at < len(ours) and ours[at + KEY] <= keys[taken]):
            record, key = ours[at:], ours[at + KEY]
            at += length_of(int(record[SIZE]))
        else:
            record, key = theirs[first[order[taken]] :], keys[taken]
            taken += 1
        if key >= limit:
            break
        if end and key != kept[run + KEY]:
            run = end
        twin = run
        while twin < end and kept[twin + LABEL] != record[LABEL]:
            twin += length_of(int(kept[twin + SIZE]))
        if twin < end:
            kept[twin + COUNT] += record[COUNT]
            continue
        length = length_of(int(record[SIZE]))
        if count == capacity or end + length > len(kept):
            return run, key
        for offset in range(length):
            kept[unsigned(end + offset)] = record[offset]
        kept[end + KEY] = key
        end += length
        count += 1
    return end, limit


class Sampled(Deferred):
    """A classifier that is fitted to a sample. Its options include `capacity`."""

    class Summary(BufferedSummary):
        sample: Sample = msgspec.field(default_factory=Sample)

    def _samples(self) -> list[Sample]:
        return [self.summary.sample]

    def _limit(self) -> float:
        return float(self.summary.sample.limit)

    def _fitted_records(self) -> float:
        return _records.totals(self._samples()[0].words)[0]

    def _absorb(self, words: Array) -> None:
        self.summary.sample.add(words, self.options.capacity)

    def _merge(self, other: Self) -> None:
        self.summary.sample.add(other.summary.sample.words, self.options.capacity, other.summary.sample.limit)

    def renumber(self, numbers: Array) -> None:
        super().renumber(numbers)
        for sample in self._samples():
            _records.renumber(sample.words, numbers)

    def _check_summary(self) -> None:
        for sample in self._samples():
            sample.check()

    def memory_bytes(self) -> int:
        return super().memory_bytes() + sum([sample.words.nbytes for sample in self._samples()])

    def describe(self) -> dict[str, Any]:
        sample = self._samples()[0]
        return {"kept": len(sample.counts()), "sampled": not sample.complete}
