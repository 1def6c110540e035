"""Giving each new record its windows, in step with the label join.

The join needs the frozen rule's verdict, which needs the windows, which need to know from the join which
records were repeats and which labels have come. So a batch with windows is planned one step at a time.
"""

from typing import NamedTuple

import numpy as np

from redraft.compiled import Array, leaf
from redraft.features.rows import Rows
from redraft.history import derived, series
from redraft.history.blocks import Arena
from redraft.history.plan import Tables
from redraft.history.store import Store
from redraft.history.stream import AHEAD
from redraft.pool import NO_CLASS
from redraft.rules.evaluate import TRUE, Code, evaluate
from redraftd.engine.columns import take
from redraftd.engine.join import planning
from redraftd.engine.join.record_index import Index, JoinSettings, find
from redraftd.engine.steps import LABEL, RECORD, STEP, Step, StepArray
from redraftd.engine.tenants.group import Group
from redraftd.engine.tenants.table import TenantRow


class _Batch(NamedTuple):
    """All but the last three have an item for each step."""

    steps: StepArray
    rows: Rows
    inputs: Array  # as `Plan.inputs` gives them
    extended: Rows  # to be filled
    values: Array  # scratch: one record's windows
    frozen: Code
    registers: Array  # of that code


def plan_records(
    store: Store, group: Group, index: Index, steps: StepArray, rows: Rows, settings: JoinSettings, now: int
) -> tuple[StepArray, Rows]:
    """The planned steps, each with its record and that record's windows."""
    plan, frozen = group.windows, group.frozen.code_for(rows)
    assert plan
    places, rows = steps["row"].copy(), take(rows, steps["row"])
    steps["row"] = np.arange(len(steps))
    extended, values = derived.with_room(rows, plan), np.zeros(len(plan.names))
    amounts = plan.amounts(rows)
    batch = _Batch(steps, rows, plan.inputs(rows, amounts), extended, values, frozen, frozen.registers.copy())
    planned, taken, count = np.empty(2 * len(steps) + planning.ROOM, STEP), 0, 0
    while True:
        arena = store.arena(len(index.tenants))
        taken, count = _plan(arena, plan.tables, index, batch, planned, taken, count, settings, now)
        if taken == len(steps):
            break
        if count + planning.ROOM >= len(planned):
            planned = np.concatenate((planned, planned), dtype=STEP)
        else:
            store.make_room(plan.tables.most_words)
    planned, extended = planned[:count], plan.named(derived.filled(extended), amounts)
    rows, planned["row"] = take(extended, planned["row"]), places[planned["row"]]
    return planned, rows


@leaf
def _plan(
    arena: Arena,
    plan: Tables,
    index: Index,
    batch: _Batch,
    planned: StepArray,
    taken: int,
    count: int,
    settings: JoinSettings,
    now: int,
) -> tuple[int, int]:
    """Go on from so many steps `taken` and `count` planned, while there is room. Returns both counts."""
    steps, inputs, code = batch.steps, batch.inputs, batch.frozen
    for at in range(taken, len(steps)):
        if count + planning.ROOM >= len(planned) or not series.has_room(arena, plan):
            return at, count
        near, far = at + AHEAD, at + 2 * AHEAD
        if far < len(steps):
            series.prefetch(arena, inputs[near], steps[near].tenant, inputs[far], steps[far].tenant)
        step, time = steps[at], 0
        step.entry = find(index, step.tenant, step.id)
        if planning.is_new_record(index, step, settings):
            time = _time_of(index.tenants[step.tenant], step, now)
            series.read(arena, plan, inputs[at], step.tenant, time, batch.values)
        derived.extend(batch.rows, at, batch.values, batch.extended)  # only a new record's are used
        evaluate(code, batch.registers, batch.extended, at)
        step.flagged = batch.registers[code.outputs[0]].truth == TRUE
        count += planning.plan(index, steps[at : at + 1], planned[count:], settings, now)[1]
        if not step.predicts:
            relabel(arena, plan, index, steps[at : at + 1])
            continue
        series.add(arena, plan, inputs[at], step.tenant, time, step.record, step.label)
        if step.entry:
            series.await_label(arena, plan, inputs[at], step.tenant, time, step.record, step.label)
    return len(steps), count


@leaf
def _time_of(tenant: TenantRow, step: Step, now: int) -> int:
    """A record with no time, or one that its tenant's time passes over, takes its tenant's."""
    if step.time > 0 and planning.moves_time(tenant, step, now):
        return int(step.time)
    return planning.idle_time(tenant.latest, tenant.seen_at, now)


@leaf
def relabel(arena: Arena, plan: Tables, index: Index, steps: StepArray) -> None:
    """Bring history up to the labels that these planned steps' records now have. An assumed one is none."""
    for step in steps:
        entry = index.entries[step.entry]
        if step.entry and (step.source == LABEL or step.source == RECORD) and not entry.is_orphan:
            series.relabel(arena, plan, step.tenant, entry.seq, NO_CLASS if entry.assumed else entry.label)
