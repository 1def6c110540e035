"""Rows as a matrix of numbers, with a column for each numeric field and each field of categories."""

from typing import NamedTuple

import numpy as np

from redraft.compiled import Array, inner, leaf
from redraft.features.rows import Rows, mix
from redraft.parsing.numbers import number_in

LARGEST = 1e38  # the matrix is in single precision
MISSING = np.float32(-3e38)  # below every number, so that a split can set it apart
_UNSEEN = -2


class Columns(NamedTuple):
    keys: Array  # uint64, rising: a numeric field's hash, or a `category_key`
    places: Array  # int64: each key's column
    values: Array  # float32: what each category is written as
    defaults: (
        Array  # float32, for each column. The last two are for a linear score, and the expert's verdict.
    )

    def matrix(self, rows: Rows, flagged: Array) -> Array:
        matrix = np.empty((rows.size, len(self.defaults)), np.float32)
        matrix[:] = self.defaults
        matrix[:, -1] = flagged
        _fill(self, rows, np.full(len(rows.hashes), _UNSEEN), matrix)
        return matrix


@inner
def category_key(field: np.uint64, text: np.uint64) -> np.uint64:
    return mix(np.uint64(text) + np.uint64(field) * np.uint64(3))


@inner
def number_of(rows: Rows, cell: int) -> float:
    """NaN for text that spells none."""
    text = rows.cells[cell].text
    if text < 0:
        return float(rows.cells[cell].number)
    return number_in(rows.chars, rows.bounds[text], rows.bounds[text + 1])


@inner
def _find(keys: Array, key: np.uint64) -> int:
    low, size = 0, len(keys)
    while size > 1:
        half = size // 2
        low += half * (keys[low + half] <= np.uint64(key))
        size -= half
    return low if size and keys[low] == np.uint64(key) else -1


@leaf
def _fill(columns: Columns, rows: Rows, of_name: Array, matrix: Array) -> None:
    """`of_name` remembers, for each symbol, its place among the keys."""
    for row in range(len(matrix)):
        for cell in range(rows.start[row], rows.start[row + 1]):
            name, text = rows.cells[cell].name, rows.cells[cell].text
            if of_name[name] == _UNSEEN:
                of_name[name] = _find(columns.keys, rows.hashes[name])
            field, found = rows.hashes[name], of_name[name]
            number = number_of(rows, cell) if found >= 0 else np.nan
            if not np.isnan(number):
                matrix[row, columns.places[found]] = min(max(number, -LARGEST), LARGEST)
            found = _find(columns.keys, category_key(field, rows.hashes[text])) if text >= 0 else -1
            if found >= 0:
                matrix[row, columns.places[found]] = columns.values[found]
