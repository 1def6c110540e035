"""Finding the nearest points, by a scan of them all or through a kd-tree. Both find the same ones.

Points lie in columns, so that a scan runs on vector instructions. The kd-tree is implicit: each node is a
range of points, which its children halve.
"""

import numpy as np

from redraft.classifiers._records import RecordTable, densify, index
from redraft.compiled import Array, kernel, leaf
from redraft.features.rows import Rows

MAX_FIELDS = 512  # the most common are used
TREE_FIELDS = 6  # with more numbers than this, a kd-tree prunes too little to pay
LEAF = 64  # the most points in a leaf of the kd-tree
BLOCK = 512  # points whose distances are summed together
FAR = 1e17  # the greatest coordinate, which keeps squares finite
TOTAL, MEAN, DEVIATION = range(3)
LABEL, COUNT, RANK = range(3)  # facts of a point. The lower rank wins between equal distances.
_NO_ROWS = np.empty(0, np.int64)


class Points:
    """The sample's points, which make the tree and the scales, and then those that came since."""

    def __init__(
        self, table: RecordTable, waiting: RecordTable, room: int, k: int, search: str, scale: bool
    ) -> None:
        settled, self.k = len(table.label), k
        self.size = settled + len(waiting.label)
        common = np.lexsort((table.names, -np.bincount(table.field)))[:MAX_FIELDS]
        _, self.names, self.slots = index(np.array(sorted(table.names[common], key=_numbers_first), np.int64))
        self.numbers = int(np.count_nonzero(self.names & 1 == 0))
        self.labels = np.zeros((3, self.size + room))  # LABEL, COUNT and RANK, by point
        self.labels[LABEL, : self.size] = np.concatenate((table.label, waiting.label))
        self.labels[COUNT, : self.size] = np.concatenate((table.times, waiting.times))
        self.labels[RANK] = np.arange(self.size + room)
        self.classes = int(self.labels[LABEL].max()) + 1

        self.scales = np.zeros((self.numbers, 3))  # by numeric field: TOTAL, MEAN and DEVIATION
        _measure(table.start, table.field, table.value, table.times, self._columns(table), self.scales)
        if not scale:
            self.scales[:, DEVIATION] = 1
        self.points = np.zeros((len(self.names), self.size + room), np.float32)
        for part, first in (table, 0), (waiting, settled):
            _place(part.start, part.field, part.value, self._columns(part), self.scales, self.points, first)
        tree = search == "kd-tree" or (search == "auto" and self.numbers <= TREE_FIELDS)
        self.edges, self.boxes = self._build_tree(settled, tree and self.numbers > 0)

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.labels.nbytes + self.boxes.nbytes

    def _columns(self, table: RecordTable) -> Array:
        """The place of each of the table's names among ours, or a greater number."""
        return index(np.concatenate((self.names, table.names)))[0][len(self.names) :]

    def _build_tree(self, size: int, tree: bool) -> tuple[Array, Array]:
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

    def answer(self, rows: Rows) -> Array:
        return self.step(rows, 0, rows.size, _NO_ROWS, _NO_ROWS, True)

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


@leaf
def _measure(start: Array, field: Array, value: Array, count: Array, column: Array, scales: Array) -> None:
    """Each numeric field's total count, mean and deviation."""
    for point in range(len(count)):
        for cell in range(start[point], start[point + 1]):
            f = column[field[cell]]
            if f < len(scales):
                step = value[cell] - scales[f, MEAN]
                scales[f, TOTAL] += count[point]
                scales[f, MEAN] += step * (count[point] / scales[f, TOTAL])
                scales[f, DEVIATION] += count[point] * step * (value[cell] - scales[f, MEAN])
    for f in range(len(scales)):
        scales[f, DEVIATION] = np.sqrt(scales[f, DEVIATION] / scales[f, TOTAL])


@leaf
def _coordinate(value: float, field: int, scales: Array) -> float:
    if field >= len(scales):  # text: as many bits of its hash as a float32 holds, or 0 if it is missing
        return 0.0 if np.isnan(value) else float(int(value) & 0xFFFFFF) + 1
    z = (value - scales[field, MEAN]) / scales[field, DEVIATION]
    return 0.0 if np.isnan(z) or not scales[field, DEVIATION] else float(min(max(z, -FAR), FAR))


@leaf
def _place(
    start: Array, field: Array, value: Array, column: Array, scales: Array, points: Array, first: int
) -> None:
    for point in range(len(start) - 1):
        for cell in range(start[point], start[point + 1]):
            f = column[field[cell]]
            if f < len(points):
                points[f, first + point] = _coordinate(value[cell], f, scales)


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
    """`Points.step`, whose attributes these arrays are."""
    values, x = np.empty(len(names)), np.empty(len(names), np.float32)
    sums, nearest, stack = np.empty(BLOCK, np.float32), np.empty((k + 1, 3)), np.empty(64, np.int64)
    joined, leaves = 0, len(edges) - 1
    for row in range(first, first + len(shares)):
        densify(cells, start[row], start[row + 1], hashes, slots, names, values)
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
