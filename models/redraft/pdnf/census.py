"""Every k-projective function of a few variables, and what can be worked out from having them all."""

from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from redraft.pdnf.formulas import Point, check_k, projections
from redraft.pdnf.limits import LimitError
from redraft.pdnf.tables import Table, cube, point_at

MAX_VARIABLES = 4  # and one more for k ≤ 1, where only the projective functions are needed

Tables = NDArray[np.uint32]


@cache
def functions(n: int, k: int) -> Tables:
    """The `Table.bits` of every k-projective function, in order, the constant 0 included.

    Any terms of a k-PDNF are again a k-PDNF, so each function is a smaller one plus a cube.

    >>> len(functions(3, 1))
    198
    """
    check_k(n, k)
    if n > MAX_VARIABLES + (k <= 1):
        raise LimitError(f"Functions can be listed for n ≤ {MAX_VARIABLES}, and for n = 5 with k ≤ 1.")
    cubes = np.array([cube(n, term) for size in range(n + 1) for term in projections(n, size)], np.uint32)
    known = fresh = np.zeros(1, np.uint32)
    while len(fresh):
        tables = np.sort((fresh[:, None] | cubes).ravel())
        tables = tables[np.append(True, tables[1:] != tables[:-1])]
        covered = np.zeros_like(tables)
        for rho in projections(n, k):
            part = tables & np.uint32(cube(n, rho))
            covered |= part * np.isin(part, cubes)
        fresh = np.setdiff1d(tables[covered == tables], known, assume_unique=True)
        known = np.sort(np.concatenate([known, fresh]))
    known.flags.writeable = False
    return known


def specifying_set(function: Any, k: int) -> list[Point]:
    """A smallest set of points on which at most one k-projective function agrees with this one."""
    n, bits = Table.of(function)
    _check_size(n)
    # After summing over subsets, agree[free] counts the functions that differ only at the points in `free`.
    agree = np.zeros(1 << (1 << n), np.int32)
    agree[functions(n, k) ^ np.uint32(bits)] = 1
    for place in range(1 << n):
        halves = agree.reshape(-1, 2, 1 << place)
        halves[:, 1] += halves[:, 0]
    enough = np.flatnonzero(agree <= 1)
    free = int(enough[np.bitwise_count(enough).argmax()])
    return [point_at(n, index) for index in range(1 << n) if not free >> index & 1]


def exclusion_dimension(n: int, k: int) -> int:
    """The largest smallest specifying set of a function that is not k-projective, or 0 if all are."""
    _check_size(n)
    places = np.arange(1 << n)
    digits = places[:, None] >> np.arange(n) & 1
    # Renaming and negating variables changes nothing, so one function stands for all its images.
    orders = (digits @ (1 << np.array(order, int)) for order in permutations(range(n)))
    images = np.array([1 << (order ^ flips) for order, flips in product(orders, places)])
    waiting = np.ones(1 << (1 << n), bool)
    waiting[functions(n, k)] = False
    largest = 0
    while waiting.any():
        bits = int(waiting.argmax())
        waiting[images @ (bits >> places & 1)] = False
        largest = max(largest, len(specifying_set(Table(n, bits), k)))
    return largest


def _check_size(n: int) -> None:
    if n > MAX_VARIABLES:
        raise LimitError(f"Smallest specifying sets are found for n ≤ {MAX_VARIABLES}. Try `certificate`.")
