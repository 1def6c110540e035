"""Selecting from a batch's columns, at no cost when everything is selected."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from redraft.compiled import Array
from redraft.features.rows import Rows

T = TypeVar("T")
Places: TypeAlias = Array  # integers: positions in a batch


def take(rows: Rows, places: Places) -> Rows:
    """`places` may be a column of a table, for which the kernel would be compiled again in mid-stream."""
    return rows if _is_all(places, rows.size) else rows.take(np.ascontiguousarray(places))


def pick(items: Sequence[T], places: Places) -> list[T]:
    return list(items) if _is_all(places, len(items)) else list(map(items.__getitem__, places.tolist()))


def _is_all(places: Places, size: int) -> bool:
    return len(places) == size and bool((places == np.arange(size)).all())
