"""Classifiers whose fit is a forest. One kernel answers and learns for any number of them.

It takes ensembles of equal size, in which each member learns a record some number of times. A model by
itself is an ensemble of one. The kernel hands a member back to Python only for a fit or a larger buffer.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from redraft.algebra.batch import Batch, packed
from redraft.algebra.floats import Floats
from redraft.classifiers._deferred import Deferred
from redraft.classifiers._records import content_of, key_of, length_of, room_for, write
from redraft.classifiers._trees import classes_of, descend_floats, descend_rows
from redraft.classifiers._waiting import CAPACITY, FACTS, FOREST, LIMIT, ROOM, USED, WORDS
from redraft.compiled import Array, array_at, inner, int64, kernel, leaf
from redraft.features.records import unpack
from redraft.features.rows import Rows

_ROW, _COPIES, _ANSWERED = range(3)  # a member's progress: its next row to learn, how often it has, and so on
_DONE, _STALLED = 0, -1  # what a member needs, if not the words for one more record
_FIRST_RECORDS = 8  # that a buffer holds. It doubles from there.
_ONCE = np.ones(1, np.int64)


class TreeModel(Deferred):
    """Its `_fit` returns what `_trees.plant` does."""

    @cached_property
    def addresses(self) -> Array:
        """Its header's, as an ensemble of one."""
        return np.array([self._header.ctypes.data])

    def _fitted_address(self) -> int:
        return _attach(self._header, self.fitted)

    def answer(self, rows: Rows) -> Array:
        return descend_rows(*rows[:3], 0, rows.size, self._fitted_address())

    def answer_floats(self, columns: Floats) -> Array:
        return descend_floats(columns, self._fitted_address())

    def run(self, batch: Batch) -> Array:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Array:
        return _run_alone(models, batch, edges, True)

    def learn_stream(self, batch: Batch) -> None:
        _run_alone([self], batch, batch.edges, False)

    def _learn_quickly(self, x: Any, label: int) -> bool:
        return learn_one(x, label, self.addresses, _ONCE, np.array([self.records]))

    def _probabilities_of_one(self, x: Any) -> list[float]:
        shares = answer_one(x, self.addresses, len(self.classes))
        return super()._probabilities_of_one(x) if shares is None else shares.tolist()[0]


def _run_alone(models: Sequence[TreeModel], batch: Batch, edges: Array, answering: bool) -> Array:
    addresses, times = np.concatenate([model.addresses for model in models]), batch.learn.astype(np.int64)
    ensembles = [(model,) for model in models]
    shares: Array = run(ensembles, addresses, batch, edges, times[None], batch.seq[None], answering)[0]
    return shares


