"""Classifiers that learn from a stream in their own way, with quick calls for one row and for floats."""

from functools import lru_cache
from typing import Any, Self

import numpy as np

from redraft.algebra.batch import Batch, as_record
from redraft.algebra.classifier import Classifier, widen
from redraft.classifiers._columns import Columns
from redraft.compiled import Array, leaf
from redraft.features.records import PACK_ERRORS, from_records, pack, unpack
from redraft.features.rows import Rows
from redraft.pool import MAX_CLASSES

LEARN = np.ones(1, bool)
_LABELS = [np.array([number]) for number in range(MAX_CLASSES)]
_unpack = lru_cache(1)(unpack)  # a record is mostly predicted and then learned


def one_row(x: Any) -> Rows:
    record = [x if type(x) is dict else as_record(x)]
    try:
        rows, faults = _unpack(pack(record))
        if not faults[0]:
            return rows
    except PACK_ERRORS:
        pass
    return from_records(record)  # which says what is wrong


class Online(Classifier):
    def follow(self, batch: Batch) -> None:
        """Learn as `run` does, without answering."""
        self.learn(batch.learned())

    def answer_columns(self, columns: Columns) -> Array:
        return self.answer(columns.rows())

    def learn_one(self, x: Any, y: Any = None) -> None:
        rows = one_row(x)
        label = self.classes.index(y) if type(y) in (bool, int, str) and y in self.classes else None
        batch = (
            self.batch(rows, None if y is None else [y], self.records)
            if label is None
            else Batch(rows, _LABELS[label], np.array([self.records]), LEARN)
        )
        if batch.learn[0]:
            self.follow(batch)
            self.records += 1

    def learn_many(self, X: Any, y: Any = None, *, start: int | None = None) -> Self:
        columns = Columns.of(X)
        return super().learn_many(columns.rows() if columns else X, y, start=start)

    def _probabilities_of_one(self, x: Any) -> list[float]:
        shares: list[float] = self.answer(one_row(x)).tolist()[0]
        return shares[: len(self.classes)] + [0.0] * (len(self.classes) - len(shares))

    def probabilities(self, X: Any) -> Array:
        columns = Columns.of(X)
        return widen(self.answer_columns(columns), len(self.classes)) if columns else super().probabilities(X)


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
