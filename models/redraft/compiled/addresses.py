"""Operations on addresses, for use within kernels."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types import containers
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
_intrinsic: Callable[[Any], Callable[..., int]] = intrinsic
_array_intrinsic: Callable[[Any], Callable[..., Array]] = intrinsic


@_array_intrinsic
def array_at(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """The array at an address. Unlike `numba.carray`, it works in a leaf."""
    kind = types.Array(dtype.dtype, len(shape), "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, sizes = context.make_array(kind)(context, builder), cgutils.unpack_tuple(builder, arguments[1])
        item = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        strides = list(accumulate(sizes[:0:-1], builder.mul, initial=item))[::-1]
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None)
        return array._getvalue()

    return kind(types.intp, containers.UniTuple(types.intp, len(shape)), dtype), build


@_intrinsic
def address_of(_: Any, struct: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], cgutils.intp_t)

    return types.intp(struct), build


@_intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Have the processor start loading the memory at an address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(prefetch, [pointer, *map(cgutils.int32_t, (0, 3, 1))])  # to read, and keep, as data

    return types.void(address), build
