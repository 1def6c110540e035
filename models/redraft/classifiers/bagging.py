"""Online bagging (Oza and Russell, 2001) over any mergeable classifier.

A member learns each record a Poisson(1) number of times. That number is a hash of the seed, the member and
the record's number, so it does not depend on how the stream was split.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import exp, factorial
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from redraft.algebra import registry
from redraft.algebra.batch import LEARN, Batch
from redraft.algebra.classifier import Classifier, widen
from redraft.algebra.floats import Floats
from redraft.algebra.monoid import Monoid, Settings, require_like
from redraft.classifiers import _tree_models
from redraft.classifiers._online import Online
from redraft.classifiers._tree_models import TreeModel
from redraft.compiled import Array, kernel
from redraft.errors import RedraftError
from redraft.features.rows import Rows, mix

# Averaging does the work of pruning, and each tree samples different records.
_TREE: dict[str, Any] = {"pruning": 0, "capacity": 2048}
_POISSON = np.cumsum([exp(-1) / factorial(n) for n in range(12)])


class Bagging(Online):
    """The mean of several classifiers, each trained on its own resample of the records.

    >>> model = Bagging().learn_many([{"x": x} for x in range(30)], [x >= 15 for x in range(30)])
    >>> model.predict_one({"x": 25})
    True
    """

    kind = "bagging"
    examples = ({"members": 2}, {"members": 3, "base": "decision-stump", "base_options": {"refresh": 1}})

    class Options(Settings, frozen=True):
        base: Annotated[str, msgspec.Meta(description="The kind of each member.")] = "decision-tree"
        base_options: Annotated[dict[str, Any], msgspec.Meta(description="The options of each member.")] = {}  # noqa: RUF012
        members: Annotated[int, msgspec.Meta(ge=1, le=256, description="How many classifiers.")] = 10
        seed: Annotated[int, msgspec.Meta(ge=0, le=2**32, description="Chooses the resamples.")] = 0

    class Summary(msgspec.Struct):
        members: list[Classifier]

    def identity(self) -> Any:
        member = self._member()
        return self.Summary([member.empty() for _ in range(self.options.members)])

    def _member(self) -> Classifier:
        base: type[Monoid] = registry.model(self.options.base)
        if not issubclass(base, Classifier) or issubclass(base, Bagging):
            raise RedraftError(f"The base of bagging is another kind of classifier, not {base.kind}.")
        return base(**(_TREE if base.kind == "decision-tree" else {}) | self.options.base_options)

    @cached_property
    def _addresses(self) -> Array | None:
        """Those of the members, if they are trees, which one kernel runs together."""
        members = self.summary.members
        return (
            np.concatenate([one.addresses for one in members]) if isinstance(members[0], TreeModel) else None
        )

    def _draw(self, seq: Array, learn: Array) -> tuple[Array, Array]:
        """By member and record: how often it is learned, and the member's own number for it."""
        return _draw(seq, learn, self.options.seed, self.options.members)

    def _resamples(self, batch: Batch) -> Iterator[tuple[Any, Array, Array]]:
        return zip(self.summary.members, *self._draw(batch.seq, batch.learn), strict=True)

    def learn(self, batch: Batch) -> None:
        for member, times, seq in self._resamples(batch):
            member.learn(batch._replace(seq=seq).take(np.repeat(np.arange(batch.size), times)))

    def _learn_quickly(self, x: Any, label: int) -> bool:
        if self._addresses is None:
            return False
        times, seq = self._draw(np.array([self.records]), LEARN)
        return _tree_models.learn_one(x, label, self._addresses, times.ravel(), seq.ravel())

    def learn_stream(self, batch: Batch) -> None:
        if self._addresses is not None:
            self._run_trees([self], batch, batch.edges, False)
            return
        if batch.size != 1:
            self.run(batch)
            return
        for member, times, seq in self._resamples(batch):
            for _ in range(times[0]):
                record = Batch(batch.rows, batch.label, seq, batch.learn)
                member.learn_stream(record) if isinstance(member, Online) else member.learn(record)

    def run(self, batch: Batch) -> Array:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Array:
        if self._addresses is not None:
            return _mean(self._run_trees(models, batch, edges, True))
        answers = []
        for number, (member, times, seq) in enumerate(self._resamples(batch)):
            steps = np.maximum(times, 1)
            resample = Batch(batch.rows, batch.label, seq, times > 0).take(
                np.repeat(np.arange(batch.size), steps)
            )
            firsts = np.concatenate(([0], np.cumsum(steps)))
            members = [model.summary.members[number] for model in models]
            answers.append(member.run_each(members, resample, firsts[edges])[firsts[:-1]])
        return _mean(_stacked(answers))

    def _run_trees(self, models: Sequence[Any], batch: Batch, edges: Array, answering: bool) -> Array:
        members = [model.summary.members for model in models]
        addresses = np.concatenate([model._addresses for model in models])
        return _tree_models.run(
            members, addresses, batch, edges, *self._draw(batch.seq, batch.learn), answering
        )

    def answer(self, rows: Rows) -> Array:
        return _mean(_stacked([member.answer(rows) for member in self.summary.members]))

    def answer_floats(self, columns: Floats) -> Array:
        if self._addresses is None:
            return super().answer_floats(columns)
        return _mean(_stacked([member.answer_floats(columns) for member in self.summary.members]))

    def _probabilities_of_one(self, x: Any) -> list[float]:
        shares = (
            None
            if self._addresses is None
            else _tree_models.answer_one(x, self._addresses, len(self.classes))
        )
        return super()._probabilities_of_one(x) if shares is None else _mean(shares[:, None]).tolist()[0]

    def merge(self, other: Self) -> None:
        for ours, theirs in zip(self.summary.members, other.summary.members, strict=True):
            ours.merge(theirs)

    def renumber(self, numbers: Array) -> None:
        for member in self.summary.members:
            member.renumber(numbers)

    def check(self) -> None:
        require_like(self.summary.members, [self._member()] * self.options.members)

    def memory_bytes(self) -> int:
        return sum(member.memory_bytes() for member in self.summary.members)

    def describe(self) -> dict[str, Any]:
        """Each fact is the greatest among the members."""
        facts = [member.describe() for member in self.summary.members]
        return {
            name: max(own[name] for own in facts)
            for name in ("sampled", "kept", "overflow")
            if name in facts[0]
        }


def _stacked(answers: list[Array]) -> Array:
    width = max(shares.shape[1] for shares in answers)
    return np.array([widen(shares, width) for shares in answers], order="C")


@kernel
def _mean(answers: Array) -> Array:
    """Of the members that have an answer, from probabilities by member, record and class."""
    members, records, classes = answers.shape
    mean = np.zeros((records, classes))
    for record in range(records):
        total = 0.0
        for label in range(classes):
            for member in range(members):
                mean[record, label] += answers[member, record, label]
            total += mean[record, label]
        for label in range(classes):
            mean[record, label] /= max(np.rint(total), 1.0)
    return mean


@kernel
def _draw(seq: Array, learn: Array, seed: int, members: int) -> tuple[Array, Array]:
    times, numbers = np.zeros((members, len(seq)), np.int64), np.zeros((members, len(seq)), np.int64)
    for member in range(members):
        stream = mix(np.uint64(256 * seed + member + 1))
        for row in range(len(seq)):
            bits = mix(stream + np.uint64(seq[row]))
            numbers[member, row] = bits >> np.uint64(2)
            for below in _POISSON:
                times[member, row] += learn[row] and below <= float(bits) / 2.0**64
    return times, numbers
