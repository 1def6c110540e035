"""Fitting trees with XGBoost, which releases the GIL and gives the same trees for the same table."""

from typing import Any

import msgspec
import numpy as np
import scipy

from redraft.advice import USUAL_SPREAD
from redraft.compiled import Array
from redraft.sharing.columns import MISSING, Columns
from redraft.sharing.projection import TERM, fit_projection, project
from redraft.sharing.table import Table
from redraft.sharing.trees import DEPTH, LEAVES, Trees

# Set by trial, on streams of 5,000 to 100,000 records. More and smaller steps gain little for their time.
ROUNDS_WITHOUT_OFFSETS, ROUNDS_IN_A_STAGE, STAGES = 16, 8, 10
LEAST_GAIN = 0.02  # the share of the loss that a stage must remove for another to follow
SETTINGS = {
    "objective": "binary:logistic",
    "max_depth": DEPTH,
    "eta": 0.15,
    "lambda": 2.0,
    "min_child_weight": 0.3,
    "colsample_bynode": 0.5,
    "max_bin": 128,
    "nthread": 1,
}
SPLIT_PRICE = 5.0  # times the mean surprise, so that noisy labels get small trees and clean ones deep trees
OFFSET_PRECISION = 6.0  # of the prior of a tenant's log odds, which then differ by about 0.4
LEAST_OF_A_CLASS = 5  # with fewer, trees could only say that the class is rare
RIGHT = 0.75  # the chance of that, before any label
USUAL_TENANTS = 3.0  # large ones at the usual spread, that its estimate starts from
SMOOTHING = 10.0  # records of the usual kind that are added to each category


class _Tree(msgspec.Struct):
    """As in XGBoost's JSON. A leaf has no children, and holds its value in place of a threshold."""

    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]


def can_fit(records: Array) -> bool:
    positives = int(records["label"].sum())
    return min(positives, len(records) - positives) >= LEAST_OF_A_CLASS


def fit_trees(table: Table, weights: Array) -> Trees:
    """The trees describe a usual tenant. What is peculiar to one goes to an offset, which is not kept."""
    import xgboost  # it takes a second, which only a process that fits should pay

    records, weights = table.sample.records, weights / weights.mean()
    labels, flagged = records["label"], records["flagged"].astype(np.intp)
    share = float(np.clip(np.average(labels, weights=weights), 0, 1))
    columns, matrix = _with_rates(table, weights, share)
    starts = _starts(records, weights)
    projection = fit_projection(matrix[:, :-2], labels, weights, starts[flagged])
    project(projection, matrix)
    settings = SETTINGS | {"gamma": SPLIT_PRICE * np.average(records["surprise"], weights=weights)}
    data = xgboost.DMatrix(matrix, labels, weight=weights, base_margin=starts[flagged], nthread=1)
    first = xgboost.Booster(settings, [data])
    scores = _boosted(first, data, ROUNDS_WITHOUT_OFFSETS)

    owners = np.unique(records["tenant"], return_inverse=True)[1]
    slopes, curvatures = _by_tenant(owners, labels, weights, scores)[:2]
    offsets = (slopes / (curvatures + OFFSET_PRECISION))[owners]
    data.set_base_margin(scores + offsets)
    rest, loss = xgboost.Booster(settings | {"seed": 1}, [data]), np.inf
    for _ in range(STAGES):
        scores = _boosted(rest, data, ROUNDS_IN_A_STAGE)
        last, loss = loss, float(np.average((labels - scipy.special.expit(scores)) ** 2, weights=weights))
        if loss > (1 - LEAST_GAIN) * last:
            break
    spread = _spread(*_by_tenant(owners, labels, weights, scores - offsets))
    splits, thresholds, leaves = _completed([*_trees_of(first), *_trees_of(rest)])
    return Trees(
        columns,
        projection,
        splits,
        thresholds,
        leaves,
        tuple(starts.tolist()),
        share,
        spread,
        loss,
        table.derived,
    )


def _boosted(booster: Any, data: Any, rounds: int) -> Array:
    """Add so many trees, and return the records' log odds."""
    for number in range(done := booster.num_boosted_rounds(), done + rounds):
        booster.update(data, number)
    return booster.predict(data, output_margin=True).astype(np.float64)  # type: ignore[no-any-return]


