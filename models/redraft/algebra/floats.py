"""Tables that hold only floats, which a model can read column by column without making cells of them."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from redraft.compiled import Array, kernel
from redraft.features.records import MAX_FIELDS
from redraft.features.rows import NUMBER, Rows, symbol_table

BLOCK = 2048  # rows that are worked on together, so that they stay in the cache
MEAN, SCALE, FILL = range(3)  # a value x counts as (x - MEAN) * SCALE, and a missing one as FILL unless NaN


class Floats(NamedTuple):
    values: Array  # a row for each field. What is not finite is missing.
    symbols: tuple[Array, Array, Array]  # the fields' names, as `Rows` holds them

    @classmethod
    def of(cls, X: Any) -> "Floats | None":
        """None unless `X` is a matrix or a pandas table of 64-bit floats, with rows and distinct names."""
        pandas = sys.modules.get("pandas")
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64:
            names = list(map(str, range(X.shape[1])))
        elif pandas and isinstance(X, pandas.DataFrame) and set(X.dtypes) == {np.dtype(np.float64)}:
            names, X = list(map(str, X.columns.tolist())), X.to_numpy()
        else:
            return None
        usable = len(X) and 0 < len(set(names)) == len(names) <= MAX_FIELDS
        return cls(X.T, symbol_table(names)) if usable else None

    def rows(self, first: int = 0, end: int | None = None) -> Rows:
        from redraft.features.tables import gather

        values = self.values[:, first:end].copy()
        return Rows(*gather(values, np.full(values.shape, NUMBER, np.int32)), *self.symbols)

    def blocks(self, names: Array) -> Iterator[Array]:
        """The values of the fields with these `numeric_names`, some rows at a time."""
        number = {name: column for column, name in enumerate(numeric_names(self.symbols[0]).tolist())}
        where = np.array([number.get(name, -1) for name in names.tolist()], np.int64)
        for first in range(0, self.values.shape[1], BLOCK):
            block = np.ascontiguousarray(self.values[where, first : first + BLOCK])
            block[where < 0] = np.nan
            yield block

    def best(self, names: Array, scales: Array, far: float, vectors: Array, bias: Array, near: bool) -> Array:
        """For each row, the vector that is nearest, or else has the greatest product, after adding `bias`.

        `vectors` has a column for each. A row that has none of the fields gets the complement of its answer.
        """
        model = np.ascontiguousarray(scales), far, np.ascontiguousarray(vectors), bias, near
        return np.concatenate([_best(block, *model) for block in self.blocks(names)])


def numeric_names(hashes: Array) -> Array:
    """What `_records.name_of` calls numeric fields with these hashes."""
    return (hashes >> np.uint64(12)).astype(np.int64) * 2


@kernel
def _best(block: Array, scales: Array, far: float, vectors: Array, bias: Array, near: bool) -> Array:
    size = block.shape[1]
    scores, z, known = np.zeros((len(bias), size)), np.empty(size), np.zeros(size, np.int64)
    for field in range(len(block)):
        mean, scale, fill = scales[field, MEAN], scales[field, SCALE], scales[field, FILL]
        for i in range(size):
            x = block[field, i]
            scaled = (x - mean) * scale
            scaled = far if scaled > far else -far if scaled < -far else scaled
            z[i] = scaled if abs(x) < np.inf else fill
            known[i] |= abs(x) < np.inf
        for vector in range(len(bias)):
            weight = vectors[field, vector]
            for i in range(size):
                term = (weight - z[i]) * (z[i] - weight) if near else weight * z[i]
                scores[vector, i] += term if z[i] == z[i] else 0.0
    best = np.zeros(size, np.int64)
    for vector in range(len(bias)):
        for i in range(size):
            score = scores[vector, i] + bias[vector]
            better = vector == 0 or score > z[i]
            z[i], best[i] = score if better else z[i], vector if better else best[i]
    for i in range(size):
        best[i] ^= known[i] - 1
    return best
