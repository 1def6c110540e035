"""A large tenant's own trees. The records are simulated."""

from itertools import groupby

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

from redraft.features.tables import from_table
from redraft.pool import Steps
from redraft.revision.default.pool import Options, RulePool
from redraft.rules import parse
from redraft.sharing.own_trees import BoostedPool

SIZE, RULE = 24_000, parse("a > 0")
DRAW = np.random.default_rng(0)
X = DRAW.normal(size=(6, SIZE))
ROWS = from_table(pa.table(dict(zip("abcdef", X, strict=True))))
LABELS = (np.sign(np.sin(3 * X[:4])).sum(axis=0) + X[0] > 0).astype(np.int64)
IS_LARGE = DRAW.random(SIZE) < 0.95


def play(kind, cuts=(), reopen=False, rows=slice(None)):
    pool, order, probabilities = kind(RULE, Options()), np.arange(SIZE)[rows], []
    slots = [pool.add(), pool.add()]
    for at in np.split(order, cuts):
        owners, costs = np.take(slots, IS_LARGE[at].astype(int)), np.full((len(at), 2), np.nan)
        steps = Steps(owners, LABELS[at], np.ones(len(at), bool), at, X[0, at] > 0, costs)
        probabilities.append(pool.run(ROWS.take(at), steps).probability)
        if reopen:
            saved, pool = [pool.save(slot) for slot in slots], kind(RULE, Options())
            slots = [pool.add(one) for one in saved]
    return np.concatenate(probabilities), pool.describe(slots[1])


def test_a_large_tenant_goes_on_improving_and_a_small_one_is_as_before():
    (boosted, facts), (plain, _) = play(BoostedPool), play(RulePool)
    mistakes = [((found > 0.5) != LABELS)[16_000:].sum() for found in (boosted, plain)]
    assert facts["trees"] and mistakes[0] < 0.7 * mistakes[1]
    assert np.array_equal(boosted[~IS_LARGE], plain[~IS_LARGE])


def test_cuts_saves_and_other_tenants_change_nothing():
    whole, _ = play(BoostedPool)
    cuts = np.sort(np.random.default_rng(1).choice(SIZE, 12, replace=False))
    assert np.array_equal(play(BoostedPool, cuts, reopen=True)[0], whole)
    assert np.array_equal(play(BoostedPool, rows=IS_LARGE)[0], whole[IS_LARGE])


def test_rare_positives_get_trees_whose_probabilities_add_up():
    size, draw = 70_000, np.random.default_rng(2)
    x = draw.normal(size=(4, size))
    labels = (draw.random(size) < 1 / (1 + np.exp(9 - 4 * x[1] * x[2] * (x[3] > 1)))).astype(np.int64)
    rows, pool = from_table(pa.table(dict(zip("abcd", x, strict=True)))), BoostedPool(None, Options())
    slots, costs, silent = np.full(size, pool.add()), np.full((size, 2), np.nan), np.zeros(size, bool)
    pool.run(rows, Steps(slots, labels, ~silent, np.arange(size), silent, costs))
    trees = pool._large[slots[0]].forest.trees
    assert labels.mean() < 0.006
    assert trees.positive_share == pytest.approx(labels.mean(), rel=0.25)
    assert expit(trees.scores(rows, silent)).mean() == pytest.approx(labels.mean(), rel=0.25)


def test_trees_that_do_not_pay_are_dropped_and_tried_again():
    size, draw = 180_000, np.random.default_rng(3)
    x = draw.normal(size=(12, size))
    labels = ((x[0] > 0) ^ (draw.random(size) < 0.1)).astype(np.int64)
    rows, pool = from_table(pa.table(dict(zip("abcdefghijkl", x, strict=True)))), BoostedPool(RULE, Options())
    slot, has_trees = pool.add(), []
    for at in np.split(np.arange(size), 60):
        owners, costs = np.full(len(at), slot), np.full((len(at), 2), np.nan)
        pool.run(rows.take(at), Steps(owners, labels[at], np.ones(len(at), bool), at, x[0, at] > 0, costs))
        has_trees.append(pool.describe(slot).get("trees", False))
    assert [has for has, _ in groupby(has_trees)][:4] == [False, True, False, True]
