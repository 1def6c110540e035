"""How a component declares its state. Growing, saving, opening and validating all follow from that.

Stored models know components, tables and columns by name, so renaming one takes a migration.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from redraft.compiled import Struct, address_of, inner

DType = np.dtype[Any]
FINITE = 1e100  # any product of three such numbers still is


def column(
    kind: str, low: float = -FINITE, high: float = FINITE, default: ArrayLike = 0, nan: bool = False
) -> DType:
    """A number with its first value, and the limits beyond which a saved model is refused."""
    return np.dtype(kind, metadata={"low": low, "high": high, "default": default, "nan": nan})


COUNT = column("i8", 0, 2**58)  # sixteen times this does not overflow
AMOUNT = column("f8", 0, 1e30)  # a thousand of these add up within single precision


def struct(**columns: Any) -> DType:
    """Unless `column` says otherwise, each starts at 0, a float must be finite, and an integer is free."""
    return np.dtype(list(columns.items()), align=True)


def columns_of(dtype: DType, name: str = "", offset: int = 0) -> Iterator[tuple[str, DType, int]]:
    """The dotted name, type and offset of each column."""
    if dtype.fields is None:
        yield name, dtype, offset
    for inside, (kind, at, *_) in (dtype.fields or {}).items():
        yield from columns_of(kind, f"{name}.{inside}".lstrip("."), offset + at)


class Capacity(NamedTuple):
    """What a tenant has space for. The first three grow, and how far changes none of its answers."""

    fields: int
    levels: int
    exemplars: int
    conditions: int  # in the revised rule
    atoms: int  # the distinct conditions of the expert's rule
    rejected: int = 0  # conditions in the edits that a person has rejected; it has exactly so many


class TableSpec(NamedTuple):
    row: DType
    length: Callable[[Capacity], int]
    lines: Callable[[Capacity], int] = lambda _: 1  # each of that length
    stored: bool = True


@dataclass(frozen=True, kw_only=True)
class Component:
    name: str
    state: DType | None = None  # kernels reach it as `tenant.NAME`
    tables: dict[str, TableSpec] = field(default_factory=dict)  # each lies at `tenant.extents.TABLE`
    scratch: DType | None = None  # `record.NAME`: it starts as garbage, and lasts for one record


EXTENT = struct(at="i4", lines="i4", width="i4")  # so many lines of so many bytes


@inner
def line_at(tenant: Struct, extent: Struct, line: int) -> int:
    """The address of one line of a table."""
    return int(address_of(tenant) + extent.at + line * extent.width)
