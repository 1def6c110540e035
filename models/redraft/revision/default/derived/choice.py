"""Which words are worth a field: those that many exemplars share, and that mark the draft's mistakes."""

import numpy as np

from redraft.compiled import Array, array_at, leaf
from redraft.revision.default.components import TENANT
from redraft.revision.default.search.conditions import count_cover
from redraft.revision.default.search.scratch import SEARCH_SCRATCH
from redraft.revision.default.state.rule import draft_of
from redraft.revision.default.storage.buffer import Buffer

LEAST_RECORDS = 10  # exemplars with a word. The labels of fewer say little, and the word may be one person's.
DEVIATIONS = 2.5  # by which its mistakes must stand out; it takes about seven, if it has no other records
TINY = 1e-30  # keeps a divisor from 0


def worth_of_words(buffer: Buffer, rows: Array, words: Array) -> Array:
    """For each word, a measure that is 0 unless it stands out. Word `words[i]` is in exemplar `rows[i]`."""
    search = np.empty(1, SEARCH_SCRATCH)
    _cover(buffer.address, search.ctypes.data)
    exemplars = buffer.part("memory.exemplars")[: buffer.in_use().exemplars]
    fires = search["cover"][0, : len(exemplars)] > 0
    is_wrong, records = fires != exemplars["label"], np.bincount(words)
    worth = np.zeros(len(records))
    is_common = (records >= LEAST_RECORDS)[words]
    rows, words = rows[is_common], words[is_common]

    def sums(values: Array) -> Array:
        return np.bincount(words, values[rows], len(records))

    for side in False, True:
        weights = exemplars["weight"].astype(np.float64) * (fires == side)
        total, wrong = weights.sum(), (weights * is_wrong).sum()
        rate, its_total, its_wrong = wrong / (total + TINY), sums(weights), sums(weights * is_wrong)
        # A score test, with the greater of the expected variance and the observed one
        variance = np.maximum(sums(weights**2) * rate * (1 - rate), sums((weights * (is_wrong - rate)) ** 2))
        deviations = (its_wrong - rate * its_total) / np.sqrt(variance + TINY)
        # An edit reverses the verdict on the records with the word; or, where a term fires, on the others.
        others = side * (wrong - its_wrong) / np.maximum(total - its_total, TINY)
        precision = np.where(deviations > 0, its_wrong / (its_total + TINY), others)
        worth = np.maximum(worth, deviations**2 * precision * (abs(deviations) >= DEVIATIONS))
    return worth


@leaf
def _cover(address: int, work: int) -> None:
    tenant = array_at(address, (1,), TENANT)[0]
    count_cover(tenant, array_at(work, (1,), SEARCH_SCRATCH)[0], draft_of(tenant))
