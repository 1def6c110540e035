"""RevWinnC revises a conjunction: RevWinn learns which literals, by failing, make it false."""

import numpy as np

from redraft.compiled import Array, kernel
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pdnf.bounds import revwinnc_bound
from redraft.pool import Kind, Steps
from redraft.revision import winnow
from redraft.revision.inputs import failed_literals, flag_of, literal_of, read, view
from redraft.revision.pooled import Options, Reading, WinnowPool


class RevWinnCPool(WinnowPool):
    name = "revwinnc"

    def begin(self, terms: list[tuple[int, ...]] | None) -> None:
        if terms is not None and len(terms) != 1:
            raise RedraftError(
                'revwinnc revises conditions joined by "and", which this rule is not. '
                'Use the kind revwinn for conditions joined by "or", and rev-k-pdnf or rule for any rule.'
            )
        self.start = frozenset(terms[0] if terms else ())

    def size(self, n: int) -> int:
        return 2 * n

    def ones(self, n: int) -> list[int]:
        return sorted(map(flag_of, self.start))

    def step(self, table: Array, rows: Rows, holds: Array, steps: Steps, widest: int) -> Array:
        return _run(table, rows, holds, steps.slot, steps.label, steps.learn, widest)

    def read(self, weights: Array, n: int) -> Reading:
        now = conjunction(weights)
        bound = revwinnc_bound(n, len(now - self.start), len(self.start - now))
        exact = not winnow.light_fire(weights, np.ones(2 * n, np.bool_))
        return Reading([now], len(now ^ self.start), bound, exact)


def conjunction(weights: Array) -> frozenset[int]:
    """The literals whose failing makes the verdict false, whatever the others do."""
    return frozenset(map(literal_of, np.flatnonzero(winnow.heavy(weights)).tolist()))


@kernel
def _run(
    table: Array, rows: Rows, holds: Array, slots: Array, labels: Array, learn: Array, widest: int
) -> Array:
    predictions = np.empty(len(slots), np.int64)
    values, flags = np.empty(widest + 1, np.uint8), np.empty(2 * widest + 1, np.int32)
    for row in range(len(slots)):
        model = table[slots[row]]
        weights = view(model["weights"], (model["size"],), np.int32)
        read(model, rows, row, holds, values)
        count = failed_literals(values, model["n"], flags)
        fails = winnow.fires(weights, flags, count)
        predictions[row] = not fails
        if learn[row]:
            winnow.learn(model, weights, flags, count, fails, labels[row] != 1)
    return predictions


KIND = Kind("revwinnc", 'Revises conditions joined by "and", within a mistake bound.', Options, RevWinnCPool)
