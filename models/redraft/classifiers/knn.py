"""k nearest neighbours, by a scan of every point or through a kd-tree.

Numbers are standardised, and a missing one stands at the mean. Two different texts are as far apart as their
one-hot codes. Points lie in columns, so that a scan runs on vector instructions. The kd-tree is implicit:
each node is a range of points, halved by its children. Both searches give the same neighbours.
"""

from typing import Annotated, Literal

import msgspec
import numpy as np

from redraft.algebra.batch import Batch
from redraft.algebra.monoid import Settings
from redraft.classifiers._deferred import Refresh
from redraft.classifiers._records import Table, index, spread
from redraft.classifiers._sample import Capacity, Sampled
from redraft.compiled import Array, kernel, leaf
from redraft.features.rows import Rows

MAX_FIELDS = 512  # the most common are used
TREE_FIELDS = 6  # with more numbers than this, a kd-tree prunes too little to pay
LEAF = 64  # the most points in a leaf of the kd-tree
BLOCK = 512  # points whose distances are summed together
FAR = 1e6  # standard deviations: keeps squares finite
LABEL, COUNT, RANK = range(3)  # facts of a point. The lower rank wins between equal distances.
_NO_ROWS = np.empty(0, np.int64)


class Knn(Sampled):
    """A vote of the k nearest records.

    >>> model = Knn(k=1).learn_many([{"x": 0, "y": 0}, {"x": 9, "y": 9}], ["near", "far"])
    >>> model.predict_one({"x": 1, "y": 3})
    'near'
    """

    kind = "knn"
    examples = ({}, {"k": 2, "search": "naive", "capacity": 4, "refresh": 1})

    class Options(Settings):
        k: Annotated[int, msgspec.Meta(ge=1, le=1000, description="How many neighbours vote.")] = 5
        search: Annotated[
            Literal["auto", "naive", "kd-tree"],
            msgspec.Meta(description=f"`auto` takes the kd-tree for up to {TREE_FIELDS} numeric fields."),
        ] = "auto"
        scale: Annotated[bool, msgspec.Meta(description="Standardise each numeric field.")] = True
        capacity: Capacity = 4096
        refresh: Refresh = 0.125

    def _fit(self) -> "Points":
        waiting = Table.of(self._waiting())
        return Points(Table.of(self.summary.sample.words), waiting, self.summary.room, self.options)

    def _notice(self, batch: Batch, rows: Array) -> None:
        for row in rows.tolist():
            self.fitted.step(batch.rows, row, row + 1, batch.label, np.array([row]), False)

    def _answer_stream(self, batch: Batch, first: int, end: int, rows: Array) -> Array:
        shares: Array = self.fitted.step(batch.rows, first, end, batch.label, rows, True)
        return shares


class Points:
    """The sample's points, which make the tree and the scales, and then those that came since."""

    def __init__(self, table: Table, waiting: Table, room: int, options: Knn.Options) -> None:
        settled, self.k = len(table.label), options.k
        self.size = settled + len(waiting.label)
        common = np.lexsort((table.names, -np.bincount(table.field)))[:MAX_FIELDS]
        _, self.names, self.slots = index(np.array(sorted(table.names[common], key=_numbers_first), np.int64))
        self.numbers = int(np.count_nonzero(self.names & 1 == 0))
        self.labels = np.zeros((3, self.size + room))
        self.labels[LABEL, : self.size] = np.concatenate((table.label, waiting.label))
        self.labels[COUNT, : self.size] = np.concatenate((table.count, waiting.count))
        self.labels[RANK] = np.arange(self.size + room)
        self.classes = int(self.labels[LABEL].max()) + 1

        values = np.concatenate((self._columns(table), self._columns(waiting)), axis=1)
        self.scales = _scales(values[: self.numbers, :settled].copy(), table.count, options.scale)
        self.points = np.zeros((len(self.names), self.size + room), np.float32)
        _place_all(values, self.scales, self.points)
        tree = options.search == "kd-tree" or (options.search == "auto" and self.numbers <= TREE_FIELDS)
        self.edges, self.boxes = self._plant(settled, tree and self.numbers > 0)

    def _columns(self, table: Table) -> Array:
        column = index(np.concatenate((self.names, table.names)))[0][len(self.names) :]
        values = np.full((len(self.names) + 1, len(table.label)), np.nan)
        record = np.repeat(np.arange(len(table.label)), np.diff(table.start))
        values[np.minimum(column, len(self.names))[table.field], record] = table.value
        return values[:-1]

    def _plant(self, size: int, tree: bool) -> tuple[Array, Array]:
        """Order the points, and return the edges of the leaves and each node's box. Node 1 is the root."""
        edges = np.array([0, size])
        if not tree:
            return edges, np.zeros((2, 2, 0), np.float32)
        numbers, order = self.points[: self.numbers, :size], np.arange(size)
        boxes = [np.zeros((2, self.numbers, 1), np.float32)]
        while True:
            ordered = numbers.take(order, axis=1)
            low, high = (bound.reduceat(ordered, edges[:-1], axis=1) for bound in (np.minimum, np.maximum))
            boxes.append(np.stack((low, high)))
            if size <= LEAF * (len(edges) - 1):
                break
            node = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
            widest = (high - low).argmax(axis=0)[node]
            order = order[np.lexsort((ordered[widest, np.arange(size)], node))]
            edges = size * np.arange(2 * len(edges) - 1) // (2 * len(edges) - 2)
        self.points[:, :size], self.labels[:, :size] = self.points[:, order], self.labels[:, order]
        return edges, np.concatenate(boxes, axis=2).transpose(2, 0, 1).copy()

    def answer(self, rows: Rows, first: int, end: int) -> Array:
        return self.step(rows, first, end, _NO_ROWS, _NO_ROWS, True)

    def step(self, rows: Rows, first: int, end: int, label: Array, joining: Array, ask: bool) -> Array:
        """Answer each row if `ask`, and then make it a point if it is among `joining`."""
        if len(joining):
            self.classes = max(self.classes, *(number + 1 for number in label[joining].tolist()))
        shares = np.zeros((end - first, self.classes))
        index = self.names, self.slots, self.scales, self.points, self.labels, self.edges, self.boxes
        _step(*rows[:3], first, label, joining, *index, self.size, self.k * ask, shares)
        self.size += len(joining)
        return shares


