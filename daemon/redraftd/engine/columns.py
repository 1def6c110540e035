"""Selecting from a batch's columns, at no cost when everything is selected."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from redraft.compiled import Array
from redraft.features.rows import Rows

T = TypeVar("T")


def take(rows: Rows, which: Array) -> Rows:
    return rows if _is_all(which, rows.size) else rows.take(which)


def pick(items: Sequence[T], which: Array) -> list[T]:
    return list(items) if _is_all(which, len(items)) else list(map(items.__getitem__, which.tolist()))


def _is_all(which: Array, size: int) -> bool:
    return len(which) == size and bool((which == np.arange(size)).all())
