"""Section 5."""

import random
from itertools import combinations, permutations, product

import pytest

from redraft import pdnf
from redraft.pdnf import PDNF
from tests.pdnf import brute


def definition_12(formula):
    whole = [rho | t for rho, t in formula.terms.items()]
    rhos = [rho for (rho,) in formula.terms]
    return (
        all(term in brute.cubes(formula.n) for term in whole)
        and not any(a <= b for a, b in permutations(whole, 2))
        and not any(rho <= t for rho, t in formula.terms.items())
        and not (len(rhos) >= 3 and any(-rho in rhos for rho in rhos))
    )


def irredundant_formulas(n, terms, first):
    """Every p-irredundant 1-PDNF that extends these terms. Part of one is again one."""
    for place, rho in enumerate(brute.terms(n, 1)[first:], first):
        for t in brute.cubes(n):
            if definition_12(formula := PDNF(n, 1, terms | {rho: t})) and formula.conflict() is None:
                yield formula
                yield from irredundant_formulas(n, formula.terms, place + 1)


@pytest.mark.parametrize("n", [1, 2, 3, 4] if brute.FULL else [1, 2, 3])
def test_every_irredundant_formula_has_a_form(n):
    seen = set()
    for formula in irredundant_formulas(n, {}, 0):
        seen.add(true := brute.true_points(formula, n))
        form = pdnf.form_of(formula)
        assert {(rho, t) for own, t in form.groups for rho in own} == {
            (*rho, t) for rho, t in formula.terms.items()
        }
        helps = {
            i + 1 if x[i] else -i - 1
            for x in true
            for i in range(n)
            if (*x[:i], 1 - x[i], *x[i + 1 :]) not in true
        }
        assert form.signs == (helps if frozenset(helps) in brute.cubes(n) else None)
        assert form.monotone == all(literal > 0 for literal in helps)
    assert len(seen) + 1 == len(pdnf.functions(n, 1))


def test_only_irredundant_formulas_have_a_form_and_any_can_be_made_so():
    """The conditions are on two or three terms at a time, so formulas of up to three terms cover them."""
    n, rng = 4 if brute.FULL else 3, random.Random(0)
    for count in 1, 2, 3:
        for rhos in combinations(brute.terms(n, 1), count):
            choices = list(product(brute.cubes(n), repeat=count))
            for ts in choices if count < 3 else rng.sample(choices, 20_000 if brute.FULL else 500):
                formula = PDNF(n, 1, dict(zip(rhos, ts, strict=True)))
                valid = formula.conflict() is None
                assert (pdnf.form_of(formula) is not None) == (valid and definition_12(formula))
                if valid:
                    assert pdnf.is_irredundant(formula) == definition_12(formula)
                    tidy = pdnf.irredundant(formula)
                    assert definition_12(tidy) and brute.is_pdnf(tidy)
                    assert brute.true_points(tidy, n) == brute.true_points(formula, n)
