"""One record's way through the model, and the loop that takes all tenants through a batch."""

from typing import NamedTuple

import numpy as np

from redraft.compiled import Array, Struct, array_at, inner, leaf
from redraft.features.rows import Rows
from redraft.pool import Steps
from redraft.revision.default import dispersion, drift
from redraft.revision.default.components import ENCODED_RECORD, TENANT
from redraft.revision.default.corrections import correct
from redraft.revision.default.encoding.ranks import refit_ranks
from redraft.revision.default.encoding.vocabulary import encode
from redraft.revision.default.ensemble import advice, decision, linear, members, recent_labels, stacking
from redraft.revision.default.sampling import remember
from redraft.revision.default.search import budget, shared_rule, trial
from redraft.revision.default.search.conditions import fires
from redraft.revision.default.search.edits import purge, revise
from redraft.revision.default.search.scratch import SEARCH_SCRATCH
from redraft.revision.default.state.fields import MAX_FIELDS, MAX_LEVELS
from redraft.revision.default.state.identifiers import track_fields
from redraft.revision.default.state.memory import MAX_EXEMPLARS
from redraft.revision.default.state.rule import CONDITION, Conditions, draft_of, in_force_of, proposed_of
from redraft.revision.default.state.schema import struct

END = -1
FINISHED, NEEDS_CAPACITY, REVISED = range(3)
# A tenant's place in a batch. When it NEEDS_CAPACITY, the last three say how much.
CURSOR = struct(slot="i8", row="i8", status="i8", last_row="i8", fields="i8", levels="i8", exemplars="i8")
SLOT = struct(
    address="i8",  # of its TENANT
    cursor="i8",  # while rows are grouped, its cursor plus 1
    expert="i8",  # the address of the expert's conditions
    conditions="i8",  # how many those are
    atoms="i8",  # the address of the program that evaluates them
    learned="i8",  # labels, which only `BoostedPool` counts
)
SCRATCH = struct(record=ENCODED_RECORD, search=SEARCH_SCRATCH)


class StepInputs(NamedTuple):
    rows: Rows
    steps: Steps
    atoms: Array  # bool (rows, atoms): which of the expert's conditions hold


class StepOutputs(NamedTuple):
    """The first four are as in `Verdicts`."""

    prediction: Array
    probability: Array
    revised: Array
    revision: Array
    fired: Array  # uint8 (rows, bytes): a bit for each term of the own rule in force, if it has a say
    reasons: Array  # int16 (rows, any): the fields that overruled it, then -1


