"""When a waiting record's time is up.

A tenant's time is its latest event time, plus however long it has been idle, and never ahead of the clock.
It is noted, and takes effect only when everything that was in Kafka at that moment has been read.
Nothing here is stored: what it decides goes into the journal as a Tick.
"""

import numpy as np

from redraft.compiled import Array, leaf
from redraftd.config.labels import milliseconds
from redraftd.engine.crowding import Allowance
from redraftd.engine.engine import Engine
from redraftd.engine.events import Tick
from redraftd.engine.ledger import Book
from redraftd.engine.tenants import SETTLED, WAITING

MOST = 50_000  # records that mature in one tick, so that a tick never stalls a worker
HOLD = 60_000


class Expiry:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._noted_at = 0
        self._noted: Array | None = None
        self._times = np.zeros(0, np.int64)
        self._holds: list[tuple[int, Array, Array]] = []

    def paused(self, now: int) -> bool:
        """Whether assuming has stopped because the label feed is, or just was, silent."""
        engine, labels = self._engine, self._engine.roster.settings.labels
        silent = now - engine.heard_at > milliseconds(labels.silence) or now < engine.trusted_at
        return labels.assume is not None and engine.heard_at > 0 and silent

    def hold(self, now: int, tenants: Array, times: Array) -> None:
        """Keep the records of these times a little longer, because a label is on its way to them."""
        self._holds.append((now + HOLD, tenants, times))

    def due(self, now: int, read_to: int, allowance: Allowance = Allowance()) -> Tick | None:  # noqa: B008
        """What must happen at `now`, when all input up to the clock time `read_to` has been applied."""
        engine, table = self._engine, self._engine.tenants.used
        wait = milliseconds(engine.roster.settings.labels.wait)
        self._advance(now, read_to)
        mature = np.zeros(len(table), np.int64)
        if not self.paused(now):
            cutoffs = self._times - wait
            self._holds = [hold for hold in self._holds if hold[0] > now]
            for _, tenants, times in self._holds:
                noted = tenants < len(cutoffs)
                np.minimum.at(cutoffs, tenants[noted], times[noted] - 1)
            _count_due(engine.ledger.book(), cutoffs, mature)
        overflowing = (table["queued"][:, WAITING] - mature - allowance.waiting).clip(0)
        forgotten = (table["queued"][:, SETTLED].astype(np.int64) - allowance.settled).clip(0)
        unmatched = max(engine.early.count_before(read_to - wait), len(engine.early.labels) - allowance.early)
        who = np.flatnonzero(mature | overflowing | forgotten)
        if not len(who) and not unmatched:
            return None
        return Tick(
            now=now,
            tenants=who,
            mature=mature[who],
            overflowing=overflowing[who],
            forgotten=forgotten[who],
            unmatched=unmatched,
        )

    def _advance(self, now: int, read_to: int) -> None:
        if self._noted is not None and read_to < self._noted_at:
            return
        table = self._engine.tenants.used
        lag = np.where(table["latest"] > 0, table["seen_at"] - table["latest"], 0).clip(0)
        if read_to >= now:
            self._times = now - lag
        elif self._noted is not None:
            self._times = self._noted
        self._noted_at, self._noted = now, now - lag


@leaf
def _count_due(book: Book, cutoffs: Array, counts: Array) -> None:
    left = MOST
    for tenant, cutoff in enumerate(cutoffs):
        number = book.tenants[tenant].first[WAITING]
        while number and left and book.entries[number].time <= cutoff:
            counts[tenant] += 1
            number, left = book.entries[number].newer, left - 1
