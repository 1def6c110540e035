"""Runs one task: fence, restore, then receive and commit until told to stop.

The order that makes each record count once:

1. Start the task's producer. That fences every earlier owner, so the state's partition stops changing.
2. Restore the state, and read on from the offsets stored with it.
3. Write outputs, forwards, the journal and the offsets in one transaction.
4. After any error, memory may be ahead of Kafka. End, and leave it to a fresh assignment to start again.
"""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from aiokafka import TopicPartition

from redraftd import logs
from redraftd.engine.formats import SchemasNeeded
from redraftd.engine.join.quotas import Quota
from redraftd.engine.messages import Messages, Reject, Source
from redraftd.engine.task import Task, wall_clock
from redraftd.kafka import inbox_owner
from redraftd.kafka.batches import RECORD_BYTES, Fetched
from redraftd.kafka.changelog import Changelog
from redraftd.kafka.commits import Commits
from redraftd.kafka.fetch_buffer import FetchBuffer
from redraftd.kafka.fitter import Fitter
from redraftd.kafka.protocol import Offsets
from redraftd.kafka.registry import Registry
from redraftd.kafka.replica import Replica
from redraftd.kafka.send_window import SendWindow
from redraftd.kafka.slices import SLICE_SECONDS, Slices
from redraftd.kafka.snapshots import Snapshotter, Turns
from redraftd.kafka.standby import Standby
from redraftd.kafka.status import Running, Status
from redraftd.kafka.topics import Layout
from redraftd.kafka.writer import MARK, Writer

FEWEST_RECORDS, MOST_RECORDS = 16, 4096  # in a slice; beyond the most, a record gets no cheaper
MOST_COMMANDS = 32  # in a slice, since a rollback takes as long as a hundred records
IN_FLIGHT = 4  # bytes for each byte of input: its outputs and journal, in two transactions


@dataclass
class Host:
    """What a worker's runners share."""

    status: Status
    layout: Layout
    registry: Registry | None
    window: SendWindow
    snapshots: Turns = field(default_factory=Turns)
    slices: Slices = field(default_factory=Slices)

    def replica(self, number: int) -> Replica:
        """An empty one."""
        status = self.status
        new_task = partial(Task, status.config, number, self.layout.tasks, memory=status.memory)
        return Replica(new_task, self.slices, status.config.limits.budget.memory)


