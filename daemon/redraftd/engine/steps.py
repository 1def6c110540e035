"""What an event means for each record: whether it is new, which label it has, and whether to learn it now.

A step is planned here against the ledger, run through the models by its group, and counted in `scores`.
"""

from typing import Any, NamedTuple

import numpy as np

from redraft.compiled import Array, int64, leaf
from redraft.features.rows import Rows, mix
from redraft.pool import NO_CLASS
from redraftd.engine.ledger import Book, allocate, dequeue, enqueue, find, index, retire
from redraftd.engine.tenants import SETTLED, WAITING

CLOCK_SKEW = 300_000  # an event time further ahead of the clock than this moves no tenant's time

STEP = np.dtype(
    [
        # Given:
        ("row", np.int64),  # in the event
        ("tenant", np.int32),
        ("digest", np.uint32),
        ("id", np.uint64),
        ("time", np.int64),
        ("label", np.int16),
        ("acted", np.bool_),
        ("is_record", np.bool_),  # and not a label
        ("is_binary", np.bool_),  # it came before its tenant's third class, in the same event
        # Planned:
        ("entry", np.int32),
        ("seq", np.int64),
        ("record", np.int64),  # the record's seq
        ("address", np.int64),  # the place on the shelf that this step gives up
        ("before", np.int16),  # the label that was counted until now
        ("predicts", np.bool_),
        ("counts", np.bool_),  # the label differs from `before`
        ("learns", np.bool_),
        ("assumed", np.bool_),
        # Counted:
        ("mistakes", np.int64),
    ],
    align=True,
)


class Terms(NamedTuple):
    """The settings that kernels need."""

    assume: int  # a class, or NO_CLASS
    remember: int
    waits: bool  # some model needs labels
    unique_ids: bool


def new_steps(**given: Any) -> Array:
    steps = np.zeros(len(given["tenant"]), STEP)
    for name, column in given.items():
        steps[name] = column
    return steps


@leaf
def digest(steps: Array, rows: Rows) -> None:
    """Sum up each record's values, in any order, to tell a repeated record from a reused id."""
    for step in steps:
        total = np.uint64(0)
        for at in range(rows.start[step.row], rows.start[step.row + 1] if step.id else 0):
            cell = rows.cells[at]
            value = rows.hashes[cell.text] if cell.text >= 0 else np.float64(cell.number).view(np.uint64)
            total += mix(rows.hashes[cell.name] * np.uint64(3) ^ value)
        step.digest = total >> np.uint64(32)


@leaf
def admit(book: Book, steps: Array, terms: Terms, now: int) -> None:
    """Plan records and labels. A label whose record is unknown is left with no entry."""
    for step in steps:
        tenant = book.tenants[step.tenant]
        tenant.unsaved = tenant.unpublished = True
        step.entry = find(book, step.tenant, step.id)
        is_same = terms.unique_ids or book.entries[step.entry].digest == step.digest
        if step.is_record and not (step.entry and is_same):
            _admit_record(book, step, terms, now)
        elif step.entry:
            _admit_label(book, step, terms)


@leaf
def _admit_record(book: Book, step: Any, terms: Terms, now: int) -> None:
    tenant = book.tenants[step.tenant]
    tenant.seq += 1
    tenant.records += 1
    if step.time <= now + CLOCK_SKEW:
        tenant.latest = max(tenant.latest, step.time)
    elif tenant.latest:  # the tenant's time runs on, as if it had been idle
        tenant.latest = max(tenant.latest, min(tenant.latest + now - tenant.seen_at, now))
    tenant.seen_at = now
    labelled = step.label != NO_CLASS
    # Where labels are assumed, a real one waits too, or the class that is reported would be learned first.
    waits = terms.waits and (not labelled or terms.assume != NO_CLASS)
    step.seq = step.record = tenant.seq
    step.predicts, step.counts, step.learns, step.before = True, labelled, labelled and not waits, NO_CLASS
    tenant.censored += step.acted and not labelled
    if not waits and not step.id:
        return
    step.entry = number = allocate(book)
    entry = book.entries[number]
    entry.tenant, entry.seq, entry.digest, entry.time = (
        step.tenant,
        step.seq,
        step.digest,
        tenant.latest or now,
    )
    entry.label, entry.acted = step.label, step.acted
    if step.id:
        index(book, number, step.id)
    if waits:
        enqueue(book, number, WAITING)
    else:
        _remember(book, number, terms)


