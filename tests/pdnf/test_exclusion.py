"""Section 4."""

import random
from itertools import combinations, product
from math import comb

import numpy as np
import pytest

from redraft import pdnf
from redraft.errors import RedraftError
from tests.pdnf import brute


def agreeing(true, n, k, points):
    """How many k-projective functions agree with this one on these points."""
    mask, bits = (sum(1 << brute.points(n).index(x) for x in chosen) for chosen in (set(points), true))
    return np.count_nonzero((pdnf.functions(n, k) ^ bits) & mask == 0)


def test_certificates():
    for n, true in brute.functions():
        for k in range(n - 1):
            points = pdnf.certificate(brute.table(true, n), k)
            assert (points is None) == (not brute.deviants(true, n, k))
            assert points is None or (len(points) <= 3 * comb(n, k) + 1 and not agreeing(true, n, k, points))


def test_specifying_sets_and_the_exclusion_dimension():
    sizes = []
    for true in (brute.function(3, bits) for bits in range(256)):
        points = pdnf.specifying_set(brute.table(true, 3), 1)
        assert agreeing(true, 3, 1, points) <= 1
        assert all(
            agreeing(true, 3, 1, fewer) > 1 for fewer in combinations(brute.points(3), len(points) - 1)
        )
        sizes += [len(points)] * bool(brute.deviants(true, 3, 1))
    assert pdnf.exclusion_dimension(3, 1) == max(sizes)
    for k in 1, 2:
        assert 0 < pdnf.exclusion_dimension(4, k) <= pdnf.exclusion_bounds(4, k)[1]
    assert pdnf.exclusion_dimension(4, 3) == 0


@pytest.mark.parametrize(("n", "k"), [(3, 1), (4, 1), (4, 2)])
def test_proposition_6(n, k):
    projective = np.isin(every := np.arange(1 << 2**n), pdnf.functions(n, k))
    below = np.where(projective, 0, 1)  # becomes the number of non-projective functions within each
    for place in range(2**n):
        below += np.where(every >> place & 1, below[every ^ 1 << place], 0)
    minimal = every[~projective & (below == 1)].tolist()
    assert minimal
    for bits in minimal if brute.FULL else minimal[::16]:
        assert len(pdnf.specifying_set(pdnf.Table(n, bits), k)) >= bits.bit_count() - 1


@pytest.mark.parametrize(("n", "k"), [(2, 0), (3, 1), (4, 1), (4, 2), (6, 4)])
def test_proposition_8(n, k):
    true = brute.true_points(pdnf.sparse_non_projective(n, k), n)
    assert len(true) == k + 3 and brute.deviants(true, n, k)


@pytest.mark.parametrize("p", range(2, 9))
def test_the_matrix_of_lemma_10(p):
    vectors, matrix = np.array(brute.points(p)), np.array(pdnf.mixing_matrix(p))
    for candidate in matrix, matrix + np.eye(p, dtype=int):
        assert len(np.unique(vectors @ candidate % 2, axis=0)) == 2**p


@pytest.mark.parametrize(("k", "p"), [(1, 2), (2, 3), (3, 4)])
def test_lemma_10(k, p):
    h = {vectors: pdnf.mix(vectors, p) for vectors in product(range(2**p), repeat=k)}
    assert set(h.values()) == set(h)
    rng = random.Random(0)
    for given in product(range(2**p), repeat=k - 1):
        for avoided in combinations(range(2**p), k) if brute.FULL or k < 3 else [rng.sample(range(2**p), k)]:
            assert any(set(h[*given, last]).isdisjoint(avoided) for last in set(range(2**p)) - set(given))


@pytest.mark.parametrize(("n", "k"), [(4, 1), (9, 1), (24, 2)])
def test_theorem_9b(n, k):
    formula = pdnf.minimally_non_projective(n, k)
    assert pdnf.decide(formula, k) == (0,) * n
    assert len(formula.terms) - 1 >= pdnf.exclusion_bounds(n, k)[0]
    for gone in formula.terms if brute.FULL else formula.terms[:4]:
        assert pdnf.is_projective(pdnf.DNF(n, set(formula.terms) - {gone}), k)


@pytest.mark.parametrize(("n", "k"), [(3, 1), (4, 1), (4, 2)])
def test_both_query_learners(n, k):
    every = pdnf.functions(n, k).tolist()
    for bits in random.Random(0).sample(every, min(len(every), 1000) if brute.FULL else 12):
        true, teacher = brute.function(n, bits), pdnf.Teacher(pdnf.Table(n, bits))

        def proper(hypothesis, teacher=teacher):
            assert hypothesis.k == k and brute.is_pdnf(hypothesis)
            return teacher.counterexample(hypothesis)

        assert brute.true_points(pdnf.learn_properly(n, k, teacher.member, proper), n) == true
        assert teacher.memberships + teacher.equivalences <= (3 * comb(n, k) + 1) * len(every).bit_length()
        assert brute.true_points(pdnf.learn_decision_list(n, k, teacher.counterexample), n) == true


def test_the_polynomial_learner_goes_beyond_the_proper_one():
    target = pdnf.DNF(9, [{1, 2, -3, 9}, {-1, 5, 6}])
    teacher = pdnf.Teacher(target)
    learned = pdnf.learn_decision_list(9, 1, teacher.counterexample)
    assert pdnf.truth_table(learned, 9) == pdnf.truth_table(target, 9)
    with pytest.raises(pdnf.LimitError, match="n ≤ 4"):
        pdnf.learn_properly(9, 1, teacher.member, teacher.counterexample)


def test_learners_give_up_on_other_functions():
    parity = pdnf.Teacher(pdnf.truth_table(lambda x: sum(x) % 2, 3))
    with pytest.raises(RedraftError, match="Raise k"):
        pdnf.learn_properly(3, 1, parity.member, parity.counterexample)
    with pytest.raises(RedraftError, match="Raise k"):
        pdnf.learn_decision_list(3, 1, parity.counterexample)
