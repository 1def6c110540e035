"""What the trees are built from, and the paths that only unusual records take."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from redraft.algebra.batch import as_rows
from redraft.classifiers import Bagging, Boosting, DecisionStump, DecisionTree
from redraft.classifiers._sorting import sort_runs
from redraft.classifiers._summing import pairwise_sum
from redraft.errors import RedraftError
from tests.models.streams import floats

SHAPES = {
    "normal": lambda z: z,
    "ties": np.round,
    "constant": np.zeros_like,
    "every magnitude": lambda z: np.sign(z) * 10.0 ** np.clip(150 * z[::-1], -323, 308),
    "subnormal": lambda z: z * 1e-322,
    "outliers": lambda z: np.where(abs(z) > 2, np.sign(z) * 1.7e308, 1e15 + np.round(100 * z)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_sorting_equals_numpys_stable_sort(shape):
    edges = np.cumsum([0, 0, 1, 12, 13, 100, 5000])
    values = SHAPES[shape](np.random.default_rng(0).normal(size=edges[-1]))
    expected = np.lexsort((values, np.arange(len(edges) - 1).repeat(np.diff(edges))))
    ordered, order = values.copy(), np.arange(len(values), dtype=np.int32)
    sort_runs(ordered, order, edges)
    assert order.tolist() == expected.tolist()
    assert ordered.tolist() == values[expected].tolist()


def test_summing_rounds_as_numpy_does():
    values = np.random.default_rng(0).random(9000)
    for size in (*range(300), 9000):
        assert pairwise_sum(values[:size]) == values[:size].sum()


@pytest.mark.parametrize("classes", [2, 5])
def test_a_deep_tree_with_gaps_is_as_pure_as_scikit_learns(classes):
    """The two break ties differently, so their Gini impurities are compared."""
    X, y = floats(1500, fields=9, classes=classes)
    X[np.random.default_rng(0).random(X.shape) < 0.1 * (np.arange(9) % 2)] = np.nan
    ours = DecisionTree(leaf=30, pruning=0, bins=2000).learn_many(X, y)
    theirs = DecisionTreeClassifier(min_samples_leaf=30, random_state=0).fit(X, y)
    shares = ours.probabilities(X)[:, np.argsort(ours.classes)], theirs.predict_proba(X)
    np.testing.assert_allclose(*(np.square(one - np.eye(classes)[y]).sum() for one in shares))


def test_a_tree_whose_histograms_are_too_large_to_keep_fits_its_records():
    chance = np.random.default_rng(0)
    X, y = chance.normal(size=(400, 32)), chance.integers(250, size=400)
    assert DecisionTree(depth=64, pruning=0, bins=400).learn_many(X, y).predict_many(X).tolist() == [*y]


@pytest.mark.parametrize("make", [DecisionStump, DecisionTree, Boosting, Bagging])
def test_a_record_may_repeat_a_field(make):
    X, y = floats(200)
    records = [{"a.b": first, "a": {"b": second}} for first, second in X[:, :2].tolist()]
    shares = make().learn_many(records, y).probabilities(records)
    assert (shares >= 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("make", [DecisionTree, Bagging])
def test_a_model_with_a_fit_and_room_still_refuses_a_bad_record(make):
    model = make().learn_many([{"x": x} for x in range(99)], [x > 50 for x in range(99)])
    for _ in range(3):
        assert model.predict_one({"x": 70})
        model.learn_one({"x": 70}, True)
    before = model.to_bytes()
    for call in model.predict_one, lambda x: model.learn_one(x, True):
        with pytest.raises(RedraftError, match="binary"):
            call({"x": b"70"})
    assert model.to_bytes() == before


def test_a_class_that_was_waiting_gets_a_column_in_a_batch_without_it():
    model = DecisionTree(pruning=0).learn_many([{"x": x} for x in range(8)], [x % 2 for x in range(8)])
    model.learn_one({"x": 100}, 2)
    shares = model.run(model.batch(as_rows([{"x": 0}, {"x": 100}]), [0, None], 9))
    assert shares.tolist() == [[1, 0, 0], [0, 0, 1]]


def test_a_stump_tests_all_the_texts_that_share_a_bin():
    """So its answers to the records that it learned average out to their share of each class."""
    records, y = [{"shop": f"s{n}"} for n in range(600)], [n % 3 == 0 for n in range(600)]
    for bins in 2, 256:
        shares = DecisionStump(bins=bins).learn_many(records, y).probabilities(records)
        np.testing.assert_allclose(shares.mean(axis=0), [1 / 3, 2 / 3])
