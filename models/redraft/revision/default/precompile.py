"""Compiling the default kind's loop, which is half of all that a first run compiles, on a second core."""

import gc
import os
from contextlib import AbstractContextManager

import numpy as np

from redraft.advice import no_advice
from redraft.compiled import compiled_beside
from redraft.features.rows import CELL, Rows
from redraft.pool import Steps
from redraft.revision.default import step


def precompiling() -> AbstractContextManager[None]:
    return compiled_beside(step.advance, __name__)


def advance_nothing() -> None:
    """Call the loop with the types that a pool passes. A pool would first compile other kernels."""
    ints, flags, hashes = np.empty(0, np.int64), np.empty(0, np.bool_), np.empty(0, np.uint64)
    rows = Rows(ints, np.empty(0, CELL), hashes, ints, np.empty(0, np.uint8))
    steps = Steps(ints, ints, flags, ints, flags, np.empty((0, 2)), flags, no_advice(0), flags, hashes)
    batch = step.StepInputs(rows, steps, np.empty((0, 0), np.bool_))
    fired, reasons = np.empty((0, 0), np.uint8), np.empty((0, 0), np.int16)
    results = step.StepOutputs(ints, np.empty(0), flags, ints, fired, reasons)
    step.advance(np.empty(0, step.CURSOR), ints, np.empty(0, step.SLOT), batch, results, 0)


if __name__ == "__main__":
    gc.disable()
    advance_nothing()
    os._exit(0)  # the backtest is waiting, and freeing what Numba made would take a second
