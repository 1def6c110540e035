"""Calling a kernel that was compiled separately. The first call asks Python for its address."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types import containers
from numba.extending import intrinsic

_RESULTS = {bool: types.boolean, int: types.int64, float: types.float64, None: types.none}
_is_lazy = False


@contextmanager
def lazily() -> Iterator[None]:
    """In this context a separate kernel is compiled when it is first reached, and not with its caller."""
    global _is_lazy
    before, _is_lazy = _is_lazy, True
    try:
        yield
    finally:
        _is_lazy = before


@dataclass(frozen=True)
class _Call:
    """It is pickled into the caller's machine code, and into its list of what to call on loading."""

    name: str
    arguments: tuple[Any, ...]
    result: Any

    def __call__(self) -> None:
        if not _is_lazy:
            self.address()

    def address(self) -> int:
        kernel = pkgutil.resolve_name(self.name)
        kernel.compile(self.arguments)
        compiled = kernel.overloads[self.arguments]
        if (result := compiled.signature.return_type) != self.result:
            raise TypeError(f"{self.name} returns {result}, where its annotation says {self.result}.")
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def stub_for(function: FunctionType) -> Callable[..., Any]:
    """What callers compile in place of the function. They know its result's type from its annotation."""
    name, result = f"{function.__module__}:{function.__name__}", _RESULTS[function.__annotations__["return"]]

    def typer(_: Any, arguments: containers.BaseTuple) -> Any:
        call = _Call(name, tuple(arguments), result)
        return result(arguments), lambda context, builder, _, values: _build(call, context, builder, *values)

    call_separate = intrinsic(typer)

    def stub(*arguments: Any) -> Any:
        return call_separate(arguments)

    stub.__qualname__ = f"stub.{name}"  # of which Numba makes its symbol
    return stub


def _build(call: _Call, context: Any, builder: Any, arguments: Any) -> Any:
    context.active_code_library._reload_init.add(call)
    kind = context.call_conv.get_function_type(call.result, call.arguments)
    address = ir.GlobalVariable(builder.module, cgutils.voidptr_t, "address")
    address.linkage, address.initializer = "internal", cgutils.voidptr_t(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(address))):
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        ask = python.unserialize(python.serialize_object(call.address))
        answer = python.call_function_objargs(ask, ())
        python.decref(ask)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        builder.store(python.long_as_voidptr(answer), address)
        python.decref(answer)
        python.gil_release(gil)
    function = builder.bitcast(builder.load(address), kind.as_pointer())
    values = cgutils.unpack_tuple(builder, arguments)
    status, result = context.call_conv.call_function(builder, function, call.result, call.arguments, values)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result
