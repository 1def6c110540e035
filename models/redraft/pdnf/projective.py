"""Whether a function is k-projective (Lemma 7), and for which k.

A function is a truth table of 2**n values, or a formula, which goes to a SAT solver.
"""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from redraft.errors import RedraftError
from redraft.pdnf import tables
from redraft.pdnf.convert import pad
from redraft.pdnf.formulas import DNF, PDNF, Point, Term, check_k
from redraft.pdnf.limits import Budget, LimitError

Cover = Callable[[int], dict[Term, Term] | Point]


class Smallest(NamedTuple):
    """What `smallest_k` found out."""

    k: int | None  # None if the search hit a limit
    at_least: int
    formula: PDNF | None  # the function as a k-PDNF, unless that is too large
    deviant: Point | None  # shows that `at_least - 1` is too small
    limit: str | None  # why `k` or `formula` is missing


def is_projective(function: Any, k: int, seconds: float | None = None) -> bool:
    """Whether some k-PDNF computes the function.

    >>> majority = [0, 0, 0, 1, 0, 1, 1, 1]
    >>> is_projective(majority, 1), is_projective(majority, 2)
    (False, True)
    """
    if not isinstance(k, Integral) or k < 0:
        raise RedraftError(f"k is {k!r}, but must be a whole number, 0 or more.")
    n, cover = _cover(function, Budget(seconds))
    return isinstance(cover(min(k, n)), dict)


def decide(function: Any, k: int, seconds: float | None = None) -> PDNF | Point:
    """The function as a k-PDNF, or a deviant point: a true one around which no projection leaves a cube.

    >>> decide(DNF(4, [{1, 2}, {3, 4}]), 1)
    (1, 1, 1, 1)
    """
    n, cover = _cover(function, Budget(seconds))
    check_k(n, k)
    found = cover(k)
    return pad(n, k, found) if isinstance(found, dict) else found


def smallest_k(
    function: Any, seconds: float | None = 1.0, steps: int | None = None, least: int = 0
) -> Smallest:
    """The smallest k ≥ `least` for which the function is k-projective. A limit is reported, not raised."""
    k, deviant, found = least, None, None
    try:
        n, cover = _cover(function, Budget(seconds, steps))
        check_k(n, k)
        while not isinstance(found := cover(k), dict):
            k, deviant = k + 1, found
        return Smallest(k, k, pad(n, k, found), deviant, None)
    except LimitError as error:
        return Smallest(k if isinstance(found, dict) else None, k, None, deviant, str(error))


def _cover(function: Any, budget: Budget) -> tuple[int, Cover]:
    if isinstance(function, DNF | PDNF):
        from redraft.pdnf.search import Search

        return function.n, Search(function if isinstance(function, DNF) else function.dnf(), budget).cover
    table = tables.Table.of(function)
    return table.n, partial(tables.cover, table, budget=budget)
