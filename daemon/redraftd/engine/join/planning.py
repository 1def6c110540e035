"""What each step means for its record: whether that is new, which label it has, and when to learn it."""

from typing import Any

import numpy as np

from redraft.compiled import int64, leaf
from redraft.features.rows import Rows, mix
from redraft.pool import NO_CLASS
from redraftd.engine.join import frontier, label_feed, sampling
from redraftd.engine.join.corrections import class_bit, is_stale
from redraftd.engine.join.ids import IdHashes
from redraftd.engine.join.record_index import (
    NO_QUEUE,
    EntryNumbers,
    Index,
    JoinSettings,
    allocate,
    enqueue,
    find,
    link_id,
    remember,
    retire,
    settle,
)
from redraftd.engine.steps import BLANK, CATCH_UP, DUE, LESSON, RECORD, Step, StepArray
from redraftd.engine.tenants.table import DECIDED, SETTLED, WAITING, Counts, TenantNumbers, TenantRow

CLOCK_SKEW = 300_000  # an event time further ahead of the clock than this moves no tenant's time
RETIMED = 1000  # records with no time that the first with one can take back to it; more are a stream's past
ROOM = frontier.BURST + 1  # the most steps that the plan of one can add to it


@leaf
def digest(steps: StepArray, rows: Rows) -> None:
    """Sum up each record's values, in any order, to tell a repeated record from a reused id."""
    for step in steps:
        total = np.uint64(0)
        for at in range(rows.start[step.row], rows.start[step.row + 1] if step.id else 0):
            cell = rows.cells[at]
            value = rows.hashes[cell.text] if cell.text >= 0 else np.float64(cell.number).view(np.uint64)
            total += mix(rows.hashes[cell.name] * np.uint64(3) ^ value)
        step.digest = total >> np.uint64(32)


@leaf
def plan(
    index: Index, steps: StepArray, planned: StepArray, settings: JoinSettings, now: int
) -> tuple[int, int]:
    """Copy steps to `planned` while there is room, each with its plan and the lessons that it frees.

    Returns how many were taken, and how many that made. A label whose record is unknown gets no entry.
    """
    count = 0
    for taken, step in enumerate(steps):
        if count + ROOM >= len(planned):
            return taken, count
        tenant = index.tenants[step.tenant]
        tenant.unsaved = tenant.unpublished = True
        step.entry = find(index, step.tenant, step.id)
        if is_new_record(index, step, settings):
            if index.entries[step.entry].is_orphan:
                count = _adopt_label(index, step, planned, count)
            _note_record(index, step, settings, now)
            count = frontier.advance(index, step, planned, count, settings)
            _admit_record(index, step, settings, now)
        elif step.source == DUE:
            _mature(index, step, settings)
        elif step.source == CATCH_UP:
            tenant.burst = 0
        elif step.entry or _admit_unsampled(index, step, settings):
            _admit_label(index, step, settings)
        planned[count] = step
        count += 1
        if step.source != DUE and not step.predicts:
            count = frontier.advance(index, step, planned, count, settings)
    return len(steps), count


@leaf
def is_new_record(index: Index, step: Step, settings: JoinSettings) -> bool:
    """The step has the entry that its id leads to."""
    entry = index.entries[step.entry]
    is_same = (settings.unique_ids or entry.digest == step.digest) and not entry.is_orphan
    return bool(step.source == RECORD and not (step.entry and is_same))


@leaf
def moves_time(tenant: TenantRow, step: Step, now: int) -> bool:
    return bool(step.time <= now + CLOCK_SKEW and (step.timed or not tenant.timed))


@leaf
def idle_time(latest: int, seen_at: int, now: int) -> int:
    """A tenant's time, run on since its last record."""
    return max(latest, min(latest + now - seen_at, now)) if latest else now


