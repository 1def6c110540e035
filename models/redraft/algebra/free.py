"""The free HomTrainer, which makes any scikit-learn estimator mergeable.

Its summary is the list of estimators fitted to each chunk, and merging joins the lists. That is a
homomorphism over chunks, not rows: other cuts give another model.
"""

from typing import Any, NoReturn, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier

from redraft.algebra.batch import length
from redraft.compiled import Array
from redraft.errors import RedraftError


class Free:
    """Predicts by the members' average, or their vote, weighted by the size of their chunks."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.classifies: bool = is_classifier(estimator)
        self.members: list[tuple[Any, int]] = []

    def empty(self) -> Self:
        return type(self)(self.estimator)

    def learn_many(self, X: Any, y: Any = None, *, start: int | None = None) -> Self:
        if size := length(X, y):
            one_class = self.classifies and len(np.unique(y)) == 1  # which many estimators refuse
            self.members.append(((DummyClassifier() if one_class else clone(self.estimator)).fit(X, y), size))
        return self

    def __add__(self, other: Self) -> Self:
        return self.empty().__iadd__(self).__iadd__(other)

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, Free):
            return NotImplemented
        if self.estimator is not other.estimator and repr(self.estimator) != repr(other.estimator):
            raise RedraftError(f"Cannot merge different estimators: {self.estimator} and {other.estimator}.")
        self.members = self.members + other.members
        return self

    @property
    def classes(self) -> Array:
        return np.unique(np.concatenate([member.classes_ for member, _ in self._fitted()]))

    def predict_proba_many(self, X: Any) -> Array:
        """One column for each of `classes`."""
        classes = self.classes
        shares = np.zeros((length(X), len(classes)))
        for member, size in self.members:
            if hasattr(member, "predict_proba"):
                shares[:, np.searchsorted(classes, member.classes_)] += size * member.predict_proba(X)
            else:
                shares[np.arange(len(shares)), np.searchsorted(classes, member.predict(X))] += size
        return np.asarray(shares / sum(size for _, size in self.members))

    def predict_many(self, X: Any) -> Array:
        if self.classifies:
            return np.asarray(self.classes[self.predict_proba_many(X).argmax(axis=1)])
        members, sizes = zip(*self._fitted(), strict=True)
        return np.asarray(np.average([member.predict(X) for member in members], axis=0, weights=sizes))

    def save(self, path: object) -> NoReturn:
        raise RedraftError(
            "A scikit-learn estimator cannot be saved without pickle, which Redraft never writes."
        )

    def _fitted(self) -> list[tuple[Any, int]]:
        if not self.members:
            raise RedraftError("This model has learned nothing yet.")
        return self.members
