"""The joint distribution of several categorical fields, stored sparsely."""

from collections.abc import Mapping, Sequence
from itertools import islice
from math import log, nan
from sys import getsizeof
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from redraft import storage
from redraft.algebra.batch import Batch, as_dictionaries, owners
from redraft.algebra.distribution import Distribution
from redraft.algebra.monoid import Settings, require
from redraft.compiled import Array, kernel
from redraft.distributions._univariate import Fields
from redraft.features.records import from_records
from redraft.features.rows import Rows, Value, mix

MaxCombinations = Annotated[
    int, Meta(ge=1, le=10**8, description="The most combinations of values. Later ones are not told apart.")
]


class MultivariateCategorical(Distribution):
    """The share of each combination of values. A missing value is a value of its own."""

    kind = "multivariate-categorical"
    numbered = False
    examples = ({}, {"fields": ["colour", "flag"]})
    _measured = 0, 0  # how many combinations `memory_bytes` has seen, and their bytes

    class Options(Settings, frozen=True):
        fields: Fields = ()
        max_values: MaxCombinations = 4096

    class Summary(msgspec.Struct):
        counts: dict[int, int] = msgspec.field(default_factory=dict)  # by the hash of a combination
        values: dict[int, dict[str, Value]] = msgspec.field(default_factory=dict)
        total: int = 0

    def chosen(self, rows: Rows) -> Rows:
        return rows.keep(rows.named(self.options.fields)) if self.options.fields else rows

    def learn(self, batch: Batch) -> None:
        self.run(batch._replace(learn=np.ones(batch.size, bool)))

    def answer(self, rows: Rows) -> Array:
        return self.run(Batch.asking(rows))

    def run(self, batch: Batch) -> Array:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Array:
        rows, answers, new = self.chosen(batch.rows), [], {}
        steps = zip(owners(edges).tolist(), joint_keys(rows).tolist(), batch.learn.tolist(), strict=True)
        for record, (owner, key, learn) in enumerate(steps):
            summary = models[owner].summary
            seen, total = summary.counts.get(key, 0), summary.total
            answers.append(log(total / seen if seen else 2 * (total + 1)) if total else nan)
            if learn:
                summary.total += 1
                if seen or len(summary.counts) < self.options.max_values:
                    summary.counts[key] = seen + 1
                    if not seen:
                        new[record] = summary, key
        if new:
            combinations = as_dictionaries(rows.take(np.array(list(new))))
            for (summary, key), values in zip(new.values(), combinations, strict=True):
                summary.values[key] = values
        return np.array(answers)

    def merge(self, other: Self) -> None:
        self.summary.total += other.summary.total
        for key, count in other.summary.counts.items():
            self._add(key, other.summary.values[key], count)

    def _add(self, key: int, values: dict[str, Value], count: int) -> None:
        counts = self.summary.counts
        if key in counts or len(counts) < self.options.max_values:
            counts[key] = counts.get(key, 0) + count
            self.summary.values.setdefault(key, values)

    def combinations(self) -> list[tuple[dict[str, Value], int]]:
        """Each combination of values, with its count."""
        return [(dict(self.summary.values[key]), count) for key, count in self.summary.counts.items()]

    def marginal(self, *fields: str) -> Self:
        kept = [({k: v for k, v in values.items() if k in fields}, n) for values, n in self.combinations()]
        return self._of(kept, fields)

    def conditional(self, given: Mapping[str, Value]) -> Self:
        """The distribution of the other fields among the records that have these values."""
        kept = [
            ({k: v for k, v in values.items() if k not in given}, count)
            for values, count in self.combinations()
            if given.items() <= values.items()
        ]
        return self._of(kept, tuple(name for name in self.options.fields if name not in given))

    def _of(self, combinations: list[tuple[dict[str, Value], int]], fields: tuple[str, ...]) -> Self:
        model = type(self)(**self.settings() | {"fields": fields})
        keys = joint_keys(from_records([values for values, _ in combinations])).tolist()
        for key, (values, count) in zip(keys, combinations, strict=True):
            model._add(key, values, count)
            model.summary.total += count
        return model

    def check(self) -> None:
        counts = self.summary.counts
        require(counts.keys() == self.summary.values.keys(), "its counts and values differ")
        require(min(counts.values(), default=1) > 0 and self.describe()["overflow"] >= 0, "a count is wrong")

    def memory_bytes(self) -> int:
        """Combinations are only ever added, so each is measured once."""
        values, (count, held) = self.summary.values, self._measured
        if new := list(islice(reversed(values.values()), len(values) - count)):
            held += len(storage.encode(new)) + sum(map(getsizeof, new))
            self._measured = len(values), held
        return held + getsizeof(values) + getsizeof(self.summary.counts)

    def describe(self) -> dict[str, Any]:
        return {"overflow": self.summary.total - sum(self.summary.counts.values())}


@kernel
def joint_keys(rows: Rows) -> Array:
    """A hash of each record, whatever the order of its fields. Booleans count as 0 and 1."""
    keys = np.zeros(len(rows.start) - 1, np.uint64)
    for record in range(len(keys)):
        for at in range(rows.start[record], rows.start[record + 1]):
            cell = rows.cells[at]
            value = (
                rows.hashes[cell.text] if cell.text >= 0 else np.float64(cell.number + 0.0).view(np.uint64)
            )
            keys[record] += mix(rows.hashes[cell.name] + mix(value))
    return keys
