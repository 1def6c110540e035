"""A tree of one test, derived from counts by field, bin and class.

A bin holds the floats that agree in their leading bits, so bins need no scale. A field with too many bins
gives up one more bit. How many it has given up depends only on the set of values seen, never on their order.
"""

from typing import Any, Self

import msgspec
import numpy as np

from redraft.algebra.monoid import Settings, require
from redraft.classifiers import _records
from redraft.classifiers._deferred import BufferedSummary, Refresh
from redraft.classifiers._records import columns_of, table_of
from redraft.classifiers._sorting import sort
from redraft.classifiers._splitting import BinCount, Bins, lay_out, list_ranks, scratch_for, split
from redraft.classifiers._tree_models import TreeModel
from redraft.classifiers._trees import CHILD, CLASSES, plant_shares
from redraft.compiled import Array, inner, int64, kernel
from redraft.compiled.lanes import LANES
from redraft.parsing.chars import unsigned
from redraft.pool import MAX_CLASSES

NAME, LOW, HIGH, LABEL, COUNT, COLUMNS = range(6)  # an entry: the least and greatest of a class in a bin
MAX_FIELDS = 1024  # of more than this, those with the least hashes are kept


class DecisionStump(TreeModel):
    """The best single threshold or equality.

    >>> stump = DecisionStump().learn_many([{"x": 1}, {"x": 2}, {"x": 8}], ["low", "low", "high"])
    >>> stump.predict_one({"x": 6})
    'high'
    """

    kind = "decision-stump"
    numbered = False
    examples = ({}, {"bins": 2, "refresh": 1})
    _most_absorbed = 4096  # so that their values are sorted within the processor's cache

    class Options(Settings, frozen=True):
        bins: BinCount = 256
        refresh: Refresh = 0.25

    class Summary(BufferedSummary):
        totals: Array = msgspec.field(default_factory=lambda: np.empty(0))  # records of each class
        entries: Array = msgspec.field(default_factory=lambda: np.empty((0, COLUMNS)))  # by name and value

    def _fitted_records(self) -> float:
        return float(self.summary.totals.sum())

    def _absorb(self, words: Array) -> None:
        self._add(*_entries(words))

    def _merge(self, other: Self) -> None:
        self._add(other.summary.totals, other.summary.entries)

    def _add(self, totals: Array, entries: Array) -> None:
        summary = self.summary
        both = np.zeros(max(len(totals), len(summary.totals)))
        for part in totals, summary.totals:
            both[: len(part)] += part
        summary.totals, summary.entries = both, _merged(summary.entries, entries, self.options.bins)

    def _fit(self) -> Array:
        return _fit(self.summary.totals, self.summary.entries)

    def memory_bytes(self) -> int:
        return super().memory_bytes() + int(self.summary.entries.nbytes)

    def renumber(self, numbers: Array) -> None:
        super().renumber(numbers)
        summary = self.summary
        summary.totals = np.bincount(numbers[: len(summary.totals)], summary.totals).astype(float)
        summary.entries[:, LABEL] = numbers[summary.entries[:, LABEL].astype(np.int64)]

    def canonical(self) -> Any:
        summary = super().canonical()
        return np.trim_zeros(summary.totals, "b"), summary.entries[np.lexsort(summary.entries.T)]

    def _check_summary(self) -> None:
        totals, entries = self.summary.totals, self.summary.entries
        require(entries.shape[1] == COLUMNS and np.isfinite(entries).all(), "its bins have the wrong shape")
        names = np.concatenate(([0], entries[:, NAME], [_records.NO_LIMIT]))
        require((np.diff(names) >= 0).all(), "its bins are out of order")
        require(np.isfinite(totals).all() and (totals >= 0).all(), "its totals are out of range")
        require((entries[:, LABEL] < len(totals)).all(), "a bin has an unknown class")
        _records.check_counts(entries[:, LABEL], entries[:, COUNT])


@kernel
def _entries(words: Array) -> tuple[Array, Array]:
    """How many packed records each class has, and an entry for each cell, in order of name and of value."""
    table, classes = table_of(words), int64(0)
    totals, columns = np.zeros(MAX_CLASSES), columns_of(table)
    owner = np.empty(len(table.value), np.int32)
    for record in range(len(table.label)):
        for cell in range(unsigned(table.start[record]), unsigned(table.start[record + 1])):
            owner[cell] = record
        totals[table.label[record]] += table.times[record]
        classes = max(classes, table.label[record] + 1)
    names, fields = np.empty(len(table.names)), np.empty(len(table.names), np.int32)
    for place in range(len(names)):
        names[place], fields[place] = table.names[place], place
    sort(names, fields)
    entries, to = np.empty((len(table.value), COLUMNS)), unsigned(0)
    for place in range(len(fields)):
        f = fields[place]
        for at in range(unsigned(columns.edges[f]), unsigned(columns.edges[f + 1])):
            value, record = columns.values[at], unsigned(owner[unsigned(columns.cells[at])])
            entries[to, NAME], entries[to, LOW], entries[to, HIGH] = names[place], value, value
            entries[to, LABEL], entries[to, COUNT] = table.label[record], table.times[record]
            to += unsigned(1)
    return totals[:classes], entries


