"""Growing a tree from histograms.

Where weights are whole numbers, only the smaller child's histogram is counted, and the other's is what
remains of their parent's. Other weights would leave rounding errors in bins that should be empty.
"""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from redraft.classifiers._records import Columns, RecordTable, columns_of
from redraft.classifiers._splitting import NO_BIN, Bins, Scratch, lay_out, list_ranks, scratch_for, split
from redraft.classifiers._trees import CHILD, CLASSES, FIELD, side_of, test_of
from redraft.compiled import Array, inner, int64, kernel
from redraft.compiled.lanes import LANES, any_positive, broadcast, load, store
from redraft.parsing.chars import unsigned

FEW_TEXTS = 32  # in a field with more texts than this, one that was seen once is an id and is never tested
_MOST_KEPT = 1 << 22  # floats in the histograms that wait their turn. Past this, a node's is counted afresh.
_NODE, _BEGIN, _END, _LEVEL, _SLOT, _IS_COUNTED = range(6)  # of a node that waits to be split

Depth = Annotated[int, msgspec.Meta(ge=1, le=64, description="The most tests on a path through a tree.")]


class Grower(NamedTuple):
    """A table's values, sorted into bins once, and the room to grow trees for any weights of its records."""

    label: Array
    start: Array  # as in `RecordTable`
    place: Array  # uint32: each cell's bin
    bins: Bins
    depth: int
    is_whole: bool  # whether the weights are whole numbers
    nodes: Array  # the latest tree
    leaves: Array  # and the leaf of each record in it
    records: Array  # those of one node lie together
    histograms: Array  # by slot, class and bin. One that is not in use is all zeros.
    ranks: Array  # by slot: a list of those that its histogram may hold
    pending: Array  # a stack of nodes
    scratch: Scratch


