"""Online bagging (Oza and Russell, 2001) over any mergeable classifier.

A member learns each record a Poisson(1) number of times. That number is a hash of the seed, the member and
the record's number, so it does not depend on how the stream was split.
"""

from collections.abc import Iterator, Sequence
from math import exp, factorial
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from redraft.algebra import registry
from redraft.algebra.batch import Batch
from redraft.algebra.classifier import Classifier, widen
from redraft.algebra.floats import Floats
from redraft.algebra.monoid import Monoid, Settings, require_like
from redraft.classifiers._deferred import Deferred
from redraft.classifiers._online import Online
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

    def _resamples(self, batch: Batch) -> Iterator[tuple[Any, Array, Array]]:
        """Each member, how often it learns each record, and its own numbers for them."""
        drawn = _draw(batch.seq, batch.learn, self.options.seed, self.options.members)
        return zip(self.summary.members, *drawn, strict=True)

    def learn(self, batch: Batch) -> None:
        for member, times, seq in self._resamples(batch):
            member.learn(batch._replace(seq=seq).take(np.repeat(np.arange(batch.size), times)))

    def learn_stream(self, batch: Batch) -> None:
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
        answers = []
        for number, (member, times, seq) in enumerate(self._resamples(batch)):
            steps = np.maximum(times, 1)
            resample = Batch(batch.rows, batch.label, seq, times > 0).take(
                np.repeat(np.arange(batch.size), steps)
            )
            firsts = np.concatenate(([0], np.cumsum(steps)))
            members = [model.summary.members[number] for model in models]
            answers.append(member.run_each(members, resample, firsts[edges])[firsts[:-1]])
        return _mean(answers)

    def answer(self, rows: Rows) -> Array:
        return _mean([member.answer(rows) for member in self.summary.members])

    def answer_floats(self, columns: Floats) -> Array:
        members = self.summary.members
        if not isinstance(members[0], Deferred):
            return super().answer_floats(columns)
        return _mean([member.answer_floats(columns) for member in members])

    def merge(self, other: Self) -> None:
        for ours, theirs in zip(self.summary.members, other.summary.members, strict=True):
            ours.merge(theirs)

    def renumber(self, numbers: Array) -> None:
        for member in self.summary.members:
            member.renumber(numbers)

    def check(self) -> None:
        require_like(self.summary.members, [self._member()] * self.options.members)

    def describe(self) -> dict[str, Any]:
        """Each fact is the greatest among the members."""
        facts = [member.describe() for member in self.summary.members]
        return {
            name: max(own[name] for own in facts)
            for name in ("sampled", "kept", "overflow")
            if name in facts[0]
        }


def _mean(answers: list[Array]) -> Array:
    """Of the members that have an answer."""
    width = max(shares.shape[1] for shares in answers)
    total = np.zeros((len(answers[0]), width))
    for shares in answers:
        total += shares if shares.shape[1] == width else widen(shares, width)
    mean: Array = total / np.maximum(np.rint(total.sum(axis=1, keepdims=True)), 1)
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
