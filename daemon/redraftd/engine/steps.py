"""A step is one thing that happens to one record: it is predicted, its label is counted, or it is learned.

The engine makes a step of each message, the label join plans it, and the models and the counts follow it.
"""

from typing import Any, TypeAlias

import numpy as np

from redraft.compiled import Array

# What a step comes from. The first two are messages. A tick makes the next two: a tenant's oldest record is
# DUE, and the tenant may CATCH_UP on learning. The join adds a LESSON when a stored record's turn has come.
LABEL, RECORD, DUE, CATCH_UP, LESSON = range(5)

STEP = np.dtype(
    [
        # From the message:
        ("row", np.int64),  # in the event
        ("id", np.uint64),  # a hash; 0 if there is none
        ("time", np.int64),
        ("tenant", np.int32),
        ("digest", np.uint32),  # of the record's values
        ("label", np.int16),  # a class, or NO_CLASS
        ("source", np.uint8),
        ("timed", np.bool_),  # the message stated its time
        ("acted", np.bool_),
        ("flagged", np.bool_),  # the frozen rule fires on the record
        ("is_binary", np.bool_),  # it came before its tenant's third class, in the same event
        ("superseded", np.uint8),  # of an early label: as in the record index
        # From the label join:
        ("unlearned", np.float32),  # records like this one that are left out for each that is learned
        ("seq", np.int64),
        ("record", np.int64),  # the record's seq
        ("address", np.int64),  # of the record's values in the feature store, if it needs them
        ("unlabelled", np.float32, 2),  # of a RECORD: as in ADVICE
        ("entry", np.int32),  # in the record index
        ("before", np.int16),  # the label that was counted until now
        ("predicts", np.bool_),
        ("counts", np.bool_),  # the label differs from `before`
        ("learns", np.bool_),
        ("corrects", np.bool_),  # the models may have learned another label for this record
        ("settles", np.bool_),  # the record waits no longer, and gives up its address
        ("assumed", np.bool_),
        ("stands_in", np.bool_),  # the label is only for learning, since the record got none
        ("was_assumed", np.bool_),  # `before`
        ("is_orphan", np.bool_),  # a label whose record the sample left out, so that it has no outcome
        # From the counts and the guard:
        ("fell_back", np.bool_),  # the frozen rule decided this record
        ("fallback", np.uint8),  # the tenant's state after this step
        ("turns", np.bool_),  # which this step changed
        ("mistakes", np.int64),
    ],
    align=True,
)

StepArray: TypeAlias = Array  # of STEP, in the order in which they happen
Step: TypeAlias = Any  # one item of it, as a kernel sees it
BLANK = np.zeros(1, STEP)


def new_steps(**columns: Any) -> StepArray:
    steps = np.zeros(len(columns["tenant"]), STEP)
    for name, column in columns.items():
        steps[name] = column
    return steps
