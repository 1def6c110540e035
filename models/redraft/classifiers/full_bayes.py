"""The Bayes classifier: P(L), and one distribution of whole records for each class."""

from collections.abc import Sequence
from itertools import compress
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from redraft.algebra.batch import Batch, NumericTable, chosen_runs, owners
from redraft.algebra.classifier import Classifier, posterior
from redraft.algebra.distribution import Distribution, distribution
from redraft.algebra.monoid import Settings, require, require_like
from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.pool import MAX_CLASSES, NO_CLASS


class FullBayes(Classifier):
    """Bayes' rule over any distribution. By default, numeric fields are jointly normal."""

    kind = "full-bayes"
    examples = ({}, {"distribution": "kernel-density", "distribution_options": {"bandwidth": 2}})

    class Options(Settings, frozen=True):
        distribution: Annotated[str, Meta(description="The kind of each class's distribution.")] = (
            "markov-network"
        )
        distribution_options: Annotated[dict[str, Any], Meta(description="Its options.")] = {}  # noqa: RUF012

        def __post_init__(self) -> None:
            distribution(self.distribution, self.distribution_options)

    class Summary(msgspec.Struct):
        counts: list[int] = msgspec.field(default_factory=list)
        models: list[Distribution] = msgspec.field(default_factory=list)

    def _empty_class(self) -> Distribution:
        return distribution(self.options.distribution, self.options.distribution_options)

    def _add_classes(self, classes: int) -> None:
        for _ in range(len(self.summary.counts), classes):
            self.summary.counts.append(0)
            self.summary.models.append(self._empty_class())

    def learn(self, batch: Batch) -> None:
        self._add_classes(batch.label.max(initial=NO_CLASS) + 1)
        for _, part in batch.groups(batch.label):
            self.summary.counts[part.label[0]] += part.size
            self.summary.models[part.label[0]].learn(part)

    def merge(self, other: Self) -> None:
        self._add_classes(len(other.summary.counts))
        for c, model in enumerate(other.summary.models):
            self.summary.counts[c] += other.summary.counts[c]
            self.summary.models[c].merge(model)

    def renumber(self, numbers: Array) -> None:
        old, self.summary = self.summary, self.identity()
        for number, count, model in zip(numbers.tolist(), old.counts, old.models, strict=False):
            self._add_classes(number + 1)
            self.summary.counts[number], self.summary.models[number] = count, model

    def answer(self, rows: Rows) -> Array:
        return self.run(Batch.asking(rows))

    def run(self, batch: Batch) -> Array:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Array:
        needed = np.zeros(len(models), np.int64)
        np.maximum.at(needed, owners(edges)[batch.learn], batch.label[batch.learn] + 1)
        for model, count in zip(models, needed.tolist(), strict=True):
            model._add_classes(count)
        classes = np.array([len(model.summary.counts) for model in models])
        priors, surprises = np.zeros((2, classes.max(), batch.size))
        for c in range(len(priors)):
            at, own_edges = chosen_runs(edges, classes > c)
            summaries = [model.summary for model in compress(models, classes > c)]
            own = batch if len(at) == batch.size else batch.take(at)
            priors[c, at], surprises[c, at] = _run_class(summaries, c, own, own_edges)
        return _bayes(priors, surprises)

    def of_columns(self, columns: NumericTable, label: Array) -> Self | None:
        model = self.empty()
        model._add_classes(label.max() + 1)
        for c, empty in enumerate(model.summary.models):
            if len(own := np.flatnonzero(label == c)):
                if not (fitted := empty.of_columns(columns.take(own), np.zeros_like(own))):
                    return None
                model.summary.counts[c], model.summary.models[c] = len(own), fitted
        return model

    def answer_columns(self, columns: NumericTable) -> Array | None:
        surprises = [model.answer_columns(columns) for model in self.summary.models]
        if not surprises or any(answers is None for answers in surprises):
            return None
        return _bayes(np.array(self.summary.counts)[:, None], np.array(surprises))

    def check(self) -> None:
        counts = self.summary.counts
        require(len(counts) <= MAX_CLASSES and min(counts, default=0) >= 0, "its class counts are wrong")
        require_like(self.summary.models, [self._empty_class()] * len(counts))

    def memory_bytes(self) -> int:
        return sum(model.memory_bytes() for model in self.summary.models)

    def describe(self) -> dict[str, Any]:
        return {"overflow": sum(model.describe().get("overflow", 0) for model in self.summary.models)}


def _run_class(summaries: list[FullBayes.Summary], c: int, batch: Batch, edges: Array) -> tuple[Array, Array]:
    """For each record, how many of its model's had the class before it, and its surprise in that class."""
    learn, distributions = batch.learn & (batch.label == c), [summary.models[c] for summary in summaries]
    surprises = distributions[0].run_each(distributions, batch._replace(learn=learn), edges)
    earlier = np.concatenate(([0], learn.cumsum()))
    offsets = np.array([summary.counts[c] for summary in summaries]) - earlier[edges[:-1]]
    for summary, count in zip(summaries, (offsets + earlier[edges[1:]]).tolist(), strict=True):
        summary.counts[c] = count
    return offsets[owners(edges)] + earlier[:-1], surprises


def _bayes(priors: Array, surprises: Array) -> Array:
    """A class that can say nothing of a record is as surprised as the most surprised of the others."""
    surprises = np.minimum(surprises, 1e300)
    if (silent := np.isnan(surprises) | (priors == 0)).any():
        surprises = np.where(silent, np.where(silent, -1e300, surprises).max(axis=0), surprises)
    with np.errstate(divide="ignore"):
        return posterior(np.log(priors) + (surprises.min(axis=0, initial=1e300) - surprises))
