"""How a kernel finds a tenant's weights, and the values of its variables in a record.

The first variables are conditions that all tenants share. The rest are a tenant's own fields, which are looked
up by hash. Each model is an array of its own, so that dropping it frees it; kernels reach it by its address.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from redraft.compiled import Array, leaf
from redraft.features.rows import Rows, hash_texts
from redraft.rules.text import number_in

# A row of a pool's table. `agreed` counts the latest labels on which the readable rule and the model were right.
MODEL = np.dtype(
    [(name, np.int64) for name in ("weights", "size", "fields", "places", "shared", "n", "agreed")]
)
BLANK = -1  # the table's last row, which stands in for every tenant that has learned nothing yet

FALSE, TRUE, MISSING = range(3)


class Layout:
    """The fields that are variables, shared by all tenants that have the same ones."""

    def __init__(self, shared: int, fields: Sequence[str], overflow: int) -> None:
        self.fields, self.overflow, self.n = fields, overflow, shared + len(fields)
        # Open addressing. A place is a hash and a variable; an empty place points past the last variable.
        self.places = 1 << (3 * len(fields)).bit_length()
        table = [0, self.n] * self.places
        for variable, hashed in enumerate(hash_texts(fields).view(np.int64).tolist(), shared):
            place = hashed % self.places
            while table[2 * place]:
                place = (place + 1) % self.places
            table[2 * place : 2 * place + 2] = hashed, variable
        self.table = np.array(table, np.int64)
        self.columns = self.table.ctypes.data, self.places, shared, self.n  # its part of a MODEL


@intrinsic
def view(typing: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """In a kernel, the array at an address. Unlike `numba.carray`, it works in a leaf."""
    kind = types.Array(dtype.instance_type, shape.count, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        sizes = cgutils.unpack_tuple(builder, arguments[1])
        item = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
        strides = list(accumulate(sizes[:0:-1], builder.mul, initial=item))[::-1]
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None)
        return array._getvalue()

    return kind(address, shape, dtype), build


@leaf
def read(model: Any, rows: Rows, row: int, holds: Array, values: Array) -> None:
    """Set `values[:n]`. `holds` has a column for each shared condition, and then perhaps for each negation."""
    shared = model["shared"]
    for i in range(shared):
        values[i] = MISSING - holds[row, i]
    for i in range(holds.shape[1] - shared):
        values[i] -= MISSING * holds[row, shared + i]
    if model["n"] == shared:
        return
    for i in range(shared, model["n"]):
        values[i] = MISSING
    mask = model["places"] - 1
    table = view(model["fields"], (2 * model["places"],), np.int64)
    for at in range(rows.start[row], rows.start[row + 1]):
        cell = rows.cells[at]
        name = np.int64(rows.hashes[cell["name"]])
        place = name & mask
        while table[2 * place] != name and table[2 * place]:
            place = (place + 1) & mask
        number, text = cell["number"], cell["text"]
        if text >= 0 and table[2 * place]:
            number = number_in(rows.chars, rows.bounds[text], rows.bounds[text + 1])
        values[table[2 * place + 1]] = number == 1


@leaf
def failed_literals(values: Array, n: int, flags: Array) -> int:
    """List the literals that do not hold, and count them. Variable i has the literals 2i and, negated, 2i + 1."""
    count = 0
    for i in range(n):
        flags[count] = 2 * i
        count += values[i] != TRUE
        flags[count] = 2 * i + 1
        count += values[i] != FALSE
    return count


def flag_of(literal: int) -> int:
    return 2 * (abs(literal) - 1) + (literal < 0)


def literal_of(flag: int) -> int:
    return (flag // 2 + 1) * (-1 if flag % 2 else 1)


@leaf
def is_bit(cell: Any) -> bool:
    """Whether a cell holds true, false, 0 or 1."""
    return bool(cell["text"] < 0 and (cell["number"] == 0 or cell["number"] == 1))