@kernel
def _merged(ours: Array, theirs: Array, most: int) -> Array:
    """Both sides' entries, with at most `most` bins for a field. All are in order of name and value."""
    both, size = np.empty((len(ours) + len(theirs), COLUMNS)), int64(0)
    scratch = np.empty(MAX_CLASSES, np.int64)
    a = b = int64(0)
    for _ in range(MAX_FIELDS):
        name = min(ours[a, NAME] if a < len(ours) else np.inf, theirs[b, NAME] if b < len(theirs) else np.inf)
        if name == np.inf:
            break
        a_end, b_end, end = _end_of(ours, a, name), _end_of(theirs, b, name), size
        while a < a_end or b < b_end:
            if b == b_end or (a < a_end and ours[unsigned(a), LOW] <= theirs[unsigned(b), LOW]):
                _copy(ours, a, both, end)
                a += 1
            else:
                _copy(theirs, b, both, end)
                b += 1
            end += 1
        size = _combine(both, size, end, _coarsened(both, size, end, most, scratch), scratch)
    return both[:size].copy()


@kernel
def _fit(totals: Array, entries: Array) -> Array:
    histogram, bins = _histogram(entries, len(totals))
    tree, ranks = np.zeros((3, CLASSES + len(totals))), np.empty(len(bins.low) // LANES, np.int64)
    for label in range(len(totals)):
        tree[0, CLASSES + label] = totals[label]
    if len(totals) > 1:
        list_ranks(bins, ranks)
        split(tree, 0, 1, histogram, ranks, bins, scratch_for(bins, len(totals)), 1.0)
    return plant_shares(tree[: 3 if tree[0, CHILD] else 1], bins.names)


@kernel
def _histogram(entries: Array, classes: int) -> tuple[Array, Bins]:
    """The weights of the classes in each bin, as `split` takes them, and the bins."""
    names, sizes = np.empty(len(entries), np.int64), np.empty(len(entries))
    rank = np.empty(len(entries), np.int64)  # of each entry's bin within its field
    fields = end = int64(0)
    while end < len(entries):
        begin, end = end, _end_of(entries, end, entries[end, NAME])
        dropped, rank[begin], count = _spanned(entries, begin, end), 0, 0
        for i in range(begin + 1, end):
            count += int(_differing(entries[unsigned(i - 1), LOW], entries[unsigned(i), LOW]) > dropped)
            rank[unsigned(i)] = count
        names[fields], sizes[fields], fields = entries[begin, NAME], count + 1, fields + 1
    bins = lay_out(names[:fields], sizes[:fields])
    histogram, low, high, f = np.zeros((classes, len(bins.low))), bins.low, bins.high, -1
    for b in range(len(low)):
        low[b], high[b] = np.inf, -np.inf
    for i in range(len(entries)):
        f += i == 0 or entries[i, NAME] != entries[unsigned(i - 1), NAME]
        b = unsigned(bins.first[f] + LANES * rank[i])
        low[b], high[b] = min(low[b], entries[i, LOW]), max(high[b], entries[i, HIGH])
        histogram[unsigned(int(entries[i, LABEL])), b] += entries[i, COUNT]
    return histogram, bins


@inner
def _end_of(entries: Array, at: int, name: float) -> int:
    while at < len(entries) and entries[unsigned(at), NAME] == name:
        at += 1
    return at


@inner
def _copy(source: Array, at: int, target: Array, to: int) -> None:
    for column in range(COLUMNS):
        target[unsigned(to), column] = source[unsigned(at), column]


@inner
def _differing(a: float, b: float) -> np.uint64:
    """The bits in which two floats differ. They share a bin if those are all among the bits given up."""
    return np.uint64(np.float64(a).view(np.uint64) ^ np.float64(b).view(np.uint64))


@inner
def _length(bits: np.uint64) -> int:
    """As `int.bit_length`. With no two ones together, the bits cannot round up to a power of two."""
    sparse = np.float64(bits & ~(bits >> np.uint64(1)))
    return max((int64(np.float64(sparse).view(np.int64)) >> 52) - 1022, 0)


@inner
def _mask(length: int) -> np.uint64:
    return ~np.uint64(0) >> np.uint64(64 - length) if length else np.uint64(0)


@inner
def _spanned(entries: Array, begin: int, end: int) -> np.uint64:
    """A mask of the fewest bits that a field must give up, so that none of its entries spans two bins."""
    bits = np.uint64(0)
    for i in range(unsigned(begin), unsigned(end)):
        bits |= _differing(entries[i, LOW], entries[i, HIGH])
    return _mask(_length(bits))


@inner
def _coarsened(entries: Array, begin: int, end: int, most: int, parted: Array) -> np.uint64:
    """As `_spanned`, but also so that the field has at most `most` bins."""
    for length in range(65):
        parted[length] = 0  # how many neighbours join when this many bits are given up
    for i in range(begin + 1, end):
        parted[unsigned(_length(_differing(entries[unsigned(i - 1), LOW], entries[unsigned(i), LOW])))] += 1
    bins, length = 1, 64
    while length and bins + parted[length] <= most:
        bins, length = bins + parted[length], length - 1
    return _mask(length) | _spanned(entries, begin, end)


@inner
def _combine(entries: Array, begin: int, end: int, dropped: np.uint64, latest: Array) -> int:
    """Leave a field one entry for each bin and class, in place, and return where those end."""
    for label in range(len(latest)):
        latest[label] = -1  # the class's last entry so far
    size = opened = begin  # the latter is where the bin's entries start
    for i in range(begin, end):
        low, label = entries[unsigned(i), LOW], unsigned(int(entries[unsigned(i), LABEL]))
        if _differing(entries[unsigned(opened), LOW], low) > dropped:
            opened = size
        if latest[label] < opened:
            _copy(entries, i, entries, size)
            latest[label], size = size, size + 1
        else:
            to = unsigned(latest[label])
            entries[to, HIGH] = max(entries[to, HIGH], entries[unsigned(i), HIGH])
            entries[to, COUNT] += entries[unsigned(i), COUNT]
    return size
