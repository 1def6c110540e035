"""The Markov networks that factor as P(given) × P(group 1 | given) × P(group 2 | given) × ..."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from redraft.algebra.batch import Batch, NumericTable, chosen_runs, grouping, owners
from redraft.algebra.distribution import Distribution, distribution
from redraft.algebra.monoid import Settings, require, require_like
from redraft.compiled import Array
from redraft.distributions.multivariate_categorical import (
    MaxCombinations,
    MultivariateCategorical,
    joint_keys,
)
from redraft.errors import RedraftError
from redraft.features.rows import NUMBER, Rows, Value


class FieldGroup(Settings, frozen=True):
    """Without `fields`, it takes those that nothing names: categories if it is categorical, or numbers."""

    kind: str
    fields: tuple[str, ...] = ()
    options: dict[str, Any] = {}  # noqa: RUF012 - msgspec copies it


class MarkovNetwork(Distribution):
    """Groups of fields that are independent, given some categorical fields."""

    kind = "markov-network"
    examples = (
        {},
        {"given": ["flag"], "groups": [{"kind": "normal", "fields": ["x"]}, {"kind": "categorical"}]},
    )

    class Options(Settings, frozen=True):
        given: Annotated[
            tuple[str, ...], Meta(description="Categorical fields that condition the rest.")
        ] = ()
        groups: Annotated[
            tuple[FieldGroup, ...],
            Meta(description="Each has a distribution's kind, and maybe fields and options."),
        ] = (FieldGroup("multivariate-normal"), FieldGroup("categorical"))
        max_values: MaxCombinations = 256

        def __post_init__(self) -> None:
            named = [*self.given, *(name for group in self.groups for name in group.fields)]
            if len(set(named)) < len(named):
                raise ValueError(f"the field {max(named, key=named.count)!r} is named twice")
            for group in self.groups:
                distribution(group.kind, group.options)

    class Summary(msgspec.Struct):
        given: MultivariateCategorical
        cases: dict[int, list[Distribution]]  # for each combination of given values, a model of each group

    def identity(self) -> Any:
        return self.Summary(MultivariateCategorical(max_values=self.options.max_values), {})

    @cached_property
    def _empties(self) -> list[Distribution]:
        return [distribution(group.kind, group.options) for group in self.options.groups]

    def learn(self, batch: Batch) -> None:
        self._run([self], batch._replace(learn=np.ones(batch.size, bool)), batch.edges, answering=False)

    def answer(self, rows: Rows) -> Array:
        return self.run(Batch.asking(rows))

    def run(self, batch: Batch) -> Array:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Array:
        return self._run(models, batch, edges, answering=True)

    def _run(self, models: Sequence[Self], batch: Batch, edges: Array, answering: bool) -> Array:
        given, counters = (
            batch.rows.keep(batch.rows.named(self.options.given)),
            [one.summary.given for one in models],
        )
        surprises: Array = counters[0].run_each(counters, batch._replace(rows=given), edges)
        cases, order, edges = self._cases(models, owners(edges), joint_keys(given))
        if not cases:
            return surprises
        batch = batch if len(cases) == 1 and len(order) == batch.size else batch.take(order)
        for group, empty, parts in zip(
            self.options.groups, self._empties, zip(*cases, strict=True), strict=True
        ):
            own = batch._replace(rows=batch.rows.keep(self._cells(group, batch.rows)))
            if answering:
                answers = empty.run_each(parts, own, edges)
                surprises[order] += np.where(np.isnan(answers), 0, answers)
            else:
                for part, (first, end) in zip(parts, pairwise(edges.tolist()), strict=True):
                    part.learn(own.cut(first, end))
        return surprises

    def _cases(self, models: Sequence[Self], owner: Array, keys: Array) -> tuple[list[Any], Array, Array]:
        """The cases that have records, those records case by case, and their edges. Adds the new cases."""
        for model in models:
            cases, counts = model.summary.cases, model.summary.given.summary.counts
            for key in list(counts)[len(cases) :] if len(counts) > len(cases) else ():
                cases[key] = [empty.empty() for empty in self._empties]
        order, edges = grouping(owner, keys)
        firsts = zip(owner[order[edges[:-1]]].tolist(), keys[order[edges[:-1]]].tolist(), strict=True)
        found = [models[number].summary.cases.get(key) for number, key in firsts]
        at, edges = chosen_runs(edges, np.array([case is not None for case in found], bool))
        return [case for case in found if case is not None], order[at], edges

    def _plain(self) -> bool:
        """Whether numbers alone make one multivariate normal, as they do by default."""
        return not self.options.given and self.options.groups == self.Options().groups

    def of_columns(self, columns: NumericTable, label: Array) -> Self | None:
        if not self._plain() or not (normal := self._empties[0].of_columns(columns, label)):
            return None
        model = self.empty()
        model.summary.given.summary = MultivariateCategorical.Summary({0: len(label)}, {0: {}}, len(label))
        model.summary.cases[0] = [
            normal,
            self._empties[1].of_columns(NumericTable([], columns.values[:0]), label),
        ]
        return model

    def answer_columns(self, columns: NumericTable) -> Any:
        return (
            self.summary.cases[0][0].answer_columns(columns) if self._plain() and self.summary.cases else None
        )

    def _cells(self, group: FieldGroup, rows: Rows) -> Array:
        if group.fields:
            return rows.named(group.fields)
        named = [*self.options.given, *(name for other in self.options.groups for name in other.fields)]
        fitting: Array = (rows.cells["text"] != NUMBER) == group.kind.endswith("categorical")
        return fitting & ~rows.named(named) if named else fitting

    def merge(self, other: Self) -> None:
        self.summary.given.merge(other.summary.given)
        for key, theirs in other.summary.cases.items():
            if key in self.summary.cases:
                for ours, model in zip(self.summary.cases[key], theirs, strict=True):
                    ours.merge(model)
            elif key in self.summary.given.summary.counts:
                self.summary.cases[key] = [model.copy() for model in theirs]

    def marginal(self, group: int, given: Mapping[str, Value] | None = None) -> Distribution:
        """One group's distribution, fitted to the records that have these given values, or to all of them."""
        for name in (given or {}).keys() - set(self.options.given):
            raise RedraftError(f"{name!r} is not one of the given fields.")
        merged = self._empties[group].empty()
        for key, models in self.summary.cases.items():
            if (given or {}).items() <= self.summary.given.summary.values[key].items():
                merged.merge(models[group])
        return merged

    def check(self) -> None:
        require_like([self.summary.given], [self.identity().given])
        require(list(self.summary.cases) == list(self.summary.given.summary.counts), "its cases differ")
        for models in self.summary.cases.values():
            require_like(models, self._empties)

    def _parts(self) -> list[Distribution]:
        return [self.summary.given, *(model for case in self.summary.cases.values() for model in case)]

    def memory_bytes(self) -> int:
        return sum(model.memory_bytes() for model in self._parts())

    def describe(self) -> dict[str, Any]:
        return {"overflow": sum(model.describe().get("overflow", 0) for model in self._parts())}