@kernel
def grower_of(table: RecordTable, most_bins: int, depth: int, is_whole: bool) -> Grower:
    size, classes = len(table.label), int64(0)
    for label in table.label:
        classes = max(classes, label + 1)
    place, bins = _binned(table, most_bins)
    slots, most = 1, min(depth, _MOST_KEPT // max(classes * len(bins.low), 1)) if is_whole else 1
    while slots < most and 2 << slots <= size:  # each further slot is for a node of half the size or less
        slots += 1
    return Grower(
        table.label,
        table.start,
        place,
        bins,
        depth,
        is_whole,
        np.empty((min(2 * size + 1, 2 << min(depth, 32)), CLASSES + classes)),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.zeros((slots, classes, len(bins.low))),
        np.empty((slots, len(bins.low) // LANES), np.int64),
        np.empty((depth + 1, _IS_COUNTED + 1), np.int64),
        scratch_for(bins, classes),
    )


@kernel
def _binned(table: RecordTable, most: int) -> tuple[Array, Bins]:
    """Each cell's bin, and the bins."""
    columns, sizes = columns_of(table), np.empty(len(table.names))
    spans, count = np.empty((len(table.value), 2), np.int32), int64(0)
    for f in range(len(sizes)):
        sizes[f] = _cut(table, columns, f, most, spans[count:])
        count += int(sizes[f])
    bins, place = lay_out(table.names, sizes), np.full(len(table.value), NO_BIN, np.uint32)
    _fill(columns, spans, bins, place)
    return place, bins


@inner
def _cut(table: RecordTable, columns: Columns, f: int, most: int, spans: Array) -> int:
    """List and count a field's bins: one for each distinct value, or quantiles if a number has too many."""
    values, at, stop, is_text = columns.values, columns.edges[f], columns.edges[f + 1], table.names[f] & 1
    own, distinct, few = values[at:stop], 1, FEW_TEXTS if is_text else most
    for other in range(len(own) - 1):
        distinct += own[other] != own[other + 1]
    quota, count = 1 if is_text or distinct <= few else (stop - at + most - 1) // most, 0
    while at < stop:
        end = min(at + quota, stop)
        while end < stop and values[unsigned(end)] == values[unsigned(end - 1)]:
            end += 1
        is_rare = is_text and distinct > few and end == at + 1
        if not (is_rare and table.times[_owner_of(table.start, columns.cells[at])] == 1):
            spans[count, 0], spans[count, 1] = at, end
            count += 1
        at = end
    return count


@inner
def _owner_of(start: Array, cell: int) -> int:
    """The record that has a cell, by bisection."""
    record, count = 0, len(start) - 1
    while count > 1:
        half = count // 2
        record, count = record + half * (start[unsigned(record + half)] <= cell), count - half
    return record


@inner
def _fill(columns: Columns, spans: Array, bins: Bins, place: Array) -> None:
    count = 0
    for f in range(len(bins.names)):
        for b in range(bins.first[f], bins.end[f], LANES):
            begin, end = spans[count, 0], spans[count, 1]
            bins.low[b], bins.high[b] = columns.values[begin], columns.values[end - 1]
            while begin < end:
                place[unsigned(columns.cells[unsigned(begin)])] = b
                begin += 1
            count += 1


@inner
def grow(grower: Grower, weight: Array, least: float) -> int:
    """Grow a tree whose leaves weigh at least `least`, and return its size."""
    nodes, pending, histograms, ranks = grower.nodes, grower.pending, grower.histograms, grower.ranks
    for column in range(nodes.shape[1]):
        nodes[0, column] = 0
    for record in range(len(weight)):
        grower.records[record], grower.leaves[record] = record, 0
        nodes[0, CLASSES + unsigned(grower.label[record])] += weight[record]
    size, count = 1, 0
    if _is_mixed(grower, 0, len(weight)):
        count = _push(pending, count, (0, 0, len(weight), 0, 0, 0))
    while count:
        count -= 1
        node, begin, end = pending[count, _NODE], pending[count, _BEGIN], pending[count, _END]
        level, slot = pending[count, _LEVEL] + 1, pending[count, _SLOT]
        if not pending[count, _IS_COUNTED]:
            _count(grower, weight, 1.0, begin, end, histograms[slot])
            if node:
                _list_held(histograms[slot], ranks[slot])
            else:  # the root holds them all
                list_ranks(grower.bins, ranks[slot])
        if size + 2 <= len(nodes):  # only a record that repeats a field can make more leaves than records
            split(nodes, node, size, histograms[slot], ranks[slot], grower.bins, grower.scratch, least)
        if not nodes[node, CHILD]:
            _clear(histograms[slot], ranks[slot])
            continue
        middle = _partition(grower, node, begin, end)
        small, large = (size, begin, middle), (size + 1, middle, end)
        if middle - begin > end - middle:
            small, large = large, small
        size += 2

        is_small_open = level < grower.depth and _is_mixed(grower, small[1], small[2])
        is_large_open = level < grower.depth and _is_mixed(grower, large[1], large[2])
        subtracts = grower.is_whole and is_large_open and slot + is_small_open < len(histograms)
        if is_large_open:
            count = _push(pending, count, (large[0], large[1], large[2], level, slot, int(subtracts)))
        if not subtracts:
            _clear(histograms[slot], ranks[slot])
        elif is_small_open:
            slot += 1
            _count(grower, weight, 1.0, small[1], small[2], histograms[slot])
            _subtract(histograms[slot - 1], ranks[slot - 1], histograms[slot], ranks[slot])
        else:
            _count(grower, weight, -1.0, small[1], small[2], histograms[slot])
        if is_small_open:
            count = _push(pending, count, (small[0], small[1], small[2], level, slot, int(subtracts)))
    return size


@inner
def _push(pending: Array, count: int, facts: tuple[int, ...]) -> int:
    for fact in range(len(facts)):
        pending[count, fact] = facts[fact]
    return count + 1


@inner
def _is_mixed(grower: Grower, begin: int, end: int) -> bool:
    label, records, at = grower.label, grower.records, begin + 1
    while at < end and label[unsigned(records[unsigned(at)])] == label[unsigned(records[unsigned(begin)])]:
        at += 1
    return at < end


@inner
def _count(grower: Grower, weight: Array, sign: float, begin: int, end: int, histogram: Array) -> None:
    for at in range(begin, end):
        record = unsigned(grower.records[unsigned(at)])
        own, mass = histogram[unsigned(grower.label[record])], sign * weight[record]
        for cell in range(unsigned(grower.start[record]), unsigned(grower.start[record + unsigned(1)])):
            own[grower.place[cell]] += mass


@inner
def _list_held(histogram: Array, ranks: Array) -> None:
    size, count = histogram.shape[1], 0
    for rank in range(LANES, size, LANES):
        held = load(histogram, rank) + load(histogram, size + rank)  # two classes need no loop
        for label in range(2, len(histogram)):
            held = held + load(histogram, label * size + rank)
        ranks[unsigned(count)] = rank
        count += any_positive(held)
    ranks[count] = size


@inner
def _subtract(whole: Array, ranks: Array, part: Array, part_ranks: Array) -> None:
    """Take `part` out of `whole`, and list for each the ranks that it holds."""
    size, at, kept, taken = whole.shape[1], 0, 0, 0
    while ranks[unsigned(at)] < size:
        rank = ranks[unsigned(at)]
        part_0, part_1 = load(part, rank), load(part, size + rank)
        rest_0, rest_1 = load(whole, rank) - part_0, load(whole, size + rank) - part_1
        store(whole, rank, rest_0)
        store(whole, size + rank, rest_1)
        in_rest, in_part = rest_0 + rest_1, part_0 + part_1
        for label in range(2, len(whole)):
            own = load(part, label * size + rank)
            rest = load(whole, label * size + rank) - own
            store(whole, label * size + rank, rest)
            in_rest, in_part = in_rest + rest, in_part + own
        ranks[unsigned(kept)] = part_ranks[unsigned(taken)] = rank
        at, kept, taken = at + 1, kept + any_positive(in_rest), taken + any_positive(in_part)
    ranks[kept] = part_ranks[taken] = size


@inner
def _clear(histogram: Array, ranks: Array) -> None:
    size, zero, at = histogram.shape[1], broadcast(0.0), 0
    while ranks[unsigned(at)] < size:
        rank, at = ranks[unsigned(at)], at + 1
        store(histogram, rank, zero)
        store(histogram, size + rank, zero)
        for label in range(2, len(histogram)):
            store(histogram, label * size + rank, zero)


@inner
def _partition(grower: Grower, node: int, begin: int, end: int) -> int:
    """Send a node's records to its children, and return where the second child's begin."""
    nodes, records, leaves, place = grower.nodes, grower.records[begin:end], grower.leaves, grower.place
    f, child = int(nodes[node, FIELD]), node + int(nodes[node, CHILD])
    first, last = grower.bins.first[f], grower.bins.end[f] - LANES
    test = test_of(nodes, node)
    for at in range(len(records)):
        record = unsigned(records[at])
        cell, stop = grower.start[record], grower.start[record + unsigned(1)]
        if cell + f < stop and _is_among(place[unsigned(cell + f)], first, last):  # in a table without gaps
            leaves[record] = child + side_of(test, grower.bins.low[place[unsigned(cell + f)]])
            continue
        while cell < stop and not _is_among(place[unsigned(cell)], first, last):
            cell += 1
        leaves[record] = child + side_of(test, grower.bins.low[place[cell]] if cell < stop else np.nan)
    middle = 0
    for at in range(len(records)):
        record = records[at]
        records[at], records[unsigned(middle)] = records[unsigned(middle)], record
        middle += leaves[unsigned(record)] == child
    return begin + middle


@inner
def _is_among(b: int, first: int, last: int) -> bool:
    return first <= b <= last and unsigned(b - first) % unsigned(LANES) == 0
