"""Labelled records that outlive their batch, packed into one array of floats, called `words`.

A record is a header, and then a name and a value for each cell. Names and texts are hashes of at most 53
bits, which a float holds exactly. A text field has an odd name, so a field of mixed types counts as two.
"""

from typing import Any, NamedTuple

import numpy as np

from redraft.algebra.monoid import require
from redraft.classifiers._sorting import sort_runs
from redraft.compiled import Array, inner, int64, kernel, leaf
from redraft.features.rows import mix
from redraft.parsing.chars import unsigned
from redraft.pool import MAX_CLASSES

# KEY is a hash of the record's number and cells, CONTENT of its cells alone. COUNT is how often it was seen.
KEY, CONTENT, COUNT, LABEL, SIZE, HEADER = range(6)
WIDE = 128  # cells. Limits on records count wider ones as several.
NO_LIMIT = 2.0**53  # above every key


class RecordTable(NamedTuple):
    """Packed records, laid out for fitting. Record `i` has the cells from `start[i]` to `start[i + 1]`."""

    label: Array  # int64: each record's class
    times: Array  # that it was seen
    start: Array
    field: Array  # int32, of each cell: an index into `names`
    value: Array  # of each cell: its `value_of`
    names: Array  # int64: each field's `name_of`


class Columns(NamedTuple):
    """A table's cells by field, and then by value. Field `f` has those from `edges[f]` to `edges[f + 1]`."""

    edges: Array
    values: Array
    cells: Array  # int32: their numbers in the table


@leaf
def name_of(cell: Any, hashes: Array) -> int:
    return int(np.int64(hashes[unsigned(cell.name)] >> np.uint64(12)) * 2 + (cell.text >= 0))


@leaf
def value_of(cell: Any, hashes: Array) -> float:
    if cell.text >= 0:
        return 2.0**52 + float(hashes[cell.text] >> np.uint64(12))
    return float(cell.number) + 0.0  # which turns -0 into 0


@leaf
def pair(name: int, value: float) -> np.uint64:
    return mix(np.uint64(name) ^ mix(np.float64(value).view(np.uint64)))


@inner
def content_of(start: Array, cells: Array, hashes: Array, row: int) -> np.uint64:
    """A hash of a row's cells, in any order."""
    content = np.uint64(0)
    for at in range(unsigned(start[row]), unsigned(start[row + 1])):
        content += pair(name_of(cells[at], hashes), value_of(cells[at], hashes))
    return content


@inner
def key_of(content: np.uint64, seq: int) -> int:
    return int64(mix(content + mix(np.uint64(seq))) >> np.uint64(11))


@inner
def length_of(size: int) -> int:
    """The words in a record of `size` cells."""
    return HEADER + 2 * size


@inner
def room_for(size: int) -> int:
    return 1 + size // WIDE


@inner
def write(
    words: Array,
    key: int,
    content: np.uint64,
    label: int,
    start: Array,
    cells: Array,
    hashes: Array,
    row: int,
) -> None:
    """Pack a row at the beginning of `words`."""
    own = cells[start[row] : start[row + 1]]
    words[KEY], words[CONTENT], words[COUNT] = key, content >> np.uint64(11), 1
    words[LABEL], words[SIZE] = label, len(own)
    for at in range(len(own)):
        words[HEADER + 2 * at], words[HEADER + 2 * at + 1] = (
            name_of(own[at], hashes),
            value_of(own[at], hashes),
        )


@kernel
def pack(
    start: Array,
    cells: Array,
    hashes: Array,
    label: Array,
    seq: Array,
    learn: Array,
    first: int,
    limit: float,
    room: int,
) -> tuple[Array, Array, int, int]:
    """Pack and list the rows from `first` on that are learned and have keys under `limit`, while room lasts.

    Also returns the next row, and the room that is left.
    """
    rows = np.empty(min(room, len(seq) - first), np.int64)
    contents = np.empty(len(rows), np.uint64)
    taken = length = 0
    end = first
    while end < len(seq) and room > 0:
        row, end = end, end + 1
        if learn[row]:
            rows[taken], contents[taken] = row, content_of(start, cells, hashes, row)
            if key_of(contents[taken], seq[row]) < limit:
                taken += 1
                length += length_of(start[row + 1] - start[row])
                room -= room_for(start[row + 1] - start[row])
    words, to = np.empty(length), 0
    for i in range(taken):
        row = rows[i]
        write(words[to:], key_of(contents[i], seq[row]), contents[i], label[row], start, cells, hashes, row)
        to += length_of(start[row + 1] - start[row])
    return words, rows[:taken], end, room


@leaf
def totals(words: Array) -> tuple[float, int]:
    """The sum of the records' counts, and the room that they take."""
    count, room, at = 0.0, 0, 0
    while at < len(words):
        size = int(words[at + SIZE])
        count, room, at = count + words[at + COUNT], room + room_for(size), at + length_of(size)
    return count, room


