"""A weighted sample of labelled records, which merges and is bounded in bytes.

Thinning keeps each record with some chance and divides its weight by that chance (Horvitz and Thompson). So
after any merging and thinning, a weighted sum over the sample is an unbiased estimate of that sum over all.
"""

from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np

from redraft.compiled import Array, kernel, leaf
from redraft.features.rows import BOOLEAN, CELL, Rows
from redraft.pool import NO_CLASS

RECORD = np.dtype(
    [
        ("tenant", np.uint64),  # the hash of its name
        ("arrived", np.int64),  # its number among all the records that its holder has been given
        ("seq", np.int64),  # within its tenant, for a correction to find it by
        ("weight", np.float64),  # the records that it stands for
        ("costs", np.float32, 2),  # as in `Steps`
        ("surprise", np.float32),  # how far its probability was from its label
        ("label", np.bool_),
        ("flagged", np.bool_),  # the expert's rule fires
    ]
)
CORRECTION = np.dtype([("tenant", np.uint64), ("seq", np.int64), ("label", np.int8)])  # a label, or NO_CLASS
DULLEST = 0.15  # how likely an obvious record is to stay, beside a surprising one. Less makes weights jumpy.
LONGEST = 32 << 10  # bytes in a record. A longer one would take the place of a hundred, and is left out.
_CELL_BYTES = CELL.itemsize