def run(
    ensembles: Sequence[Sequence[TreeModel]],
    addresses: Array,
    batch: Batch,
    edges: Array,
    times: Array,
    seq: Array,
    answering: bool,
) -> Array:
    """As `Monoid.run_each`. `times` and `seq` are by member and record, and the answers also by class."""
    members, rows, pending = len(times), batch.rows[:3], np.arange(len(addresses))
    progress, contents = _begin(*rows, batch.learn, edges, members)
    shares = np.zeros((members, batch.size * answering, max(2, batch.label.max(initial=0) + 1)))
    while len(pending):
        steps = contents, batch.label, times, seq
        pending, needs = _follow_each(addresses, pending, progress, edges, *rows, *steps, shares)
        for number, need in zip(pending.tolist(), needs.tolist(), strict=True):
            model = ensembles[number // members][number % members]
            header = model._header
            if need != _STALLED:
                model.summary.waiting.reserve(max(_FIRST_RECORDS * need, header.item(USED)))
            elif header.item(ROOM) <= 0:
                model._flush()
            if answering and (more := classes_of(model._fitted_address()) - shares.shape[2]) > 0:
                shares = np.pad(shares, ((0, 0), (0, 0), (0, more)))
    return shares


def answer_one(x: Any, addresses: Array, classes: int) -> Array | None:
    """The quick way to each member's answer for one record. None if it has to go the general way."""
    shares, data = np.zeros((len(addresses), classes)), packed(x)
    return shares if data and _answer_one(data, addresses, shares) else None


def learn_one(x: Any, label: int, addresses: Array, times: Array, seq: Array) -> bool:
    """The quick way to learn one record. False if it has to go the general way."""
    data = packed(x)
    return data is not None and _learn_one(data, label, addresses, times, seq)


@leaf
def _attach(header: Array, forest: Array) -> int:
    header[FOREST] = forest.ctypes.data
    return int64(header[FOREST])


@kernel
def _begin(
    start: Array, cells: Array, hashes: Array, learn: Array, edges: Array, members: int
) -> tuple[Array, Array]:
    progress, contents = np.zeros(((len(edges) - 1) * members, 3), np.int64), np.zeros(len(learn), np.uint64)
    for number in range(len(progress)):
        progress[number, _ROW] = progress[number, _ANSWERED] = edges[number // members]
    for row in range(len(learn)):
        if learn[row]:
            contents[row] = content_of(start, cells, hashes, row)
    return progress, contents


@kernel
def _follow_each(
    addresses: Array,
    pending: Array,
    progress: Array,
    edges: Array,
    start: Array,
    cells: Array,
    hashes: Array,
    contents: Array,
    label: Array,
    times: Array,
    seq: Array,
    shares: Array,
) -> tuple[Array, Array]:
    """Take the pending members as far as they can go. Returns those that stopped short, and their needs."""
    stopped, needs, count = np.empty(len(pending), np.int64), np.empty(len(pending), np.int64), 0
    for number in pending:
        header, own = array_at(addresses[number], (FACTS,), np.int64), progress[number]
        member, end = number % len(times), edges[number // len(times) + 1]
        is_asked = shares.shape[1] > 0 and own[_ANSWERED] < end
        need = _STALLED
        if not is_asked or _can_answer(header, shares.shape[2]):
            need = _follow(
                header, own, end, start, cells, hashes, contents, label, times[member], seq[member]
            )
            if is_asked:
                first, own[_ANSWERED] = own[_ANSWERED], min(own[_ROW] + 1, end)
                sums = descend_rows(start, cells, hashes, first, own[_ANSWERED], header[FOREST])
                _copy(sums, shares[member, first:])
        stopped[count], needs[count] = number, need
        count += need != _DONE
    return stopped[:count], needs[:count]


@inner
def _follow(
    header: Array,
    progress: Array,
    end: int,
    start: Array,
    cells: Array,
    hashes: Array,
    contents: Array,
    label: Array,
    times: Array,
    seq: Array,
) -> int:
    """Make the records up to `end` wait, until a fit is due or the buffer is full."""
    words = array_at(header[WORDS], (header[CAPACITY],), np.float64)
    while progress[_ROW] < end:
        row = progress[_ROW]
        key, size = key_of(contents[row], seq[row]), start[row + 1] - start[row]
        while progress[_COPIES] < times[row] and key < header[LIMIT]:
            if header[USED] + length_of(size) > len(words):
                return length_of(size)
            write(words[header[USED] :], key, contents[row], label[row], start, cells, hashes, row)
            header[USED] += length_of(size)
            header[ROOM] -= room_for(size)
            progress[_COPIES] += 1
            if header[ROOM] <= 0:
                return _STALLED
        progress[_ROW], progress[_COPIES] = row + 1, 0
    return _DONE


@inner
def _can_answer(header: Array, classes: int) -> bool:
    return header[FOREST] != 0 and classes_of(header[FOREST]) <= classes


@inner
def _copy(sums: Array, shares: Array) -> None:
    for row in range(len(sums)):
        for label in range(sums.shape[1]):
            shares[row, label] = sums[row, label]


@kernel
def _answer_one(data: bytes, addresses: Array, shares: Array) -> bool:
    rows, faults = unpack(data)
    for member in range(len(addresses)):
        header = array_at(addresses[member], (FACTS,), np.int64)
        if faults[0] or not _can_answer(header, shares.shape[1]):
            return False
        sums = descend_rows(rows.start, rows.cells, rows.hashes, int64(0), int64(1), header[FOREST])
        _copy(sums, shares[member:])
    return True


@kernel
def _learn_one(data: bytes, label: int, addresses: Array, times: Array, seq: Array) -> bool:
    rows, faults = unpack(data)
    size = len(rows.cells)
    for member in range(len(addresses)):
        header = array_at(addresses[member], (FACTS,), np.int64)
        is_due = header[ROOM] <= times[member] * room_for(size)
        if faults[0] or is_due or header[USED] + times[member] * length_of(size) > header[CAPACITY]:
            return False
    start, cells, hashes, labels = rows.start, rows.cells, rows.hashes, np.full(1, label)
    contents, progress = np.full(1, content_of(start, cells, hashes, 0)), np.empty(3, np.int64)
    for member in range(len(addresses)):
        header = array_at(addresses[member], (FACTS,), np.int64)
        progress[_ROW] = progress[_COPIES] = 0
        _follow(header, progress, 1, start, cells, hashes, contents, labels, times[member:], seq[member:])
    return True
