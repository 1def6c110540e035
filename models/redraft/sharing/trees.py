"""Boosted trees as plain arrays, which are checked whenever they are made or loaded.

Every tree is complete, so a record takes DEPTH steps with no branch, and no stored number is an address.
"""

import msgspec
import numpy as np

from redraft.advice import USUAL_SPREAD
from redraft.compiled import Array, leaf
from redraft.features.rows import Rows
from redraft.revision.default.derived.features import Feature
from redraft.sharing.columns import Columns
from redraft.sharing.derived import fill_derived
from redraft.sharing.projection import TERM, project

DEPTH = 5  # by trial: 4 misses interactions, and 6 gains nothing
LEAVES = 2**DEPTH
BLOCK = 64  # records that walk a tree side by side, so that the processor overlaps their steps


class Trees(msgspec.Struct, frozen=True):
    columns: Columns
    projection: np.ndarray  # of TERM
    splits: np.ndarray  # uint8 (trees, LEAVES): each node's column. The root is 1, and n has 2n and 2n + 1.
    thresholds: np.ndarray  # float32, likewise: from here up a record goes to 2n + 1
    leaves: np.ndarray  # float32 (trees, LEAVES)
    starts: tuple[float, float]  # the log odds before any tree, where the expert's rule is silent, and fires
    positive_share: float
    spread: float = USUAL_SPREAD  # the deviation of a tenant's log odds from theirs
    loss: float = 0.0  # their mean squared error on the records that they were fitted to
    derived: tuple[Feature, ...] = ()  # the columns before the last two

    def __post_init__(self) -> None:
        keys, places, values, defaults = self.columns
        count, shape = (keys.size,), (self.splits.size // LEAVES, LEAVES)
        for name, array, kind, wanted in (
            ("keys", keys, np.uint64, count),
            ("places", places, np.int64, count),
            ("values", values, np.float32, count),
            ("defaults", defaults, np.float32, (max(defaults.size, 2),)),
            ("splits", self.splits, np.uint8, shape),
            ("thresholds", self.thresholds, np.float32, shape),
            ("leaves", self.leaves, np.float32, shape),
        ):
            if array.dtype != kind or array.shape != wanted or not np.isfinite(array).all():
                raise ValueError(f"the trees' {name} have the wrong type or size, or are not finite")
        terms = self.projection
        if (terms.dtype, terms.shape) != (TERM, (len(defaults) - 2,)) or not np.isfinite(
            terms.tolist()
        ).all():
            raise ValueError("the trees' linear score has the wrong type or size, or is not finite")
        is_outside = any(((array < 0) | (array >= len(defaults))).any() for array in (places, self.splits))
        if is_outside or len(self.derived) > len(defaults) - 2:
            raise ValueError("the trees name a column that they do not have")
        if not (np.isfinite(self.starts).all() and 0 <= self.positive_share <= 1 and 0 <= self.spread <= 10):
            raise ValueError("the trees' starting odds are impossible")

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in (*self.columns, self.splits, self.thresholds, self.leaves))

    def scores(self, rows: Rows, flagged: Array) -> Array:
        """The log odds of a positive, given where the expert's rule fires."""
        scores = np.where(flagged, self.starts[1], self.starts[0])
        matrix, nodes = self.columns.matrix(rows, flagged), np.empty(BLOCK, np.uint32)
        fill_derived(self.derived, rows, matrix)
        project(self.projection, matrix)
        _add_leaves(self.splits, self.thresholds, self.leaves, matrix, nodes, scores)
        return scores


@leaf
def _add_leaves(
    splits: Array, thresholds: Array, leaves: Array, matrix: Array, nodes: Array, scores: Array
) -> None:
    # Unsigned indices spare Numba a test for a negative one at every step.
    for start in range(0, len(scores), BLOCK):
        first, count = np.uint64(start), np.uint64(min(BLOCK, len(scores) - start))
        for tree in range(np.uint64(len(splits))):
            for at in range(count):
                nodes[at] = 1
            for _ in range(DEPTH):
                for at in range(count):
                    node = nodes[at]
                    nodes[at] = (
                        node + node + (matrix[first + at, splits[tree, node]] >= thresholds[tree, node])
                    )
            for at in range(count):
                scores[first + at] += leaves[tree, nodes[at] & np.uint32(LEAVES - 1)]
