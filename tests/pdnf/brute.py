"""The paper's definitions, by brute force. A function is the set of its true points."""

import os
import random
from functools import cache
from itertools import combinations, product

FULL = bool(os.environ.get("FULL_TESTS"))


@cache
def points(n):
    return list(product((0, 1), repeat=n))


@cache
def terms(n, size):
    choices = combinations(range(1, n + 1), size)
    return [frozenset(term) for chosen in choices for term in product(*((i, -i) for i in chosen))]


@cache
def cubes(n):
    every = (term for size in range(n + 1) for term in terms(n, size))
    return {
        term: frozenset(x for x in points(n) if all(x[abs(i) - 1] == (i > 0) for i in term)) for term in every
    }


@cache
def cube_sets(n):
    return set(cubes(n).values())


def true_points(formula, n):
    return frozenset(filter(formula, points(n)))


def table(true, n):
    return [x in true for x in points(n)]


def deviants(true, n, k):
    parts = (true & cubes(n)[rho] for rho in terms(n, k))
    return true.difference(*(part for part in parts if part in cube_sets(n)))


def is_pdnf(formula):
    """Definition 2."""
    true, cube = true_points(formula, formula.n), cubes(formula.n)
    return all(true & cube[rho] == cube.get(rho | c, frozenset()) for rho, c in formula.terms.items())


def function(n, bits):
    return frozenset(x for index, x in enumerate(points(n)) if bits >> index & 1)


def functions(sample=150):
    """Every function of up to 3 variables, and those of 4: a sample, or all with FULL_TESTS."""
    for n in range(1, 5):
        every = range(1 << 2**n)
        for bits in every if n < 4 or FULL else random.Random(0).sample(every, sample):
            yield n, function(n, bits)
