"""How every kernel is compiled and cached."""

import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array = NDArray[Any]
int64 = cast(Callable[[Any], int], np.int64)  # in a kernel, `int` does not widen
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use and keep the machine code on disk."""
    return _compile(function)


def leaf(function: Function) -> Function:
    """A kernel that neither allocates nor returns an array, and so counts no references.

    Numba counts references atomically, which can cost more than a small function's own work.
    """
    return _compile(function, _nrt=False)


def _compile(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba looks only at a kernel's own file, and would run stale copies of the kernels that it calls.
        self._cache_file._source_stamp = _stamp(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Stored code needs only the runtime. Numba would import its whole compiler, and SciPy, first."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _stamp(name: str) -> str:
    """A digest of a module's source and of every module whose kernels it imports."""
    module = sys.modules[name]
    imported = {_kernel_source(value) for value in vars(module).values()} - {name, ""}
    source = Path(str(module.__file__)).read_bytes()
    return sha256(source + "".join(map(_stamp, sorted(imported))).encode()).hexdigest()


def _kernel_source(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__ if value.__name__.startswith("redraft") else ""
    return str(value.__module__) if numba.extending.is_jitted(value) else ""
