"""The contract of a mergeable model.

A model is a summary with an identity and an associative merge, such that learning two batches apart and
merging equals learning both. A subclass gives `Summary`, `learn` and `merge`; the rest is derived.
"""

from abc import abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from itertools import chain, pairwise, starmap
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from redraft import storage
from redraft.algebra.batch import Batch, NumericTable, as_columns, as_rows, length, one_row
from redraft.base import Label, Model, SavedModel, parse_options
from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pool import Pool


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a model's `Options`. Each has a default, and a description in its `msgspec.Meta`."""


class _SavedSummary(msgspec.Struct):
    version: int  # of the summary
    classes: list[Label]
    summary: msgspec.Raw


class Monoid(Model):
    version: ClassVar[int] = 1  # of the stored summary
    Options: ClassVar[type[Any]] = Settings
    Summary: ClassVar[type[Any]]  # a msgspec.Struct of plain values, arrays and other models
    publishes: ClassVar[str | None] = None  # what the daemon calls an answer; None if it cannot be served
    approximate: ClassVar[str | None] = None  # why merging differs from learning both batches, if it does
    numbered: ClassVar[bool] = True  # whether what it learns may depend on `Batch.seq`
    adjustable: ClassVar[tuple[str, ...]] = ()  # options on which only the answers depend, not the summary
    examples: ClassVar[Sequence[dict[str, Any]]] = ({},)  # the options under which the laws are tested

    def __init__(self, **options: Any) -> None:
        self.options: Any = parse_options(self.kind, self.Options, options)
        self._begin(self.identity())

    def take_options(self, other: "Monoid") -> bool:
        """Give a model that was just loaded the options of `other`, unless it learned under others."""
        theirs = {name: getattr(other.options, name) for name in self.adjustable}
        if self.kind != other.kind or msgspec.structs.replace(self.options, **theirs) != other.options:
            return False
        if self.options != other.options:  # what was worked out from the old ones goes
            self.__dict__ = vars(other._with(self.summary)) | {
                "classes": self.classes,
                "records": self.records,
            }
        self.options = other.options
        return True

    def _begin(self, summary: Any) -> None:
        self.summary: Any = summary
        self.records = 0  # learned through `learn_one`, `learn_many` and `+`
        self.classes: list[Label] = []  # a classifier's labels, by class number

    # What a model defines.

    def identity(self) -> Any:
        """The summary of no records."""
        return self.Summary()

    @abstractmethod
    def learn(self, batch: Batch) -> None:
        """Take in every record of the batch, in place. A value that cannot be used is missing."""

    @abstractmethod
    def merge(self, other: Self) -> None:
        """Take in a model of later records, in place. It has the same options and class numbers."""

    def answer(self, rows: Rows) -> Any:
        """One answer for each record, leaving the summary as it is."""
        raise RedraftError(f"{self.kind} gives no answer for a record.")

    # What a model may define, to be safe, comparable or quick.

    def check(self) -> None:
        """Raise ValueError if a loaded summary is not one that learning could have made."""

    def canonical(self) -> Any:
        """What the laws compare: the summary, without what depends on the order of storage."""
        return self.summary

    def validate(self, rows: Rows) -> None:
        """Refuse a value that `learn_many` should not pass over in silence. The daemon does not ask."""

    def describe(self) -> dict[str, Any]:
        """Facts as JSON values, such as `overflow`, the number of values that met a limit."""
        return {}

    def memory_bytes(self) -> int:
        """About how much memory it holds. A worker asks often, so a large model should count, not save."""
        return int(self.describe().get("bytes") or len(self.to_bytes()))

    def results(self) -> list[dict[str, Any]]:
        """What the model has made of its own records, as JSON objects."""
        return [self.describe()]

    def run(self, batch: Batch) -> Any:
        """Answer each record, and then learn it if `batch.learn` says so."""
        answers = []
        for first, end in pairwise(sorted({0, *(np.flatnonzero(batch.learn) + 1).tolist(), batch.size})):
            part = batch.cut(first, end)
            answers.append(self.answer(part.rows))
            if batch.learn[end - 1]:
                self.learn(part if part.size == 1 else batch.cut(end - 1, end))
        return self.join(answers) if answers else self.answer(batch.rows)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Any:
        """As `run`, for one or more models with these options. Each has the records between two `edges`.

        A kind whose calls are costly overrides it, to do once what is the same for all the models.
        """
        parts = starmap(batch.cut, pairwise(edges.tolist()))
        return self.join([model.run(part) for model, part in zip(models, parts, strict=True)])

    def of_columns(self, columns: NumericTable, label: Array) -> Self | None:
        """A new model of a table of numbers, if that is quicker than learning its rows."""
        return None

    def answer_columns(self, columns: NumericTable) -> Any:
        """As `answer`, for a table of numbers, if that is quicker. Otherwise None."""
        return None

    def pool(self, has_rule: bool) -> Pool | None:
        """A pool of models like this one that is quicker than the generic pool."""
        return None

    # What is derived.

    def join(self, answers: Sequence[Any]) -> Any:
        """The answers to several batches, as to one."""
        return np.concatenate(answers) if isinstance(answers[0], np.ndarray) else list(chain(*answers))

    def empty(self) -> Self:
        return self._with(self.identity())

    def copy(self) -> Self:
        twin = self._with(deepcopy(self.summary))
        twin.records, twin.classes = self.records, self.classes.copy()
        twin.feature_names = self.feature_names
        return twin

    def _with(self, summary: Any) -> Self:
        twin = object.__new__(type(self))
        twin.options = self.options
        twin._begin(summary)
        return twin

    def _learn_one(self, x: Any, y: Any) -> None:
        self._learn_many(one_row(x), [y], None)

    def learn_many(self, X: Any, y: Any = None, w: Any = None, *, start: int | None = None) -> Self:
        """Learn a table or a list of records. `start` numbers the first, if it is part of a larger whole."""
        return self._learn_many(*self._to_learn(X, y, w, self.records if start is None else start), start)

    def _learn_many(self, X: Any, y: Any, start: int | None) -> Self:
        if type(self).of_columns is not Monoid.of_columns and (columns := as_columns(X)):
            length(X, y)
            label = self.labels(y)
            label = np.zeros(len(X), np.int64) if label is None else label
            if model := self.of_columns(columns, label):
                self.merge(model)
                self.records += int(np.count_nonzero(label >= 0))
                return self
        self.validate(rows := as_rows(X))
        return self.take_in(self.batch(rows, y, self.records if start is None else start))

    def take_in(self, batch: Batch) -> Self:
        batch = batch.learned()
        self.learn(batch)
        self.records += batch.size
        return self

    def batch(self, rows: Rows, y: Any, start: int) -> Batch:
        return Batch.of(rows, self.labels(y), start)

    def labels(self, y: Any) -> Array | None:
        """Class numbers, if the model classifies."""
        return None

    def answer_many(self, X: Any) -> Any:
        X = self._named_table(X)
        columns = None if type(self).answer_columns is Monoid.answer_columns else as_columns(X)
        answers = self.answer_columns(columns) if columns else None
        return self.answer(as_rows(X)) if answers is None else answers

    def __add__(self, other: Self) -> Self:
        return self.copy().__iadd__(other)

    def __radd__(self, zero: int) -> Self:
        return self.copy() if isinstance(zero, int) and zero == 0 else NotImplemented  # for `sum`

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, Monoid):
            return NotImplemented
        if self.kind != other.kind:
            raise RedraftError(f"Cannot merge models of different kinds: {self.kind} and {other.kind}.")
        if self.options is not other.options and self.options != other.options:
            ours, theirs = self.settings(), other.settings()
            differences = [f"{k} is {v!r} and {theirs[k]!r}" for k, v in ours.items() if v != theirs[k]]
            raise RedraftError(
                f"Cannot merge {self.kind} models whose options differ: {'; '.join(differences)}."
            )
        self.merge(self.aligned(other.copy() if other is self else other))
        self.records += other.records
        self.feature_names = self.feature_names or other.feature_names
        return self

    def aligned(self, other: Self) -> Self:
        """`other` with this model's class numbers."""
        return other

    def __repr__(self) -> str:
        defaults = msgspec.structs.asdict(self.Options())
        given = [f"{k}={v!r}" for k, v in self.settings().items() if v != defaults[k]]
        return f"{type(self).__name__}({', '.join(given)})"

    def _state(self) -> _SavedSummary:
        return _SavedSummary(self.version, self.classes, msgspec.Raw(storage.encode(self.summary)))

    @classmethod
    def _restore(cls, saved: SavedModel) -> Self:
        state = storage.decode(saved.state, _SavedSummary)
        if state.version != cls.version:
            raise RedraftError(
                f"This {cls.kind} model is stored as version {state.version}, not {cls.version}."
            )
        require(len(set(state.classes)) == len(state.classes), "its classes repeat")
        model = cls(**saved.options)
        identity = model.summary
        model.summary, model.classes = storage.decode(state.summary, cls.Summary), state.classes
        for name, empty in msgspec.structs.asdict(identity).items():
            if isinstance(empty, np.ndarray):
                array = getattr(model.summary, name)
                require((array.dtype, array.ndim) == (empty.dtype, empty.ndim), f"{name} has the wrong type")
        model.check()
        return model


def require(holds: Any, otherwise: str) -> None:
    """For `Monoid.check`."""
    if not holds:
        raise ValueError(otherwise)


def require_like(parts: Sequence[Monoid], empties: Sequence[Monoid]) -> None:
    """For `Monoid.check`: the parts of a loaded model have the kinds and options that it would give them."""
    found, expected = ([(model.kind, model.options) for model in models] for models in (parts, empties))
    require(found == expected, "its parts do not match its options")