class Sample(msgspec.Struct, frozen=True):
    records: np.ndarray  # of RECORD
    rows: Rows  # with only the symbols that they use

    @staticmethod
    def of(records: Array, rows: Rows) -> "Sample":
        whole = Sample(records, rows)
        return whole.where(whole.sizes() <= LONGEST)

    @staticmethod
    def merged(samples: Sequence["Sample"]) -> "Sample":
        if len(samples) < 2:
            return samples[0] if samples else EMPTY
        parts = [sample.rows for sample in samples]
        cells = _concatenated([part.cells for part in parts])
        firsts = np.cumsum([0, *(len(part.hashes) for part in parts[:-1])], dtype=np.int32)
        shifts = firsts.repeat([len(part.cells) for part in parts])
        cells["name"] += shifts
        cells["text"] += shifts * (cells["text"] >= 0)
        rows = Rows(
            _joined_bounds([part.start for part in parts]),
            cells,
            np.concatenate([part.hashes for part in parts]),
            _joined_bounds([part.bounds for part in parts]),
            np.concatenate([part.chars for part in parts]),
        )
        return Sample(_concatenated([sample.records for sample in samples]), _compact(rows))

    @property
    def size(self) -> int:
        return len(self.records)

    @property
    def bytes(self) -> int:
        return self.records.nbytes + sum(array.nbytes for array in self.rows)

    def check(self) -> None:
        """Raises ValueError unless kernels can walk it. For a sample that comes from outside."""
        records, (start, cells, hashes, bounds, chars) = self.records, self.rows
        if not (
            [(one.dtype, one.ndim) for one in (records, *self.rows)]
            == [(one.dtype, 1) for one in (EMPTY.records, *EMPTY.rows)]
            and _divides(start, len(records), len(cells))
            and _divides(bounds, len(hashes), len(chars))
            and ((cells["name"] >= 0) & (cells["name"] < len(hashes))).all()
            and ((cells["text"] >= BOOLEAN) & (cells["text"] < len(hashes))).all()
            and ((records["weight"] >= 1) & (records["weight"] < 1e18)).all()
            and ((records["surprise"] >= 0) & (records["surprise"] <= 1)).all()
            and np.isfinite(cells["number"]).all()
        ):
            raise ValueError("a sample of records is impossible")

    def sizes(self) -> Array:
        """About the bytes of each record, if it shared no symbol."""
        _measure(self.rows, sizes := np.zeros(self.size, np.int64))
        return sizes

    def where(self, kept: Array) -> "Sample":
        return self.take(np.flatnonzero(kept))

    def take(self, places: Array) -> "Sample":
        return Sample(self.records.take(places), _compact(self.rows.take(places)))

    def split(self, counts: Array) -> list["Sample"]:
        """Into runs of so many records, which share no memory. It costs far less than a `take` of each."""
        return [
            Sample(self.records[first:end].copy(), Rows(*_run_of(self.rows, first, end)))
            for first, end in pairwise(_bounds(counts).tolist())
        ]

    def corrected(self, corrections: Array) -> tuple["Sample", float]:
        """With the last CORRECTION of each record, and the weight of the records that changed."""
        places = np.flatnonzero(np.isin(self.records["seq"], corrections["seq"]))
        if not len(places):
            return self, 0.0
        given = {(tenant, seq): label for tenant, seq, label in corrections.tolist()}
        records, labels = self.records.copy(), self.records["label"].astype(np.int8)
        for place, key in zip(places.tolist(), records[["tenant", "seq"]][places].tolist(), strict=True):
            labels[place] = given.get(key, labels[place])
        changed = labels != records["label"]
        records["label"], records["surprise"][changed] = labels == 1, 1 - records["surprise"][changed]
        return Sample(records, self.rows).where(labels != NO_CLASS), float(records["weight"] @ changed)

    def thinned(self, most: int, most_bytes: int, seed: int, worth: Array | float = 1.0) -> "Sample":
        """At most so many records and bytes. Surprising ones stay, and those of more `worth`."""
        if self.size <= most and self.bytes <= most_bytes:
            return self
        wanted = min(most, self.size * most_bytes // self.bytes, self.size - 1)
        sizes = self.records["weight"] * (DULLEST + np.sqrt(self.records["surprise"])) * worth
        # Priority sampling (Duffield, Lund and Thorup): the first priority left out gives the chances.
        priorities = sizes / (1 - np.random.default_rng(seed).random(self.size))
        bar = np.partition(priorities, self.size - wanted - 1)[self.size - wanted - 1]
        kept = priorities > bar
        sample = self.where(kept)
        sample.records["weight"] *= np.maximum(bar / sizes[kept], 1)
        worth = np.broadcast_to(worth, self.size)[kept]
        return sample.thinned(most, most_bytes, seed + 1, worth) if wanted else sample


def records_of(labels: Array, flagged: Array, costs: Array, probabilities: Array) -> Array:
    """Each as a RECORD that stands for itself, with no tenant yet."""
    records = np.zeros(len(labels), RECORD)
    records["weight"], records["label"], records["flagged"], records["costs"] = 1, labels == 1, flagged, costs
    records["surprise"] = abs(records["label"] - probabilities)
    return records


def _concatenated(arrays: list[Array]) -> Array:
    """As bytes, since NumPy would copy structures a field at a time."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def _bounds(lengths: Array) -> Array:
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def _joined_bounds(parts: list[Array]) -> Array:
    """Of several arrays laid end to end, each of which has these bounds."""
    seams = np.cumsum([len(part) for part in parts[:-1]]) - 1
    return _bounds(np.delete(np.diff(np.concatenate(parts)), seams))


def _divides(bounds: Array, parts: int, length: int) -> bool:
    return (
        len(bounds) == parts + 1
        and (bounds[0], bounds[-1]) == (0, length)
        and bool((np.diff(bounds) >= 0).all())
    )


def _compact(rows: Rows) -> Rows:
    """With each symbol that is used once, in the order of their hashes. The cells are changed in place."""
    used = np.zeros(len(rows.hashes), bool)
    _mark(rows.cells, used)
    symbols = np.flatnonzero(used)
    hashes, firsts, numbers = np.unique(rows.hashes[symbols], return_index=True, return_inverse=True)
    renumbered = np.zeros(len(rows.hashes), np.int32)
    renumbered[symbols] = numbers
    _renumber(rows.cells, renumbered)
    starts, lengths = rows.bounds[symbols[firsts]], np.diff(rows.bounds)[symbols[firsts]]
    bounds = _bounds(lengths)
    chars = rows.chars[np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(lengths)]
    return Rows(rows.start, rows.cells, hashes, bounds, chars)


@kernel
def _run_of(rows: Rows, first: int, end: int) -> tuple[Array, Array, Array, Array, Array]:
    """The arrays of consecutive rows, with only the symbols that they use, in the same order."""
    offset, used = rows.start[first], np.zeros(len(rows.hashes), np.bool_)
    start, cells = np.empty(end - first + 1, np.int64), np.empty(rows.start[end] - offset, CELL)
    for row in range(len(start)):
        start[row] = rows.start[first + row] - offset
    for at in range(len(cells)):
        cells[at] = rows.cells[offset + at]
    _mark(cells, used)
    numbers, count, size = np.empty(len(used), np.int32), 0, 0
    for symbol in range(len(used)):
        numbers[symbol] = count
        count += used[symbol]
        size += used[symbol] * (rows.bounds[symbol + 1] - rows.bounds[symbol])
    _renumber(cells, numbers)
    hashes, bounds, chars = (
        np.empty(count, np.uint64),
        np.zeros(count + 1, np.int64),
        np.empty(size, np.uint8),
    )
    for symbol in range(len(used)):
        if used[symbol]:
            number, length = numbers[symbol], rows.bounds[symbol + 1] - rows.bounds[symbol]
            hashes[number], bounds[number + 1] = rows.hashes[symbol], bounds[number] + length
            for at in range(length):
                chars[bounds[number] + at] = rows.chars[rows.bounds[symbol] + at]
    return start, cells, hashes, bounds, chars


@leaf
def _measure(rows: Rows, sizes: Array) -> None:
    for row in range(len(sizes)):
        for at in range(rows.start[row], rows.start[row + 1]):
            name, text = rows.cells[at].name, rows.cells[at].text
            sizes[row] += _CELL_BYTES + rows.bounds[name + 1] - rows.bounds[name]
            if text >= 0:
                sizes[row] += rows.bounds[text + 1] - rows.bounds[text]


@leaf
def _mark(cells: Array, used: Array) -> None:
    for at in range(len(cells)):
        used[cells[at].name] = True
        if cells[at].text >= 0:
            used[cells[at].text] = True


@leaf
def _renumber(cells: Array, numbers: Array) -> None:
    for at in range(len(cells)):
        cells[at].name = numbers[cells[at].name]
        if cells[at].text >= 0:
            cells[at].text = numbers[cells[at].text]


_NO_BOUNDS = np.zeros(1, np.int64)
EMPTY = Sample(
    np.zeros(0, RECORD),
    Rows(_NO_BOUNDS, np.zeros(0, CELL), np.zeros(0, np.uint64), _NO_BOUNDS, np.zeros(0, np.uint8)),
)
