"""How kernels are compiled and cached, and the operations on addresses that Numba lacks.

This is the only package that imports Numba or llvmlite. It extends their internals, so both are pinned.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from redraft.compiled.addresses import Array, address_of, array_at, prefetch
from redraft.compiled.cache import ReadOnlyLocator
from redraft.compiled.kernels import accessor, compiled_beside, inlined, inner, kernel, leaf, when_compiling

__all__ = [
    "Array",
    "ReadOnlyLocator",
    "Struct",
    "accessor",
    "address_of",
    "array_at",
    "compiled_beside",
    "inlined",
    "inner",
    "int64",
    "kernel",
    "leaf",
    "prefetch",
    "when_compiling",
]

Struct = Any  # inside a kernel, one item of a structured array, which is passed as a pointer
int64 = cast(Callable[[Any], int], np.int64)  # in a kernel, `int` does not widen
