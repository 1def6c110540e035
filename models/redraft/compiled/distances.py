"""Weighted Manhattan distances between bytes, in LLVM's portable vectors.

From a plain loop, LLVM handles half a register of bytes at a time, and keeps the sums in memory.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

BLOCK = 128  # points. Their sums fill half of the vector registers that AVX2 has.
WIDEST = 127  # gap between two coordinates, so that a difference fits a signed byte
AXIS = np.dtype(
    [
        ("address", "i8"),  # of the points' coordinates, a byte each
        ("weight", "u2"),  # below 2048
        ("centre", "u1"),
        ("is_ordered", "?"),  # then the centre is at most WIDEST. If not, any two values are WIDEST apart.
    ],
    align=True,
)
_BYTE, _SHORT, _INT, _LONG = map(ir.IntType, (8, 16, 32, 64))
_AXIS = ir.LiteralStructType([_LONG, _SHORT, _BYTE, _BYTE])
_intrinsic: Callable[[Any], Callable[[int, int, int, int], None]] = intrinsic


@_intrinsic
def block_distances(_: Any, axes: Any, count: Any, first: Any, distances: Any) -> Any:
    """For BLOCK points from the `first`, sum each axis's gap to its centre * weight // 8, in 16 bits.

    `axes` is the address of so many AXIS, and `distances` of a uint16 for each point.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        axes, count, first, distances = arguments
        points, pairs = ir.VectorType(_BYTE, BLOCK), ir.VectorType(_SHORT, BLOCK // 2)
        products, gaps = ir.VectorType(_INT, pairs.count), cgutils.alloca_once(builder, points)

        def repeated(value: Any, vector: Any) -> Any:
            start = builder.insert_element(vector(None), value, _INT(0))
            return builder.shuffle_vector(start, start, ir.VectorType(_INT, vector.count)(None))

        def where(comparison: str, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
            return builder.select(builder.icmp_unsigned(comparison, one, other), then, otherwise)

        even, odd = (cgutils.alloca_once_value(builder, pairs(None)) for _ in range(2))
        with cgutils.for_range(builder, count) as loop:
            axis = builder.load(builder.gep(builder.inttoptr(axes, _AXIS.as_pointer()), [loop.index]))
            address, weight, centre, is_ordered = cgutils.unpack_tuple(builder, axis, 4)
            values = builder.load(builder.inttoptr(builder.add(address, first), points.as_pointer()), align=1)
            centre, weight = repeated(centre, points), repeated(builder.shl(weight, _SHORT(5)), pairs)
            with builder.if_else(cgutils.is_true(builder, is_ordered)) as (ordered, unordered):
                with ordered:
                    furthest = builder.add(centre, points(WIDEST))
                    offsets = builder.sub(where("<", values, furthest, values, furthest), centre)
                    is_below = builder.icmp_signed("<", offsets, points(None))
                    builder.store(builder.select(is_below, builder.sub(points(None), offsets), offsets), gaps)
                with unordered:
                    builder.store(where("==", values, centre, points(None), points(WIDEST)), gaps)
            # Two neighbouring gaps are read as one number, and each is moved to its upper byte. The upper
            # half of the product, which is one instruction, is then (256 * gap) * (32 * weight) // 65536.
            both = builder.bitcast(builder.load(gaps), pairs)
            for sums, half in (even, builder.shl(both, pairs(8))), (odd, builder.and_(both, pairs(-256))):
                product = builder.mul(builder.zext(half, products), builder.zext(weight, products))
                share = builder.trunc(builder.lshr(product, products(16)), pairs)
                builder.store(builder.add(builder.load(sums), share), sums)
        order = ir.VectorType(_INT, BLOCK)([at // 2 + at % 2 * pairs.count for at in range(BLOCK)])
        result = builder.shuffle_vector(builder.load(even), builder.load(odd), order)
        place = builder.add(distances, builder.add(first, first))
        builder.store(result, builder.inttoptr(place, result.type.as_pointer()), align=2)

    return types.void(types.intp, types.intp, types.intp, types.intp), build
