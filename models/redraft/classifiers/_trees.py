"""Classification trees, and the leaves that records reach.

A tree is an array with a row for each node. A record goes to the node's first child if its value lies between
LOW and HIGH, which is a threshold for a number and an equality for text, and otherwise to the second.
"""

from typing import NamedTuple

import numpy as np

from redraft.algebra.floats import BLOCK, Floats
from redraft.classifiers._online import softmax
from redraft.classifiers._records import densify, index
from redraft.compiled import Array, accessor, array_at, inner, int64, kernel, leaf
from redraft.parsing.chars import unsigned

# MISSING is 1 if a record without the field goes to the first child. CHILD is how many rows on that child
# is, or 0 in a leaf. The columns from CLASSES on hold the weight of each class.
FIELD, LOW, HIGH, MISSING, CHILD, CLASSES = range(6)
_NODES, _COLUMNS, _TREES, _NAMES, _SLOTS, _VOTES, _HEADER = range(7)  # the words before a forest's arrays
_WORD = 8  # bytes
_ROWS = 256  # that descend together


class Forest(NamedTuple):
    """Trees laid end to end, in one block of memory, so that a kernel reaches any model's by its address."""

    nodes: Array  # a row for each node, with the columns above
    roots: Array  # the first row of each tree
    names: Array  # the `name_of` each FIELD
    slots: Array  # their hash index, for `slot_of`
    votes: bool  # whether the leaves add up to the logs of probabilities, rather than to probabilities


@accessor
def _forest_at(address: int) -> Forest:
    header = array_at(address, (_HEADER,), np.int64)
    names_at = address + _WORD * (_HEADER + header[_TREES])
    slots_at = names_at + _WORD * header[_NAMES]
    roots = array_at(address + _WORD * _HEADER, (header[_TREES],), np.int64)
    names = array_at(names_at, (header[_NAMES],), np.int64)
    slots = array_at(slots_at, (header[_SLOTS],), np.int64)
    nodes = array_at(slots_at + _WORD * header[_SLOTS], (header[_NODES], header[_COLUMNS]), np.float64)
    return Forest(nodes, roots, names, slots, header[_VOTES] != 0)


@leaf
def classes_of(address: int) -> int:
    return int64(array_at(address, (_HEADER,), np.int64)[_COLUMNS] - CLASSES)


@kernel
def plant(nodes: Array, roots: Array, names: Array, votes: bool) -> Array:
    """The memory of a `Forest`. It keeps only the names that are tested."""
    tested, tests = np.empty(len(nodes), np.int64), 0
    for node in range(len(nodes)):
        if nodes[node, CHILD]:
            tested[tests] = names[int(nodes[node, FIELD])]
            tests += 1
    fields, names, slots = index(tested[:tests])
    memory = np.empty(_HEADER + len(roots) + len(names) + len(slots) + nodes.size, np.int64)
    memory[_NODES], memory[_COLUMNS], memory[_TREES] = len(nodes), nodes.shape[1], len(roots)
    memory[_NAMES], memory[_SLOTS], memory[_VOTES] = len(names), len(slots), votes
    forest, tests = _forest_at(int64(memory.ctypes.data)), 0
    for source, target in (roots, forest.roots), (names, forest.names), (slots, forest.slots):
        for i in range(len(source)):
            target[i] = source[i]
    for node in range(len(nodes)):
        for column in range(nodes.shape[1]):
            forest.nodes[node, column] = nodes[node, column]
        if nodes[node, CHILD]:
            forest.nodes[node, FIELD] = fields[tests]
            tests += 1
    return memory


@kernel
def plant_shares(tree: Array, names: Array) -> Array:
    """One tree that answers with the share of each class in a leaf."""
    for node in range(len(tree)):
        weight = 0.0
        for column in range(CLASSES, tree.shape[1]):
            weight += tree[node, column]
        for column in range(CLASSES, tree.shape[1]):
            tree[node, column] /= max(weight, 1)
    return plant(tree, np.zeros(1, np.int64), names, False)


def descend_floats(columns: Floats, address: int) -> Array:
    """As `descend_rows`."""
    shares = np.empty((columns.values.shape[1], classes_of(address)))
    for number, block in enumerate(columns.blocks(_names_at(address))):
        _descend(block, block.shape[1], address, np.empty((2, BLOCK), np.int64), shares[number * BLOCK :])
    return shares


@kernel
def _names_at(address: int) -> Array:
    return _forest_at(address).names.copy()


@kernel
def descend_rows(start: Array, cells: Array, hashes: Array, first: int, end: int, address: int) -> Array:
    """For each row, the probabilities that the forest at `address` gives."""
    forest, most = _forest_at(address), min(_ROWS, end - first)
    shares, places = np.empty((end - first, classes_of(address))), np.empty((2, most), np.int64)
    block = np.empty((most, len(forest.names)))
    for begin in range(first, end, _ROWS):
        size = min(_ROWS, end - begin)
        for i in range(size):
            densify(
                cells, start[begin + i], start[begin + i + 1], hashes, forest.slots, forest.names, block[i]
            )
        _descend(block.T, size, address, places, shares[begin - first :])
    return shares


@leaf
def _descend(block: Array, size: int, address: int, places: Array, shares: Array) -> None:
    """All records take each step together and without a branch, so that the processor overlaps them.

    `block` has a row for each field, and a column for each of `size` records.
    """
    forest = _forest_at(address)
    nodes, at, moving = forest.nodes, places[0], places[1]
    for root in forest.roots:
        for i in range(size):
            at[i], moving[i] = root, i
        count = size if nodes[root, CHILD] else 0
        while count:
            left = 0
            for m in range(count):
                i = unsigned(moving[m])
                node = unsigned(at[i])
                x = block[unsigned(int(nodes[node, FIELD])), i]
                at[i] = int64(node) + int(nodes[node, CHILD]) + side_of(test_of(nodes, node), x)
                moving[unsigned(left)] = i
                left += nodes[unsigned(at[i]), CHILD] != 0
            count = left
        for i in range(size):
            for label in range(shares.shape[1]):
                shares[i, label] = nodes[unsigned(at[i]), CLASSES + label] + (
                    shares[i, label] if root else 0.0
                )
    for i in range(size if forest.votes else 0):
        softmax(shares[i], 1.0)


@inner
def test_of(nodes: Array, node: int) -> tuple[float, float, bool]:
    return nodes[node, LOW], nodes[node, HIGH], nodes[node, MISSING] != 0


@inner
def side_of(test: tuple[float, float, bool], value: float) -> int:
    low, high, takes_missing = test
    known = abs(value) < np.inf
    return 1 - int((known & (low <= value) & (value <= high)) | ((not known) & takes_missing))
