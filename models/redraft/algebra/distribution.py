"""A mergeable model of how likely each record is."""

from abc import abstractmethod
from typing import Any

import numpy as np

from redraft.algebra.batch import as_record, as_rows
from redraft.algebra.monoid import Monoid
from redraft.compiled import Array
from redraft.features.records import from_records
from redraft.features.rows import Rows


class Distribution(Monoid):
    publishes = "surprise"

    @abstractmethod
    def answer(self, rows: Rows) -> Array:
        """Each record's surprise: minus the log of its density. NaN if the model can say nothing of it."""

    def surprise_one(self, x: Any) -> float:
        return float(self.answer(from_records([as_record(x)]))[0])

    def surprise_many(self, X: Any) -> Array:
        return self.answer(as_rows(X))

    def logpdf(self, x: Any) -> float:
        """The log of one record's density, or of its probability if the distribution is discrete."""
        return -self.surprise_one(x)

    def pdf(self, x: Any) -> float:
        return float(np.exp(self.logpdf(x)))
