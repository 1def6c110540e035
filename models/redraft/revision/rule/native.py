"""What lets a kernel treat a tenant's flat buffer as one record with arrays behind it.

A record is passed as one pointer. Kernels that take a tuple of a dozen arrays instead are slower to call
and take several times as long to compile.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from redraft.compiled import Array, Function


def inner(function: Function) -> Function:
    """A kernel that only kernels call. It is compiled once for all integer types, and cached in them."""
    return _inner(function, _nrt=False)


def view(function: Function) -> Function:
    """An inner kernel that returns an array, which Numba allows only where it counts references."""
    return _inner(function, _nrt=True)


def _inner(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(
        function
    )
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: template(tuple(map(_widened, args)), keywords)
    return cast(Function, dispatcher)


def _widened(kind: Any) -> Any:
    kind = getattr(kind, "literal_type", kind)
    return types.int64 if isinstance(kind, types.Integer) and kind != types.uint64 else kind


def _record_at(_: Any, address: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return dtype.dtype(types.int64, dtype), generate


def _array_at(_: Any, record: Any, offset: Any, count: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.return_type)(context, builder)
        start = builder.add(builder.ptrtoint(arguments[0], arguments[1].type), arguments[1])
        size = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(dtype.dtype)))
        data = builder.inttoptr(start, array.data.type)
        populate_array(array, data, shape=[arguments[2]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return types.Array(dtype.dtype, 1, "C")(record, types.int64, types.int64, dtype), generate


# The record of this dtype at an address.
record_at: Callable[[int, Any], Any] = intrinsic(_record_at)
# From a record, an offset, a count and a dtype: the array that many bytes after the record's start.
array_at: Callable[[Any, int, int, Any], Array] = intrinsic(_array_at)
