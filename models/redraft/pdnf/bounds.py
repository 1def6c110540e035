"""The paper's bounds, with their constants.

The mistake bounds are for a target that adds a literals and deletes d, with A attribute errors. N is the
number of projections.

One level. Give a weight w the potential 4w up to w = ½, and 2w + 1 above. A demotion lowers the total by at
least 1, and a promotion raises it by less than 2. Leave out the weights that stay at 1. The small weights
start with at most 2 together, and every other weight with 3. So with P promotions there are at most 2P +
3(d + s) + 1 demotions, where s counts the kept variables that an attribute error ever demotes.

Each promotion is an attribute error or doubles a target weight below ½. An added variable can be doubled
⌈lg n⌉ times, and once more for each error on it. A kept variable can be doubled once for each error on it
after the first. So P ≤ a·⌈lg n⌉ + A − s, and adding the promotions to the demotions gives the bound.

Two levels. Under a projection of the target, the labels follow one conjunction. If that is eᵢ > 0 edits
from its start, its learner errs at most 3eᵢ·⌈lg 2n⌉ + 1 times, and with no edits never. Those errors are
the top level's only attribute errors. So an edit within a term costs at most 9·⌈lg 2n⌉ + 3, adding the term
at most 3·⌈lg N⌉ more, and deleting one at most 3.
"""

from collections.abc import Iterable
from math import comb

from redraft.pdnf.formulas import Point, check_k, literals, projection_count


def revwinn_bound(n: int, additions: int, deletions: int = 0, attribute_errors: int = 0) -> int:
    """The most mistakes that RevWinn can make, if the target adds and deletes so many variables (Theorem 16).

    >>> revwinn_bound(1000, additions=2, deletions=1)
    64
    """
    return 3 * (additions * _lg(n) + deletions + attribute_errors) + 1


def revwinnc_bound(n: int, additions: int, deletions: int = 0, attribute_errors: int = 0) -> int:
    """The same for RevWinnC, which has an input for each literal (Remark 17)."""
    return revwinn_bound(2 * n, additions, deletions, attribute_errors)


def bound_per_edit(n: int, k: int) -> int:
    """The most mistakes that one edit to a k-PDNF can cost Rev-k-PDNF."""
    check_k(n, k)
    return 9 * _lg(2 * n) + 3 * _lg(projection_count(n, k)) + 3


def revkpdnf_bound(n: int, k: int, distance: int) -> int:
    """The most mistakes that Rev-k-PDNF can make, if the target is a k-PDNF at this distance (Theorem 18)."""
    return distance * bound_per_edit(n, k) + 1


def attribute_errors(disjunction: Iterable[int], rounds: Iterable[tuple[Point, bool]]) -> int:
    """How many inputs must be flipped for a disjunction of literals to agree with every label (Section 2).

    >>> attribute_errors({1, 2}, [((1, 1, 0), False), ((0, 0, 1), True), ((1, 0, 0), True)])
    3
    """
    target = frozenset(disjunction)
    on = ((len(target & literals(point)), label) for point, label in rounds)
    return sum(count == 0 if label else count for count, label in on)


def count_exponents(n: int, k: int) -> tuple[int, int]:
    """The number of k-projective functions lies between 3 to these two powers (Proposition 5).

    >>> count_exponents(4, 1)
    (4, 32)
    """
    check_k(n, k, least=1)
    free = n // (k + 1)
    return free * comb(n - free, k), n * projection_count(n, k)


def exclusion_bounds(n: int, k: int) -> tuple[int, int]:
    """Bounds on the exclusion dimension (Theorem 9). The lower one is 0 unless n ≥ 4k(k + 1)."""
    check_k(n, k)
    return comb(n // 4, k) - 1 if n >= 4 * k * (k + 1) else 0, 3 * comb(n, k) + 1


def _lg(m: int) -> int:
    """The base-2 logarithm, rounded up."""
    return max(m - 1, 0).bit_length()
