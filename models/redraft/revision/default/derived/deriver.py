"""Adding derived fields to a pool's batches. A pool whose records offer nothing to derive only looks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from redraft.compiled import Array
from redraft.features.rows import CELL, Rows
from redraft.pool import Steps
from redraft.revision.default.derived import bag, reading
from redraft.revision.default.derived.reading import DONE, DUE, MAX_TOKENS, READ, READER, WAITING
from redraft.revision.default.derived.sources import Hint, hints_in, spot
from redraft.revision.default.derived.tenant import FORMAT, Derived, Tenant
from redraft.revision.default.storage.buffer import Buffer
from redraft.text.words import TOKEN, character_classes


class Round(NamedTuple):
    """Each tenant's next rows, as far as its next check."""

    rows: Rows  # in their places in the batch, with their derived fields
    unnamed: Array  # as in `Steps`, with the fields that are derived from those
    places: Array | None  # of its rows, unless it has them all
    checks: list[tuple[int, list[Hint]]]  # by slot, to be made once those rows have been run


class Deriver:
    def __init__(self) -> None:
        self._tenants: dict[int, Tenant] = {}
        self._readers = np.zeros(0, READER)  # by slot

    def add(self, slot: int, tenant: Tenant) -> None:
        self._make_room(slot)
        self._tenants[slot] = tenant
        tenant.attach(self._readers[slot])

    def save(self, slot: int) -> bytes:
        return FORMAT.dump(self._tenants[slot].state(self._readers[slot])) if slot in self._tenants else b""

    def drop(self, slot: int) -> None:
        if self._tenants.pop(slot, None):
            self._readers[slot] = np.zeros((), READER)

    def bytes_of(self, slot: int) -> int:
        return self._tenants[slot].bytes if slot in self._tenants else 0

    def sources(self, slot: int) -> dict[str, int]:
        return self._tenants[slot].sources if slot in self._tenants else {}

    def check(self, slot: int, buffer: Buffer, hints: list[Hint]) -> Buffer:
        if slot not in self._tenants:
            self._tenants[slot] = Tenant(Derived())
        return self._tenants[slot].check(self._readers[slot], buffer, hints)

    def rounds(self, rows: Rows, steps: Steps, unnamed: Array) -> Iterator[Round]:
        hints, known = np.zeros(len(rows.cells), np.uint8), np.zeros((len(rows.hashes), 2), np.uint8)
        if not (spot(rows, steps.learn, hints, known) or (self._tenants and rows.size)):
            yield Round(rows, unnamed, None, [])
            return
        self._make_room(int(steps.slot.max()))
        lessons = np.where(steps.learn, steps.label == 1, -1).astype(np.int8)
        batch = reading.Batch(rows, hints, unnamed, steps.slot, lessons, steps.seq)
        status, left = np.full(rows.size, WAITING, np.uint8), rows.size
        while left:
            extended, derived = self._read(batch, status)
            places = np.flatnonzero((status == READ) | (status == DUE))
            checks = [
                (int(steps.slot[row]), hints_in(rows, row, hints))
                for row in np.flatnonzero(status == DUE).tolist()
            ]
            status[places], left = DONE, left - len(places)
            hidden = np.concatenate((unnamed, derived))
            yield Round(extended, hidden, places if len(places) < rows.size else None, checks)

    def _read(self, batch: reading.Batch, status: Array) -> tuple[Rows, Array]:
        """The rows with their derived fields, and the keys of those among them that no rule may name."""
        rows, more = batch.rows, int(self._readers["fields"]["size"][batch.slots[status == WAITING]].sum())
        hashes = np.empty(len(rows.hashes) + more, np.uint64)
        cells = np.empty(len(rows.cells) + more if more else 0, CELL)
        work = reading.Work(
            status,
            rows._replace(start=np.zeros_like(rows.start), cells=cells, hashes=hashes),
            np.zeros(more, np.bool_),
            character_classes(),
            np.empty(MAX_TOKENS, TOKEN),
            np.zeros(bag.MOST_WEIGHTS, np.bool_),
        )
        added = reading.read(self._readers, batch, work)
        if not more:
            return rows, hashes[:0]
        hashes[: len(rows.hashes)], start = rows.hashes, work.extended.start
        bounds = np.concatenate((rows.bounds, rows.bounds[-1:].repeat(added)))
        extended = Rows(start, cells[: start[-1]], hashes[: len(bounds) - 1], bounds, rows.chars)
        return extended, np.unique(hashes[len(rows.hashes) :][work.is_unnamed])

    def _make_room(self, slot: int) -> None:
        if slot >= len(self._readers):
            self._readers = np.concatenate((self._readers, np.zeros(slot + 1, READER)), dtype=READER)
