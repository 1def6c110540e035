"""The shapes that a 1-PDNF can have (Section 5)."""

from itertools import permutations
from typing import NamedTuple

from redraft.errors import RedraftError
from redraft.pdnf.formulas import PDNF, Term, consistent


class Form(NamedTuple):
    """A p-irredundant 1-PDNF as groups: in each, any one of the projections, and the conjunction."""

    groups: list[tuple[Term, Term]]
    split: bool  # it is x·t or ¬x·t', with one group for each
    signs: Term | None  # if the function is unate: the literals that it depends on, which can only help it

    @property
    def monotone(self) -> bool:
        return self.signs is not None and all(literal > 0 for literal in self.signs)

    def __str__(self) -> str:
        if self.split:
            shape = "One condition chooses between two conjunctions"
        elif len(self.groups) == 1:
            shape = "One conjunction must hold, with any one of the projections"
        else:
            shape = (
                f"There are {len(self.groups)} groups of terms, and each rules out the others' projections"
            )
        return shape + ("." if self.signs is None else ", and no condition counts both for and against.")


def is_irredundant(formula: PDNF) -> bool:
    """Whether a 1-PDNF is p-irredundant (Definition 12), and has no contradictory term."""
    terms, whole = _terms(formula), formula.dnf().terms
    return (
        all(map(consistent, whole))
        and not any(a <= b for a, b in permutations(whole, 2))
        and not any(rho in t for rho, t in terms.items())
        and (len(terms) < 3 or consistent(frozenset(terms)))
    )


def irredundant(formula: PDNF) -> PDNF:
    """An equivalent p-irredundant 1-PDNF (Proposition 13)."""
    whole = {rho: t | {rho} for rho, t in _terms(formula).items() if consistent(t | {rho})}
    formula.check()
    kept = next(([rho, -rho] for rho in whole if -rho in whole), list(whole))
    for rho in kept[::-1]:
        if any(other != rho and whole[other] <= whole[rho] for other in kept):
            kept.remove(rho)
    return PDNF.of(formula.n, 1, (({rho}, whole[rho] - {rho}) for rho in kept))


def form_of(formula: PDNF) -> Form | None:
    """Recognise the forms of Theorems 14 and 15, which are exactly the non-empty p-irredundant 1-PDNFs.

    >>> form_of(PDNF.of(3, 1, [({1}, ()), ({-1}, {2, 3})])).monotone
    True
    """
    terms = _terms(formula)
    if not terms or any(rho in t or not consistent(t | {rho}) for rho, t in terms.items()):
        return None
    if not consistent(projections := frozenset(terms)):
        if len(terms) > 2:
            return None
        (rho, t), (other, longer) = sorted(terms.items(), key=lambda term: len(term[1]))
        signs = t if t == longer else longer | {rho} if t < longer else None
        return Form([(frozenset({rho}), t), (frozenset({other}), longer)], True, signs)
    groups = [(frozenset(rho for rho in terms if terms[rho] == t), t) for t in dict.fromkeys(terms.values())]
    if any(-rho not in t for own, t in groups for rho in projections - own):
        return None
    return Form(groups, False, projections | groups[0][1] if len(groups) == 1 else None)


def _terms(formula: PDNF) -> dict[int, Term]:
    if formula.k != 1:
        raise RedraftError(f"Only a 1-PDNF has these forms, and this formula has k = {formula.k}.")
    return {rho: t for (rho,), t in formula.terms.items()}
