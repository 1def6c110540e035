"""Finding a record's amounts where no rule names them.

The choice rests on that record alone, so it needs no state, and no cut between batches can change it.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from redraft.compiled import Array, leaf
from redraft.features.rows import NUMBER, Rows

# The likeliest first. A mean of any other number, such as an age or a postcode, is seldom worth its memory.
WORDS = (
    *("amount", "amt", "total", "price", "value", "sum", "cost", "spend", "fee", "balance"),
    *("bytes", "size", "volume", "quantity", "qty", "duration", "latency", "distance"),
)
_CODES = {"id", "code", "type"}  # as in `price_id`
NONE = -1


class Amounts(NamedTuple):
    fields: list[str]
    chosen: Array  # int64 (records, places): among the `fields`, or NONE
    numbers: Array  # float64, likewise


def amounts_in(rows: Rows, places: int, skipped: tuple[str, ...]) -> Amounts:
    """Up to so many for each record. Fields nested in the `skipped` ones are skipped too."""
    used = np.flatnonzero(np.bincount(rows.cells["name"])).tolist() if places else []
    prefixes = tuple(f"{name}." for name in skipped)
    names = {symbol: rows.symbol(symbol) for symbol in used}
    names = {at: name for at, name in names.items() if _rank(name) and not f"{name}.".startswith(prefixes)}
    fields = sorted(set(names.values()), key=lambda name: (_rank(name), name))
    found = Amounts(fields, np.full((rows.size, places), NONE), np.zeros((rows.size, places)))
    if fields:
        order, ranks = {name: at for at, name in enumerate(fields)}, np.full(len(rows.hashes), NONE)
        ranks[list(names)] = [order[name] for name in names.values()]
        _choose(rows, ranks, found.chosen, found.numbers)
    return found


@lru_cache(4096)
def _rank(name: str) -> int:
    """From 1 up, or 0 for a name that does not sound like an amount.

    >>> _rank("TX_AMOUNT"), _rank("order.unitPrice"), _rank("price_id"), _rank("summary")
    (1, 4, 0, 0)
    """
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    return 0 if words & _CODES else next((rank for rank, word in enumerate(WORDS, 1) if word in words), 0)


@leaf
def _choose(rows: Rows, ranks: Array, chosen: Array, numbers: Array) -> None:
    """Fill each record's places with its numbers of the lowest `ranks`, which go by symbol."""
    for row in range(len(chosen)):
        last = NONE
        for place in range(chosen.shape[1]):
            for at in range(rows.start[row], rows.start[row + 1]):
                cell, best = rows.cells[at], chosen[row, place]
                rank = ranks[cell.name]
                if cell.text == NUMBER and rank > last and (best == NONE or rank < best):
                    chosen[row, place], numbers[row, place] = rank, cell.number
            last = chosen[row, place]
            if last == NONE:
                break