def _numbers_first(name: int) -> tuple[int, int]:
    return name & 1, name


@kernel
def _scales(values: Array, count: Array, scale: bool) -> Array:
    """Each field's mean, and what its distances are divided by."""
    scales = np.empty((len(values), 2))
    for field in range(len(values)):
        n = mean = squares = 0.0
        for point in range(len(count)):
            if not np.isnan(values[field, point]):
                n += count[point]
                step = values[field, point] - mean
                mean += step * (count[point] / n)
                squares += count[point] * step * (values[field, point] - mean)
        scales[field, 0], scales[field, 1] = mean, np.sqrt(squares / n) if scale else 1.0
    return scales


@leaf
def _coordinate(value: float, field: int, scales: Array) -> float:
    if field >= len(scales):  # text: as many bits of its hash as a float32 holds
        return -1.0 if np.isnan(value) else float(int(value) & 0xFFFFFF)
    z = (value - scales[field, 0]) / scales[field, 1]
    far = FAR * FAR if scales[field, 1] == 1 else FAR
    return 0.0 if np.isnan(z) or not scales[field, 1] else float(min(max(z, -far), far))


@leaf
def _place_all(values: Array, scales: Array, points: Array) -> None:
    for field in range(len(values)):
        for point in range(values.shape[1]):
            points[field, point] = _coordinate(values[field, point], field, scales)


@kernel
def _step(
    start: Array,
    cells: Array,
    hashes: Array,
    first: int,
    label: Array,
    joining: Array,
    names: Array,
    slots: Array,
    scales: Array,
    points: Array,
    labels: Array,
    edges: Array,
    boxes: Array,
    size: int,
    k: int,
    shares: Array,
) -> None:
    values, x = np.empty(len(names)), np.empty(len(names), np.float32)
    sums, nearest, stack = np.empty(BLOCK, np.float32), np.empty((k + 1, 3)), np.empty(64, np.int64)
    joined, leaves = 0, len(edges) - 1
    for row in range(first, first + len(shares)):
        spread(cells, start[row], start[row + 1], hashes, slots, names, values)
        for field in range(len(x)):
            x[field] = _coordinate(values[field], field, scales)
        for i in range(k):
            nearest[i, 0] = nearest[i, 1] = np.inf
        # Node 0 stands for the points that are not in the tree.
        stack[0], stack[1], pending = 0, 1, 2 if k else 0
        while pending:
            pending -= 1
            node = stack[pending]
            if node and _gap(boxes, node, x) > nearest[k - 1, 0]:
                continue
            if 0 < node < leaves:
                far = int(_gap(boxes, 2 * node, x) <= _gap(boxes, 2 * node + 1, x))
                stack[pending], stack[pending + 1] = 2 * node + far, 2 * node + 1 - far
                pending += 2
                continue
            begin = edges[node - leaves] if node else edges[leaves]
            end = edges[node - leaves + 1] if node else size + joined
            for block in range(begin, end, BLOCK):
                _scan(points, labels, block, min(block + BLOCK, end), x, len(scales), sums, nearest)
        voters, wanted = 0.0, min(k, size + joined)
        for i in range(wanted):
            point = int(nearest[i, 2])
            votes = min(labels[COUNT, point], k - voters)
            shares[row - first, int(labels[LABEL, point])] += votes
            voters += votes
        for column in range(shares.shape[1] if wanted else 0):
            shares[row - first, column] /= voters
        if joined < len(joining) and joining[joined] == row:
            for field in range(len(x)):
                points[field, size + joined] = x[field]
            labels[LABEL, size + joined], labels[COUNT, size + joined] = label[row], 1
            joined += 1


@leaf
def _gap(boxes: Array, node: int, x: Array) -> float:
    """A lower bound on the squared distance to any point of a node, summed just as `_scan` sums."""
    total = np.float32(0)
    for field in range(boxes.shape[2]):
        step = max(boxes[node, 0, field] - x[field], x[field] - boxes[node, 1, field], np.float32(0))
        total += step * step
    return float(total)


@leaf
def _scan(
    points: Array, labels: Array, begin: int, end: int, x: Array, numbers: int, sums: Array, nearest: Array
) -> None:
    """Offer some points to `nearest`, whose rows are a squared distance, a rank and a point, in order."""
    for i in range(end - begin):
        sums[i] = 0
    for field in range(len(x)):
        column, value = points[field][begin:end], x[field]
        if field < numbers:
            for i in range(len(column)):
                sums[i] += (column[i] - value) * (column[i] - value)
        else:
            for i in range(len(column)):
                sums[i] += np.float32(2) if column[i] != value else np.float32(0)
    k = len(nearest) - 1
    worst = np.float32(nearest[k - 1, 0])
    for i in range(end - begin):
        if sums[i] <= worst:
            at, rank = k, labels[RANK, begin + i]
            while at and (sums[i], rank) < (nearest[at - 1, 0], nearest[at - 1, 1]):
                for fact in range(3):
                    nearest[at, fact] = nearest[at - 1, fact]
                at -= 1
            nearest[at, 0], nearest[at, 1], nearest[at, 2] = sums[i], rank, begin + i
            worst = np.float32(nearest[k - 1, 0])
