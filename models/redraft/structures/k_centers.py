"""k-centers by farthest-first traversal (Gonzalez, 1985), over one point from each cell of a grid.

Cells are cubes whose side is a power of two, and each keeps the first point that fell in it. When there are
too many, the side doubles. Every record is within twice the best radius, plus a cell's diagonal, of a centre.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from redraft.algebra.batch import LEARN, Batch, as_rows, one_row
from redraft.algebra.floats import Floats
from redraft.algebra.monoid import Monoid, Settings, require
from redraft.compiled import Array
from redraft.features.rows import Rows, hash_texts
from redraft.structures._grid import COARSEST, FINEST, MAX_FIELDS, Grid, Space, thin

Centre = dict[str, float] | None


class KCenters(Monoid):
    """Picks k records so that every record is near one of them.

    >>> model = KCenters(k=2).learn_many([0, 1, 2, 10, 11])
    >>> model.centres(), model.predict_one(8)
    ([{'x': 0.0}, {'x': 11.0}], 1)
    """

    kind = "k-centers"
    numbered = False
    publishes = "centre"
    examples = ({}, {"k": 2, "capacity": 3, "units": {"x": 0.5, "y": 2}})
    _grid: Grid | None = None

    class Options(Settings, frozen=True):
        k: Annotated[int, msgspec.Meta(ge=1, le=4096, description="How many centres.")] = 8
        units: Annotated[
            dict[str, Annotated[float, msgspec.Meta(ge=1e-100, le=1e100)]] | None,
            msgspec.Meta(
                description="The fields to use, each with its unit of distance. Unset: all numbers."
            ),
        ] = None
        capacity: Annotated[int, msgspec.Meta(ge=1, le=10**6, description="The most cells kept.")] = 1024

        def __post_init__(self) -> None:
            if self.capacity < self.k:
                raise ValueError(f"capacity ({self.capacity}) must be at least k ({self.k})")

    class Summary(msgspec.Struct):
        fields: dict[str, float] = {}  # each with its first value, which stands in for a missing one
        points: Array = msgspec.field(default_factory=lambda: np.empty((0, 0)))  # NaN where missing
        level: int = FINEST  # a cell's side is 2 ** level

    @property
    def grid(self) -> Grid:
        if self._grid is None:
            summary, options = self.summary, self.options
            coming = [name for name in options.units or () if name not in summary.fields]
            first = np.array(list(summary.fields.values()), float)
            space = Space(hash_texts([*summary.fields, *coming]), first, self._weights(), not options.units)
            self._grid = Grid(summary.points, space, summary.level, options.k, options.capacity)
        return self._grid

    def _weights(self) -> Array:
        units = self.options.units
        return np.array([1 / units[name] if units else 1.0 for name in self.summary.fields])

    def _thin(self, points: Array, level: int) -> None:
        self.summary.points, self.summary.level = thin(points, self._weights(), level, self.options.capacity)
        self._grid = None

    def _take(self, fields: dict[str, float], points: Array, level: int) -> None:
        """Take in points with these fields, each given with its first value."""
        summary = self.summary
        for name, first in fields.items():
            if len(summary.fields) < MAX_FIELDS and name in (self.options.units or fields):
                summary.fields.setdefault(name, first)
        held, width = summary.points.shape
        both = np.full((held + len(points), len(summary.fields)), np.nan)
        both[:held, :width] = summary.points
        columns = dict(zip(fields, points.T, strict=True))
        for column, name in enumerate(summary.fields):
            both[held:, column] = columns.get(name, np.nan)
        self._thin(both, max(summary.level, level))

    def _walk(self, rows: Rows, learn: Array, row: int, nearest: Array, answers: list[Centre] | None) -> None:
        """From `row` to the end of `learn`, add to `answers` if there are any, and learn where `learn`."""
        while row < len(learn):
            grid = self.grid
            chosen = [] if answers is None else grid.chosen()
            end, new_field = grid.walk(rows, learn, row, nearest)
            if answers is not None:
                numbers = nearest[row:end].tolist()
                named = {
                    number: self._named(chosen[number]) if number >= 0 else None for number in set(numbers)
                }
                answers += map(named.__getitem__, numbers)
            self.summary.points, row = grid.points[: grid.size], end
            if new_field:
                record = {
                    name: float(x) for name, x in rows.record(end - 1).items() if not isinstance(x, str)
                }
                self._take(record, np.array([list(record.values())]), FINEST)
            elif grid.size > self.options.capacity:
                self._thin(self.summary.points, self.summary.level)

    def learn(self, batch: Batch) -> None:
        self._walk(batch.rows, np.ones(batch.size, bool), 0, np.empty(batch.size, np.int64), None)

    def merge(self, other: Self) -> None:
        self._take(other.summary.fields, other.summary.points, other.summary.level)

    def run(self, batch: Batch) -> list[Centre]:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> list[Centre]:
        answers, nearest = list[Centre](), np.empty(batch.size, np.int64)
        for model, (first, end) in zip(models, pairwise(edges.tolist()), strict=True):
            model._walk(batch.rows, batch.learn[:end], first, nearest, answers)
        return answers

    def answer(self, rows: Rows) -> list[Centre]:
        """The nearest centre to each record. None if there is none, or the record has no field in use."""
        return self.run(Batch.asking(rows))

    def _named(self, point: int) -> dict[str, float]:
        """One of the grid's centres, as a record that the caller may keep."""
        records = self.grid.records
        if point not in records:
            values = zip(self.summary.fields, self.grid.points[point].tolist(), strict=True)
            records[point] = {name: x for name, x in values if x == x}
        return records[point].copy()

    def centres(self) -> list[dict[str, float]]:
        """Up to k of the records, each the farthest from those before it."""
        return [self._named(point) for point in self.grid.chosen()]

    def predict_many(self, X: Any) -> Array:
        """For each record, the place of the nearest among `centres`, or -1."""
        if (columns := Floats.of(X := self._named_table(X))) and len(self.summary.points):
            return self.grid.answer_floats(columns)
        return self.grid.answer(as_rows(X))

    def predict_one(self, x: Any) -> int | None:
        number = int(self.grid.answer(one_row(self._named_record(x)))[0])
        return number if number >= 0 else None

    def _learn_one(self, x: Any, y: Any) -> None:
        self._walk(one_row(x), LEARN, 0, np.empty(1, np.int64), None)
        self.records += 1

    def check(self) -> None:
        summary = self.summary
        points, fields = summary.points, summary.fields
        require(
            len(points) <= self.options.capacity and points.shape[1] == len(fields), "its points do not fit"
        )
        require(
            FINEST <= summary.level <= COARSEST and not np.isinf(points).any(), "its grid is out of range"
        )
        require(fields.keys() <= (self.options.units or fields).keys(), "it has a field without a unit")
        require(np.isfinite(list(fields.values())).all(), "a field's first value is not finite")

    def memory_bytes(self) -> int:
        grid = self._grid
        return int(grid.points.nbytes + grid.slots.nbytes if grid else self.summary.points.nbytes)

    def describe(self) -> dict[str, Any]:
        side = 0.0 if self.summary.level == FINEST else 2.0**self.summary.level
        return {"centres": self.centres(), "cells": len(self.summary.points), "cell_side": side}
