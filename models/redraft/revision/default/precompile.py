"""Compiling the default kind's loop, which is half of all that a first run compiles, on a second core."""

from contextlib import AbstractContextManager

import numpy as np

from redraft.compiled import compiled_beside
from redraft.features.records import from_records
from redraft.pool import Steps
from redraft.revision.default import step
from redraft.revision.default.pool import Options, RulePool


def precompiling() -> AbstractContextManager[None]:
    return compiled_beside(step.advance, __name__)


def predict_once() -> None:
    pool, zero, false = RulePool(None, Options()), np.zeros(1, np.int64), np.zeros(1, np.bool_)
    pool.run(from_records([{}]), Steps(zero + pool.add(), zero, false, zero, false, np.full((1, 2), np.nan)))


if __name__ == "__main__":
    predict_once()
