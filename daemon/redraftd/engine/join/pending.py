"""The values of waiting records: in the feature store, at the addresses that the record index holds."""

import numpy as np

from redraft.compiled import Array, leaf
from redraft.features.rows import Rows
from redraft.pool import NO_CLASS
from redraftd.engine.events import Id
from redraftd.engine.join.feature_store import PAGE, Addresses, FeatureStore
from redraftd.engine.join.ids import ids_of
from redraftd.engine.join.record_index import EntryNumbers, Index, RecordIndex, dequeue, enqueue
from redraftd.engine.move import Move
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants.table import SETTLED, WAITING

GAPS = 0.25  # of the pages, at most. Less would save little memory, for much more copying.
SPARE = 0.125  # free pages that a task keeps for each one in use, so that a steady flow moves none


class Pending:
    def __init__(self, index: RecordIndex, features: FeatureStore) -> None:
        self._index, self._features = index, features
        self.needs_scrub = False  # since a tenant was deleted

    def keep(self, index: Index, steps: StepArray, rows: Rows, ids: list[Id]) -> None:
        """Store the new records that wait. One that is larger than a page overflows."""
        numbers = steps["entry"]
        new = np.flatnonzero(steps["predicts"] & (numbers > 0) & (index.entries["queue"][numbers] == WAITING))
        if not len(new):
            return
        index.entries["address"][numbers[new]] = addresses = self._features.put(rows, ids_of(ids), new)
        if not addresses.all():
            too_large = steps[new[addresses == 0]]
            np.add.at(index.tenants["overflowed"], too_large["tenant"], 1)
            _settle(index, too_large["entry"].astype(np.int64))

    def release(self, addresses: Addresses) -> None:
        """Free these places, which the index holds no longer. 0 is no place."""
        if addresses.any():
            self._features.release(addresses[addresses > 0])
            gaps = self._features.gaps()
            # Finding a page's records takes a pass over the index, so wait until that frees a good share.
            if gaps.sum() > 2 + GAPS * np.count_nonzero(self._features.written):
                self._repack(gaps > GAPS / 2)
            if len(gaps) > 2 + (1 + SPARE) * np.count_nonzero(self._features.written):
                self._shrink()

    def give_up(self, tenant: int, after: int = 0) -> int:
        """Drop the values of a tenant's records after a seq. Their labels are counted, but not learned."""
        numbers = self._index.of(tenant)
        entries = self._index.entries[numbers]
        dropped = (entries["queue"] == WAITING) & (entries["seq"] > after)
        _settle(self._index.arrays(), numbers[dropped])
        self.release(entries["address"][dropped])
        return int(dropped.sum())

    def scrub(self) -> None:
        """Leave no page that holds a record which waits no longer."""
        self.needs_scrub = False
        self._features.close()
        self._repack(self._features.written > 0)

    def inherit(self, old: "Pending", move: Move) -> None:
        start = len(self._index.used)
        self._index.inherit(old._index, move)
        addresses = self._index.used["address"][start:]
        for part in _by_page(addresses, np.flatnonzero(addresses), len(old._features.live)):
            addresses[part] = self._copy(old._features, addresses[part])

    def _shrink(self) -> None:
        """Give the free pages back, since another task may need the memory next."""
        addresses, shifts = self._index.used["address"], self._features.shrink()
        numbers = np.flatnonzero(addresses)
        addresses[numbers] += PAGE * shifts[addresses[numbers] // PAGE]

    def _repack(self, pages: Array) -> None:
        """Move the waiting records off these pages, a few at a time."""
        addresses = self._index.used["address"]
        numbers = np.flatnonzero(addresses)
        for part in _by_page(addresses, numbers[pages[addresses[numbers] // PAGE]], int(pages.sum())):
            old = addresses[part]
            addresses[part] = self._copy(self._features, old)
            self._features.release(old)

    def _copy(self, source: FeatureStore, addresses: Addresses) -> Addresses:
        return self._features.put(
            source.get(addresses), ids_of(source.ids(addresses)), np.arange(len(addresses))
        )


def _by_page(addresses: Addresses, numbers: EntryNumbers, pages: int) -> list[EntryNumbers]:
    """Entries whose values lie on so many pages, about a page at a time."""
    return np.array_split(numbers[np.argsort(addresses[numbers])], 1 + pages)


@leaf
def _settle(index: Index, numbers: EntryNumbers) -> None:
    for number in numbers:
        entry = index.entries[number]
        entry.address = 0
        entry.weight *= entry.label == NO_CLASS  # so that a correction takes back nothing that was not added
        dequeue(index, number)
        enqueue(index, number, SETTLED)
