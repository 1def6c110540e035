"""Keeping the models of a worker's tasks within their share of its memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from redraftd.engine.columns import Places, pick
from redraftd.engine.events import Paused
from redraftd.engine.memory import Share
from redraftd.engine.tenants.models import TenantModels
from redraftd.engine.tenants.sizes import OVERHEAD

# As the share fills: no tenant is admitted, so that the others have room to grow; idle ones are parked; those
# that still grow stop learning; and at last any is parked. Learning goes on again below PARK_IDLE.
ADMIT, PARK_IDLE, PAUSE, PARK_ANY = 0.7, 0.8, 0.9, 1.0
IDLE = 600_000  # opening a model takes under a millisecond, which is nothing once in ten minutes
NEWCOMER_BYTES = 256 * 1024  # what a new tenant may take before it is measured
PARKED_AT_ONCE = 500  # beyond those that were just opened, so that parking never stalls a worker
WORTH_PARKING = OVERHEAD + 2048  # a smaller model is about as large when it is saved
FULL_GROWN = (
    4  # a model has stopped growing when it has learned this many times what it had when it last grew
)
YOUNG = 64  # labels, up to which it is taken to have grown


class ModelMemory:
    def __init__(self, models: TenantModels, share: Share, journal: list[Any]) -> None:
        self._models, self._tenants, self._share, self._journal = models, models.tenants, share, journal
        self._is_pausing = False

    def fullness(self) -> float:
        """Of the worker's share, after telling it what this task holds now."""
        self._share.note(self._models, self._models.sizes.total)
        return self._share.held / self._share.limit

    def admit(self, names: Sequence[str | None], rows: Places) -> Iterator[tuple[Places, Places]]:
        """Cut a batch into runs of rows to apply, each with those to refuse. Apply each before the next."""
        known, named = self._tenants.numbers, self._models.settings.overrides
        while len(rows):
            room = (ADMIT - self.fullness()) * self._share.limit / NEWCOMER_BYTES
            if room >= len(rows) or known.keys() >= set(own := pick(names, rows)):
                yield rows, rows[:0]
                return
            is_new = np.array([name not in known and name not in named for name in own])
            if room <= 0:
                yield rows[~is_new], rows[is_new]
                return
            end = int(np.searchsorted(np.cumsum(is_new), int(room) + 1, "right"))
            yield rows[:end], rows[:0]
            rows = rows[end:]

    def after_event(self) -> None:
        self._models.measure()
        if (fullness := self.fullness()) > PAUSE and not self._is_pausing:
            self._pause()
        if fullness > PARK_ANY:
            self._park(PARK_ANY)

    def tick(self, now: int) -> None:
        self._park(PARK_IDLE, seen_before=now - IDLE)
        self._park(PARK_ANY)
        if (fullness := self.fullness()) > PAUSE:
            self._pause()
        elif fullness < PARK_IDLE:
            self._is_pausing = False
            self._record(np.flatnonzero(self._tenants.used["paused"]), paused=False)

    def while_restoring(self, tenants: Places) -> None:
        """Park these tenants if the share is full, so that a state which is too large can still be run."""
        self._models.measure()
        if self.fullness() > PAUSE:
            for tenant in np.unique(tenants[self._is_worth_parking(tenants)]).tolist():
                self._models.park(tenant)
            self.fullness()

    def apply(self, event: Paused) -> None:
        table = self._tenants.table
        table["paused"][event.tenants] = event.paused
        table["unsaved"][event.tenants] = table["unpublished"][event.tenants] = True

    def _pause(self) -> None:
        rows, self._is_pausing = self._tenants.used, True
        grows = rows["learned"] <= FULL_GROWN * rows["grew_at"].clip(YOUNG)
        tenants = np.flatnonzero(grows & ~rows["paused"] & (rows["seq"] + rows["early"] > 0))
        self._record(tenants, paused=True)

    def _record(self, tenants: Places, paused: bool) -> None:
        if len(tenants):
            self.apply(event := Paused(tenants=tenants, paused=paused))
            self._journal.append(event)

    def _park(self, mark: float, seen_before: int = 2**62) -> None:
        """Those that were seen longest ago go first."""
        most, self._models.parked.opened = PARKED_AT_ONCE + self._models.parked.opened, 0
        if self.fullness() <= mark:
            return
        tenants = np.flatnonzero(self._is_worth_parking(slice(len(self._tenants.names))))
        seen_at = self._tenants.table["seen_at"][tenants]
        order = np.argsort(seen_at, kind="stable")[: np.count_nonzero(seen_at < seen_before)]
        for tenant in tenants[order[:most]].tolist():
            self._models.park(tenant)
            if self.fullness() <= mark - 0.02:  # or the next record would bring it here again
                return

    def _is_worth_parking(self, tenants: Places | slice) -> Places:
        sizes = self._models.sizes.table[tenants]
        worth: Places = sizes["open"] & (sizes["bytes"] > WORTH_PARKING)
        return worth
