"""The multivariate normal distribution.

Records that have the same fields share a count, a mean and co-moments, merged by Chan's formula. A record is
scored by all the records that had at least its fields, so a missing value is marginalised out. If there are
none, as when a field is new, it is scored by as many of its fields as any record had.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import log, nan, pi, sqrt
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Meta

from redraft.algebra.batch import Batch, NumericTable
from redraft.algebra.distribution import Distribution
from redraft.algebra.monoid import Settings, require
from redraft.compiled import Array, kernel, leaf
from redraft.distributions._univariate import Fields
from redraft.errors import RedraftError
from redraft.features.rows import NUMBER, Rows, hash_texts, mix
from redraft.moments.families import HUGE, LARGEST, usable_variance
from redraft.storage import Count

_BLOCK = 2048  # records that are worked on together, to stay in the cache


class _Pattern(NamedTuple):
    names: tuple[str, ...]  # sorted
    hashes: Array  # of those


class MultivariateNormal(Distribution):
    """One normal distribution over all numeric fields, with their correlations."""

    kind = "multivariate-normal"
    numbered = False

    class Options(Settings, frozen=True):
        fields: Fields = ()
        max_fields: Annotated[int, Meta(ge=1, le=4096, description="A record with more is left out.")] = 256
        max_patterns: Annotated[
            int,
            Meta(ge=1, le=10**5, description="The most distinct sets of fields. Later ones are left out."),
        ] = 64

    class Summary(msgspec.Struct):
        # By sorted field names: a matrix whose first row is the count and the mean. Below the mean stands the
        # lower triangle of the co-moments.
        patterns: dict[tuple[str, ...], Array] = msgspec.field(default_factory=dict)
        overflow: Count = 0

    def learn(self, batch: Batch) -> None:
        self._run([self], batch._replace(learn=np.ones(batch.size, bool)), batch.edges, np.empty(0))

    def answer(self, rows: Rows) -> Array:
        return self.run(Batch.asking(rows))

    def run(self, batch: Batch) -> Array:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Array:
        return self._run(models, batch, edges, np.full(batch.size, nan))

    def _run(self, models: Sequence[Self], batch: Batch, edges: Array, answers: Array) -> Array:
        rows = batch.rows
        usable = (rows.cells["text"] == NUMBER) & (abs(rows.cells["number"]) <= LARGEST)
        usable &= rows.named(self.options.fields) if self.options.fields else True
        rows = rows if usable.all() else rows.keep(usable)
        keys, seen = _pattern_keys(*rows[:3]), dict[int, _Pattern]()
        for model, (record, end) in zip(models, pairwise(edges.tolist()), strict=True):
            while record < end:
                if (key := keys.item(record)) not in seen:
                    names = tuple(sorted(rows.record(record)))
                    seen[key] = _Pattern(names, hash_texts(names))
                record = model._run_pattern(seen[key], rows, batch.learn, record, end, answers)
        return answers

    def _run_pattern(
        self, pattern: _Pattern, rows: Rows, learn: Array, first: int, end: int, answers: Array
    ) -> int:
        """Run the records from `first` on that have these fields, and return where they end."""
        names, patterns = pattern.names, self.summary.patterns
        if not 0 < len(names) <= self.options.max_fields:
            self.summary.overflow += bool(names and learn[first])
            return first + 1
        is_old = (own := patterns.get(names)) is not None
        own, kept = (
            own if is_old else _nothing(len(names)),
            is_old or len(patterns) < self.options.max_patterns,
        )
        others = (
            self._gathered(names, itself=False)
            if len(answers) and len(patterns) > is_old
            else _nothing(len(names))
        )
        known = self._known(names) if len(answers) and not (is_old or others[0, 0]) else ()
        end = _steps(*rows[:3], pattern.hashes, learn, kept, first, end, own, others, answers)
        if known:
            new = first + np.flatnonzero(np.isnan(answers[first:end]))
            answers[new] = self.marginal(*known).answer(rows.take(new))
        if not kept:
            self.summary.overflow += int(learn[first:end].sum())
        elif not is_old and own[0, 0]:
            patterns[names] = own
        return end

    def _known(self, names: Sequence[str]) -> list[str]:
        """The most of these fields that have been seen together."""
        shared = (sorted(set(names).intersection(pattern)) for pattern in self.summary.patterns)
        return max(shared, key=lambda fields: (len(fields), fields), default=[])

    def _chosen(self, columns: NumericTable) -> tuple[tuple[str, ...], Array] | None:
        """The fields to model, sorted, and their rows of the table, if every record can use them all."""
        wanted, values = self.options.fields, columns.values
        names = tuple(sorted(name for name in columns.names if not wanted or name in wanted))
        if not (
            0 < len(names) <= self.options.max_fields and values.min() >= -LARGEST and values.max() <= LARGEST
        ):
            return None
        return names, np.array([columns.names.index(name) for name in names])

    def of_columns(self, columns: NumericTable, label: Array) -> Self | None:
        if not (chosen := self._chosen(columns)):
            return None
        (names, at), model = chosen, self.empty()
        total, moments = _nothing(len(names)), _nothing(len(names))
        for first in range(0, len(label), _BLOCK):
            x = columns.values[at, first : first + _BLOCK]
            origin = x[:, :1].copy()  # so that a constant field has no spread at all
            x -= origin
            x -= (shift := x.mean(axis=1, keepdims=True))
            moments[0, 0], moments[0, 1:], moments[1:, 1:] = x.shape[1], (origin + shift)[:, 0], x @ x.T
            _combine(total, moments, total)
        model.summary.patterns[names] = total
        return model

    def answer_columns(self, columns: NumericTable) -> Array | None:
        if not (chosen := self._chosen(columns)) or not (fit := self._gathered(chosen[0]))[0, 0]:
            return None
        _factor(fit)
        whitening, parts = np.linalg.inv(fit[1:, 1:]), []
        for first in range(0, columns.values.shape[1], _BLOCK):
            x = columns.values[chosen[1], first : first + _BLOCK]
            x -= fit[0, 1:, None]
            z = whitening @ x
            parts.append(np.einsum("ij,ij->j", z, z))
        return np.asarray(np.fmin(fit[0, 0] + 0.5 * np.concatenate(parts), HUGE))

    def merge(self, other: Self) -> None:
        patterns = self.summary.patterns
        self.summary.overflow += other.summary.overflow
        for names, theirs in other.summary.patterns.items():
            if names in patterns or len(patterns) < self.options.max_patterns:
                ours = patterns.setdefault(names, _nothing(len(names)))
                _combine(ours, theirs, ours)
            else:
                self.summary.overflow += int(theirs[0, 0])

    def _gathered(self, names: Sequence[str], itself: bool = True) -> Array:
        """The moments of these sorted fields, over the records that had them all."""
        total, wanted = _nothing(len(names)), set(names)
        for pattern, moments in self.summary.patterns.items():
            if len(pattern) + itself > len(names) and wanted.issubset(pattern):
                at = [0, *(1 + place for place, name in enumerate(pattern) if name in wanted)]
                _combine(total, moments.take(at, 0).take(at, 1), total)
        return total

    @property
    def fields(self) -> list[str]:
        """The order of `mean` and `covariance`: by name, with numbers in their own order."""
        names = {name for pattern in self.summary.patterns for name in pattern}
        return sorted(names, key=lambda name: (len(name) if name.isdigit() else 0, name))

    def _complete(self) -> tuple[Array, Array]:
        names = sorted(self.fields)
        moments, at = self._gathered(names), [names.index(name) for name in self.fields]
        if not moments[0, 0]:
            raise RedraftError("No record has had every field. `marginal` chooses fewer.")
        lower = moments[1:, 1:] / moments[0, 0]
        return moments[0, 1:][at], (lower + np.tril(lower, -1).T)[np.ix_(at, at)]

    @property
    def mean(self) -> Array:
        return self._complete()[0]

    @property
    def covariance(self) -> Array:
        """The maximum-likelihood estimate, from the records that had every field."""
        return self._complete()[1]

    def marginal(self, *fields: str) -> Self:
        names = tuple(sorted(set(fields)))
        model = type(self)(**self.settings() | {"fields": names})
        if (moments := self._gathered(names))[0, 0]:
            model.summary.patterns[names] = moments
        return model

    def check(self) -> None:
        for names, moments in self.summary.patterns.items():
            require(
                moments.dtype == np.float64 and moments.shape == (len(names) + 1,) * 2,
                "a matrix is misshapen",
            )
            require(np.isfinite(moments).all() and moments[0, 0] >= 1, "a matrix is not of moments")

    def memory_bytes(self) -> int:
        return sum(moments.nbytes for moments in self.summary.patterns.values())

    def describe(self) -> dict[str, Any]:
        return {"fields": len(self.fields), "overflow": self.summary.overflow}


def _nothing(fields: int) -> Array:
    return np.zeros((fields + 1, fields + 1))


@kernel
def _pattern_keys(start: Array, cells: Array, symbols: Array) -> Array:
    """A hash of each record's field names, in any order. `symbols` are the rows' hashes."""
    keys = np.zeros(len(start) - 1, np.uint64)
    for record in range(len(keys)):
        for cell in range(start[record], start[record + 1]):
            keys[record] += mix(symbols[cells[cell].name])
    return keys


@kernel
def _steps(
    start: Array,
    cells: Array,
    symbols: Array,
    hashes: Array,
    learn: Array,
    kept: bool,
    first: int,
    end: int,
    own: Array,
    others: Array,
    answers: Array,
) -> int:
    """Answer and learn the records from `first` on that have exactly these fields. Returns where they end."""
    size = len(own)
    x, work, fit = np.empty(size), np.empty(size), np.empty((size, size))
    places, stamps, stale = np.zeros(size, np.int64), np.zeros(size, np.int64), True
    for record in range(first, end):
        found = 0
        for cell in range(start[record], start[record + 1]):
            hashed, order = symbols[cells[cell].name], min(cell - start[record], size - 1)
            place = places[order]  # where the previous record's cell went
            if hashes[place] != hashed:
                place = 0
                while place < len(hashes) and hashes[place] != hashed:
                    place += 1
                if place == len(hashes):
                    return record
            found += stamps[place] != record + 1
            places[order], stamps[place], x[1 + place] = place, record + 1, cells[cell].number
        if found < len(hashes):
            return record
        if len(answers) and own[0, 0] + others[0, 0]:
            if stale:
                _combine(own, others, fit)
                _factor(fit)
            answers[record], stale = _surprise(fit, x, work), False
        if learn[record] and kept:
            _observe(own, x, work)
            stale = True
    return end


@leaf
def _observe(moments: Array, x: Array, step: Array) -> None:
    moments[0, 0] += 1
    for i in range(1, len(x)):
        step[i] = x[i] - moments[0, i]
        moments[0, i] += step[i] / moments[0, 0]
        rest = x[i] - moments[0, i]
        for j in range(1, i + 1):
            moments[i, j] += rest * step[j]


@leaf
def _combine(a: Array, b: Array, merged: Array) -> None:
    share = b[0, 0] / max(a[0, 0] + b[0, 0], 1)
    for i in range(1, len(a)):
        step = (b[0, i] - a[0, i]) * a[0, 0] * share
        for j in range(1, i + 1):
            merged[i, j] = a[i, j] + b[i, j] + step * (b[0, j] - a[0, j])
    for i in range(1, len(a)):
        merged[0, i] = a[0, i] + (b[0, i] - a[0, i]) * share
    merged[0, 0] = a[0, 0] + b[0, 0]


@leaf
def _factor(fit: Array) -> None:
    """Turn co-moments into the covariance's Cholesky factor, and the count into the surprise at the mean.

    A field that the others determine keeps a billionth of its variance, so a singular covariance is usable.
    """
    scale, peak = 1 / fit[0, 0], 0.0
    for i in range(1, len(fit)):
        variance = fit[i, i] * scale
        least = usable_variance(1e-9 * variance, fit[0, i])
        for j in range(1, i + 1):
            rest = fit[i, j] * scale
            for k in range(1, j):
                rest -= fit[i, k] * fit[j, k]
            fit[i, j] = rest / fit[j, j] if j < i else sqrt(max(rest, least))
        peak += log(fit[i, i] * sqrt(2 * pi))
    fit[0, 0] = peak


@leaf
def _surprise(fit: Array, x: Array, z: Array) -> float:
    total: float = fit[0, 0]
    for i in range(1, len(fit)):
        rest = x[i] - fit[0, i]
        for j in range(1, i):
            rest -= fit[i, j] * z[j]
        z[i] = rest / fit[i, i]
        total += 0.5 * z[i] ** 2
    return total if total < HUGE else HUGE
