"""Items with sizes, kept largest first: the summary behind bin packing and scheduling."""

from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np

from redraft.algebra.batch import BARE, Batch
from redraft.algebra.monoid import Monoid, Settings, require
from redraft.compiled import Array
from redraft.features.rows import NUMBER


class Item(NamedTuple):
    record: int  # its number among all the records learned, from 0
    size: float


class ItemOptions(Settings):
    field: Annotated[str, msgspec.Meta(description="The field that holds an item's size.")] = BARE


class Items(Monoid):
    class Summary(msgspec.Struct):
        sizes: Array = msgspec.field(default_factory=lambda: np.empty(0))
        records: Array = msgspec.field(default_factory=lambda: np.empty(0, np.int64))
        seen: int = 0  # records, with a usable size or without

    def learn(self, batch: Batch) -> None:
        rows = batch.rows
        sizes = rows.keep(rows.cells["text"] == NUMBER).numbers(self.options.field)
        usable = np.flatnonzero(sizes >= 0)
        self._add(sizes[usable], usable, batch.size)

    def merge(self, other: Self) -> None:
        self._add(other.summary.sizes, other.summary.records, other.summary.seen)

    def _add(self, sizes: Array, records: Array, seen: int) -> None:
        summary = self.summary
        sizes = np.concatenate((summary.sizes, sizes))
        order = np.argsort(-sizes, kind="stable")  # a merge sort, which is linear on sorted runs
        records = np.concatenate((summary.records, records + summary.seen))
        self.summary = self.Summary(sizes[order], records[order], summary.seen + seen)

    def items(self, most: int | None = None) -> list[Item]:
        """Largest first, and in order of arrival among equals."""
        return list(map(Item, self.summary.records[:most].tolist(), self.summary.sizes[:most].tolist()))

    def check(self) -> None:
        sizes, records = self.summary.sizes, self.summary.records
        require(len(sizes) == len(records) <= self.summary.seen, "its items do not match its records")
        require(
            np.isfinite(sizes).all() and (np.diff(sizes, append=0) <= 0).all(), "its sizes are out of order"
        )

    def describe(self) -> dict[str, Any]:
        return {"items": len(self.summary.sizes), "skipped": self.summary.seen - len(self.summary.sizes)}