@inner
def step(
    tenant: Struct,
    scratch: Struct,
    cursor: Struct,
    expert: Conditions,
    batch: StepInputs,
    results: StepOutputs,
) -> int:
    """Predict the record at the cursor, learn its label if it has one, and return the cursor's status."""
    record, row, steps = scratch.record, cursor.row, batch.steps
    alarm_cost, miss_cost = steps.costs[row, 0], steps.costs[row, 1]

    # Encode it. Kernels never allocate, so the pool must first grow a tenant that cannot hold it.
    encode(tenant, record, batch.rows, row, False)
    if steps.learn[row] and not _has_capacity(tenant, record, cursor):
        return NEEDS_CAPACITY
    record.seq, record.baseline = steps.seq[row], steps.baseline[row]
    for atom in range(tenant.capacity.atoms):
        record.atoms[atom] = batch.atoms[row, atom]

    # Try the rule in force, the newest revision if that waits for approval, and the draft if it is on trial.
    advised = steps.advice[row]  # type: ignore[index]
    record.shared, record.drafted = advised.verdict, fires(in_force_of(tenant), record)
    results.revised[row] = shared_rule.verdict_in_force(tenant, record, record.drafted)
    results.revision[row] = tenant.rule.revision
    if record.shared != 1 or not shared_rule.verdict_in_force(tenant, record, False):
        for place in range(record.fired_count):
            results.fired[row, record.fired[place] >> 3] |= 1 << (record.fired[place] & 7)
    if tenant.rule.drafted != tenant.rule.revision:
        record.drafted = fires(proposed_of(tenant), record)
    record.proposed = record.drafted
    if tenant.trial.edits:
        record.drafted = fires(draft_of(tenant), record)

    # Predict.
    members.predict(tenant, record)
    score = advice.blend(tenant, record, advised, stacking.blend(tenant, record))
    record.probability = recent_labels.probability(tenant, record, score)
    decision.temper(tenant, record, advised.unlabelled)
    decision.decide(tenant, record, alarm_cost, miss_cost)
    results.prediction[row], results.probability[row] = record.prediction, record.probability
    if results.reasons.shape[1] and record.prediction != results.revised[row]:
        linear.explain(tenant, record, results.reasons[row])
    if not steps.learn[row]:
        corrects = steps.corrects[row]  # type: ignore[index]
        return REVISED if corrects and correct(tenant, scratch, expert, steps.label[row]) else FINISHED

    # Learn from how that prediction fared.
    record.label, record.weight = steps.label[row] == 1, 1
    dispersion.measure(tenant, record, steps.late[row])  # type: ignore[index]
    cost = decision.keep_score(tenant, record, alarm_cost, miss_cost)
    recent_labels.learn(tenant, record)
    record.weight = 1 / np.sqrt(tenant.dispersion.factor)
    stacking.learn(tenant, record)
    advice.learn(tenant, record, advised)

    # Learn the record. New fields and categories are admitted first, so that their first label counts.
    record.reencoded = record.new_fields + record.new_levels > 0
    if record.reencoded:
        encode(tenant, record, batch.rows, row, True)
    record.exemplar = remember(tenant, record, cost)
    members.learn(tenant, record)
    unnamed: Array = steps.unnamed  # type: ignore[assignment]
    track_fields(tenant, record, unnamed)
    refit_ranks(tenant, record)
    tenant.stream.learned += 1
    members.maintain(tenant, record)

    # Forget.
    drift.fade(tenant)
    drifted = drift.detect(tenant, record.drafted != record.label)
    if drifted:
        members.on_drift(tenant, record)

    # Revise the rule if the draft has passed its trial, and go on editing the draft.
    budget.earn(tenant, record.drafted != record.label, drifted)
    stake = cost * (decision.miss_factor(tenant, record.baseline) if record.label else 1.0)
    side = shared_rule.side_to_switch(tenant, record, stake)
    revises = trial.passes(tenant, record, stake) or side >= 0
    if len(unnamed) or record.reencoded:
        purge(tenant, scratch.search, expert)
        revises |= trial.unnamed_term(tenant, proposed_of(tenant)) >= 0
    if revises:
        trial.propose(tenant, record, scratch.search)
    if side >= 0:
        shared_rule.switch(tenant, side)
    revise(tenant, scratch.search, expert)
    return REVISED if revises else FINISHED


@inner
def _has_capacity(tenant: Struct, record: Struct, need: Struct) -> bool:
    need.fields = min(tenant.vocabulary.fields + record.new_fields, MAX_FIELDS)
    need.levels = min(tenant.vocabulary.levels + record.new_levels, MAX_LEVELS + 1)
    need.exemplars = min(tenant.memory.size + 1, MAX_EXEMPLARS)
    has = tenant.capacity
    return bool(need.fields <= has.fields and need.levels <= has.levels and need.exemplars <= has.exemplars)


@leaf
def group_rows(owners: Array, slots: Array, cursors: Array, next_row: Array) -> int:
    """Fill a CURSOR for each tenant and chain its rows. `owners` holds each row's place among the SLOTs."""
    count = 0
    for row in range(len(owners)):
        next_row[row], slot = END, slots[owners[row]]
        if slot.cursor:
            next_row[cursors[slot.cursor - 1].last_row] = row
        else:
            cursors[count].slot, cursors[count].row = owners[row], row
            slot.cursor = count = count + 1
        cursors[slot.cursor - 1].last_row = row
    for place in range(count):
        slots[cursors[place].slot].cursor = 0
    return count


@leaf
def advance(
    cursors: Array, next_row: Array, slots: Array, batch: StepInputs, results: StepOutputs, work: int
) -> None:
    """Take each tenant through its rows, until it needs more capacity or has revised its rule.

    The first three are as `group_rows` left them, and `work` is the address of a SCRATCH.
    """
    scratch = array_at(work, (1,), SCRATCH)[0]
    for place in range(len(cursors)):
        cursor = cursors[place]
        slot, cursor.status = slots[cursor.slot], FINISHED
        tenant = array_at(slot.address, (1,), TENANT)[0]
        expert = array_at(slot.expert, (slot.conditions,), CONDITION)
        while cursor.row != END and cursor.status == FINISHED:
            cursor.status = step(tenant, scratch, cursor, expert, batch, results)
            if cursor.status != NEEDS_CAPACITY:
                cursor.row, cursor.last_row = next_row[cursor.row], cursor.row