@kernel
def starts(words: Array) -> Array:
    """Where each record begins, up to the first one that does not fit in `words`."""
    first = np.empty(len(words) // HEADER, np.int64)
    count = at = 0
    while at + HEADER <= len(words) and 0 <= 2 * words[at + SIZE] <= len(words) - at - HEADER:
        first[count] = at
        count += 1
        at += length_of(int(words[at + SIZE]))
    return first[:count]


def check(words: Array) -> None:
    require(words.dtype == np.float64 and words.ndim == 1, "its records have the wrong type")
    first = starts(words)
    sizes = HEADER + 2 * words[first + SIZE].astype(np.int64)
    require(sizes.sum() == len(words) and np.isfinite(words).all(), "a record is cut short")
    check_counts(words[first + LABEL], words[first + COUNT])


def check_counts(label: Array, count: Array) -> None:
    require(((label >= 0) & (label < MAX_CLASSES) & (count >= 1)).all(), "a class or count is out of range")


def renumber(words: Array, numbers: Array) -> None:
    labels = starts(words) + LABEL
    words[labels] = numbers[words[labels].astype(np.int64)]


@kernel
def table_of(words: Array) -> RecordTable:
    first = starts(words)
    label, times = np.empty(len(first), np.int64), np.empty(len(first))
    start = np.empty(len(first) + 1, np.int64)
    value = np.empty((len(words) - HEADER * len(first)) // 2)
    field, listed = np.empty(len(value), np.int32), np.empty(len(value), np.int64)
    start[0] = cell = count = 0
    above = words[:0]  # the cells of the record before, whose names are mostly the same, and are listed once
    for row in range(len(first)):
        label[row], times[row] = words[first[row] + LABEL], words[first[row] + COUNT]
        own = words[first[row] + HEADER : first[row] + length_of(int(words[first[row] + SIZE]))]
        for offset in range(len(own) // 2):
            if 2 * offset < len(above) and own[2 * offset] == above[2 * offset]:
                field[unsigned(cell)] = field[unsigned(cell - len(above) // 2)]
            else:
                field[unsigned(cell)], listed[unsigned(count)] = count, own[2 * offset]
                count += 1
            value[unsigned(cell)] = own[2 * offset + 1]
            cell += 1
        start[row + 1], above = cell, own
    numbers, names, _ = index(listed[:count])
    for cell in range(len(field) if len(names) < count else 0):
        field[cell] = numbers[unsigned(field[cell])]
    return RecordTable(label, times, start, field, value, names)


@kernel
def columns_of(table: RecordTable) -> Columns:
    field, value, size = table.field, table.value, len(table.field)
    edges = np.zeros(len(table.names) + 2, np.int64)
    for f in field:
        edges[unsigned(f + 2)] += 1
    for f in range(len(table.names)):
        edges[f + 2] += edges[f + 1]
    values, cells = np.empty(size), np.empty(size, np.int32)
    for cell in range(size):
        following = unsigned(field[cell] + 1)
        to = edges[following]
        edges[following], values[unsigned(to)], cells[unsigned(to)] = to + 1, value[cell], cell
    sort_runs(values, cells, edges[:-1])
    return Columns(edges[:-1], values, cells)


@kernel
def index(keys: Array) -> tuple[Array, Array, Array]:
    """Number hashes in the order first seen. Returns their numbers, the distinct ones, and their slots."""
    numbers, distinct = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    size, done, used = 32 if len(keys) <= 8 else 256, int64(0), int64(0)
    while True:
        slots = np.zeros(size, np.int64)
        done, used = _number(keys, done, numbers, distinct, used, slots)
        if done == len(keys):
            return numbers, distinct[:used].copy(), slots
        size *= 8


@leaf
def _number(
    keys: Array, done: int, numbers: Array, distinct: Array, used: int, slots: Array
) -> tuple[int, int]:
    """Go on until the slots are a quarter full."""
    for number in range(used):
        slots[slot_of(slots, distinct, distinct[number])] = number + 1
    while done < len(keys) and 4 * used < len(slots):
        key = keys[unsigned(done)]
        slot = unsigned(slot_of(slots, distinct, key))
        if not slots[slot]:
            distinct[used] = key
            used += 1
            slots[slot] = used
        numbers[unsigned(done)] = slots[slot] - 1
        done += 1
    return done, used


@leaf
def slot_of(slots: Array, distinct: Array, key: int) -> int:
    """Open addressing. A slot holds one more than its key's number, or 0 if it is free."""
    mask = len(slots) - 1
    slot = (key >> 1) & mask
    while slots[unsigned(slot)] and distinct[unsigned(slots[unsigned(slot)] - 1)] != key:
        slot = (slot + 1) & mask
    return slot


@leaf
def densify(cells: Array, first: int, end: int, hashes: Array, slots: Array, names: Array, x: Array) -> None:
    """Write a row's value for each of `names` into `x`, and NaN where it has none."""
    for field in range(len(names)):
        x[field] = np.nan
    for at in range(unsigned(first), unsigned(end)):
        number = slots[unsigned(slot_of(slots, names, name_of(cells[at], hashes)))]
        if number:
            x[number - 1] = value_of(cells[at], hashes)
