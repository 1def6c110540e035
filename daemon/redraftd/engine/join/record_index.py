"""What is remembered of each record, so that a label can find it and a repeat is known for one.

Entries live in one array. A hash index finds an entry by tenant and id, and each stands in one of its
tenant's queues, oldest first: WAITING while its values are kept for learning, SETTLED afterwards.
Entry 0 means none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from redraft.compiled import Array, int64, leaf
from redraft.features.rows import mix
from redraftd.engine.join.ids import IdHashes
from redraftd.engine.move import Move
from redraftd.engine.steps import Step
from redraftd.engine.tenants.table import (
    MODEL,
    NO_VERDICT,
    SETTLED,
    VERDICTS,
    WAITING,
    Tenants,
    TenantTable,
    grown,
)

ENTRY = np.dtype(
    [
        ("id", np.uint64),  # a hash; 0 while it is not in the index
        ("time", np.int64),  # the tenant's `latest` when it came, so that a queue is in order of time
        ("seq", np.int64),  # 0 if the entry is free
        ("address", np.int64),  # of its values in the feature store; 0 if they are not there
        ("labelled_at", np.int64),  # the time that its label stated, or 0
        ("costs", np.float64, 2),
        ("tenant", np.int32),
        ("digest", np.uint32),  # of its values
        ("chain", np.int32),  # the next in its bucket of the index, or in a list of free entries
        ("older", np.int32),
        ("newer", np.int32),
        ("weight", np.int32),  # how many records it stands for in the sample; 0 if it was left out
        ("verdicts", np.uint8, VERDICTS),
        ("label", np.int16),
        ("queue", np.uint8),
        ("acted", np.bool_),
        ("assumed", np.bool_),
        ("flagged", np.bool_),  # by the frozen rule
        ("superseded", np.uint8),  # a bit for each label that a correction replaced
        ("counted_only", np.bool_),  # it is in the sample only because it was flagged
        ("is_orphan", np.bool_),  # a label whose record was left out, so the verdicts are estimates
        ("revised_held_back", np.bool_),  # the revised rule fired, but the budget made its verdict false
    ],
    align=True,
)

EntryNumbers: TypeAlias = Array

# The number of entries in use, and the first of two lists.
# An entry that is let go is RETIRED until the end of the event, since earlier steps may still refer to it.
USED, FREE, RETIRED = range(3)
NO_QUEUE = 255  # of a retired entry


class JoinSettings(NamedTuple):
    """The settings that kernels need."""

    assume: int  # a class, or NO_CLASS
    remember: int
    wait: int
    waits: bool  # some model needs labels
    keeps_recall: bool  # the main model is of the default kind, and has no costs
    unique_ids: bool
    on_arrival: bool  # only while a journal of the first release is replayed; see `Configure`


class Index(NamedTuple):
    """The record index as kernels see it."""

    tenants: TenantTable
    entries: Array  # of ENTRY
    buckets: Array  # int32: the first entry of each hash chain
    heads: Array  # by USED, FREE and RETIRED


class RecordIndex:
    def __init__(self, tenants: Tenants) -> None:
        self._tenants = tenants
        self.entries = np.zeros(1, ENTRY)
        self.fired = np.zeros((1, 0), np.uint8)  # for each entry, a bit for each rule that fired
        self._buckets = np.zeros(1, np.int32)
        self._heads = np.array([1, 0, 0])
        self._keeps_retired = False

    @property
    def used(self) -> Array:
        return self.entries[: self._heads[USED]]

    def arrays(self, room: int = 0) -> Index:
        """For one event, with room for so many new entries."""
        self.entries = grown(self.entries, self._heads[USED] + room)
        crowded = len(self.entries) > len(self._buckets)
        if crowded:
            self._buckets = np.zeros(2 ** len(self.entries).bit_length(), np.int32)
        index = Index(self._tenants.table, self.entries, self._buckets, self._heads)
        _prepare(index, not self._keeps_retired, crowded)
        return index

    @contextmanager
    def one_event(self) -> Iterator[None]:
        """Within this, no entry is given out again, so every group's steps keep theirs."""
        self.arrays()
        self._keeps_retired = True
        try:
            yield
        finally:
            self._keeps_retired = False

    def fired_with_room(self, rules: int = 0) -> Array:
        """`fired`, with a row for every entry, and only as wide as the rules that have fired need."""
        if (missing := (rules + 7) // 8 - self.fired.shape[1]) > 0:
            self.fired = np.pad(self.fired, ((0, 0), (0, missing)))
        if len(self.fired) != len(self.entries):
            self.fired.resize((len(self.entries), self.fired.shape[1]), refcheck=False)
        return self.fired

    def place(self, start: int, entries: Array, fired: Array | None) -> None:
        """Put stored entries back. Call `reopen` after the last."""
        end = start + len(entries)
        self.entries = grown(self.entries, end)
        self.entries[start:end] = entries
        if fired is not None:
            self.fired_with_room(8 * fired.shape[1])[start:end, : fired.shape[1]] = fired
        self._heads[USED] = max(self._heads[USED], end)

    def reopen(self) -> None:
        free = np.flatnonzero(self.used["seq"] == 0)  # entry 0 comes first, and ends the list
        self.entries["chain"][free[1:]] = free[:-1]
        self._heads[FREE] = free[-1]
        self._buckets = self._buckets[:0]  # the next call of `arrays` hashes the ids anew

    def inherit(self, old: "RecordIndex", move: Move) -> None:
        """The new entries come last, and still have the old task's addresses."""
        old.arrays()  # frees what was retired
        taken = np.flatnonzero(old.used["seq"])
        taken = taken[move.numbers[old.used["tenant"][taken]] >= 0]
        entries, numbers = old.used[taken], np.zeros(len(old.used), np.int32)
        numbers[taken] = len(self.used) + np.arange(len(taken))
        entries["tenant"] = move.numbers[entries["tenant"]]
        for link in "older", "newer":
            entries[link] = numbers[entries[link]]
        for link in "first", "last", "passed":
            self._tenants.table[link][move.new] = numbers[old._tenants.table[link][move.old]]
        self.place(len(self.used), entries, old.fired_with_room()[taken])
        self.reopen()

    def of(self, tenant: int) -> EntryNumbers:
        """The numbers of all of a tenant's entries."""
        numbers = np.empty(self._tenants.table["queued"][tenant].sum(), np.int64)
        _list(self.arrays(), tenant, numbers)
        return numbers

    def having(self, ids: IdHashes) -> Array:
        """A copy of the entries with any of these ids, whatever their tenants."""
        sieve = np.zeros(2**20, bool)
        sieve[ids % len(sieve)] = True
        entries = self.used[sieve[self.used["id"] % len(sieve)]]
        found: Array = entries[np.isin(entries["id"], ids)]
        return found

    def move_verdicts(self, tenant: int, sources: Array) -> None:
        """Follow a change of learners: each takes the verdicts of its source, or none if that is -1."""
        if not self._tenants.table["queued"][tenant].any():
            return
        numbers = self.of(tenant)
        verdicts = self.entries["verdicts"][:, MODEL:]
        verdicts[numbers] = np.where(sources >= 0, verdicts[numbers][:, sources], NO_VERDICT)

    def erase(self, tenant: int) -> None:
        numbers = self.of(tenant)
        _erase(self.arrays(), numbers)
        self.arrays()


@leaf
def _prepare(index: Index, frees: bool, new_buckets: bool) -> None:
    entries, heads = index.entries, index.heads
    while frees and heads[RETIRED]:
        number = heads[RETIRED]
        heads[RETIRED] = entries[number].chain
        entries[number] = entries[0]
        entries[number].chain, heads[FREE] = heads[FREE], number
    if new_buckets:
        for number in range(1, heads[USED]):
            if entries[number].id:
                bucket = _bucket(index, entries[number].tenant, entries[number].id)
                entries[number].chain, index.buckets[bucket] = index.buckets[bucket], number


@leaf
def _list(index: Index, tenant: int, numbers: EntryNumbers) -> None:
    count = 0
    for number in index.tenants[tenant].first:
        while number:
            numbers[count] = number
            count, number = count + 1, index.entries[number].newer


@leaf
def _erase(index: Index, numbers: EntryNumbers) -> None:
    for number in numbers:
        retire(index, number)


@leaf
def _bucket(index: Index, tenant: Any, id: Any) -> np.int64:
    return np.int64(mix(id + np.uint64(tenant)) & np.uint64(len(index.buckets) - 1))


@leaf
def find(index: Index, tenant: Any, id: Any) -> int:
    number = index.buckets[_bucket(index, tenant, id)] if id else 0
    while number and (index.entries[number].id != id or index.entries[number].tenant != tenant):
        number = index.entries[number].chain
    return int(number)


@leaf
def allocate(index: Index) -> int:
    number: int = index.heads[FREE]
    if number:
        index.heads[FREE] = index.entries[number].chain
    else:
        number = index.heads[USED]
        index.heads[USED] += 1
    return number


@leaf
def link_id(index: Index, number: int, id: Any) -> None:
    """Make `id` lead to this entry, and no longer to an earlier one."""
    entry = index.entries[number]
    _unlink_id(index, find(index, entry.tenant, id))
    bucket = _bucket(index, entry.tenant, id)
    entry.id, entry.chain, index.buckets[bucket] = id, index.buckets[bucket], number


@leaf
def _unlink_id(index: Index, number: int) -> None:
    entry = index.entries[number]
    if not entry.id:
        return
    bucket = _bucket(index, entry.tenant, entry.id)
    before = index.buckets[bucket]
    if before == number:
        index.buckets[bucket] = entry.chain
    else:
        while index.entries[before].chain != number:
            before = index.entries[before].chain
        index.entries[before].chain = entry.chain
    entry.id = 0


@leaf
def enqueue(index: Index, number: int, queue: int) -> None:
    entry = index.entries[number]
    tenant = index.tenants[entry.tenant]
    entry.queue, entry.older, entry.newer = queue, tenant.last[queue], 0
    if entry.older:
        index.entries[entry.older].newer = number
    else:
        tenant.first[queue] = number
    tenant.last[queue] = number
    tenant.queued[queue] += 1


@leaf
def dequeue(index: Index, number: int) -> None:
    entry = index.entries[number]
    tenant = index.tenants[entry.tenant]
    if tenant.passed == number:
        tenant.passed = entry.older
    if entry.older:
        index.entries[entry.older].newer = entry.newer
    else:
        tenant.first[entry.queue] = entry.newer
    if entry.newer:
        index.entries[entry.newer].older = entry.older
    else:
        tenant.last[entry.queue] = entry.older
    tenant.queued[entry.queue] -= 1


@leaf
def settle(index: Index, step: Step, settings: JoinSettings) -> None:
    """End the wait of this step's record."""
    entry = index.entries[step.entry]
    step.address, step.settles, entry.address = entry.address, True, 0
    remember(index, int64(step.entry), settings)


@leaf
def remember(index: Index, number: int, settings: JoinSettings) -> None:
    """Put a new or waiting entry among the settled ones, which may push the oldest out."""
    tenant = index.tenants[index.entries[number].tenant]
    if index.entries[number].older or tenant.first[WAITING] == number:
        dequeue(index, number)
    enqueue(index, number, SETTLED)
    while tenant.queued[SETTLED] > settings.remember:
        retire(index, int64(tenant.first[SETTLED]))


@leaf
def retire(index: Index, number: int) -> None:
    dequeue(index, number)
    _unlink_id(index, number)
    index.entries[number].queue = NO_QUEUE
    index.entries[number].chain, index.heads[RETIRED] = index.heads[RETIRED], number
