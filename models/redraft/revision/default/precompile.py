"""Sharing a first run's compiling between two cores.

A second process takes the loop and the search. The first compiles what the run needs before those, and then
the encoding, which evens the two out. A pool would need other kernels to show the types that it passes, so
they are spelt out here.
"""

import gc
import os
from contextlib import AbstractContextManager

import numpy as np

from redraft.advice import no_advice
from redraft.compiled import compile_for, compiled_beside, lazily
from redraft.features.rows import CELL, Rows
from redraft.pool import Steps
from redraft.revision.default import step
from redraft.revision.default.components import ENCODED_RECORD, TENANT
from redraft.revision.default.encoding.vocabulary import encode
from redraft.revision.default.search.edits import best_edit
from redraft.revision.default.search.scratch import SEARCH_SCRATCH
from redraft.revision.default.state.rule import CONDITION

_INTS, _FLAGS, _HASHES = np.empty(0, np.int64), np.empty(0, np.bool_), np.empty(0, np.uint64)
_ROWS = Rows(_INTS, np.empty(0, CELL), _HASHES, _INTS, np.empty(0, np.uint8))


def precompiling() -> AbstractContextManager[None]:
    return compiled_beside(step.advance, __name__, meanwhile=compile_encoding)


def compile_encoding() -> None:
    compile_for(encode, np.zeros(1, TENANT)[0], np.zeros(1, ENCODED_RECORD)[0], _ROWS, 0, False)


def compile_loop() -> None:
    costs, advice = np.empty((0, 2)), no_advice(0)
    steps = Steps(_INTS, _INTS, _FLAGS, _INTS, _FLAGS, costs, _FLAGS, advice, _FLAGS, _HASHES)
    batch = step.StepInputs(_ROWS, steps, np.empty((0, 0), np.bool_))
    fired, reasons = np.empty((0, 0), np.uint8), np.empty((0, 0), np.int16)
    results = step.StepOutputs(_INTS, np.empty(0), _FLAGS, _INTS, fired, reasons)
    compile_for(step.advance, np.empty(0, step.CURSOR), _INTS, np.empty(0, step.SLOT), batch, results, 0)


def compile_search() -> None:
    compile_for(best_edit, np.zeros(1, TENANT)[0], np.zeros(1, SEARCH_SCRATCH)[0], np.empty(0, CONDITION))


if __name__ == "__main__":
    gc.disable()
    with lazily():
        compile_loop()
        compile_search()
    os._exit(0)  # the first is waiting, and freeing what Numba made would take a second
