"""Replacing a wrong lesson. A corrected exemplar is relabelled, and after many, all are learned again.

The memory is a weighted sample, so it stands for the corrected stream as well as it did for the wrong one,
although most corrections find no exemplar.
"""

import numpy as np

from redraft.compiled import Struct, inner, separate
from redraft.pool import NO_CLASS
from redraft.revision.default import dispersion
from redraft.revision.default.ensemble import decision, members, recent_labels, stacking
from redraft.revision.default.sampling import recall, store
from redraft.revision.default.search import shared_rule, trial
from redraft.revision.default.search.edits import start_over
from redraft.revision.default.state.memory import exemplars_of
from redraft.revision.default.state.rule import Conditions

# Corrections, as a share of the rarer class, that set off a refit. No step knows that it is the last of its
# batch, so up to this many stay unanswered; half as many would take twice the refits.
REFIT_SHARE = 0.125


@separate
def correct(tenant: Struct, scratch: Struct, expert: Conditions, label: int) -> bool:
    """Give the record numbered `record.seq` this label, or none. Return whether the rule was revised."""
    record, exemplars = scratch.record, exemplars_of(tenant)
    row = _find(tenant, record.seq)
    if row < 0 or exemplars[row].label == label:
        return False
    records = _records(tenant, row)
    if label == NO_CLASS:
        _remove(tenant, record, row)
    else:
        exemplars[row].label, exemplars[row].weight = (
            label == 1,
            records * tenant.stream.cost[int(label == 1)],
        )
        members.forget_exemplar(tenant, row)
        _learn_again(tenant, record, row, 1.0)
    tenant.stream.corrected += records
    tenant.search.due = True
    negatives, positives = _classes(tenant)
    if tenant.stream.corrected < REFIT_SHARE * min(negatives, positives) or tenant.memory.size == 0:
        return False
    tenant.stream.seen[0], tenant.stream.seen[1], tenant.stream.corrected = negatives, positives, 0
    return _refit(tenant, scratch, expert)


@inner
def _find(tenant: Struct, seq: int) -> int:
    exemplars = exemplars_of(tenant)
    for row in range(len(exemplars)):
        if exemplars[row].seq == np.uint32(seq):
            return row
    return -1


@inner
def _records(tenant: Struct, row: int) -> float:
    """How many an exemplar stands for."""
    entry = exemplars_of(tenant)[row]
    return float(entry.weight / tenant.stream.cost[int(entry.label)])


@inner
def _classes(tenant: Struct) -> tuple[float, float]:
    """How many negatives the memory stands for, and how many positives."""
    negatives = positives = 0.0
    exemplars = exemplars_of(tenant)
    for row in range(len(exemplars)):
        negatives += exemplars[row].weight * (not exemplars[row].label)
        positives += exemplars[row].weight * exemplars[row].label
    return negatives / tenant.stream.cost[0], positives / tenant.stream.cost[1]


@inner
def _remove(tenant: Struct, record: Struct, row: int) -> None:
    """The last exemplar takes its place."""
    exemplars, last = exemplars_of(tenant), tenant.memory.size - 1
    recall(tenant, record, last)
    store(tenant, record, row, exemplars[last].weight)
    exemplars[row].born = exemplars[last].born
    members.forget_exemplar(tenant, row)
    members.forget_exemplar(tenant, last)
    _learn_again(tenant, record, row, 0.0)
    tenant.memory.size = last


@inner
def _learn_again(tenant: Struct, record: Struct, row: int, weight: float) -> None:
    recall(tenant, record, row)
    record.weight, record.shift = weight, 0
    exemplars_of(tenant)[row].erred = record.baseline != record.label or record.drafted != record.label
    members.predict(tenant, record)
    stacking.blend(tenant, record)
    stacking.learn(tenant, record)
    decision.doubt(tenant, record)
    members.learn(tenant, record)


@inner
def _refit(tenant: Struct, scratch: Struct, expert: Conditions) -> bool:
    """Forget all but the exemplars, and learn the rule and then the ensemble from those."""
    decision.reset(tenant)
    revised = start_over(tenant, scratch.search, expert)
    trial.reset(tenant)
    if revised and shared_rule.is_followed(tenant, scratch.record):
        trial.note_edit(tenant)
        revised = False
    elif revised:
        trial.propose(tenant, scratch.record, scratch.search)
    dispersion.reset(tenant)
    tenant.drift.cusum = tenant.drift.age = tenant.drift.error_count = 0
    members.reset(tenant, scratch.record)
    stacking.reset(tenant)
    recent_labels.reset(tenant)
    for row in range(tenant.memory.size):
        _learn_again(tenant, scratch.record, row, _records(tenant, row))
    return revised
