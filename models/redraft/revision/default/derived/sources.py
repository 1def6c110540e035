"""The fields that others can be derived from, and spotting them in a batch."""

from typing import NamedTuple

import numpy as np

from redraft.compiled import Array, inner, leaf
from redraft.features.rows import Rows, hash_chars
from redraft.parsing.times import DAY, MIDNIGHT, NOT_A_TIME, time_in, time_of, time_of_count
from redraft.revision.default.state.fields import MAX_TEXT
from redraft.revision.default.state.identifiers import EPOCH_FROM, could_be_unix_time

# What a value suggests of its field, and then what the field is taken for. A PHRASE may be a category, and a
# LARGE number an amount, until the field's other values have shown otherwise. Stored models hold these codes.
PLAIN, PHRASE, LARGE, TIME, TEXT, LIST = range(6)
_SENTENCE = 5  # spaces, or twice as many characters of three bytes, which may be of a script with no spaces
_GLANCE = 256  # bytes of a value that are looked at
_SPACE, _DOT, _ZERO, _NINE = b" .09"


class Hint(NamedTuple):
    """What one record suggests of one of its fields."""

    name: str
    kind: int
    time: int | None  # in microseconds


def hints_in(rows: Rows, row: int, hints: Array) -> list[Hint]:
    """From `hints` as `spot` leaves them."""
    found, cells = [], slice(*rows.start[row : row + 2])
    for (symbol, text, number), kind in zip(rows.cells[cells].tolist(), hints[cells].tolist(), strict=True):
        if kind != PLAIN:
            name = rows.symbol(symbol)
            time = (
                time_of(rows.symbol(text))
                if kind == TIME
                else time_of_count(number)
                if kind == LARGE
                else None
            )
            found.append(Hint(list_of(name) if kind == LIST else name, kind, time))
    return found


@leaf
def spot(rows: Rows, learn: Array, hints: Array, known: Array) -> bool:
    """Fill in the hint of each cell of the rows to `learn`, and return whether any is more than PLAIN.

    Both arrays start at zero. `known` has two places for each symbol, for its hint as a value and as a name.
    """
    found = False
    for row in range(len(learn)):
        for at in range(rows.start[row], rows.start[row + 1] if learn[row] else 0):
            cell = rows.cells[at]
            if cell.text >= 0:
                if not known[cell.text, 0]:
                    known[cell.text, 0] = 1 + _hint(rows, cell.text)
                if not known[cell.name, 1]:
                    known[cell.name, 1] = 1 + LIST * (list_end(rows, cell.name) > 0)
                hints[at] = max(known[cell.text, 0], known[cell.name, 1]) - 1
                found |= hints[at] != PLAIN
            elif cell.number >= EPOCH_FROM and could_be_unix_time(cell.number):
                hints[at], found = LARGE, True
    return found


@inner
def _hint(rows: Rows, symbol: int) -> int:
    start, end = rows.bounds[symbol], rows.bounds[symbol + 1]
    time = time_in(rows.chars, start, end)
    if time != NOT_A_TIME:
        return TIME if time > MIDNIGHT + DAY else PLAIN
    halves = 0
    for at in range(start, min(end, start + _GLANCE)):
        halves += 2 * (rows.chars[at] == _SPACE) + (rows.chars[at] >= 0xE0)
    is_sentence = halves >= 2 * _SENTENCE and end - start > MAX_TEXT  # too long to be named as a category
    return TEXT if is_sentence else PHRASE if halves >= 2 else PLAIN


def list_of(name: str) -> str:
    """`tags` for the name `tags.0`, and "" for one that is not an item's."""
    holder, _, place = name.rpartition(".")
    return holder if place.isdigit() else ""


@inner
def list_end(rows: Rows, name: int) -> int:
    """As `list_of`: where the name of the list ends, or 0."""
    start, end = rows.bounds[name], rows.bounds[name + 1]
    at = end - 1
    while at > start and _ZERO <= rows.chars[at] <= _NINE:
        at -= 1
    return int(at) if start < at < end - 1 and rows.chars[at] == _DOT else 0


@inner
def key_of_source(rows: Rows, name: int) -> np.uint64:
    """The hash of a cell's name, or of its list's."""
    end = list_end(rows, name)
    return hash_chars(rows.chars, rows.bounds[name], end) if end else np.uint64(rows.hashes[name])
