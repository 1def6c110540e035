"""Revision distance, and formulas as rule text."""

import random
from itertools import permutations

from redraft import pdnf
from redraft.pdnf import DNF, PDNF
from tests.pdnf import brute

TERMS = list(brute.cubes(4))


def apply(edits, terms):
    """Edit a list of (projection, term) pairs."""
    for action, term, literal, rho in edits:
        if action != "add term":
            terms.remove((rho, term))
        if action != "delete term":
            assert literal is None or (literal in term) == (action == "delete literal")
            terms.append((rho, term if literal is None else term ^ {literal}))
    return set(terms)


def cost(old, new):
    return int(old is not None) if new is None else max(len(new), 1) if old is None else len(old ^ new)


def test_distance_between_projective_formulas():
    rng = random.Random(0)
    for _ in range(300):
        old, new = (
            {rho: rng.choice(TERMS) - rho for rho in rng.sample(brute.terms(4, 1), 4)} for _ in range(2)
        )
        edits = pdnf.edits(PDNF(4, 1, old), PDNF(4, 1, new))
        assert apply(edits, list(old.items())) == set(new.items())
        assert len(edits) == sum(cost(old.get(rho), new.get(rho)) for rho in old | new)


def test_terms_of_a_dnf_are_paired_in_the_cheapest_way():
    rng = random.Random(1)
    for _ in range(100):
        old, new = (rng.sample(TERMS, rng.randint(0, 3)) for _ in range(2))
        edits = pdnf.edits(DNF(4, old), DNF(4, new))
        assert apply(edits, [(frozenset(), term) for term in old]) == {(frozenset(), term) for term in new}
        orders = permutations(new + [None] * len(old))
        assert len(edits) == min(sum(map(cost, old + [None] * len(new), order)) for order in orders)


def test_a_projective_form_reads_back_from_its_text():
    variables = pdnf.Variables.of(
        rule := 'amount > 500 and not verified and new or amount <= 500 and c in ["x"]'
    )
    formula = pdnf.smallest_k(variables.dnf(rule), None).formula
    assert formula.k == 1
    assert pdnf.distance(formula, variables.pdnf(variables.text(formula), 1)) == 0
    edited = variables.pdnf("amount > 500 and new or amount <= 500 and verified", 1)
    assert list(map(variables.edit_text, pdnf.edits(formula, edited))) == [
        "delete `not verified` from `amount > 500 and not verified and new`",
        'delete `c in ["x"]` from `amount <= 500 and c in ["x"]`',
        "add `verified` to `amount <= 500`",
    ]