@leaf
def _note_record(index: Index, step: Step, settings: JoinSettings, now: int) -> None:
    """Give a new record its seq, and move its tenant's time."""
    tenant = index.tenants[step.tenant]
    tenant.seq += 1
    tenant.records += 1
    if moves_time(tenant, step, now):
        if step.timed and not tenant.timed:
            _take_time_back(index, tenant, step.time)
        tenant.latest, tenant.timed = max(tenant.latest, step.time), step.timed
    elif tenant.latest:  # the tenant's time runs on, as if it had been idle
        tenant.latest = idle_time(tenant.latest, tenant.seen_at, now)
    tenant.seen_at = now
    for side in range(2):
        labelled = tenant.feed_labels[side, 0] + tenant.feed_labels[side, 1]
        step.unlabelled[side] = max(tenant.feed_records[side] - labelled, 0)
    label_feed.note_record(tenant, step.flagged, settings.wait)
    if step.label != NO_CLASS:
        label_feed.note_label(tenant, step.flagged, step.label, tenant.seq, 1)


@leaf
def _take_time_back(index: Index, tenant: TenantRow, time: int) -> None:
    """A replay whose first records had no time of their own starts at the first that has."""
    if tenant.records <= RETIMED and time < tenant.latest:
        tenant.latest, tenant.feed_halved_at, number = time, time, tenant.first[WAITING]
        while number:
            index.entries[number].time = time
            number = index.entries[number].newer


@leaf
def _admit_record(index: Index, step: Step, settings: JoinSettings, now: int) -> None:
    tenant, labelled = index.tenants[step.tenant], step.label != NO_CLASS
    is_next = settings.assume == NO_CLASS if settings.on_arrival else not frontier.next_up(index, tenant)
    waits = settings.waits and not (labelled and is_next)
    step.seq = step.record = tenant.seq
    step.predicts, step.counts, step.before = True, labelled, NO_CLASS
    step.learns = step.settles = labelled and not waits
    tenant.censored += step.acted and not labelled
    if not waits and not step.id:
        return
    entry = _new_entry(index, step)
    entry.digest, entry.time, entry.flagged = step.digest, tenant.latest or now, step.flagged
    entry.label, entry.acted, entry.weight = step.label, step.acted, 1
    if waits:
        enqueue(index, int64(step.entry), WAITING)
    else:
        remember(index, int64(step.entry), settings)


@leaf
def _admit_unsampled(index: Index, step: Step, settings: JoinSettings) -> bool:
    """A label still counts if the sample left its record out. It gets an entry, so that it counts once."""
    if step.label == NO_CLASS or not sampling.was_left_out(index.tenants[step.tenant], step.id):
        return False
    entry = _new_entry(index, step)
    entry.label, entry.is_orphan = NO_CLASS, True
    remember(index, int64(step.entry), settings)
    return True


@leaf
def _adopt_label(index: Index, step: Step, planned: StepArray, count: int) -> int:
    """That label had come early after all. Its estimated count is taken back, and the record carries it."""
    entry = index.entries[step.entry]
    planned[count] = BLANK[0]
    undo = planned[count]
    undo.source, undo.row, undo.tenant, undo.entry = LESSON, step.row, step.tenant, step.entry
    undo.before, undo.label, undo.counts, undo.is_orphan = entry.label, NO_CLASS, True, True
    step.label = entry.label if step.label == NO_CLASS else step.label
    retire(index, int64(step.entry))
    return count + 1


@leaf
def _new_entry(index: Index, step: Step) -> Any:
    step.entry = number = allocate(index)
    entry = index.entries[number]
    entry.tenant, entry.seq = step.tenant, index.tenants[step.tenant].seq
    if step.id:
        link_id(index, number, step.id)
    return entry


