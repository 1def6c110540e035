"""Two operations on addresses that Numba lacks, for use within kernels."""

from itertools import accumulate
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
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


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, address: Any) -> Any:
    """Have the processor start loading the memory at an address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(prefetch, [pointer, *map(cgutils.int32_t, (0, 3, 1))])  # to read, and keep, as data

    return types.void(address), build
