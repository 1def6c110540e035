"""What a model learns from."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from redraft.compiled import Array
from redraft.features.frames import BARE, as_record, as_rows, as_table, cut, length, select
from redraft.features.records import MAX_FIELDS, PACK_ERRORS, from_records, pack, unpack
from redraft.features.rows import BOOLEAN, Rows, Value
from redraft.parsing.decimals import doubles
from redraft.parsing.numbers import LONG
from redraft.pool import NO_CLASS

__all__ = [
    "BARE",
    "LEARN",
    "Batch",
    "NumericTable",
    "as_columns",
    "as_dictionaries",
    "as_record",
    "as_rows",
    "as_table",
    "chosen_runs",
    "grouping",
    "length",
    "one_row",
    "owners",
    "packed",
    "select",
]

LEARN = np.ones(1, bool)  # `Batch.learn` for one record
_FEW_RECORDS = 256  # a smaller table is not worth a path of its own
_unpack = lru_cache(1)(unpack)  # a record is mostly predicted and then learned


class Batch(NamedTuple):
    rows: Rows
    label: Array  # int64: a class number, or NO_CLASS
    seq: Array  # int64: the record's number in its stream, for seeds and samples
    learn: Array  # bool: whether `Monoid.run` learns the record after answering it

    @classmethod
    def of(cls, rows: Rows, label: Array | None = None, start: int = 0) -> "Batch":
        """Records to learn, numbered from `start`. Given labels, one without a class is not learned."""
        seq = np.arange(start, start + rows.size)
        if label is None:
            return cls(rows, np.full(rows.size, NO_CLASS), seq, np.ones(rows.size, bool))
        length(rows, label)
        return cls(rows, label, seq, label != NO_CLASS)

    @classmethod
    def asking(cls, rows: Rows) -> "Batch":
        """Records that are only answered."""
        return cls.of(rows, np.full(rows.size, NO_CLASS))

    @property
    def size(self) -> int:
        return len(self.seq)

    def cut(self, first: int, end: int) -> "Batch":
        """Consecutive records, without copying their cells."""
        if end - first == len(self.seq):
            return self
        rows = cut(self.rows, first, end)
        return Batch(rows, self.label[first:end], self.seq[first:end], self.learn[first:end])

    def take(self, index: Array) -> "Batch":
        return Batch(self.rows.take(index), self.label[index], self.seq[index], self.learn[index])

    def learned(self) -> "Batch":
        """Only the records to learn."""
        return self if self.learn.all() else self.take(np.flatnonzero(self.learn))

    @property
    def edges(self) -> Array:
        """For `Monoid.run_each`, with one model."""
        return np.array([0, self.size])

    def groups(self, keys: Array) -> Iterator[tuple[Array, "Batch"]]:
        """For each distinct key, the positions of its records and those records, in order."""
        order, edges = grouping(keys)
        grouped = self.take(order) if len(edges) > 2 else self
        for first, end in pairwise(edges.tolist()):
            yield order[first:end], grouped.cut(first, end)


def grouping(*keys: Array) -> tuple[Array, Array]:
    """The stable order that sorts records by these keys, and the edges of the runs that agree in them all."""
    order = np.lexsort(keys[::-1])
    is_edge = np.zeros(len(order) + 1, bool)
    is_edge[0] = is_edge[-1] = True
    for key in keys:
        ordered = key[order]
        is_edge[1:-1] |= ordered[1:] != ordered[:-1]
    return order, np.flatnonzero(is_edge)


def owners(edges: Array) -> Array:
    """For each record, the number of the run that it lies in."""
    return np.arange(len(edges) - 1).repeat(edges[1:] - edges[:-1])


def chosen_runs(edges: Array, is_chosen: Array) -> tuple[Array, Array]:
    """The records of some of the runs, and those runs' edges among them."""
    sizes = edges[1:] - edges[:-1]
    return np.flatnonzero(is_chosen.repeat(sizes)), np.concatenate(([0], sizes[is_chosen].cumsum()))


def as_dictionaries(rows: Rows) -> list[dict[str, Value]]:
    """Every `Rows.record`, with no Python work for each value."""
    name, text, number = (rows.cells[column] for column in ("name", "text", "number"))
    symbols, is_text, is_boolean = np.empty(len(rows.hashes), object), text >= 0, text == BOOLEAN
    for symbol in np.flatnonzero(np.bincount(np.concatenate((name, text[is_text])))).tolist():
        symbols[symbol] = rows.symbol(symbol)
    values = number.astype(object)
    values[is_text], values[is_boolean] = symbols[text[is_text]], number[is_boolean] != 0
    pairs = zip(symbols[name].tolist(), values.tolist(), strict=True)
    return [dict(islice(pairs, size)) for size in np.diff(rows.start).tolist()]


def packed(x: Any) -> bytes | None:
    """One record, for a kernel to `unpack`. None if it cannot be packed."""
    try:
        return pack([x if type(x) is dict else as_record(x)])
    except PACK_ERRORS:
        return None


def one_row(x: Any) -> Rows:
    if data := packed(x):
        rows, faults = _unpack(data)
        if not faults[0]:
            return rows
    return from_records([as_record(x)])  # which says what is wrong


class NumericTable(NamedTuple):
    """A table that holds only numbers."""

    names: list[str]
    values: Array  # float64 and read-only, a row for each name; NaN where missing

    def take(self, records: Array) -> "NumericTable":
        values = self.values.take(records, axis=1)
        values.flags.writeable = False
        return NumericTable(self.names, values)


def as_columns(data: Any) -> NumericTable | None:
    """A large NumPy or pandas table of plain numbers, by column. None for anything else."""
    if (
        not (isinstance(data, np.ndarray) or hasattr(data, "iloc"))
        or data.ndim not in (1, 2)
        or len(data) < _FEW_RECORDS
    ):
        return None
    framed = hasattr(data, "columns")
    if not all(
        isinstance(t, np.dtype) and t.kind in "iuf" for t in (data.dtypes if framed else [data.dtype])
    ):
        return None
    names = [BARE] if data.ndim == 1 else list(map(str, data.columns if framed else range(data.shape[1])))
    if not 0 < len(set(names)) == len(names) <= MAX_FIELDS:
        return None
    kinds = list(data.dtypes if framed else [data.dtype])
    if framed and len(set(kinds)) > 1 and any(kind.kind == "f" and kind.itemsize < 8 for kind in kinds):
        return None  # each would be widened as it is, not as it prints
    values = np.ascontiguousarray(doubles(np.asarray(data).T)).reshape(len(names), -1)
    if any(kind.kind != "f" for kind in kinds) and (abs(values) >= LONG).any():
        return None
    values.flags.writeable = False
    return NumericTable(names, values)