class Runner:
    def __init__(self, number: int, host: Host, standby: Standby | None) -> None:
        self.number, self._host = number, host
        self._wake = asyncio.Event()
        self.buffer = FetchBuffer(host.layout, self._wake)
        self.retiring = self._reassigned = False
        self._partitions: set[TopicPartition] = set()
        self._quota: Quota | None = None
        self._slice = 256
        self._transaction_bytes = host.status.config.limits.budget.in_flight_bytes // IN_FLIGHT
        self._fitter = Fitter()
        self._mark_inbox_at = 0.0 if number == 0 else math.inf
        self.job = asyncio.create_task(self._run(standby))
        if standby:
            self.job.add_done_callback(lambda _: standby.job.cancel())

    def assign(self, partitions: set[TopicPartition]) -> None:
        """A commit follows, which fails if another worker has had the task since the last assignment."""
        self._partitions, self._reassigned = partitions, True
        self._wake.set()

    def tick(self, quota: Quota) -> None:
        self._quota = quota
        self._wake.set()

    def retire(self) -> None:
        """Commit, snapshot if need be, and end, as soon as no other task is taking a snapshot."""
        self.retiring = True
        if self.number in self._host.status.running:
            self._snapshots.queue_last()
        else:
            self.job.cancel()

    async def _run(self, standby: Standby | None) -> None:
        status, layout, began = self._host.status, self._host.layout, time.monotonic()
        async with Writer(status.config, layout, self.number, self._host.window) as self._writer:
            changelog = Changelog(self._writer, layout, status.config.name, self.number)
            replica = await standby.finish() if standby else self._host.replica(self.number)
            stored = await changelog.restore(replica)
            self._view = Running(replica.task, replay_seconds=replica.replay_seconds)
            self._commits = Commits(self._view, self._writer, changelog, status.meters, self._wake)
            self._snapshots = Snapshotter(self._view, changelog, status, self._host.snapshots, self._wake)
            try:
                await self._start(stored)
                self._announce(time.monotonic() - began)
                while not self._snapshots.has_last_turn:
                    await self._step()
                    await self._wake.wait()
                    self._wake.clear()
                await self._commits.flush()
                await self._snapshots.take_last()
            finally:
                if status.running.pop(self.number, None):
                    status.meters.departed.update(self._view.task.counted())
                self._commits.abandon()
                self._snapshots.abandon()

    async def _start(self, stored: Offsets | None) -> None:
        self._view.task.start()
        self.buffer.received = {at: offset for at, offset in (stored or {}).items() if at in self._partitions}
        inbox = TopicPartition(self._host.layout.names["inbox"], self.number)
        if inbox in self.buffer.received:
            # After a change in the number of tasks, what it holds may be from a partition that is now ours.
            self.buffer.first = await self._writer.client.ends([inbox], stable=True)
        else:
            await inbox_owner.claim(self._writer, self._host.status.config.name)
        if await self._adopt() and stored is None:
            self._host.status.meters.states_lost.inc()
            logs.error(
                "state-lost",
                f"The state in partition {self.number} of {self._host.layout.names['state']} is gone. Its "
                "tenants start again from the configured model, at the consumer group's offsets.",
                task=self.number,
            )
        await self._commit()
        await self._commits.flush()

    async def _adopt(self) -> bool:
        """A partition that the state does not know starts from the group's offset, or else its start.

        True if Redraft has read one of those before.
        """
        partitions, client, group = self._partitions, self._writer.client, {}
        if new := partitions - self.buffer.received.keys():
            await client.refresh()
            starts = await client.starts(new)
            group = await client.group_offsets(self._host.status.config.name, new)
            self.buffer.received |= starts | {partition: known.offset for partition, known in group.items()}
        self.buffer.follow(partitions)
        return any(known.metadata == MARK for known in group.values())

    def _announce(self, seconds: float) -> None:
        status, view = self._host.status, self._view
        status.running[self.number] = view
        status.meters.restores.observe(seconds)
        logs.info(
            "restored",
            f"Task {self.number} is running: {len(status.running)} of {len(status.assigned)}.",
            task=self.number,
            snapshot_bytes=view.snapshot_bytes,
            journal_bytes=view.journal_bytes,
            seconds=round(seconds, 3),
        )
        if names := view.task.outdated():
            logs.warning(
                "outdated",
                f"{len(names)} tenants keep a model that the configuration no longer gives them. "
                "`redraft tenant reset` moves one, and `on_change: restart` moves all.",
                task=self.number,
                count=len(names),
                tenants=names[:100],
            )

    async def _step(self) -> None:
        if self._partitions != self.buffer.wanted.keys():
            await self._adopt()
        if time.monotonic() > self._mark_inbox_at:
            await self._commits.flush()
            await self._snapshots.finish()  # the writer has one transaction at a time
            await inbox_owner.mark(self._writer, self._host.status.config.name)
            self._mark_inbox_at = time.monotonic() + inbox_owner.RENEW_SECONDS
        for fetched in self.buffer.take():
            await self._receive(fetched)
        self._tick_if_due()
        await self._commit()

    def _tick_if_due(self) -> None:
        if self._quota is not None:
            with self._timed():
                self._view.task.tick(wall_clock(), self._view.labels_read_to_ms, self._quota)
            self._quota = None
            self._fitter.poll(self._view.task)
            for event, message, count, tenants in self._view.task.notices.due(wall_clock()):
                logs.warning(event, message, task=self.number, count=count, tenants=tenants)

    async def _receive(self, fetched: Fetched) -> None:
        received, partition = self.buffer.received, fetched.partition
        while received[partition] != fetched.end and not self._snapshots.has_last_turn:
            if fits := self._view.task.fits_needed(min(self._slice, fetched.end - received[partition])):
                await asyncio.wait(map(asyncio.wrap_future, fits))
            try:
                async with self._host.slices.one():
                    is_full = self._receive_slice(fetched)
                    received[partition] = fetched.position
                    self._tick_if_due()  # one fetch may unpack to more than the limits allow
            except SchemasNeeded as needed:  # the task has taken none of the slice
                assert self._host.registry
                await self._commit()
                await self._host.registry.supply(needed)
            else:
                if is_full:
                    await self._commit()
        self.buffer.release(fetched)

    def _receive_slice(self, fetched: Fetched) -> bool:
        """True if the transaction has no room for more."""
        status, (topic, number), began = self._host.status, fetched.partition, time.perf_counter()
        longest = max(RECORD_BYTES, 2 * status.config.limits.record_bytes)  # a key and a value
        fetched.decode(longest)
        size = fetched.ready.mean_bytes
        room = self._commits.room(size, self._transaction_bytes // max(len(status.running), 4))
        source = cast(Source, self._host.layout.role_of(topic))
        records = fetched.peek(min(self._slice, room, MOST_COMMANDS if source == "control" else room))
        if not (count := len(records.offsets)):
            return not room
        messages = Messages(source, topic, number, *records)
        with self._timed():
            if fetched.ready.is_cut:
                reject = Reject(0, "limit", f"the message is longer than {longest} bytes")
                self._view.task.outbox.refuse(messages, [reject], truncated=size)
            else:
                self._view.task.receive(messages)
        fetched.drop(count)
        self._commits.count(messages, size)
        if (seconds := time.perf_counter() - began) > 2 * SLICE_SECONDS:
            self._slice = max(self._slice // 2, FEWEST_RECORDS)
        elif seconds < SLICE_SECONDS and count == self._slice:
            self._slice = min(self._slice * 2, MOST_RECORDS)
        return count == room

    @contextmanager
    def _timed(self) -> Iterator[None]:
        began, events = time.thread_time(), len(self._view.task.journal)
        yield
        if len(self._view.task.journal) > events:
            self._view.replay_seconds += time.thread_time() - began

    async def _commit(self) -> None:
        force, self._reassigned = self._reassigned, False
        await self._commits.commit(self.buffer.received, force)
        await self._snapshots.keep_up()
        if self.number in self._host.status.running and self._snapshots.is_due():
            await self._commits.flush()
            if self._snapshots.is_due():  # another task may have begun meanwhile
                await self._snapshots.begin()
