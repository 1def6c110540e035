"""The best test for a node, by Gini impurity, from a histogram of its records.

A histogram holds the weight of each class in each bin. The bins of LANES fields are interleaved, and those
fields are scanned together: a *rank* is one bin of each, and is known by its first bin.
"""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from redraft.classifiers._sorting import sort
from redraft.classifiers._trees import CHILD, CLASSES, FIELD, HIGH, LOW, MISSING
from redraft.compiled import Array, inner, kernel
from redraft.compiled.lanes import LANES, any_positive, broadcast, load, store, where_less
from redraft.parsing.chars import unsigned

BinCount = Annotated[int, msgspec.Meta(ge=2, le=65536, description="Sort a field into about this many bins.")]
NO_BIN = 0  # takes the values that are never tested. Its rank belongs to no field.
_TIE = 1e-12  # scores that differ by less than this share of a node's weight are equal but for rounding


class Bins(NamedTuple):
    """Field `f` has every LANES-th bin from `first[f]` to `end[f]`, in order of value."""

    names: Array  # int64: each field's `name_of`
    first: Array
    end: Array
    lane: Array  # of each field. LANES lanes make a group.
    edges: Array  # the first bin of each group, and the end of the last
    is_numeric: Array  # 1.0 or 0.0 for each lane
    low: Array  # each bin's least value
    high: Array  # and its greatest


class Scratch(NamedTuple):
    left: Array  # by class and lane: the weight on the first side of the test at hand
    scores: Array  # by whether missing values go to the first side, by place in a list of ranks, and by lane
    best: Array  # by the first of those, and by lane
    begins: Array  # where each group begins in the list of ranks


