"""Sections 2 and 3, and Lemma 7."""

import random
from itertools import product

import numpy as np
import pytest

from redraft import pdnf
from redraft.errors import RedraftError
from redraft.pdnf import DNF, PDNF
from tests.pdnf import brute

COUNTS = {(3, 1): 198, (3, 2): 256, (4, 1): 3710, (4, 2): 60_526, (4, 3): 65_536, (5, 1): 106_984}


def between(x, y, z):
    return all(c in (a, b) for a, b, c in zip(x, y, z, strict=True))


def random_dnf(rng, n, count, longest):
    sizes = (rng.randint(1, longest) for _ in range(count))
    return DNF(n, ([rng.choice((i, -i)) for i in rng.sample(range(1, n + 1), size)] for size in sizes))


@pytest.mark.parametrize(("n", "k"), COUNTS)
def test_counts_and_proposition_5(n, k):
    assert len(pdnf.functions(n, k)) == COUNTS[n, k]
    low, high = pdnf.count_exponents(n, k)
    assert 3**low <= COUNTS[n, k] <= 3**high
    if n == 3 or (n == 4 and brute.FULL):
        assert sum(pdnf.is_projective(table, k) for table in product((0, 1), repeat=2**n)) == COUNTS[n, k]


def test_proposition_1():
    for n, true in brute.functions():
        table = brute.table(true, n)
        closed = all(z in true for x in true for y in true for z in brute.points(n) if between(x, y, z))
        assert (true in brute.cube_sets(n)) == (closed and bool(true))
        assert brute.cubes(n).get(pdnf.as_cube(table)) == (true if closed and true else None)
        if witness := pdnf.cube_witness(table):
            assert between(*witness) and [x in true for x in witness] == [True, True, False]
        assert (witness is None) == closed


def test_lemma_7_and_proposition_4():
    for n, true in brute.functions():
        table, least = brute.table(true, n), None
        for k in range(n + 1):
            deviants, found = brute.deviants(true, n, k), pdnf.decide(table, k)
            assert pdnf.is_projective(table, k) is (not deviants)
            assert (pdnf.Table.of(table).bits in pdnf.functions(n, k)) == (not deviants)
            if deviants:
                assert found in deviants and least is None and k < n - 1
                continue
            least = k if least is None else least
            assert found.k == k and brute.is_pdnf(found) and brute.true_points(found, n) == true
            decisions = pdnf.to_decision_list(found)
            assert brute.true_points(decisions, n) == true
            assert all(len(term) <= k + 1 for term, _ in decisions.items)
        assert pdnf.smallest_k(table, None).k == least


def test_the_solver_agrees_with_brute_force():
    rng = random.Random(0)
    for _ in range(3000 if brute.FULL else 200):
        n = rng.randint(2, 6)
        formula = random_dnf(rng, n, rng.randint(0, 6), n)
        true, found = brute.true_points(formula, n), pdnf.smallest_k(formula, None)
        assert brute.is_pdnf(found.formula) and brute.true_points(found.formula, n) == true
        assert found.k == 0 or found.deviant in brute.deviants(true, n, found.k - 1)


def test_the_pairwise_check_is_definition_2():
    rng, verdicts = random.Random(1), set()
    for _ in range(30_000 if brute.FULL else 2000):
        n = rng.randint(2, 4)
        k = rng.randint(1, n - 1)
        parts = {rng.choice(brute.terms(n, k)): rng.choice(list(brute.cubes(n))[:12]) for _ in range(3)}
        verdicts.add(valid := brute.is_pdnf(formula := PDNF(n, k, parts)))
        assert (formula.conflict() is None) == valid
    assert verdicts == {False, True}


def test_proposition_3():
    rng = random.Random(2)
    for _ in range(300):
        n = rng.randint(1, 4)
        k = rng.randint(1, n)
        converted = pdnf.from_k_dnf(formula := random_dnf(rng, n, 3, k), k)
        assert converted.k == k and brute.is_pdnf(converted)
        assert brute.true_points(converted, n) == brute.true_points(formula, n)


@pytest.mark.parametrize(("n", "k"), [(3, 1), (4, 1), (4, 2)])
def test_the_inclusions_are_strict_below_n_minus_1(n, k):
    assert pdnf.is_projective(DNF(n, [range(1, k + 2)]), k)  # a term too long for a k-DNF
    # k + 2 terms of k + 1 literals make a (k + 1)-decision list, with few terms.
    variables = range(1, k + 3)
    few = DNF(n, ([-j for j in variables if j != i] for i in variables))
    assert brute.deviants(brute.true_points(few, n), n, k)


def test_large_formulas_are_decided_or_name_their_limit():
    blocks = DNF(200, [range(i, i + 4) for i in range(1, 200, 4)])
    assert pdnf.smallest_k(blocks, None).k == 4
    found = pdnf.smallest_k(blocks, None, steps=50)
    assert found.k is None and found.at_least <= 4 and "50 steps" in found.limit
    with pytest.raises(pdnf.LimitError, match="time limit"):
        pdnf.decide(blocks, 3, seconds=0)


def test_truth_tables_come_in_many_types():
    for table in [0, 1, 1, 0], (False, True, True, False), np.array([[0, 1], [1, 0]]), [0.0, 1.0, 1.0, 0.0]:
        assert pdnf.is_projective(table, 1) and not pdnf.is_projective(table, 0)
    for table in [], [0, 1, 1], [0, 2], ["a", "b"], None:
        with pytest.raises(RedraftError, match="2\\*\\*n values"):
            pdnf.is_projective(table, 1)


@pytest.mark.parametrize(("table", "k"), [([[0], [1, 1]], 1), ([0, 1, 1], 1), ([0, 1], 1.5), ([0, 1], "1")])
def test_a_bad_table_or_k_is_refused(table, k):
    with pytest.raises(RedraftError, match=r"2\*\*n values|whole number"):
        pdnf.is_projective(table, k)
