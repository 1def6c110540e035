"""Learning a k-projective function by asking questions (Proposition 11 and the remark after it)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from redraft.errors import RedraftError
from redraft.pdnf.census import functions
from redraft.pdnf.convert import MAX_TERMS, DecisionList
from redraft.pdnf.exclusion import certificate
from redraft.pdnf.formulas import PDNF, Point, Term, check_k, literals, projection_count, projections
from redraft.pdnf.limits import LimitError
from redraft.pdnf.projective import decide
from redraft.pdnf.tables import Table, first_point, index_of

Membership = Callable[[Point], bool]
Equivalence = Callable[[Any], Point | None]  # a point at which a hypothesis is wrong, or None


class Teacher:
    """Answers both kinds of query about a known function, and counts them."""

    def __init__(self, function: Any) -> None:
        self.table = Table.of(function)
        self.memberships = self.equivalences = 0

    def member(self, point: Point) -> bool:
        self.memberships += 1
        return self.table(point)

    def counterexample(self, hypothesis: Any) -> Point | None:
        self.equivalences += 1
        wrong = self.table.bits ^ Table.of(hypothesis).bits
        return first_point(self.table.n, wrong) if wrong else None


def learn_properly(n: int, k: int, member: Membership, counterexample: Equivalence) -> PDNF:
    """Find the function, proposing only k-PDNFs. It lists all candidates, so n ≤ 4, or n = 5 with k ≤ 1.

    Each round finds a point at which the candidates' majority is wrong, which halves them. If the majority is
    k-projective it is proposed. If not, the target differs from it somewhere on its certificate.

    >>> teacher = Teacher([0, 0, 0, 1, 0, 0, 1, 1])
    >>> Table.of(learn_properly(3, 1, teacher.member, teacher.counterexample)).values()
    [0, 0, 0, 1, 0, 0, 1, 1]
    """
    candidates = functions(n, k)[:, None] >> np.arange(1 << n, dtype=np.uint32) & 1
    while len(candidates):
        majority = Table.of(2 * candidates.sum(axis=0) > len(candidates))
        if isinstance(hypothesis := decide(majority, k), PDNF):
            if (wrong := counterexample(hypothesis)) is None:
                return hypothesis
        else:
            wrong = next((x for x in certificate(majority, k) or () if member(x) != majority(x)), None)
            if wrong is None:
                break
        candidates = candidates[candidates[:, index_of(wrong)] != majority(wrong)]
    raise _no_function(k)


def learn_decision_list(n: int, k: int, counterexample: Equivalence) -> DecisionList:
    """Find the function as a (k + 1)-decision list, with polynomial time and queries for a fixed k.

    Every item that Proposition 4 could produce starts on level 0. A counterexample moves the items that were
    wrong about it down from the level that decided. No item of the target's list falls below its place there.
    """
    check_k(n, k)
    if projection_count(n, k) + projection_count(n, k + 1) > MAX_TERMS:
        raise LimitError(f"The list would have more than {MAX_TERMS:,} items. Lower n or k.")
    levels: dict[tuple[Term, bool], int] = {(term, False): 0 for term in projections(n, k + 1)}
    levels |= {(rho, True): 0 for rho in projections(n, k)} | {(frozenset(), False): 0}
    while True:
        hypothesis = DecisionList(n, tuple(sorted(levels, key=levels.__getitem__)))
        if (point := counterexample(hypothesis)) is None:
            return hypothesis
        true = literals(point)
        first, *rest = (item for item in hypothesis.items if item[0] <= true)
        level = levels[first]
        if level > 2 * projection_count(n, k):
            raise _no_function(k)
        for item in first, *rest:
            levels[item] += levels[item] == level and item[1] == first[1]


def _no_function(k: int) -> RedraftError:
    return RedraftError(f"No {k}-projective function fits the answers. Raise k.")
