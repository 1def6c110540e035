"""Four floats in one vector register, for the loops that LLVM does not vectorise by itself.

Within a kernel, `+`, `-`, `*` and `/` work on them lane by lane. Narrower registers are used in pairs.
No two operations are fused, so every processor rounds alike.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel.models import PrimitiveModel
from numba.extending import intrinsic, lower_builtin, register_model, type_callable

LANES = 4  # as many as AVX2 holds
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _, builder, __, pair: getattr(builder, instruction)(*pair)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """The floats of a contiguous array from the place `at` on, counted as if it were flat."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _LANES(array, types.intp), build


@_intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _LANES), build


@_intrinsic
def broadcast(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _ZEROS
        for lane in range(LANES):
            lanes = builder.insert_element(lanes, arguments[0], cgutils.int32_t(lane))
        return lanes

    return _LANES(types.float64), build


@_intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """As `np.where(a < b, then, otherwise)`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), build


@_intrinsic
def any_positive(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", arguments[0], _ZEROS), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_LANES), build
