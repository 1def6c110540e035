"""Classifiers that learn from a stream in their own way, and the one-row calls that use it."""

from typing import Any

import numpy as np

from redraft.algebra.batch import Batch, as_record
from redraft.algebra.classifier import Classifier
from redraft.features.records import from_records
from redraft.pool import NO_CLASS

_LEARN = np.ones(1, bool)


class Online(Classifier):
    def follow(self, batch: Batch) -> None:
        """Learn as `run` does, without answering."""
        self.learn(batch.learned())

    def learn_one(self, x: Any, y: Any = None) -> None:
        if y is None:
            return super().learn_one(x, y)
        rows, label = from_records([as_record(x)]), self.numbers([y])
        if label != [NO_CLASS]:
            self.follow(Batch(rows, np.array(label), np.array([self.records]), _LEARN))
            self.records += 1
        return None

    def _probabilities_of_one(self, x: Any) -> list[float]:
        shares: list[float] = self.answer(from_records([as_record(x)])).tolist()[0]
        return (shares + [0.0] * len(self.classes))[: len(self.classes)]
