"""AdaBoost for many classes (SAMME: Zhu, Zou, Rosset and Hastie, 2009), on a sample."""

from math import exp, log
from typing import Annotated

import msgspec
import numpy as np

from redraft.algebra.monoid import Settings
from redraft.classifiers._deferred import Refresh
from redraft.classifiers._growing import Depth, Grower, grow, grower_of
from redraft.classifiers._records import table_of
from redraft.classifiers._sample import Capacity, Sampled
from redraft.classifiers._splitting import BinCount
from redraft.classifiers._summing import pairwise_sum
from redraft.classifiers._tree_models import TreeModel
from redraft.classifiers._trees import CLASSES, plant
from redraft.compiled import Array, inner, kernel
from redraft.parsing.chars import unsigned

LEAST_ERROR = 1e-10  # bounds the vote of a tree that makes no mistake


class Boosting(Sampled, TreeModel):
    """A weighted vote of small trees, each grown to correct those before it.

    >>> model = Boosting().learn_many([{"x": x} for x in range(30)], [10 <= x < 20 for x in range(30)])
    >>> [model.predict_one({"x": x}) for x in (5, 15, 25)]
    [False, True, False]
    """

    kind = "boosting"
    examples = ({"rounds": 3}, {"rounds": 2, "capacity": 4, "refresh": 1})
    adjustable = ("rounds", "depth", "rate", "bins")

    class Options(Settings, frozen=True):
        rounds: Annotated[int, msgspec.Meta(ge=1, le=10000, description="The most trees.")] = 50
        depth: Depth = 3
        rate: Annotated[float, msgspec.Meta(gt=0, le=2, description="Scales each tree's vote.")] = 0.5
        bins: BinCount = 128
        capacity: Capacity = 8192
        refresh: Refresh = 0.25

    def _fit(self) -> Array:
        options = self.options
        return _fit(
            self.summary.sample.words, options.bins, options.depth, options.rounds, float(options.rate)
        )


@kernel
def _fit(words: Array, bins: int, depth: int, rounds: int, rate: float) -> Array:
    """The trees' votes estimate the logs of the probabilities, up to a constant."""
    table = table_of(words)
    grower, weight = grower_of(table, bins, depth, False), table.times.copy()
    nodes, roots = np.zeros((1, grower.nodes.shape[1])), np.zeros(rounds + 1, np.int64)
    rivals, used, trees = _rule_out_unseen(nodes[0], table.label) - 1, 1, 1
    while trees <= rounds and rivals > 0:
        size, error = _boost(grower, weight, rate, rivals)
        if not size:
            break
        if used + size > len(nodes):
            nodes = _appended(np.empty((2 * (used + size), nodes.shape[1])), 0, nodes[:used])
        nodes = _appended(nodes, used, grower.nodes[:size])
        roots[trees], used, trees = used, used + size, trees + 1
        if error == LEAST_ERROR:
            break
    return plant(nodes[:used], roots[:trees], table.names, True)


@inner
def _rule_out_unseen(node: Array, label: Array) -> int:
    """Make `node` a leaf that rules out the classes that no record has, and return how many remain."""
    for column in range(CLASSES, len(node)):
        node[column] = -np.inf
    seen = 0
    for own in label:
        seen += node[CLASSES + own] != 0
        node[CLASSES + own] = 0
    return seen


@kernel
def _boost(grower: Grower, weight: Array, rate: float, rivals: int) -> tuple[int, float]:
    """Grow a tree of votes, and add weight to its mistakes. Returns its size (0 if useless) and error."""
    total = pairwise_sum(weight)
    for record in range(len(weight)):
        weight[record] /= total
    size, nodes = grow(grower, weight, 0.0), grower.nodes
    for node in range(size):
        choice = CLASSES
        for column in range(CLASSES, nodes.shape[1]):
            choice = column if nodes[node, column] > nodes[node, choice] else choice
        for column in range(CLASSES, nodes.shape[1]):
            nodes[node, column] = column == choice
    wrong, count = np.empty(len(weight)), 0
    for record in range(len(weight)):
        wrong[unsigned(count)] = weight[record]
        count += _is_wrong(grower, record)
    error = max(pairwise_sum(wrong[:count]), LEAST_ERROR)
    vote = rate * log(rivals * (1 - error) / error)
    if not vote > 1e-9:  # no better than chance
        return 0, error
    gain = exp(vote)
    for record in range(len(weight)):
        weight[record] *= gain if _is_wrong(grower, record) else 1.0
    for node in range(size):
        for column in range(CLASSES, nodes.shape[1]):
            nodes[node, column] *= vote
    return size, error


@inner
def _is_wrong(grower: Grower, record: int) -> bool:
    return not grower.nodes[unsigned(grower.leaves[record]), unsigned(CLASSES + grower.label[record])]


@kernel
def _appended(nodes: Array, used: int, more: Array) -> Array:
    for node in range(len(more)):
        for column in range(more.shape[1]):
            nodes[used + node, column] = more[node, column]
    return nodes