@leaf
def _admit_label(index: Index, step: Step, settings: JoinSettings) -> None:
    """A label or a mark for a known record. A repeated record counts as the label that it carries."""
    tenant, entry = index.tenants[step.tenant], index.entries[step.entry]
    is_copy = step.source == RECORD and not settings.unique_ids  # its time is the record's, not the label's
    acted, time = entry.acted or step.acted, step.time if step.timed and not is_copy else 0
    has_label = entry.label != NO_CLASS and not entry.assumed
    if (
        has_label
        and not settings.on_arrival
        and is_stale(step.label, time, entry.superseded, entry.labelled_at)
    ):
        step.label = NO_CLASS
    step.was_assumed = entry.assumed
    if step.label != NO_CLASS:
        if not has_label:
            _note_first_label(tenant, entry, step)
        elif step.label != entry.label:
            entry.superseded |= class_bit(entry.label)
        entry.superseded |= step.superseded
        entry.assumed, entry.labelled_at = False, max(entry.labelled_at, time)
    elif not (acted and entry.assumed):  # which withdraws the assumption
        step.label = entry.label
    tenant.censored += int(acted and step.label == NO_CLASS) - int(entry.acted and entry.label == NO_CLASS)
    tenant.repeats += acted == entry.acted and step.label == entry.label
    entry.acted = acted
    if step.label == entry.label:
        return
    tenant.corrected += entry.label != NO_CLASS
    _relabel(index, step)
    step.corrects = entry.queue == SETTLED and not (entry.is_orphan or settings.on_arrival)
    is_due = settings.assume == NO_CLASS if settings.on_arrival else frontier.has_passed(index, entry)
    if entry.queue == WAITING and is_due:
        step.learns = not entry.counted_only
        settle(index, step, settings)


@leaf
def _note_first_label(tenant: TenantRow, entry: Any, step: Step) -> None:
    # The review of a record that only the model flagged does not show that unflagged records get labels.
    is_later = step.source != RECORD and tenant.seq > entry.seq
    is_review = is_later and entry.verdicts[DECIDED] == 1 and not entry.flagged
    # A label after the wait is no part of the feed that decided what its record taught.
    if entry.queue == WAITING and not (is_review and step.label == 0):
        label_feed.note_label(tenant, entry.flagged, step.label, entry.seq, entry.weight)


@leaf
def _mature(index: Index, step: Step, settings: JoinSettings) -> None:
    """End the wait of the tenant's oldest record."""
    tenant = index.tenants[step.tenant]
    step.entry = tenant.first[WAITING]
    entry = index.entries[step.entry]
    step.record, step.label = entry.seq, entry.label
    share = 1.0
    if entry.label == NO_CLASS and not entry.acted:
        step.label, step.assumed = settings.assume, settings.assume != NO_CLASS
        if not (step.assumed or settings.on_arrival or frontier.has_passed(index, entry)):
            label_feed.note_due(tenant, entry.seq, entry.weight)
            feed = label_feed.diagnose(tenant)
            share = label_feed.share_to_learn(tenant, feed, entry.flagged, settings.keeps_recall)
            step.label = label_feed.stand_in(feed, entry.flagged, entry.verdicts[DECIDED] == 1)
            step.assumed = step.label != NO_CLASS and feed in label_feed.ONE_CLASS
        if step.assumed:
            tenant.assumed += entry.weight
            entry.assumed = True
            _relabel(index, step)
        else:
            tenant.expired += entry.weight
            step.stands_in = True
    step.unlearned = 1 / max(share, 1e-6) - 1
    is_drawn = mix(np.uint64(entry.seq)) / 2.0**64 <= share
    step.learns = step.label != NO_CLASS and is_drawn and not entry.counted_only
    settle(index, step, settings)


@leaf
def _relabel(index: Index, step: Step) -> None:
    tenant, entry = index.tenants[step.tenant], index.entries[step.entry]
    tenant.seq += 1
    step.seq, step.record, step.counts, step.address = tenant.seq, entry.seq, True, entry.address
    step.before, entry.label, step.is_orphan = entry.label, step.label, entry.is_orphan


@leaf
def forget(index: Index, tenants: TenantNumbers, counts: Counts) -> None:
    """Forget so many of each tenant's oldest settled records."""
    for i, number in enumerate(tenants):
        index.tenants[number].unsaved = True
        for _ in range(min(counts[i], index.tenants[number].queued[SETTLED])):
            retire(index, int64(index.tenants[number].first[SETTLED]))


@leaf
def name(index: Index, numbers: EntryNumbers, ids: IdHashes) -> None:
    """Index entries under the ids that were made up for them."""
    for i, number in enumerate(numbers):
        if index.entries[number].queue != NO_QUEUE:
            link_id(index, int64(number), ids[i])
