"""A mergeable model of how likely each record is."""

from abc import abstractmethod
from collections.abc import Sequence
from math import exp, inf
from typing import Any

import numpy as np

from redraft.algebra import registry
from redraft.algebra.batch import one_row
from redraft.algebra.monoid import Monoid, require
from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.rows import Rows


class Distribution(Monoid):
    publishes = "surprise"

    @abstractmethod
    def answer(self, rows: Rows) -> Array:
        """Each record's surprise: minus the log of its density. NaN if the model can say nothing of it."""

    def surprise_one(self, x: Any) -> float:
        return float(self.answer(one_row(x))[0])

    def surprise_many(self, X: Any) -> Array:
        return np.asarray(self.answer_many(X))

    def logpdf(self, x: Any) -> float:
        """The log of one record's density, or of its probability if the distribution is discrete."""
        return -self.surprise_one(x)

    def pdf(self, x: Any) -> float:
        surprise = self.surprise_one(x)
        return inf if surprise < -709 else exp(-surprise)


def distribution(kind: str, options: dict[str, Any]) -> Distribution:
    """An empty distribution, as a part of another model."""
    model_class = registry.model(kind)
    if not issubclass(model_class, Distribution):
        raise RedraftError(f"{kind} is not a distribution.")
    return model_class(**options)


def require_like(parts: Sequence[Monoid], empties: Sequence[Monoid]) -> None:
    """For `Monoid.check`: the parts of a loaded model have the kinds and options that it would give them."""
    found, expected = ([(model.kind, model.options) for model in models] for models in (parts, empties))
    require(found == expected, "its parts do not match its options")