@kernel
def lay_out(names: Array, sizes: Array) -> Bins:
    """Bins for fields that have this many, as floats. Fields of a similar size share a group."""
    fields, groups = len(names), (len(names) + LANES - 1) // LANES
    order, ordered = np.empty(fields, np.int32), np.empty(fields)
    for f in range(fields):
        order[f], ordered[f] = f, -sizes[f]
    sort(ordered, order)
    first, end, lane = np.empty(fields, np.int64), np.empty(fields, np.int64), np.empty(fields, np.int64)
    edges, is_numeric = np.empty(groups + 1, np.int64), np.zeros(groups * LANES)
    edges[0] = LANES
    for group in range(groups):
        edges[group + 1] = edges[group] + LANES * int(sizes[order[group * LANES]])
    for place in range(fields):
        f = order[place]
        lane[f], first[f] = place, edges[place // LANES] + place % LANES
        end[f], is_numeric[place] = first[f] + LANES * int(sizes[f]), 1 - (names[f] & 1)
    return Bins(names, first, end, lane, edges, is_numeric, np.empty(edges[groups]), np.empty(edges[groups]))


@kernel
def scratch_for(bins: Bins, classes: int) -> Scratch:
    scores, best = np.empty((2, len(bins.low))), np.empty((2, len(bins.is_numeric)))
    return Scratch(np.empty((classes, LANES)), scores, best, np.empty(len(bins.edges), np.int64))


@inner
def list_ranks(bins: Bins, ranks: Array) -> None:
    """Fill `ranks` with them all. Such a list ends with the number of bins."""
    for place in range(len(bins.low) // LANES):
        ranks[place] = LANES * (place + 1)


@inner
def split(
    nodes: Array,
    node: int,
    child: int,
    histogram: Array,
    ranks: Array,
    bins: Bins,
    scratch: Scratch,
    least: float,
) -> None:
    """Give `node` its best test, if it has one, and the rows from `child` as children.

    `histogram` has a row for each of two or more classes. `ranks` lists at least those that are not empty.
    Among equal tests the first field wins, and then its least value.
    """
    totals, weight = nodes[node, CLASSES:], 0.0
    for label in range(len(totals)):
        weight += totals[label]
    least, begins, best = max(least, _TIE * weight), scratch.begins, scratch.best
    begins[0] = 0
    for group in range(len(bins.edges) - 1):
        begins[group + 1] = _scan(histogram, ranks, bins, group, totals, weight, least, scratch)
    top = 0.0
    for lane in range(best.shape[1]):
        top = max(top, best[0, lane], best[1, lane])
    if not top:
        return
    enough, f = top - _TIE * weight, 0
    while max(best[0, bins.lane[f]], best[1, bins.lane[f]]) < enough:
        f += 1
    nodes[node, FIELD], nodes[node, CHILD] = f, child - node
    _choose(nodes, node, histogram, ranks, bins, scratch, enough)


@inner
def _scan(
    histogram: Array,
    ranks: Array,
    bins: Bins,
    group: int,
    totals: Array,
    weight: float,
    least: float,
    scratch: Scratch,
) -> int:
    """Score a group's tests, and return where its ranks end. A higher score is a purer split; 0 is none."""
    classes, size, end = len(totals), histogram.shape[1], bins.edges[group + 1]
    zero, whole, lightest = broadcast(0.0), broadcast(weight), broadcast(least)
    total_0, total_1 = broadcast(totals[0]), broadcast(totals[1])
    carried = load(bins.is_numeric, group * LANES)  # a threshold takes the lesser bins too
    for label in range(classes):
        store(scratch.left, label * LANES, zero)
    store(scratch.best[1], group * LANES, zero)
    at = scratch.begins[group]
    for missing in range(2):
        at, best, scores = scratch.begins[group], zero, scratch.scores[missing]
        left_0, left_1 = load(scratch.left, 0), load(scratch.left, LANES)  # two classes stay in registers
        while ranks[unsigned(at)] < end:
            rank = ranks[unsigned(at)]
            left_0 = left_0 * carried + load(histogram, rank)
            left_1 = left_1 * carried + load(histogram, size + rank)
            right_0, right_1, left = total_0 - left_0, total_1 - left_1, left_0 + left_1
            left_squares = left_0 * left_0 + left_1 * left_1
            right_squares = right_0 * right_0 + right_1 * right_1
            for label in range(2, classes):
                own = load(histogram, label * size + rank)
                part = load(scratch.left, label * LANES) * carried + own
                store(scratch.left, label * LANES, part)
                rest, left = broadcast(totals[label]) - part, left + part
                left_squares = part * part + left_squares
                right_squares = rest * rest + right_squares
            right = whole - left
            score = (left_squares * right + right_squares * left) / (left * right)
            score = where_less(where_less(left, right, left, right), lightest, zero, score)
            store(scores, at * LANES, score)
            best = where_less(best, score, score, best)
            at += 1
        store(scratch.best[missing], group * LANES, best)

        # The records that lack a numeric field are those that no bin held. They may go first instead.
        store(scratch.left, 0, left_0)
        store(scratch.left, LANES, left_1)
        absent = zero
        for label in range(classes):
            part = (broadcast(totals[label]) - load(scratch.left, label * LANES)) * carried
            store(scratch.left, label * LANES, part)
            absent = absent + part
        if not any_positive(absent - broadcast(_TIE * weight)):
            break
    return int(at)


@inner
def _choose(
    nodes: Array, node: int, histogram: Array, ranks: Array, bins: Bins, scratch: Scratch, enough: float
) -> None:
    """Finish the node's test, with the first of its field's values that scores `enough`."""
    f, child = int(nodes[node, FIELD]), node + int(nodes[node, CHILD])
    lane, is_text = bins.lane[f], bins.names[f] & 1
    begin, end, offset = scratch.begins[lane // LANES], scratch.begins[lane // LANES + 1], lane % LANES
    chosen, missing = begin, 0
    while True:
        missing = int(scratch.scores[0, unsigned(chosen * LANES + offset)] < enough)
        is_best = not missing or (
            scratch.best[1, lane] >= enough and scratch.scores[1, chosen * LANES + offset] >= enough
        )
        if chosen + 1 == end or (is_best and _holds_any(histogram, ranks[chosen] + offset)):
            break
        chosen += 1

    weight = balance = gaps = 0.0
    for label in range(len(histogram)):
        total = absent = nodes[node, CLASSES + label]
        inside, own = 0.0, histogram[label, offset:]
        for at in range(chosen if is_text else begin, chosen + 1):
            inside += own[unsigned(ranks[unsigned(at)])]
            absent -= own[unsigned(ranks[unsigned(at)])]
        for at in range(chosen + 1, end):
            absent -= own[unsigned(ranks[unsigned(at)])]
        left = inside + missing * absent
        nodes[child, CLASSES + label] = max(left, 0.0)
        nodes[child + 1, CLASSES + label] = max(total - left, 0.0)
        weight, balance, gaps = weight + total, balance + left - (total - left), gaps + absent
    nodes[child, CHILD] = nodes[child + 1, CHILD] = 0
    nodes[node, MISSING] = missing if is_text or gaps > _TIE * weight else int(balance > 0)

    low, value = bins.low[ranks[chosen] + offset], bins.high[ranks[chosen] + offset]  # texts may share a bin
    nodes[node, LOW], nodes[node, HIGH] = (low, value) if is_text else (-np.inf, np.inf)
    for at in range(end if is_text else chosen + 1, end):  # if none is above, any value goes first
        if _holds_any(histogram, ranks[at] + offset):
            following = bins.low[ranks[at] + offset]
            middle = value / 2 + following / 2
            nodes[node, HIGH] = middle if middle < following else value
            break


@inner
def _holds_any(histogram: Array, b: int) -> bool:
    weight = 0.0
    for label in range(len(histogram)):
        weight += histogram[label, unsigned(b)]
    return weight > 0
