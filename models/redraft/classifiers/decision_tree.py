"""A decision tree, derived from counts of distinct records."""

from typing import Annotated, Self

import msgspec
import numpy as np

from redraft.algebra.monoid import Settings
from redraft.classifiers._deferred import Refresh
from redraft.classifiers._growing import Depth, grow, grower_of
from redraft.classifiers._records import CONTENT, KEY, NO_LIMIT, table_of
from redraft.classifiers._sample import Capacity, Sample, Sampled
from redraft.classifiers._splitting import BinCount
from redraft.classifiers._tree_models import TreeModel
from redraft.classifiers._trees import CHILD, CLASSES, plant_shares
from redraft.compiled import Array, inner, kernel


class DecisionTree(Sampled, TreeModel):
    """A pruned tree of thresholds and equalities.

    It counts distinct records exactly until there are more than `capacity`, and then uses a sample.

    >>> tree = DecisionTree().learn_many([{"x": x} for x in range(30)], [10 <= x < 20 for x in range(30)])
    >>> [tree.predict_one({"x": x}) for x in (5, 15, 25)]
    [False, True, False]
    """

    kind = "decision-tree"
    examples = ({}, {"capacity": 4, "refresh": 1})
    adjustable = ("depth", "leaf", "pruning", "bins")

    class Options(Settings, frozen=True):
        depth: Depth = 16
        leaf: Annotated[int, msgspec.Meta(ge=1, le=10**9, description="The fewest records in a leaf.")] = 1
        pruning: Annotated[
            float,
            msgspec.Meta(ge=0, le=10, description="Standard errors of doubt in a leaf. 0 prunes nothing."),
        ] = 1.5
        bins: BinCount = 128
        capacity: Capacity = 8192
        refresh: Refresh = 0.25

    class Summary(Sampled.Summary):
        distinct: Sample | None = msgspec.field(default_factory=Sample)  # keyed by content; None once full

    def _samples(self) -> list[Sample]:
        summary = self.summary
        return [summary.distinct, summary.sample] if summary.distinct else [summary.sample]

    def _limit(self) -> float:
        return NO_LIMIT if self.summary.distinct else super()._limit()

    def _absorb(self, words: Array) -> None:
        super()._absorb(words)
        if self.summary.distinct:
            self._count(Sample(words), CONTENT)

    def _merge(self, other: Self) -> None:
        super()._merge(other)
        if self.summary.distinct:
            self._count(other.summary.distinct, KEY)

    def _count(self, more: Sample | None, key: int) -> None:
        if more:
            self.summary.distinct.add(more.words, self.options.capacity, key=key)
        if not (more and self.summary.distinct.complete):
            self.summary.distinct = None

    def _fit(self) -> Array:
        options = self.options
        return _fit(
            self._samples()[0].words, options.bins, options.depth, options.leaf, float(options.pruning)
        )


@kernel
def _fit(words: Array, bins: int, depth: int, least: int, pruning: float) -> Array:
    table = table_of(words)
    grower = grower_of(table, bins, depth, True)
    tree = grower.nodes[: grow(grower, table.times, float(least))]
    if pruning:
        _prune(tree, np.empty(len(tree)), pruning)
    return plant_shares(tree, table.names)


@inner
def _prune(nodes: Array, errors: Array, z: float) -> None:
    """As C4.5 does: a subtree becomes a leaf unless it errs less, by the upper end of Wilson's interval."""
    for node in range(len(nodes) - 1, -1, -1):
        n = right = 0.0
        for column in range(CLASSES, nodes.shape[1]):
            n, right = n + nodes[node, column], max(right, nodes[node, column])
        wrong = n - right
        errors[node] = n * (wrong + z * z / 2 + z * np.sqrt(wrong * right / n + z * z / 4)) / (n + z * z)
        child = node + int(nodes[node, CHILD])
        if child > node and errors[child] + errors[child + 1] < errors[node]:
            errors[node] = errors[child] + errors[child + 1]
        else:
            nodes[node, CHILD] = 0
