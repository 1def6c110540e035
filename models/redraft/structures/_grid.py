"""Points thinned by a grid, and their farthest-first centres, kept up to date point by point."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np

from redraft.algebra.floats import Floats, numeric_names
from redraft.compiled import Array, kernel, leaf
from redraft.features.rows import Rows, mix

MAX_FIELDS = 256  # keeps the default 1,024 points within 2 MB
FINEST, COARSEST = -1000, 500  # powers of two. The coarsest grid has one cell.
LARGEST = 1e150  # a greater coordinate counts as this, which keeps squares finite
_END, _NEW_FIELD, _FULL, _MOVED = range(4)  # why a walk stopped


class Space(NamedTuple):
    names: Array  # hashes of the fields in use, and then of those that are expected
    first: Array  # what stands in for a missing value
    weights: Array
    open: bool  # whether a field that is not expected comes into use


def thin(points: Array, weights: Array, level: int, capacity: int) -> tuple[Array, int]:
    """The first point in each cell of the finest grid, from `level` on, with few enough; and its level."""

    def firsts(level: int) -> Array:
        return _occupy(points, weights, 2.0**-level, _slots(len(points)))

    def fits(level: int) -> bool:
        return len(firsts(level)) <= capacity

    if len(points) > capacity and not fits(level):
        level += 1 if fits(level + 1) else bisect_left(range(level, COARSEST), True, key=fits)
    return points[firsts(level)], level


def _slots(points: int) -> Array:
    return np.zeros(2 << points.bit_length(), np.uint64)


class Grid:
    """Points with room to grow, the cells that they occupy, and their centres."""

    def __init__(self, points: Array, space: Space, level: int, k: int, capacity: int) -> None:
        self.points, self.size, self.space = points, len(points), space
        self.scale, self.k, self.capacity = 2.0**-level, k, capacity
        self._chosen: list[int] | None = None
        self.records: dict[int, dict[str, float]] = {}  # centres that the model has named, by point
        self._gaps = np.empty(0)
        self._enlarge()

    def _enlarge(self) -> None:
        points = np.empty((min(2 * self.size + 16, self.capacity + 1), self.points.shape[1]))
        points[: self.size] = self.points[: self.size]
        self.points, self.slots = points, _slots(len(points))
        _occupy(points[: self.size], self.space.weights, self.scale, self.slots)

    def chosen(self) -> list[int]:
        """The points that are centres."""
        if self._chosen is None:
            space, records = self.space, self.records
            chosen, self._placed, self._gaps = _traverse(
                self.points[: self.size], space.first, space.weights, self.k
            )
            self._chosen = chosen.tolist()
            self.records = {point: records[point] for point in self._chosen if point in records}
        return self._chosen

    def answer(self, rows: Rows) -> Array:
        nearest = np.empty(rows.size, np.int64)
        self.chosen()
        self.walk(rows, np.zeros(len(nearest), bool), 0, nearest)
        return nearest

    def answer_floats(self, columns: Floats) -> Array:
        names, first, weights, _ = self.space
        scales, bias = np.stack((0 * first, weights, first * weights), axis=1), np.zeros(len(self.chosen()))
        best = columns.best(
            numeric_names(names[: len(first)]), scales, LARGEST, self._placed.T, bias, near=True
        )
        return best.clip(-1)

    def walk(self, rows: Rows, learn: Array, row: int, nearest: Array) -> tuple[int, bool]:
        """Go on from `row` until the centres move, the grid fills or a record to learn has a new field.

        Fills `nearest` if the centres are known. Returns the next row, and whether the last had a new field.
        """
        if self.size == len(self.points):
            self._enlarge()
        watched = (
            (self.points[:0], self._gaps, 0) if self._chosen is None else (self._placed, self._gaps, self.k)
        )
        grid = self.scale, self.slots, self.points, self.size
        model: tuple[Any, ...] = (*self.space, *grid, *watched, nearest)
        end, self.size, event = _walk(*rows[:3], learn, row, *model)
        if event == _MOVED:
            self._chosen = None
        return end, event == _NEW_FIELD


@leaf
def _coordinate(value: float, missing: float, weight: float) -> float:
    return min(max((missing if np.isnan(value) else value) * weight, -LARGEST), LARGEST)


@leaf
def _claim(point: Array, weights: Array, scale: float, slots: Array) -> bool:
    """Mark the point's cell as occupied, and say whether it was free.

    Coordinates round toward zero, so that a coarse enough grid has one cell, even in many dimensions.
    """
    cell = np.uint64(1)
    for field in range(len(point)):
        x = _coordinate(point[field], 0.0, weights[field])
        corner = np.trunc(x * scale) / scale if abs(x * scale) < 2.0**53 else x
        if corner:
            cell += mix(np.float64(corner).view(np.uint64) + np.uint64(field) * np.uint64(0x9E3779B97F4A7C15))
    mask = len(slots) - 1
    slot = np.int64(cell >> np.uint64(1)) & mask
    while slots[slot] and slots[slot] != cell:
        slot = (slot + 1) & mask
    free = not slots[slot]
    slots[slot] = cell
    return free


@kernel
def _occupy(points: Array, weights: Array, scale: float, slots: Array) -> Array:
    firsts, count = np.empty(len(points), np.int64), 0
    for point in range(len(points)):
        firsts[count] = point
        count += _claim(points[point], weights, scale, slots)
    return firsts[:count]


@leaf
def _squared(placed: Array, point: int, x: Array) -> float:
    total = 0.0
    for field in range(len(x)):
        total += (placed[point, field] - x[field]) * (placed[point, field] - x[field])
    return total


@kernel
def _traverse(points: Array, first: Array, weights: Array, k: int) -> tuple[Array, Array, Array]:
    """The centres, their coordinates, and the squared distance of each from those before it."""
    placed, distance = np.empty(points.shape), np.empty(len(points))
    for point in range(len(points)):
        distance[point] = np.inf
        for field in range(len(first)):
            placed[point, field] = _coordinate(points[point, field], first[field], weights[field])
    chosen, centres, gaps = np.empty(k, np.int64), np.empty((k, len(first))), np.empty(k)
    count = farthest = 0
    while count < k and len(points) and distance[farthest] > 0:
        chosen[count], gaps[count] = farthest, distance[farthest]
        for field in range(len(first)):
            centres[count, field] = placed[farthest, field]
        farthest = 0
        for point in range(len(points)):
            distance[point] = min(distance[point], _squared(placed, point, centres[count]))
            if distance[point] > distance[farthest]:
                farthest = point
        count += 1
    return chosen[:count], centres[:count], gaps[:count]


@kernel
def _walk(
    start: Array,
    cells: Array,
    hashes: Array,
    learn: Array,
    begin: int,
    names: Array,
    first: Array,
    weights: Array,
    open_space: bool,
    scale: float,
    slots: Array,
    points: Array,
    size: int,
    centres: Array,
    gaps: Array,
    k: int,
    nearest: Array,
) -> tuple[int, int, int]:
    x = np.empty(len(first))
    for row in range(begin, len(learn)):
        point = points[size]
        for field in range(len(first)):
            point[field] = np.nan
        usable = new = False
        field = -1
        for at in range(start[row], start[row + 1]):
            if cells[at].text < 0:
                name = hashes[cells[at].name]
                field += 1  # records mostly list their fields in one order
                if field >= len(names) or names[field] != name:
                    field = 0
                    while field < len(names) and names[field] != name:
                        field += 1
                if field < len(first):
                    point[field], usable = cells[at].number, True
                elif len(first) < MAX_FIELDS:
                    new |= open_space or field < len(names)

        # A new point moves the centres only if the traversal would have chosen it at some step.
        nearest[row], least, moves = -1, np.inf, False
        if usable and k:
            for field in range(len(first)):
                x[field] = _coordinate(point[field], first[field], weights[field])
            for centre in range(len(centres)):
                moves |= least > gaps[centre]
                distance = _squared(centres, centre, x)
                if distance < least:
                    nearest[row], least = centre, distance
            moves |= len(centres) < k and least > 0
        if learn[row] and new:
            return row + 1, size, _NEW_FIELD
        if learn[row] and usable and _claim(point, weights, scale, slots):
            size += 1
            if moves or size == len(points):
                return row + 1, size, _MOVED if moves else _FULL
    return len(learn), size, _END
