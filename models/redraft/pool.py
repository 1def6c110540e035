"""The contract between a kind of model and whoever runs it for many tenants.

A pool holds the models of all tenants that share one configuration, so that one call serves a whole batch.
What a model answers may depend only on its own earlier steps: never on other slots, on how steps were cut
into batches, on a save and load in between, or on whether a step that only predicts was run at all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import msgspec

from redraft.errors import RedraftError

if TYPE_CHECKING:
    from redraft.compiled import Array
    from redraft.features.rows import Rows
    from redraft.rules import Rule

# Classes are numbered per tenant: 0 is false, 1 is true, and any others follow in the order first seen.
NO_CLASS = -1
MAX_CLASSES = 255  # so that a class, or the lack of one, fits in a byte


class Steps(NamedTuple):
    """What to do with each row of a batch, in order: predict, and then learn if `learn` says so."""

    slot: "Array"  # int64: whose model
    label: "Array"  # int64: the class, or NO_CLASS
    learn: "Array"  # bool: for a classifier, true only with a label
    seq: "Array"  # int64: the record's number within its tenant, for seeds and samples
    baseline: "Array"  # bool: the expert's rule fires
    costs: "Array"  # float64 (rows, 2): of a false positive and of a false negative; NaN where none is given
    # bool: the record `seq` may have been learned with another label than this one, which is NO_CLASS if it
    # was withdrawn. Such a step does not `learn`, its row may be empty, and a pool is free to ignore it.
    corrects: "Array | None" = None
    advice: "Array | None" = None  # of `advice.ADVICE`, which a pool is free to ignore too
    late: "Array | None" = None  # bool: the record was predicted by an earlier step
    unnamed: "Array | None" = None  # uint64, not by row: of `rows.hashes`, the fields that no edit may name

    def take(self, places: "Array") -> "Steps":
        by_row = self._replace(unnamed=None)
        columns: list[Any] = [None if column is None else column[places] for column in by_row]
        return Steps(*columns)._replace(unnamed=self.unnamed)


# Whether a shared rule has the last word where a model's own is silent, and where that fires.
Defers = tuple[bool, bool]


class Revision(msgspec.Struct, kw_only=True):
    """A change to a readable rule, made while learning the step numbered `step`."""

    step: int
    revision: int
    rule: str
    previous: str
    changes: list[str]
    fixes: int  # mistakes in the remembered records that it removes
    causes: int  # and that it adds
    evidence: int  # how many records those are
    pending: bool = False  # it waits for approval
    new_terms: list[int] = []  # the numbers of the terms that it adds
    defers: tuple[Defers, Defers] = (True, True), (False, False)  # under `previous`, and under `rule`


@dataclass
class Verdicts:
    """One entry per step, each as it stood before that step was learned."""

    prediction: "Array"  # int64: a class, or NO_CLASS
    probability: "Array"  # float64: of class 1; NaN where a model has none
    revised: "Array | None" = None  # bool: the readable rule fires
    revision: "Array | None" = None  # int64: of the readable rule; 0 is the expert's
    terms: Sequence[tuple[str, ...]] | None = None  # the readable rule's terms that fired
    overruled: Sequence[tuple[str, ...]] | None = None  # the fields that made the model disagree with it
    answers: Sequence[Any] | None = None  # from a model that does not classify; see Kind.answer
    revisions: list[Revision] = field(default_factory=list)
    failures: dict[int, Exception] = field(default_factory=dict)  # by slot, if the pool caught them itself
    fired: "Array | None" = None  # uint8 (steps, bytes): a bit for each term that fired, by its number


class Pool(ABC):
    # Whether a call of `run` may hold many slots. Otherwise each has its own, and an error harms no other.
    runs_together: ClassVar[bool] = False

    @abstractmethod
    def add(self, saved: bytes | None = None) -> int:
        """Make a fresh model, or open what `save` returned, and return its slot."""

    @abstractmethod
    def save(self, slot: int) -> bytes:
        """The whole model, versioned. It is opened by a pool of the same kind, rule and options."""

    @abstractmethod
    def drop(self, slot: int) -> None:
        """Forget a model and free its memory."""

    @abstractmethod
    def run(self, rows: "Rows", steps: Steps) -> Verdicts:
        """Take one step per row. No record makes this raise: a value that cannot be used is missing."""

    @abstractmethod
    def describe(self, slot: int) -> dict[str, Any]:
        """Facts for people and metrics, as JSON values.

        Always `bytes`. Where they apply: `rule`, `revision`, `pending`, `distance` (edits from the expert's
        rule), `drift` (0 to 1), `bound` (mistakes allowed for that distance) and `overflow` (values that
        were ignored at a limit).
        """

    def bytes_of(self, slot: int) -> int:
        """The bytes of memory that a model takes. Override it if `describe` is slow."""
        return int(self.describe(slot)["bytes"])

    def parts(self, slot: int) -> dict[int, str]:
        """If it gives `fired`: the sides of its rule's outermost "or", by the number of a term in each."""
        return {}

    def withdraw(self, slot: int) -> None:  # noqa: B027 - a kind with no revisions has nothing to do
        """Put the expert's rule back into force, and leave the newest revision pending."""

    def last_number(self, slot: int) -> int:
        """The highest number that a revision of this model has had."""
        return 0

    def number_after(self, slot: int, number: int) -> None:  # noqa: B027 - as `withdraw`
        """Give the pending revision, and all later ones, higher numbers than this."""

    def approve(self, slot: int, revision: int) -> Revision:
        """Put a pending revision into force."""
        raise RedraftError("This kind of model has no revisions to approve.")

    def reject(self, slot: int, revision: int) -> None:
        """Drop a pending revision, and do not propose its edits again for a long while."""
        raise RedraftError("This kind of model has no revisions to reject.")


@dataclass(frozen=True)
class Kind:
    name: str
    summary: str
    options: type[msgspec.Struct]  # every field has a default, and a description in its `msgspec.Meta`
    pool: (
        Callable[["Rule | None", Any], Pool] | None
    )  # from the rule and options; None if it cannot be served
    many_classes: bool = False
    answer: str | None = (
        None  # if it learns without labels, what it publishes: "surprise", "next" or "centre"
    )
    adjustable: tuple[str, ...] = ()  # options that can change under a saved model, with no relearning
