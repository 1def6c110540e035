"""Draft a list of Boolean variables from a sample of records."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from redraft.compiled import Array
from redraft.rules import tree as t

_ENOUGH = 30  # values, to tell an id from a category
_SLACK = 0.15  # of a share, by which a threshold may move to be round


class Draft(NamedTuple):
    variables: list[t.Rule]
    skipped: str | None = None  # why the field gives none


def draft(name: str, values: list[bool | float | str], thresholds: int, categories: int) -> Draft:
    """Conditions on one field, from its values in the order seen. No label is looked at.

    >>> [str(condition) for condition in draft("x", [n * 37 % 900 for n in range(900)], 2, 20).variables]
    ['x > 300', 'x > 600']
    """
    counts = Counter(values)
    if counts and counts.keys() <= {0, 1}:
        return Draft([t.Flag(t.Field(name))])
    if len(counts) < 2:
        return Draft([], "it has one value" if counts else "it has no values")
    many = len(values) >= _ENOUGH
    numbers = np.array([value for value in values if not isinstance(value, str)], float)
    if 2 * len(numbers) > len(values):
        steps = np.diff(numbers)
        if many and 2 * len(counts) > len(values) and ((steps >= 0).all() or (steps <= 0).all()):
            return Draft([], "it runs one way, like an id or a time")
        return Draft([t.compare(name, ">", cut) for cut in _cuts(numbers, thresholds)])
    if many and 2 * len(counts) > len(values):
        return Draft([], "most of its values differ, like ids")
    # Of two values, each is the negation of the other.
    common = counts.most_common(1 if len(counts) == 2 else categories)
    return Draft([t.compare(name, "==", value) for value, _ in common])


def _cuts(numbers: Array, most: int) -> list[float]:
    """Round thresholds that part the numbers into about equal shares. A very common value counts once."""
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) <= most + 1:
        return [_roundest(low, high) for low, high in pairwise(distinct.tolist())]
    shares = np.cumsum(np.minimum(counts, max(1, np.median(counts), (len(numbers) - counts.max()) / most)))
    shares = shares / shares[-1] * (most + 1)
    cuts = set()
    for share in range(1, most + 1):
        low, high = np.minimum(
            np.searchsorted(shares, [share - _SLACK, share + _SLACK], "right"), len(distinct) - 1
        )
        cuts.add(_roundest(distinct[max(low - 1, 0)], distinct[max(high, 1)]))
    return sorted(cuts)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is at least `low` and below `high`."""
    if low <= 0 < high:
        return 0.0
    middle = float(low / 2 + high / 2)
    rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
    inside = next((number for number in rounded if low <= number < high), float(low))
    return min(inside, float(low), key=lambda number: len(repr(number).strip("0.")))
