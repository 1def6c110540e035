"""Machine instructions that Numba lacks. Each function's body says what its instruction does in a kernel.

A word is eight bytes as one signed number, with the first byte lowest. Nothing checks that it fits its array.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

from llvmlite import ir
from numba.core import types
from numba.core.types import misc
from numba.core.typing import templates
from numba.extending import lower_builtin

from redraft.compiled.addresses import Array

Function = TypeVar("Function", bound=Callable[..., Any])
WORD = 8  # bytes


def _instruction(signature: Any, build: Callable[..., Any]) -> Callable[[Function], Function]:
    """`build` takes LLVM's builder and the arguments. An array comes as the address of its first byte."""

    def lower(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        values = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, wanted)
            for value, kind, wanted in zip(arguments, called.args, signature.args, strict=True)
        )
        return build(builder, *values)

    def declare(function: Function) -> Function:
        class Typing(templates.AbstractTemplate):  # type: ignore[misc]
            key = function

            def generic(self, kinds: Any, _: Any) -> Any:
                return signature.return_type(*kinds)

        templates.infer_global(function, types.Function(Typing))
        lower_builtin(function, misc.VarArg(types.Any))(lower)
        return function

    return declare


def _word(builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), ir.IntType(64).as_pointer())


def _store(builder: Any, data: Any, at: Any, word: Any) -> Any:
    builder.store(word, _word(builder, data, at), align=1)
    return builder.add(at, at.type(WORD))


@_instruction(
    types.int64(types.uint8[::1], types.int64),
    lambda builder, data, at: builder.load(_word(builder, data, at), align=1),
)
def read_word(data: Array, at: int) -> int:
    return int.from_bytes(data[at : at + WORD].tobytes(), "little", signed=True)


@_instruction(types.int64(types.uint8[::1], types.int64, types.int64), _store)
def write_word(data: Array, at: int, word: int) -> int:
    """Returns where it ends."""
    data[at : at + WORD] = list(int(word).to_bytes(WORD, "little", signed=True))
    return at + WORD


@_instruction(types.int64(types.int64), lambda builder, word: builder.cttz(word, ir.IntType(1)(0)))
def trailing_zeros(word: int) -> int:
    """How many of the lowest bits are 0, up to 64."""
    return int(word & -word).bit_length() - 1 if word else 64


@_instruction(types.float64(types.float64, types.float64, types.float64), ir.IRBuilder.fma)
def multiply_add(a: float, b: float, c: float) -> float:
    """a × b + c, rounded only once."""
    return float(Fraction(a) * Fraction(b) + Fraction(c))
