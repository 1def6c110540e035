"""Counting mistakes, always against the verdicts that were published with the record.

Where waiting records are a sample, every real label still counts once. A sampled record with weight k stands
for k - 1 others whose verdicts are lost, so it leaves that many of its positive verdicts for their labels.
"""

from typing import Any

import numpy as np

from redraft.compiled import Array, leaf
from redraft.pool import NO_CLASS
from redraftd.engine.join.record_index import Index
from redraftd.engine.metrics import curve, guard
from redraftd.engine.steps import Step, StepArray
from redraftd.engine.tenants.table import (
    BASELINE,
    COST,
    DECIDED,
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    LABELLED,
    MISTAKES,
    MODEL,
    NO_VERDICT,
    REVISED,
    TRUE_POSITIVES,
    VERDICTS,
    CostTable,
    TenantRow,
    VerdictTable,
)

RECENT = 500  # labels over which the recent error is averaged


@leaf
def count(index: Index, steps: StepArray, verdicts: VerdictTable, costs: CostTable, guarded: int) -> None:
    """File the verdicts of new records, fill in those of old ones, and count every label that changed.

    `guarded` is the verdict that decides unless the guard stops it, or BASELINE if there is nothing to guard.
    """
    for i, step in enumerate(steps):
        entry, tenant, own = index.entries[step.entry], index.tenants[step.tenant], verdicts[i]
        if step.is_orphan and step.before == NO_CLASS:
            _borrow_verdicts(tenant, entry, step.label)
        _file_and_guard(tenant, entry, step, own, costs[i], guarded)
        tenant.flags += step.predicts and own[DECIDED] == 1
        weight = entry.weight if step.entry else 1
        if step.counts and step.before != NO_CLASS:
            _add(tenant, own, costs[i], step.before, -(weight if step.was_assumed else 1))
        if step.is_orphan and step.label == NO_CLASS:  # the verdicts that it borrowed go back
            _lend_verdicts(tenant, own, costs[i], step.before, 2)
        if step.counts and step.label != NO_CLASS:
            _add(tenant, own, costs[i], step.label, weight if step.assumed else 1)
            _note_recent(tenant, own, step.label)
            curve.note(tenant, step.seq)
            if weight != 1 and not step.assumed and (step.before == NO_CLASS or step.was_assumed):
                _lend_verdicts(tenant, own, costs[i], step.label, weight)
        if own[DECIDED] == 1 and (step.settles or step.corrects):
            _note_settled(tenant, step, weight)
        step.mistakes = tenant.scores[DECIDED, MISTAKES]


@leaf
def guard_only(
    index: Index, steps: StepArray, verdicts: VerdictTable, costs: CostTable, guarded: int
) -> None:
    """The guard's part of `count`, for verdicts that a budget will change before they are counted."""
    for i, step in enumerate(steps):
        _file_and_guard(
            index.tenants[step.tenant], index.entries[step.entry], step, verdicts[i], costs[i], guarded
        )


@leaf
def _file_and_guard(
    tenant: TenantRow, entry: Any, step: Step, verdicts: Array, costs: Array, guarded: int
) -> None:
    if step.entry and not step.predicts:
        _copy(entry.verdicts, verdicts)
        _copy(entry.costs, costs)
    if guarded != BASELINE:
        _guard(tenant, step, verdicts, costs, guarded, guarded == REVISED and entry.revised_held_back)
    if step.entry and step.predicts:
        _copy(verdicts, entry.verdicts)
        _copy(costs, entry.costs)


@leaf
def _copy(source: Array, target: Array) -> None:
    for place, value in enumerate(source):
        target[place] = value


@leaf
def _guard(
    tenant: TenantRow, step: Step, verdicts: Array, costs: Array, guarded: int, held_back: bool
) -> None:
    """A new record is decided before its own label is weighed. No budget has a say in what is weighed."""
    before, proposed, frozen = tenant.fallback, verdicts[guarded] == 1 or held_back, verdicts[BASELINE] == 1
    alarm_cost, miss_cost = (1.0, 1.0) if np.isnan(costs[0]) else (costs[0], costs[1])
    if step.predicts:
        if tenant.fallback:
            verdicts[DECIDED], step.fell_back = verdicts[BASELINE], True
        guard.watch_flags(tenant, proposed, frozen, alarm_cost, miss_cost)
    if step.learns and step.record > tenant.guarded_since and verdicts[guarded] != NO_VERDICT:
        guard.weigh_label(tenant, proposed, frozen, step.label == 1, alarm_cost, miss_cost)
    if step.corrects and step.before != NO_CLASS and not step.was_assumed:
        guard.note_correction(tenant, step.seq)
    step.fallback, step.turns = tenant.fallback, tenant.fallback != before


@leaf
def _add(tenant: TenantRow, verdicts: Array, costs: Array, label: int, times: int) -> None:
    """Add one record, with its verdicts and its two costs, to a tenant's scores, or take it out."""
    for column, verdict in enumerate(verdicts):
        if column == REVISED and verdict == NO_VERDICT:  # a kind with no revised rule keeps the frozen one
            verdict = verdicts[BASELINE]
        if verdict == NO_VERDICT:
            continue
        if column > MODEL:
            beside = tenant.beside[column - MODEL]
            beside[0] += times * (verdicts[BASELINE] != label)
            beside[1] += times * (verdicts[MODEL] != label and verdicts[MODEL] != NO_VERDICT)
        scores = tenant.scores[column]
        scores[LABELLED] += times
        if verdict == label:
            scores[TRUE_POSITIVES] += times * (label == 1)
            continue
        scores[MISTAKES] += times
        scores[FALSE_POSITIVES] += times * (verdict == 1)
        scores[FALSE_NEGATIVES] += times * (label == 1)
        cost = costs[int(label == 1)]
        scores[COST] += times * (1 if np.isnan(cost) else cost)


@leaf
def _note_recent(tenant: TenantRow, verdicts: Array, label: int) -> None:
    rate = 1 / min(max(tenant.scores[BASELINE, LABELLED], 1), RECENT)
    for column in DECIDED, BASELINE:
        wrong = verdicts[column] != label and verdicts[column] != NO_VERDICT
        tenant.recent[column] += rate * (wrong - tenant.recent[column])


@leaf
def _note_settled(tenant: TenantRow, step: Step, weight: int) -> None:
    """Count a flagged record whose wait is over, if it has a label. A stand-in is not one."""
    if step.corrects and step.before != NO_CLASS:
        tenant.settled_flags[int(step.before == 1)] -= weight
    if step.label != NO_CLASS and not step.stands_in:
        tenant.settled_flags[int(step.label == 1)] += weight


@leaf
def _lend_verdicts(tenant: TenantRow, verdicts: Array, costs: Array, label: int, weight: int) -> None:
    """A record that left the sample, but is still remembered, has weight 0 and so takes one back."""
    side = int(label == 1)
    if weight:
        tenant.lent_costs[side] = costs[side]
    for column in range(VERDICTS):
        tenant.lent_flags[column, side] += (weight - 1) * (verdicts[column] == 1)


@leaf
def _borrow_verdicts(tenant: TenantRow, entry: Any, label: int) -> None:
    side = int(label == 1)
    entry.costs[0], entry.costs[1] = tenant.lent_costs[0] or np.nan, tenant.lent_costs[1] or np.nan
    for column in range(VERDICTS):
        is_given = column <= BASELINE or tenant.scores[column, LABELLED] > 0
        entry.verdicts[column] = tenant.lent_flags[column, side] > 0 if is_given else NO_VERDICT
