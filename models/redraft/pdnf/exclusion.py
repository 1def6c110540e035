"""Evidence that a function is not k-projective, and functions that need much of it (Section 4)."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from math import comb
from operator import xor
from typing import Any

from redraft.errors import RedraftError
from redraft.pdnf.convert import MAX_TERMS
from redraft.pdnf.formulas import DNF, Point, check_k, literals, ordered
from redraft.pdnf.limits import Budget, LimitError
from redraft.pdnf.tables import Table, cover, cube, cube_witness


def certificate(function: Any, k: int) -> list[Point] | None:
    """At most 3·C(n, k) + 1 points on which no k-projective function agrees with this one (Theorem 9a).

    They are a deviant point and, for each projection around it, three points that rule out a cube.
    A k-projective function has no certificate.
    """
    n, bits = table = Table.of(function)
    check_k(n, k)
    if isinstance(deviant := cover(table, k, Budget()), dict):
        return None
    parts = (Table(n, bits & cube(n, rho)) for rho in combinations(ordered(literals(deviant)), k))
    return list(dict.fromkeys([deviant, *(point for part in parts for point in cube_witness(part) or ())]))


def sparse_non_projective(n: int, k: int) -> DNF:
    """A function with k + 3 true points that is not k-projective (Proposition 8).

    The points are 0 and k + 2 unit vectors. A projection around 0 keeps two of those, but not their sum.
    """
    if not 0 <= k <= n - 2:
        raise RedraftError(f"Every function of {n} variables is {n - 1}-projective. Use 0 ≤ k ≤ n - 2.")
    return _of_points(n, [set(), *({i} for i in range(1, k + 3))])


def mixing_matrix(p: int) -> list[list[int]]:
    """A matrix A over GF(2) such that A and A + I are both non-singular, as Lemma 10 needs.

    >>> mixing_matrix(3)
    [[1, 0, 1], [1, 0, 0], [0, 1, 0]]
    """
    if p < 2:
        raise RedraftError("No such matrix is smaller than 2 by 2.")
    return [[int(j in (0, p - 1) if i == 0 else j == i - 1) for j in range(p)] for i in range(p)]


def mix(vectors: Sequence[int], p: int) -> tuple[int, ...]:
    """The bijection h of Lemma 10. Bit j of a number is component j of its vector."""
    total = reduce(xor, vectors, 0)
    products = (sum(a & total >> j for j, a in enumerate(row)) % 2 for row in mixing_matrix(p))
    shift = sum(bit << i for i, bit in enumerate(products))
    return tuple(vector ^ shift for vector in vectors)


def minimally_non_projective(n: int, k: int) -> DNF:
    """A function that is not k-projective, but becomes so when any true points are removed (Theorem 9b)."""
    p = (n // 2).bit_length() - 1
    if k < 1 or n < 4 or (k > 1 and k * (k + 1) >= 1 << p):
        raise RedraftError("The construction needs k ≥ 1 and enough variables: n ≥ 4k(k + 1) always do.")
    s = n // 2 if k == 1 else 1 << p
    if comb(s, k) > MAX_TERMS:
        raise LimitError(f"The function has more than {MAX_TERMS:,} true points.")
    points = [
        {i + 1 for i in range(s) if i not in chosen}
        | {s + i + 1 for i in (chosen if k == 1 else mix(chosen, p))}
        for chosen in combinations(range(s), k)
    ]
    return _of_points(n, [set(), *points])


def _of_points(n: int, points: list[set[int]]) -> DNF:
    """The function that is true at these points alone. Each is given as the variables that are 1."""
    return DNF(n, ([i if i in ones else -i for i in range(1, n + 1)] for ones in points))
