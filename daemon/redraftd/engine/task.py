"""One share of the tenants: messages in, and commits out. `redraftd.kafka` does the I/O."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from math import gcd
from typing import Any

import numpy as np
from msgspec.structs import replace

from redraft.errors import RedraftError
from redraft.sharing.own_trees import BoostedPool
from redraft.storage import Copied, Format
from redraftd.config import Config
from redraftd.config.labels import milliseconds
from redraftd.engine.budget.events import BudgetEvent
from redraftd.engine.budget.exchange import BudgetExchange
from redraftd.engine.columns import Places, pick, take
from redraftd.engine.control.checkpoint_store import CheckpointStore
from redraftd.engine.control.dispatcher import Dispatcher
from redraftd.engine.control.events import ControlEvent, Purge
from redraftd.engine.engine import Engine, settings_of
from redraftd.engine.events import Configure, Instances, Labels, Paused, SetAside, TenantlessLabels, Tick
from redraftd.engine.formats import Decoded, Decoder
from redraftd.engine.join.compaction import compact
from redraftd.engine.join.expiry import Expiry
from redraftd.engine.join.quotas import Quota
from redraftd.engine.memory import WorkerMemory
from redraftd.engine.messages import Commit, Messages, Reject
from redraftd.engine.metrics.deltas import Deltas, Key
from redraftd.engine.move import Move
from redraftd.engine.notices import Notices
from redraftd.engine.output.mistakes import counts
from redraftd.engine.output.outbox import Outbox
from redraftd.engine.output.results import Results
from redraftd.engine.routing import inbox
from redraftd.engine.routing.partitioner import Partitioner
from redraftd.engine.sharing.events import Settings, SharingEvent
from redraftd.engine.sharing.exchange import Exchange
from redraftd.engine.snapshot import Snapshots, Unpacked, unpack
from redraftd.engine.tenant_lookup import TenantLookup
from redraftd.engine.tenants.model_memory import ModelMemory
from redraftd.engine.tenants.reconfiguration import is_outdated
from redraftd.migrations.engine import journal_from_1

AnyEvent = (
    Instances
    | Labels
    | Tick
    | Configure
    | TenantlessLabels
    | SetAside
    | Paused
    | ControlEvent
    | SharingEvent
    | BudgetEvent
)
JOURNAL = Format[list[AnyEvent]]("stored state", list[AnyEvent], 2, [journal_from_1])
NO_ROOM = "the models fill their share of limits.memory, so there is no room for a new tenant"
HEARTBEAT = 60_000  # far below any sensible `labels.silence`, and rare enough to cost nothing


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class Task:
    def __init__(
        self,
        config: Config,
        number: int,
        count: int,
        clock: Callable[[], int] = wall_clock,
        memory: WorkerMemory | None = None,
    ) -> None:
        memory = memory or WorkerMemory(config.limits.budget)
        self.config, self.number, self.clock = config, number, clock
        self.journal: list[Any] = []  # the events since the last commit
        self.partitioner = Partitioner(number, count)
        self.outbox = Outbox()
        self.engine = Engine(config, tolerant=True, is_reviewed=True)
        self.memory = ModelMemory(self.engine.models, memory.models, self.journal)
        self.expiry = Expiry(self.engine.join, self.engine.models)
        self.deltas = Deltas(self.engine.tenants)
        self.checkpoints = CheckpointStore(self.engine.models, config, count)
        self.lookup = TenantLookup(
            config, self.engine, self.expiry, self.partitioner, self.outbox, self.journal, memory.tenantless
        )
        self.control = Dispatcher(
            self.engine,
            self.checkpoints,
            self.expiry,
            self.deltas,
            self.partitioner,
            self.outbox,
            self.journal,
            memory,
        )
        self.sharing = Exchange(
            self.engine.member, self.engine.owner, self.partitioner, self.outbox, self.journal, memory.models
        )
        self.budget = BudgetExchange(self.engine.budgets, self.partitioner, self.outbox, self.journal)
        self._snapshots = Snapshots(
            self.engine, self.lookup, self.control, self.checkpoints, self.memory, self.budget
        )
        self.notices = Notices(self.engine.models, self.memory)
        self._decoder = Decoder(config, self.partitioner.are_here if count > 1 else None)
        self._announced_at = self._unmatched_before = 0
        self._most_early_labels = config.limits.budget.early_labels

    # Restoring: `load` each part of the snapshot, `replay` each block after it, and `start`.

    def load(self, name: str, data: bytes) -> None:
        self.load_unpacked(self.unpack(name, data))

    unpack = staticmethod(unpack)

    def load_unpacked(self, part: Unpacked) -> None:
        self._snapshots.load(part)

    def replay(self, block: bytes) -> None:
        self._snapshots.finish_loading()
        for event in JOURNAL.load(block):
            if isinstance(event, Instances | Labels | Tick):
                results = self.engine.apply(event)
                self.checkpoints.note(results.revisions)
                for scored in results.scored:
                    self.memory.while_restoring(scored.steps["tenant"])
            elif isinstance(event, TenantlessLabels):
                self.lookup.apply(event)
            elif isinstance(event, SetAside):
                self.engine.models.set_aside(event)
            elif isinstance(event, Paused):
                self.memory.apply(event)
            elif isinstance(event, SharingEvent):
                self.sharing.apply(event)
            elif isinstance(event, BudgetEvent):
                self.budget.apply(event)
            else:
                self.control.replay(event)

    def inherit(self, old: "Task") -> None:
        """In place of those two: take this task's share of a task from when there were another number."""
        here, there, tenants = self.partitioner, old.partitioner, self.engine.tenants

        def takes_key(key: str) -> bool:
            return there[key] == old.number and here[key] == self.number

        def takes_partition(number: int) -> bool:  # a replayed dead letter may have been read by any task
            return (number if number % there.count == old.number else old.number) % here.count == self.number

        names = old.engine.tenants.names
        numbers = np.array([tenants.add(one) if one and takes_key(one) else -1 for one in names], np.int64)
        moving = np.flatnonzero(numbers >= 0)
        rest, fraction = takes_partition(old.number), gcd(here.count, there.count) / here.count
        move = Move(moving, numbers[moving], numbers, takes_key, takes_partition, rest, fraction)
        self._snapshots.inherit(old._snapshots, move)

    def start(self) -> None:
        self._snapshots.finish_loading()
        self.engine.tenants.table["unpublished"] = False
        self.engine.models.restoring = False
        for name in self.engine.models.aside.keys() & self.engine.tenants.numbers.keys():  # perhaps just now
            self.engine.tenants.table["unpublished"][self.engine.tenants.numbers[name]] = True
        self.control.record(replace(settings_of(self.config), now=self.clock()))
        self.sharing.start(Settings.of(self.config))
        self.checkpoints.start(self.clock())
        self.lookup.start(self.clock())
        self.deltas.start()
        self._unmatched_before = self.lookup.state.unmatched

    # Running.

    def receive(self, messages: Messages) -> None:
        """Raises SchemasNeeded before it changes anything, so it can be called again."""
        now = self.clock()
        if messages.source == "inbox":
            self._read_inbox(messages, now)
        elif messages.source == "control":
            self.control.receive(messages, now)
        else:
            self._route(messages, self._decoder.decode(messages), now)

    def tick(self, now: int, read_to: int, quota: Quota = Quota()) -> None:  # noqa: B008
        """`read_to` is the clock time up to which all input has been received."""
        self.lookup.tick(now, read_to)
        if due := self.expiry.due(now, read_to, quota):
            self._apply(due)
        compact(self.engine.join.index)
        self.control.tick(now, read_to)
        self.memory.tick(now)
        self.sharing.tick()
        self.budget.tick()

    def drain(self) -> Commit:
        self.journal += self.engine.models.new_failures()
        self.sharing.flush()
        if not self.journal:
            return Commit(*self.outbox.empty(), b"")
        unpublished = self.engine.tenants.used["unpublished"]
        for columns in counts(self.engine.models, np.flatnonzero(unpublished)):
            self.outbox.publish_columns("mistakes", columns)
        unpublished[:] = False
        block = JOURNAL.dump(self.journal)
        self.journal.clear()
        return Commit(*self.outbox.empty(), block)

    def copy_state(self) -> Iterator[tuple[str, Copied | None]]:
        """The parts of a snapshot, with None for one that has not changed. Receive nothing until the last."""
        self.control.note_snapshot()
        return self._snapshots.parts()

    def snapshot(self) -> Iterator[tuple[str, bytes | None]]:
        return ((name, part.dump() if part else None) for name, part in self.copy_state())

    @property
    def wants_snapshot(self) -> bool:
        return self.control.wants_snapshot

    def changed_bytes(self) -> int:
        return self._snapshots.changed_bytes()

    def counted(self) -> Counter[Key]:
        """What has happened since `start`."""
        counted = self.deltas.gains()
        counted["unmatched", ""] += self.lookup.state.unmatched - self._unmatched_before
        counted.update({("dead_letters", cause): n for cause, n in self.outbox.dead_letters.items()})
        return counted

    def early_label_share(self) -> float:
        """How much of the worker's room is taken by this task's labels that wait for their records."""
        tenantless = len(self.lookup.state.held) * self.partitioner.count  # a task has only its part
        return (int(self.engine.tenants.used["early"].sum()) + tenantless) / self._most_early_labels

    def fits_needed(self, labels: int) -> list[Future[Any]]:
        """The fits that must end before so many more labels can be learned without a wait."""
        pools = {one.pool for group in self.engine.models.groups.runners() for one in group.learners.values()}
        return [fit for pool in pools if isinstance(pool, BoostedPool) for fit in pool.fits_needed(labels)]

    def outdated(self) -> list[str]:
        return [
            name for name, at in self.engine.tenants.numbers.items() if is_outdated(self.engine.models, at)
        ]

    def _route(self, messages: Messages, decoded: Decoded, now: int) -> None:
        """Apply the messages of this task's tenants, and forward the others."""
        self.outbox.refuse(messages, decoded.rejects)
        if decoded.rows is None:
            self.lookup.name_by_key(messages, decoded)
        homes = self.partitioner.homes(decoded.tenants)
        for home in np.unique(homes).tolist():
            rows = np.flatnonzero(homes == home)
            if home == self.number:
                self._take(messages, decoded, rows, now)
                continue
            theirs = messages.take(pick(decoded.places, rows))
            if home == Partitioner.NOWHERE:
                self.lookup.hold(now, theirs, pick(decoded.ids, rows))
            else:
                self.outbox.forward(theirs, home)

    def _take(self, messages: Messages, decoded: Decoded, own: Places, now: int) -> None:
        for rows, refused in self.memory.admit(decoded.tenants, own):
            rejects = [Reject(place, "limit", NO_ROOM) for place in pick(decoded.places, refused)]
            if len(rows):
                results = self._apply(_event(decoded, rows, now))
                rejects += [one._replace(row=decoded.places[rows[one.row]]) for one in results.rejects]
                if results.heard:
                    self._announce_labels(now)
            self.outbox.refuse(messages, rejects)

    def _apply(self, event: Instances | Labels | Tick) -> Results:
        results = self.engine.apply(event)
        self.journal += [*self.engine.models.new_failures(), event]
        self.checkpoints.note(results.revisions)
        self.outbox.publish_results(results)
        self.memory.after_event()
        return results

    def _read_inbox(self, messages: Messages, now: int) -> None:
        received, rejects = [], []
        for place, value in enumerate(messages.values):
            try:
                received.append(inbox.FORMAT.load(value or b""))
            except RedraftError:
                rejects.append(Reject(place, "format", "only Redraft may write to its inbox"))
        contents = [
            self._decoder.decode(one.messages)
            if isinstance(one, inbox.Forwarded) and one.messages.source != "control"
            else None
            for one in received
        ]
        self.outbox.refuse(messages, rejects)
        for message, decoded in zip(received, contents, strict=True):
            match message:
                case inbox.Forwarded(forwarded, tenants) if decoded:
                    if tenants:
                        decoded.tenants = [tenants[place] for place in decoded.places]
                    self._route(forwarded, decoded, now)
                case inbox.Forwarded(forwarded):
                    self.control.receive(forwarded, now)
                case inbox.Deleted():
                    self.control.record(Purge())
                case inbox.Heard():
                    self._apply(Labels.none(now))
                case inbox.Question() | inbox.Answer():
                    self.lookup.receive(message)
                case inbox.BudgetReport() | inbox.BudgetGrant():
                    self.budget.receive(message)
                case inbox.Contribution() | inbox.Shared():
                    self.sharing.receive(message)
                    if isinstance(message, inbox.Contribution) and message.withdrawn:
                        self.control.record(Purge())

    def _announce_labels(self, now: int) -> None:
        """Tell the other tasks, now and then, that labels are coming in."""
        labels = self.config.labels
        pause = min(HEARTBEAT, milliseconds(labels.silence) // 4)
        if now - self._announced_at > pause:
            self._announced_at = now
            self.outbox.send(inbox.Heard(), *self.partitioner.others)


def _event(decoded: Decoded, rows: Places, now: int) -> Instances | Labels:
    tenants, ids, labels = (pick(column, rows) for column in (decoded.tenants, decoded.ids, decoded.labels))
    times, timed, acted = decoded.times[rows], decoded.timed[rows], decoded.acted[rows]
    if decoded.rows is None:
        return Labels(now=now, tenants=tenants, ids=ids, times=times, timed=timed, labels=labels, acted=acted)
    return Instances(
        now=now,
        tenants=tenants,
        ids=ids,
        times=times,
        timed=timed,
        labels=labels,
        acted=acted,
        rows=take(decoded.rows, rows),
        unique_ids=decoded.unique_ids,
    )
