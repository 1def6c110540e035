"""The compiled revisers against the paper's algorithms in exact arithmetic, round by round."""

import os
import random
from fractions import Fraction

import numpy as np
import pytest

from redraft.revision import winnow
from tests.revision import exact
from tests.revision.streams import holds, pool_of, records, run, text

RUNS = 100 if os.environ.get("FULL_TESTS") else 6


def term(rng, n, size):
    return [rng.choice((i, -i)) for i in rng.sample(range(1, n + 1), size)]


def compare(rng, kind, reference, n, start, target, rounds, missing=0.0, **options):
    density, noise = rng.choice((0.15, 0.5, 0.85)), rng.choice((0, 0.05, 0.3))
    points = [[int(rng.random() < density) for _ in range(n)] for _ in range(rounds)]
    points[1:] = [[None if rng.random() < missing else bit for bit in point] for point in points[1:]]
    labels = [holds(target, point) != (rng.random() < noise) for point in points]
    expected = [reference.step(point, label) for point, label in zip(points, labels, strict=True)]
    for variables in None, tuple(f"x{i}" for i in range(1, n + 1)):
        pool = pool_of(kind, text(start), variables=variables, **options)
        assert run(pool, pool.add(), records(points), labels) == expected


@pytest.mark.parametrize("seed", range(RUNS))
def test_revwinn(seed):
    rng = random.Random(seed)
    n = rng.choice((3, 4, 7, 12, 16, 33))
    start, target = (rng.sample(range(1, n + 1), rng.randint(0, 3)) for _ in range(2))
    reference = exact.RevWinn(n, start)
    compare(rng, "revwinn", reference, n, [[i] for i in start], [[i] for i in target], 1500, seed % 2 / 10)


@pytest.mark.parametrize("seed", range(RUNS))
def test_revwinnc(seed):
    rng = random.Random(seed)
    n = rng.choice((3, 4, 7, 12, 16))
    start, target = (term(rng, n, rng.randint(0, 3)) for _ in range(2))
    compare(rng, "revwinnc", exact.RevWinnC(n, start), n, [start], [target], 1000, seed % 2 / 10)


@pytest.mark.parametrize("seed", range(RUNS))
@pytest.mark.parametrize(("n", "k"), [(3, 1), (9, 1), (6, 2), (5, 3), (4, 4)])
def test_revkpdnf(n, k, seed):
    rng = random.Random(seed)
    terms = [term(rng, n, rng.randint(k, min(n, k + 2))) for _ in range(rng.randint(0, 3))]
    start = list({frozenset(term[:k]): term for term in terms}.values())
    target = [term(rng, n, rng.randint(1, 3)) for _ in range(2)]
    compare(rng, "rev-k-pdnf", exact.RevKPDNF(n, k, start), n, start, target, 250, k=k)


def test_one_conjunction_under_two_projections_is_two_terms():
    start = [[1, 2], [2, 1]]
    compare(random.Random(0), "rev-k-pdnf", exact.RevKPDNF(4, 1, start), 4, start, [[1, 3]], 250, k=1)


def test_sums_within_a_hair_of_one_half():
    """A run of halvings adds up to just under 1/2, and one more tiny weight may or may not tip it."""
    rng = random.Random(0)
    verdicts = set()
    for _ in range(300):
        depth = rng.randint(2, 200)
        inputs = depth + rng.randint(2, 9)
        powers = [(-power, 1) for power in range(2, depth + 1)]
        powers += [(rng.randint(-3, 1) - depth, 1), (inputs.bit_length() - depth - rng.randint(-1, 3), 0)]
        rng.shuffle(powers)
        weights = np.zeros(inputs, np.int32)
        weights[: len(powers)] = [2 * power + one for power, one in powers]
        total = sum(Fraction(2) ** power / (1 if one else 2 * inputs) for power, one in powers)
        verdicts.add(expected := total >= Fraction(1, 2))
        assert winnow.fires(weights, np.arange(inputs, dtype=np.int32), len(powers)) == expected
    assert verdicts == {False, True}


def test_a_weight_comes_back_from_far_below_the_smallest_float():
    points = [[1, 1], [0, 1]] * 1200 + [[1, 0]] * 1300
    labels = [0, 1] * 1200 + [1] * 1300
    reference, pool = exact.RevWinn(2, [2]), pool_of("revwinn", "x2")
    expected = list(map(reference.step, points, labels))
    assert expected[-1] and not expected[-150]
    assert run(pool, pool.add(), records(points), labels) == expected
