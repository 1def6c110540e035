"""A mergeable model that predicts a class."""

import sys
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from redraft.algebra.batch import as_rows, one_row
from redraft.algebra.monoid import Monoid
from redraft.base import BaseClassifier, Label, join_river
from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.frames import as_label, as_labels
from redraft.features.rows import Rows
from redraft.pool import MAX_CLASSES, NO_CLASS


class Classifier(Monoid, BaseClassifier):
    """A subclass sees only class numbers. `classes` holds their labels, in the order first seen."""

    publishes = "prediction"

    @abstractmethod
    def answer(self, rows: Rows) -> Array:
        """Probabilities, a column for each class number so far. A row of zeros is no answer."""

    @abstractmethod
    def renumber(self, numbers: Array) -> None:
        """Call class `c` by `numbers[c]` from now on. The new numbers may have gaps."""

    def held_out(self, X: Any, label: Array, edges: Array) -> Array | None:
        """A quicker way to cross-validate, if there is one for `X`: each record's predicted class."""
        return None

    def join(self, answers: Sequence[Array]) -> Array:
        width = max(part.shape[1] for part in answers)
        return np.concatenate([widen(part, width) for part in answers])

    def aligned(self, other: Self) -> Self:
        numbers = self.numbers(other.classes)
        if numbers != list(range(len(numbers))):
            other = other.copy()
            other.renumber(np.array(numbers))
        return other

    def numbers(self, labels: Sequence[Any]) -> list[int]:
        """The class number of each label, giving new labels the next ones. None and NaN have no class."""
        known = {label: number for number, label in enumerate(self.classes)}
        numbers = []
        for label in labels:
            label = as_label(label)
            numbers.append(
                NO_CLASS if label is None or label != label else known.setdefault(label, len(known))
            )
        if len(known) > MAX_CLASSES:
            raise RedraftError(f"There are more than {MAX_CLASSES} classes. Is that the right label column?")
        self.classes = list(known)
        return numbers

    def labels(self, y: Any) -> Array:
        """As `numbers`, for a whole column of any type."""
        if y is None:
            raise RedraftError(f"{self.kind} needs labels to learn from.")
        if not isinstance(y := as_labels(y), list | tuple) or len(y) > 1000:
            import pyarrow as pa

            try:
                column = y if isinstance(y, pa.Array | pa.ChunkedArray) else pa.array(y, from_pandas=True)
                if isinstance(column, pa.ChunkedArray):
                    column = column.combine_chunks()
                if pa.types.is_dictionary(column.type):
                    column = column.dictionary_decode()
                coded = column.dictionary_encode(null_encoding="encode")
            except (pa.ArrowException, OverflowError):  # mixed types
                return np.array(self.numbers(y), np.int64)
            numbers = np.array(self.numbers(coded.dictionary.to_pylist()), np.int64)
            return np.asarray(numbers.take(coded.indices.fill_null(0).to_numpy()))
        if not {bool, int, str}.issuperset(map(type, y)):
            return np.array(self.numbers(y), np.int64)
        number = dict(zip(distinct := list(dict.fromkeys(y)), self.numbers(distinct), strict=True))
        return np.fromiter(map(number.__getitem__, y), np.int64, len(y))

    def probabilities(self, X: Any) -> Array:
        return widen(self.answer_many(X), len(self.classes))

    def replay(self, X: Any, y: Any) -> Any:
        self.validate(rows := as_rows(self._to_learn(X, y, None, self.records)[0]))
        batch = self.batch(rows, y, self.records)
        answers = self.run(batch._replace(seq=self.records + np.cumsum(batch.learn) - batch.learn))
        self.records += int(batch.learn.sum())
        return self._labels_like(X, likeliest(answers))

    def _probabilities_of_one(self, x: Any) -> list[float]:
        shares: list[float] = self.answer(one_row(x)).tolist()[0]
        return shares[: len(self.classes)] + [0.0] * (len(self.classes) - len(shares))

    def _predictions(self, X: Any) -> Array:
        return likeliest(self.probabilities(X))

    def predict_one(self, x: Any) -> Label | None:
        shares = self._probabilities_of_one(self._named_record(x))
        return self.classes[shares.index(max(shares))] if any(shares) else None

    def _begin(self, summary: Any) -> None:
        super()._begin(summary)
        if "river.base" in sys.modules:
            join_river()


def likeliest(shares: Array) -> Array:
    """The class of each row of probabilities: the lowest number on a tie, and NO_CLASS for zeros."""
    if not shares.shape[1]:
        return np.full(len(shares), NO_CLASS)
    best = shares.argmax(axis=1)
    return np.where((best > 0) | (shares[:, 0] > 0), best, NO_CLASS)


def posterior(scores: Array) -> Array:
    """Probabilities from logarithms that have a row for each class. If all are -inf, they are zeros."""
    shares = np.exp(scores - scores.max(axis=0, initial=-1e308))
    return np.asarray((shares / np.maximum(sum(shares), 1)).T)


def widen(shares: Array, width: int) -> Array:
    """Exactly `width` columns. Those that are added or left out belong to classes never seen."""
    if shares.shape[1] >= width:
        return shares[:, :width]
    wide = np.zeros((len(shares), width), shares.dtype)
    wide[:, : shares.shape[1]] = shares
    return wide
