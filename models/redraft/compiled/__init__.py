"""How kernels are compiled and cached, and the operations on addresses that Numba lacks.

This is the only package that imports Numba or llvmlite. It extends their internals, so both are pinned.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from redraft.compiled.addresses import Array, address_of, array_at, prefetch
from redraft.compiled.cache import ReadOnlyLocator
from redraft.compiled.calls import lazily
from redraft.compiled.kernels import (
    accessor,
    compile_for,
    compiled_beside,
    inlined,
    inner,
    kernel,
    leaf,
    separate,
    when_compiling,
)

__all__ = [
    "Array",
    "ReadOnlyLocator",
    "Struct",
    "accessor",
    "address_of",
    "array_at",
    "compile_for",
    "compiled_beside",
    "inlined",
    "inner",
    "int64",
    "kernel",
    "lazily",
    "leaf",
    "prefetch",
    "separate",
    "when_compiling",
]

Struct = Any  # inside a kernel, one item of a structured array, which is passed as a pointer
int64 = cast(Callable[[Any], int], np.int64)  # in a kernel, `int` does not widen
