"""RevWinn revises a disjunction: Winnow, with the weights of the rule's variables starting at 1."""

import numpy as np

from redraft.compiled import Array, kernel, leaf
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pdnf.bounds import revwinn_bound
from redraft.pool import Kind, Steps
from redraft.revision import winnow
from redraft.revision.inputs import BLANK, TRUE, is_bit, read, view
from redraft.revision.pooled import Options, Reading, WinnowPool


class RevWinnPool(WinnowPool):
    name = "revwinn"
    monotone = True

    def begin(self, terms: list[tuple[int, ...]] | None) -> None:
        if any(len(term) != 1 for term in terms or ()):
            raise RedraftError(
                'revwinn revises single conditions joined by "or", which this rule is not. '
                'Use the kind revwinnc for conditions joined by "and", and rev-k-pdnf or rule for any rule.'
            )
        self.start = {literal for (literal,) in terms or ()}

    def size(self, n: int) -> int:
        return n

    def ones(self, n: int) -> list[int]:
        return [literal - 1 for literal in sorted(self.start)]

    def step(self, table: Array, rows: Rows, holds: Array, steps: Steps, widest: int) -> Array:
        return _run(table, rows, holds, steps.slot, steps.label, steps.learn, widest, self.open)

    def read(self, weights: Array, n: int) -> Reading:
        now = set((np.flatnonzero(winnow.heavy(weights)) + 1).tolist())
        bound = revwinn_bound(n, len(now - self.start), len(self.start - now))
        exact = not winnow.light_fire(weights, np.ones(n, np.bool_))
        return Reading([frozenset({i}) for i in sorted(now)], len(now ^ self.start), bound, exact)


@kernel
def _run(
    table: Array,
    rows: Rows,
    holds: Array,
    slots: Array,
    labels: Array,
    learn: Array,
    widest: int,
    grows: bool,
) -> Array:
    predictions = np.empty(len(slots), np.int64)
    values, on = np.empty(widest + 1, np.uint8), np.empty(widest + 1, np.int32)
    for row in range(len(slots)):
        model = table[slots[row]]
        weights = view(model["weights"], (model["size"],), np.int32)
        read(model, rows, row, holds, values)
        count = 0
        for i in range(len(weights)):
            on[count] = i
            count += values[i] == TRUE
        predictions[row] = prediction = winnow.fires(weights, on, count)
        if learn[row]:
            winnow.learn(model, weights, on, count, prediction, labels[row] == 1)
        elif slots[row] == BLANK and grows and len(weights) == 0:
            predictions[row] = _all_set(rows, row)
    return predictions


@leaf
def _all_set(rows: Rows, row: int) -> bool:
    """What a learner with no rule would say if this were its first record: n weights of 1/(2n) make 1/2."""
    bits = ones = 0
    for at in range(rows.start[row], rows.start[row + 1]):
        bits += is_bit(rows.cells[at])
        ones += rows.cells[at]["number"] == 1
    return 0 < bits == ones


KIND = Kind("revwinn", 'Revises conditions joined by "or", within a mistake bound.', Options, RevWinnPool)
