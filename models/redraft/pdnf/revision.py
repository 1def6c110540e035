"""Revision distance, and the edits that achieve it (Section 6)."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from redraft.errors import RedraftError
from redraft.pdnf.formulas import DNF, PDNF, Term, ordered


class Edit(NamedTuple):
    """One step. `term` is as it stands before the step; a new term is given with its first literal."""

    action: Literal["add term", "delete term", "add literal", "delete literal"]
    term: Term
    literal: int | None = None
    projection: Term = frozenset()


def edits(initial: PDNF | DNF, target: PDNF | DNF) -> list[Edit]:
    """The fewest edits that turn one formula into the other.

    Deleting a term is one edit, and so is adding or deleting a literal. Terms of two PDNFs are paired by
    their projections, which are free. Terms of two DNFs are paired in the cheapest way.

    >>> [edit.action for edit in edits(DNF(4, [{1, 2}, {4}]), DNF(4, [{1, 2, -3}]))]
    ['add literal', 'delete term']
    """
    if isinstance(initial, DNF) and isinstance(target, DNF):
        return [edit for old, new in _pairs(initial, target) for edit in _steps(old, new, frozenset())]
    if isinstance(initial, PDNF) and isinstance(target, PDNF) and initial.k == target.k:
        before, after = ({rho: c - rho for rho, c in side.terms.items()} for side in (initial, target))
        return [edit for rho in before | after for edit in _steps(before.get(rho), after.get(rho), rho)]
    raise RedraftError("A distance needs two DNFs, or two PDNFs with the same k.")


def distance(initial: PDNF | DNF, target: PDNF | DNF) -> int:
    """The number of edits. It is not symmetric: a term goes in one edit, but comes literal by literal."""
    return len(edits(initial, target))


def _steps(old: Term | None, new: Term | None, projection: Term) -> Iterator[Edit]:
    if old is None:
        old = frozenset(ordered(new or ())[:1])
        yield Edit("add term", old, None, projection)
    if new is None:
        yield Edit("delete term", old, None, projection)
        return
    for literal in ordered(old - new) + ordered(new - old):
        yield Edit("delete literal" if literal in old else "add literal", old, literal, projection)
        old ^= {literal}


def _pairs(initial: DNF, target: DNF) -> Iterator[tuple[Term | None, Term | None]]:
    """Each term with its counterpart, or with None where deleting and adding is cheaper."""
    from scipy.optimize import linear_sum_assignment

    old, new = list(dict.fromkeys(initial.terms)), list(dict.fromkeys(target.terms))
    savings = [[max(1 + max(len(b), 1) - len(a ^ b), 0) for b in new] for a in old]
    matches = zip(*linear_sum_assignment(savings, maximize=True), strict=True) if old and new else ()
    partner = {old[i]: new[j] for i, j in matches if savings[i][j]}
    yield from ((term, partner.get(term)) for term in old)
    yield from ((None, term) for term in new if term not in partner.values())
