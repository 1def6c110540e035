"""Classifiers that learn from a stream in their own way, with quick calls for one row and for floats."""

from typing import Any, Self

import numpy as np

from redraft.algebra.batch import LEARN, Batch, one_row
from redraft.algebra.classifier import Classifier, widen
from redraft.algebra.floats import Floats
from redraft.compiled import Array, leaf
from redraft.pool import MAX_CLASSES

_LABELS = [np.array([number]) for number in range(MAX_CLASSES)]


class Online(Classifier):
    def learn_stream(self, batch: Batch) -> None:
        """Learn as `run` does, without answering."""
        self.learn(batch.learned())

    def answer_floats(self, columns: Floats) -> Array:
        return self.answer(columns.rows())

    def _learn_quickly(self, x: Any, label: int) -> bool:
        """Learn one record as `learn_stream` would, if there is a way that makes no batch."""
        return False

    def _learn_one(self, x: Any, y: Any) -> None:
        label = self.classes.index(y) if type(y) in (bool, int, str) and y in self.classes else None
        if label is not None and self._learn_quickly(x, label):
            self.records += 1
            return
        rows = one_row(x)
        batch = (
            self.batch(rows, [y], self.records)
            if label is None
            else Batch(rows, _LABELS[label], np.array([self.records]), LEARN)
        )
        if batch.learn[0]:
            self.learn_stream(batch)
            self.records += 1

    def _learn_many(self, X: Any, y: Any, start: int | None) -> Self:
        columns = Floats.of(X)
        return super()._learn_many(columns.rows() if columns else X, y, start)

    def probabilities(self, X: Any) -> Array:
        columns = Floats.of(X := self._named_table(X))
        return widen(self.answer_floats(columns), len(self.classes)) if columns else super().probabilities(X)


@leaf
def softmax(scores: Array, factor: float) -> None:
    """Turn scores times `factor` into probabilities, in place. A class never seen scores minus infinity."""
    best, total = -np.inf, 0.0
    for score in scores:
        best = max(best, score)
    for label in range(len(scores)):
        scores[label] = np.exp((scores[label] - best) * factor) if scores[label] < best else best > -np.inf
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= max(total, 1.0)