@leaf
def _admit_label(book: Book, step: Any, terms: Terms) -> None:
    """A label or a mark for a known record. A repeated record counts as the label that it carries."""
    tenant, entry = book.tenants[step.tenant], book.entries[step.entry]
    acted = entry.acted or step.acted
    if step.label != NO_CLASS:
        entry.assumed = False
    elif not (acted and entry.assumed):  # which withdraws the assumption
        step.label = entry.label
    tenant.censored += int(acted and step.label == NO_CLASS) - int(entry.acted and entry.label == NO_CLASS)
    tenant.repeats += acted == entry.acted and step.label == entry.label
    entry.acted = acted
    if step.label == entry.label:
        return
    tenant.corrected += entry.label != NO_CLASS
    _relabel(book, step)
    if entry.queue == WAITING and terms.assume == NO_CLASS:
        step.learns = True
        _settle(book, step, terms)


@leaf
def mature(book: Book, steps: Array, terms: Terms) -> None:
    """Each step takes its tenant's oldest waiting record, whose time is up."""
    for step in steps:
        _take_oldest(book, step)
        tenant, entry = book.tenants[step.tenant], book.entries[step.entry]
        if entry.label == NO_CLASS and not entry.acted:
            if terms.assume == NO_CLASS:
                tenant.expired += 1
            else:
                tenant.assumed += 1
                step.label = terms.assume
                step.assumed = entry.assumed = True
                _relabel(book, step)
        step.label, step.learns = entry.label, entry.label != NO_CLASS
        _settle(book, step, terms)


@leaf
def overflow(book: Book, steps: Array, terms: Terms) -> None:
    """Each step gives up the values of its tenant's oldest waiting record, to make room."""
    for step in steps:
        _take_oldest(book, step)
        book.tenants[step.tenant].overflowed += 1
        _settle(book, step, terms)


@leaf
def forget(book: Book, tenants: Array, counts: Array) -> None:
    for i, number in enumerate(tenants):
        book.tenants[number].unsaved = True
        for _ in range(min(counts[i], book.tenants[number].queued[SETTLED])):
            retire(book, int64(book.tenants[number].first[SETTLED]))


@leaf
def name(book: Book, numbers: Array, ids: Array) -> None:
    """Index entries under the ids that were made up for them."""
    for i, number in enumerate(numbers):
        index(book, int64(number), ids[i])


@leaf
def _take_oldest(book: Book, step: Any) -> None:
    tenant = book.tenants[step.tenant]
    tenant.unsaved = tenant.unpublished = True
    step.entry = tenant.first[WAITING]
    step.record = book.entries[step.entry].seq


@leaf
def _relabel(book: Book, step: Any) -> None:
    tenant, entry = book.tenants[step.tenant], book.entries[step.entry]
    tenant.seq += 1
    step.seq, step.record, step.counts = tenant.seq, entry.seq, True
    step.before, entry.label = entry.label, step.label


@leaf
def _settle(book: Book, step: Any, terms: Terms) -> None:
    number = int64(step.entry)
    step.address, book.entries[number].address = book.entries[number].address, 0
    dequeue(book, number)
    _remember(book, number, terms)


@leaf
def _remember(book: Book, number: Any, terms: Terms) -> None:
    enqueue(book, number, SETTLED)
    tenant = book.tenants[book.entries[number].tenant]
    while tenant.queued[SETTLED] > terms.remember:
        retire(book, int64(tenant.first[SETTLED]))