def _by_tenant(owners: Array, labels: Array, weights: Array, scores: Array) -> list[Array]:
    """The slope of the likelihood in each tenant's offset, its curvature, and the slope's noise."""
    chances = scipy.special.expit(scores)
    slopes = weights * (labels - chances)
    return [np.bincount(owners, terms) for terms in (slopes, weights * chances * (1 - chances), slopes**2)]


def _spread(slopes: Array, curvatures: Array, noises: Array) -> float:
    """The deviation of tenants' offsets, from how far the squares of their slopes exceed the noise."""
    scales = (curvatures + OFFSET_PRECISION) ** -2.0
    excess = scales @ (slopes**2 - noises) + USUAL_TENANTS * USUAL_SPREAD**2
    variance = excess / (scales @ curvatures**2 + USUAL_TENANTS)
    return float(np.sqrt(np.clip(variance, (USUAL_SPREAD / 3) ** 2, (USUAL_SPREAD * 3) ** 2)))


def rates_only(records: Array, weights: Array) -> Trees:
    """No trees, for too few labels of a class. Its `positive_share` of 0 lets it drop no alarm."""
    keys, none = np.zeros(0, np.uint64), np.zeros((0, LEAVES), np.float32)
    columns = Columns(keys, keys.astype(np.int64), keys.astype(np.float32), np.full(2, MISSING))
    starts = tuple(_starts(records, weights).tolist())
    return Trees(columns, np.zeros(0, TERM), none.astype(np.uint8), none, none, starts, 0.0)


def _starts(records: Array, weights: Array) -> Array:
    """The log odds where the expert's rule is silent, and fires. One more record says that it is right."""
    flagged, rightly = records["flagged"].astype(np.intp), np.array([1 - RIGHT, RIGHT])
    positives = np.bincount(flagged, weights * records["label"], 2) + rightly
    return scipy.special.logit(positives / (np.bincount(flagged, weights, 2) + 1))  # type: ignore[no-any-return]


def _with_rates(table: Table, weights: Array, share: float) -> tuple[Columns, Array]:
    """Write each category as its share of positives, so that one threshold picks a set of them."""
    values, defaults, matrix = table.columns.values.copy(), table.columns.defaults.copy(), table.matrix.copy()
    positives = weights * table.sample.records["label"]
    for place, field in enumerate(table.fields):
        if field.categories:
            codes = np.where(matrix[:, place] == MISSING, -1, matrix[:, place]).astype(np.intp) + 1
            rates = (np.bincount(codes, positives) + SMOOTHING * share) / (
                np.bincount(codes, weights) + SMOOTHING
            )
            own = table.columns.places == place
            values[own], defaults[place] = rates[values[own].astype(np.intp) + 1], rates[0]
            matrix[:, place] = rates[codes]
    return table.columns._replace(values=values, defaults=defaults), matrix


def _trees_of(booster: Any) -> list[_Tree]:
    model = msgspec.json.decode(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    return msgspec.convert(model["trees"], list[_Tree])


def _completed(trees: list[_Tree]) -> tuple[Array, Array, Array]:
    """The splits, thresholds and leaves of `Trees`. An early leaf is repeated in all the places below it."""
    left, right, columns, numbers = (
        np.concatenate([getattr(tree, name) for tree in trees]) for name in _Tree.__struct_fields__
    )
    roots = np.cumsum([0, *(len(tree.left_children) for tree in trees[:-1])])[:, None]
    nodes = roots.repeat(2 * LEAVES, axis=1)
    for level in range(DEPTH):
        parents = nodes[:, 2**level : 2 ** (level + 1)]
        for side, children in enumerate((left, right)):
            below = np.where(left[parents] < 0, parents, roots + children[parents])
            nodes[:, 2 ** (level + 1) + side : 2 ** (level + 2) : 2] = below
    inner, numbers = nodes[:, :LEAVES], numbers.astype(np.float32)
    splits = np.where(left[inner] < 0, 0, columns[inner]).astype(np.uint8)
    return splits, numbers[inner], numbers[nodes[:, LEAVES:]]
