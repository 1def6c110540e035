"""The values of waiting records: on the shelf, at the addresses that the ledger holds."""

import numpy as np

from redraft.compiled import Array, leaf
from redraft.features.jsons import join
from redraft.features.rows import Rows
from redraftd.engine.events import Id
from redraftd.engine.ids import ids_of
from redraftd.engine.ledger import Book, Ledger, dequeue, enqueue
from redraftd.engine.shelf import PAGE, Shelf
from redraftd.engine.tenants import SETTLED, WAITING


class Waiting:
    def __init__(self, ledger: Ledger, shelf: Shelf) -> None:
        self._ledger, self._shelf = ledger, shelf

    def keep(self, book: Book, steps: Array, rows: Rows, ids: list[Id]) -> None:
        """Shelve the new records that wait. One that is larger than a page overflows."""
        numbers = steps["entry"]
        which = np.flatnonzero(
            steps["predicts"] & (numbers > 0) & (book.entries["queue"][numbers] == WAITING)
        )
        if not len(which):
            return
        book.entries["address"][numbers[which]] = addresses = self._shelf.put(rows, ids_of(ids), which)
        if not addresses.all():
            too_large = steps[which[addresses == 0]]
            np.add.at(book.tenants["overflowed"], too_large["tenant"], 1)
            _settle(book, too_large["entry"].astype(np.int64))

    def as_scored(self, steps: Array, rows: Rows) -> Rows:
        """`rows`, but a step that labels an earlier record has that record's values, not its own."""
        updates = np.flatnonzero(steps["learns"] & ~steps["predicts"])
        if not len(updates):
            return rows
        order, new = np.arange(len(steps)), np.flatnonzero(steps["predicts"])
        is_shelved = steps["address"][updates] > 0
        shelved, near = updates[is_shelved], updates[~is_shelved]
        places = dict(zip(steps["entry"][new].tolist(), new.tolist(), strict=True))
        order[near] = [places[number] for number in steps["entry"][near].tolist()]
        order[shelved] = len(steps) + np.arange(len(shelved))
        return join(rows, self._shelf.get(steps["address"][shelved])[0]).take(order)

    def release(self, addresses: Array) -> None:
        """Free these places, which the ledger holds no longer. 0 is no place."""
        if addresses.any():
            self._shelf.release(addresses[addresses > 0])
            sparse = self._shelf.sparse()
            # Finding a page's records takes a pass over the ledger, so wait until that frees a good share.
            if sparse.sum() > 8 + len(sparse) // 8:
                self._repack(sparse)

    def give_up(self, tenant: int, after: int = 0) -> int:
        """Drop the values of a tenant's records after a seq. Their labels are counted, but not learned."""
        numbers = self._ledger.of(tenant)
        entries = self._ledger.entries[numbers]
        dropped = (entries["queue"] == WAITING) & (entries["seq"] > after)
        _settle(self._ledger.book(), numbers[dropped])
        self.release(entries["address"][dropped])
        return int(dropped.sum())

    def scrub(self) -> None:
        """Leave no page that holds a record which waits no longer."""
        self._shelf.close()
        self._repack(self._shelf.written > 0)

    def _repack(self, pages: Array) -> None:
        """Move the waiting records off these pages, a few at a time."""
        addresses = self._ledger.used["address"]
        numbers = np.flatnonzero(addresses)
        numbers = numbers[pages[addresses[numbers] // PAGE]]
        numbers = numbers[np.argsort(addresses[numbers])]
        for part in np.array_split(numbers, 1 + len(numbers) // 10_000):
            rows, ids = self._shelf.get(old := addresses[part])
            addresses[part] = self._shelf.put(rows, ids_of(ids), np.arange(len(part)))
            self._shelf.release(old)


@leaf
def _settle(book: Book, numbers: Array) -> None:
    for number in numbers:
        book.entries[number].address = 0
        dequeue(book, number)
        enqueue(book, number, SETTLED)
