"""Keeping or dropping fields by name, with all that is nested in them."""

from collections.abc import Sequence

import numpy as np

from redraft.compiled import Array, int64, kernel, leaf
from redraft.features.rows import CELL, Rows, symbol_table

_DOT = ord(".")


class Selection:
    """Keeps the fields in `only`, or all if it is empty, but none in `without`.

    Nothing of a dropped field is left, not even its text among the symbols.

    >>> from redraft.features.records import from_records
    >>> Selection([], ["card"]).of(from_records([{"card": {"pin": "x"}, "cards": 2}])).symbols()
    ['cards']
    """

    def __init__(self, only: Sequence[str], without: Sequence[str]) -> None:
        self._wanted = len(only)
        _, self._bounds, self._chars = symbol_table([*only, *without])

    def of(self, rows: Rows) -> Rows:
        return _select(rows, self._bounds, self._chars, self._wanted) if len(self._chars) else rows


@kernel
def _select(rows: Rows, bounds: Array, chars: Array, wanted: int) -> Rows:
    count = len(rows.hashes)
    new = Rows(
        np.zeros(len(rows.start), np.int64),
        np.empty(len(rows.cells), CELL),
        np.empty(count, np.uint64),
        np.zeros(count + 1, np.int64),
        np.empty(len(rows.chars), np.uint8),
    )
    kept, renamed = np.full(count, -1, np.int64), np.full(count, -1, np.int64)
    used = symbols = int64(0)
    for row in range(len(rows.start) - 1):
        for at in range(rows.start[row], rows.start[row + 1]):
            old = rows.cells[at]
            if kept[old.name] < 0:
                kept[old.name] = _is_kept(rows, old.name, bounds, chars, wanted)
            if not kept[old.name]:
                continue
            for symbol in old.name, old.text:
                if symbol >= 0 and renamed[symbol] < 0:
                    _copy_symbol(rows, symbol, new, symbols)
                    renamed[symbol], symbols = symbols, symbols + 1
            cell, used = new.cells[used], used + 1
            cell.name, cell.number = renamed[old.name], old.number
            cell.text = renamed[old.text] if old.text >= 0 else old.text
        new.start[row + 1] = used
    chars = new.chars[: new.bounds[symbols]]
    return Rows(new.start, new.cells[:used], new.hashes[:symbols], new.bounds[: symbols + 1], chars)


@leaf
def _is_kept(rows: Rows, name: int, bounds: Array, chars: Array, wanted: int) -> bool:
    start, end, kept = rows.bounds[name], rows.bounds[name + 1], wanted == 0
    for field in range(len(bounds) - 1):
        at, other = start, bounds[field]
        while at < end and other < bounds[field + 1] and rows.chars[at] == chars[other]:
            at, other = at + 1, other + 1
        if other == bounds[field + 1] and (at == end or rows.chars[at] == _DOT):
            kept = field < wanted
    return kept


@leaf
def _copy_symbol(rows: Rows, symbol: int, new: Rows, number: int) -> None:
    size = rows.bounds[symbol + 1] - rows.bounds[symbol]
    for offset in range(size):
        new.chars[new.bounds[number] + offset] = rows.chars[rows.bounds[symbol] + offset]
    new.hashes[number], new.bounds[number + 1] = rows.hashes[symbol], new.bounds[number] + size
