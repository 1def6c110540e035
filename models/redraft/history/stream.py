"""Windows over one stream of records, without the daemon."""

import numpy as np

from redraft.compiled import Array, leaf
from redraft.features.rows import Rows
from redraft.history import derived, series
from redraft.history.blocks import Arena
from redraft.history.plan import Plan, Tables
from redraft.history.store import Store
from redraft.pool import NO_CLASS

AHEAD = 4  # records, for which a load from memory has about enough time


def peek(store: Store, plan: Plan, tenant: int, rows: Rows, times: Array) -> Rows:
    """Each record with the windows that it would see if it were the tenant's next. Nothing is added."""
    return _run(store, plan, tenant, rows, times, np.full(rows.size, NO_CLASS), 0)


def push(store: Store, plan: Plan, tenant: int, rows: Rows, times: Array, labels: Array, seq: int) -> Rows:
    """Give each record its windows, and then add it with its class. They are numbered from `seq`, above 0."""
    return _run(store, plan, tenant, rows, times, labels, seq)


def _run(store: Store, plan: Plan, tenant: int, rows: Rows, times: Array, labels: Array, seq: int) -> Rows:
    amounts, extended = plan.amounts(rows), derived.with_room(rows, plan)
    inputs, values = plan.inputs(rows, amounts), np.empty(len(plan.names))
    done, stream = 0, (tenant, seq, times, labels)
    while True:
        done = _steps(store.arena(tenant + 1), plan.tables, inputs, stream, done, rows, values, extended)
        if done == rows.size:
            return plan.named(derived.filled(extended), amounts)
        store.make_room(plan.tables.most_words)


@leaf
def _steps(
    arena: Arena,
    plan: Tables,
    inputs: Array,
    stream: tuple[int, int, Array, Array],
    start: int,
    rows: Rows,
    values: Array,
    extended: Rows,
) -> int:
    """Go on from row `start` while there is room, and return the next row."""
    tenant, seq, times, labels = stream
    for row in range(start, len(inputs)):
        if seq and not series.has_room(arena, plan):
            return row
        if row + 2 * AHEAD < len(inputs):
            series.prefetch(arena, inputs[row + AHEAD], tenant, inputs[row + 2 * AHEAD], tenant)
        series.read(arena, plan, inputs[row], tenant, times[row], values)
        derived.extend(rows, row, values, extended)
        if seq:
            series.add(arena, plan, inputs[row], tenant, times[row], seq + row, labels[row])
    return len(inputs)
