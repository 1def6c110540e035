"""Histograms of the model's probabilities by label, which take the same memory however long the file is."""

from typing import NamedTuple

import numpy as np
import scipy

from redraft.compiled import Array, leaf
from redraftd.engine.join.record_index import RecordIndex
from redraftd.engine.output.results import Scored
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants.table import NO_VERDICT, grown

# Even in the log-odds, so that rare positives are told apart as finely as common ones: to about 1%.
BINS, WIDEST = 2400, 12.0
CENTRES = 1 / (1 + np.exp(WIDEST - (np.arange(BINS) + 0.5) * (2 * WIDEST / BINS)))
NO_BIN = -1
FEWEST = 20  # records, below which a share says little

_HELD = np.dtype([("bin", np.int16), ("weight", np.int32)], align=True)


class Budget(NamedTuple):
    share: float  # of the labelled records
    flags: float
    caught: float


class Histogram(NamedTuple):
    negatives: Array  # by bin
    positives: Array

    def thresholds(self) -> tuple[Array, Array]:
        """The flags and the catches at each threshold that changes them, from the highest down."""
        records = (self.negatives + self.positives)[::-1]
        return records.cumsum()[records > 0], self.positives[::-1].cumsum()[records > 0]

    def budget(self, share: float) -> Budget:
        """Records that tie are flagged at random."""
        flags, caught = self.thresholds()
        return Budget(share, share * flags[-1], np.interp(share * flags[-1], [0, *flags], [0, *caught]))

    def calibration(self) -> list[tuple[float, float, int]]:
        """For each tenth of the scale: the mean probability, the share of positives, and the records."""
        records, tenths = self.negatives + self.positives, (CENTRES * 10).astype(int)
        sums = (
            np.bincount(tenths, weights).tolist() for weights in (records * CENTRES, self.positives, records)
        )
        return [(said / n, seen / n, int(n)) for said, seen, n in zip(*sums, strict=True) if n >= FEWEST]


class Probabilities:
    """A probability waits for its label beside the record's entry in the index, which is bounded too."""

    def __init__(self, index: RecordIndex) -> None:
        self._index = index
        self._held = np.zeros(0, _HELD)
        self._counts = np.zeros((2, BINS), np.int64)

    def add(self, results: list[Scored]) -> None:
        for scored in results:
            steps, bins = scored.steps, np.full(len(scored.steps), NO_BIN, np.int16)
            if made := scored.predictions:
                chance = np.where(made.forced == NO_VERDICT, made.learners["model"].probability, made.forced)
                places = (scipy.special.logit(chance) + WIDEST) * (BINS / (2 * WIDEST))
                bins[:] = np.nan_to_num(places.clip(0, BINS - 1), nan=NO_BIN)
            self._held = grown(self._held, int(steps["entry"].max(initial=0)) + 1)
            weights = np.where(steps["entry"] > 0, self._index.entries["weight"][steps["entry"]], 1)
            _count(steps, bins, weights, self._held, self._counts)

    def histogram(self) -> Histogram | None:
        """None unless records of both classes have a probability."""
        return Histogram(*self._counts) if self._counts.any(axis=1).all() else None


@leaf
def _count(steps: StepArray, bins: Array, weights: Array, held: Array, counts: Array) -> None:
    """Where waiting records are a sample, each counts for those that it stands for."""
    for place, step in enumerate(steps):
        own = held[step.entry]
        if step.predicts:
            own.bin = bins[place]
        if not step.counts or step.is_orphan or not (step.predicts or step.entry) or own.bin == NO_BIN:
            continue
        if 0 <= step.before <= 1:
            counts[step.before, own.bin] -= own.weight
        if 0 <= step.label <= 1:
            own.weight = weights[place]
            counts[step.label, own.bin] += own.weight
