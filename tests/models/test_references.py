"""The classifiers beside scikit-learn, or beside a naive version where it has none."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from redraft.algebra.batch import as_rows
from redraft.classifiers import (
    Bagging,
    Boosting,
    DecisionStump,
    DecisionTree,
    Knn,
    NearestCentroid,
    Perceptron,
)
from tests.models.streams import floats

X, Y = floats(600)
NEW, _ = floats(300, seed=1)


def shares(model, X):
    return model.probabilities(X)[:, np.argsort(model.classes)]


def mixed(X):
    table = pd.DataFrame(X).add_prefix("f")
    return table.assign(f0=np.array(list("abcd"))[np.digitize(X[:, 0], [-1, 0, 1])], f3=X[:, 3] > 0)


def encoded(model):
    encoder = make_column_transformer((OneHotEncoder(), ["f0"]), remainder=StandardScaler())
    return make_pipeline(encoder, model)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (DecisionStump(bins=1000), tree.DecisionTreeClassifier(max_depth=1)),
        (
            DecisionTree(depth=4, leaf=15, pruning=0, bins=1000),
            tree.DecisionTreeClassifier(max_depth=4, min_samples_leaf=15, random_state=0),
        ),
        (Knn(search="naive", scale=False), neighbors.KNeighborsClassifier()),
        (Knn(k=9, search="kd-tree"), make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier(9))),
    ],
    ids=repr,
)
def test_probabilities_equal_scikit_learns(ours, theirs):
    np.testing.assert_allclose(shares(ours.learn_many(X, Y), NEW), theirs.fit(X, Y).predict_proba(NEW))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (DecisionStump(bins=1000), tree.DecisionTreeClassifier(max_depth=1)),
        (DecisionTree(depth=3, pruning=0, bins=1000), tree.DecisionTreeClassifier(max_depth=3)),
        (Knn(k=1), neighbors.KNeighborsClassifier(1)),
        (NearestCentroid(), neighbors.NearestCentroid()),
    ],
    ids=repr,
)
def test_text_counts_as_its_one_hot_code(ours, theirs):
    expected = encoded(theirs).fit(mixed(X), Y).predict(mixed(NEW))
    assert ours.learn_many(mixed(X), Y).predict_many(mixed(NEW)).tolist() == expected.tolist()


def test_unscaled_centroids_equal_scikit_learns():
    expected = neighbors.NearestCentroid().fit(X, Y).predict(NEW)
    assert NearestCentroid(scale=False).learn_many(X, Y).predict_many(NEW).tolist() == expected.tolist()


@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_equals_scikit_learns_adaboost(classes):
    X, y = floats(400, classes=classes)
    theirs = ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=1), n_estimators=20, learning_rate=0.5
    )
    ours = Boosting(rounds=20, depth=1, bins=1000).learn_many(X, y)
    assert ours.predict_many(NEW).tolist() == theirs.fit(X, y).predict(NEW).tolist()


def test_perceptron_equals_scikit_learns():
    X, y = floats(400, classes=2)
    y[:2] = 0, 1  # the first record has no rival class, and so teaches nothing
    theirs = linear_model.Perceptron(max_iter=1, tol=None, shuffle=False).fit(X[1:], y[1:])
    ours = Perceptron(scale=False, average=False).learn_many(X, y)
    assert ours.predict_many(NEW).tolist() == theirs.predict(NEW).tolist()


def test_averaged_perceptron_equals_a_naive_one():
    def features(x, past):
        deviation = past.std(axis=0) if len(past) > 1 else np.inf
        return np.append(np.clip((x - past.sum(axis=0) / max(len(past), 1)) / deviation, -4, 4), 1)

    weights, total = np.zeros((3, 5)), np.zeros((3, 5))
    for t, (x, label) in enumerate(zip(X, Y, strict=True)):
        z = features(x, X[:t])
        rival = max(
            (c for c in dict.fromkeys(Y[:t]) if c != label), key=lambda c: weights[c] @ z, default=None
        )
        if rival is not None and weights[rival] @ z >= weights[label] @ z:
            weights[label] += z
            weights[rival] -= z
        total += weights
    expected = [(total @ features(x, X)).argmax() for x in NEW]
    assert Perceptron().learn_many(X, Y).predict_many(NEW).tolist() == expected


def test_merged_perceptrons_score_as_their_weighted_mean():
    X, y = floats(400, classes=2)
    a, b = (
        Perceptron(scale=False).learn_many(X[part] / 1000, y[part]) for part in (slice(100), slice(100, 400))
    )

    def margin(model):
        return np.diff(np.log(shares(model, NEW / 1000)))

    np.testing.assert_allclose(margin(a + b), margin(a) / 4 + margin(b) * 3 / 4, atol=1e-9)


def test_bagging_resamples_by_poisson_and_averages():
    model = Bagging(members=3, base="knn", base_options={"k": 1}).learn_many(*floats(3000))
    members = model.summary.members
    for member in members:
        times = np.bincount(member.summary.sample.counts().astype(int))
        seen = [3000 - times.sum(), times[1], times[2], times[3:].sum()]
        expected = [*stats.poisson(1).pmf([0, 1, 2]), stats.poisson(1).sf(2)]
        assert stats.chisquare(seen, 3000 * np.array(expected)).pvalue > 0.001
    answers = [member.answer(as_rows(NEW)) for member in members]
    assert not np.array_equal(answers[0], answers[1])
    np.testing.assert_allclose(model.probabilities(NEW), np.mean(answers, axis=0))


def test_kd_tree_and_scan_agree_among_ties_texts_and_gaps():
    table = mixed(X).round(-1).mask(np.random.default_rng(0).random(X.shape) < 0.1)
    naive, kd = (Knn(search=search).learn_many(table, Y) for search in ("naive", "kd-tree"))
    assert len(kd.fitted.edges) > 8
    np.testing.assert_array_equal(naive.probabilities(mixed(NEW)), kd.probabilities(mixed(NEW)))
