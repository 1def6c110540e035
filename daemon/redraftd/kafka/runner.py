"""Runs one task: fence, restore, then receive and commit until told to stop.

The order that makes each record count once:

1. Start the task's producer. That fences every earlier owner, so the state's partition stops changing.
2. Restore the state, and read on from the offsets stored with it.
3. Write outputs, forwards, the journal and the offsets in one transaction.
4. After any error, memory may be ahead of Kafka. End, and leave it to a fresh assignment to start again.
"""

import asyncio
import time
from collections import Counter, deque
from itertools import islice
from typing import Any

from aiokafka import TopicPartition

from redraftd import logs
from redraftd.engine.crowding import Allowance
from redraftd.engine.formats import SchemasNeeded
from redraftd.engine.messages import Commit, Messages
from redraftd.engine.task import Task
from redraftd.kafka import reads
from redraftd.kafka.app import BACKLOG_BYTES, App
from redraftd.kafka.batches import Fetched
from redraftd.kafka.outputs import place
from redraftd.kafka.reads import Offsets
from redraftd.kafka.registry import Registry
from redraftd.kafka.state import StateLog
from redraftd.kafka.status import Running, Status
from redraftd.kafka.topics import Layout
from redraftd.kafka.writer import MARK, Writer

SLICE_SECONDS = 0.02  # how long the engine may keep the event loop
SLICE_RECORDS = (16, 4096)
COMMIT_RECORDS = 16_384
JOURNAL_BYTES = 16 << 20  # a smaller journal is not worth a snapshot,
REPLAY_SECONDS = 3.0  # unless it would take this long to replay
_ORDER = {"control": 0, "inbox": 1, "instances": 2, "labels": 3}


class Runner:
    def __init__(
        self,
        number: int,
        layout: Layout,
        status: Status,
        app: App,
        turn: asyncio.Lock,
        registry: Registry | None,
    ) -> None:
        self.number, self._registry = number, registry
        self.wanted: Offsets = {}  # where fetching goes on
        self.received: Offsets = {}  # the engine has everything before these
        self.has_room = asyncio.Event()
        self.retiring = False
        self._layout, self._status, self._meters, self._app, self._turn = (
            layout,
            status,
            status.meters,
            app,
            turn,
        )
        self._sources: dict[str, Any] = {layout.names[source]: source for source in _ORDER}
        self._partitions: set[TopicPartition] = set()
        self._queue: list[Fetched] = []
        self._wake = asyncio.Event()
        self._tick: Allowance | None = None
        self._must_commit = False
        self._drained: Offsets = {}
        self._counts: Counter[str] = Counter()
        self._oldest_ms: int | None = None
        self._slice = 256
        self._replay_seconds = self._snapshot_seconds = 0.0
        self._flight: asyncio.Task[None] | None = None
        self.job = asyncio.create_task(self._run())

    def assign(self, partitions: set[TopicPartition]) -> None:
        """A commit follows, which fails if another worker has had the task since the last assignment."""
        self._partitions, self._must_commit = partitions, True
        self._wake.set()

    def offer(self, fetched: Fetched) -> None:
        if self.wanted.get(fetched.partition) == fetched.start:  # otherwise it predates a restore or a seek
            self.wanted[fetched.partition] = fetched.end
            self._queue.append(fetched)
            self._wake.set()
            if sum(queued.size for queued in self._queue) >= BACKLOG_BYTES:
                self.has_room.clear()

    def skip(self, partition: TopicPartition, offset: int) -> None:
        self.offer(Fetched(partition, self.wanted[partition], offset, 0, deque()))

    def tick(self, allowance: Allowance) -> None:
        self._tick = allowance
        self._wake.set()

    def retire(self) -> None:
        """Commit, snapshot and end."""
        self.retiring = True
        self._wake.set()
        if self.number not in self._status.running:
            self.job.cancel()

    async def _run(self) -> None:
        began = time.monotonic()
        async with Writer(self._status.config, self._layout, self.number) as self._writer:
            try:
                await self._restore(began)
                while not self.retiring:
                    await self._wake.wait()
                    self._wake.clear()
                    await self._step()
                await self._land()
                if self._state.journal_bytes:
                    await self._snapshot()
            finally:
                self._status.running.pop(self.number, None)
                if self._flight:
                    self._flight.cancel()

    async def _restore(self, began: float) -> None:
        config, running = self._status.config, self._status.running
        self._task = Task(config, self.number, self._layout.tasks)
        self._view = Running(self._task)
        self._state = StateLog(self._writer, self._layout, config.name, self.number)
        stored = await self._state.restore(self._task)
        self._task.start()
        self.received = stored or {}
        await self._adopt(has_state=stored is not None)
        await self._commit()
        await self._land()
        running[self.number] = self._view
        self.has_room.set()
        self._meters.restores.observe(seconds := time.monotonic() - began)
        logs.info(
            "restored",
            f"Task {self.number} is running: {len(running)} of {len(self._status.assigned)}.",
            task=self.number,
            snapshot_bytes=self._state.snapshot_bytes,
            journal_bytes=self._state.journal_bytes,
            seconds=round(seconds, 3),
        )

    async def _adopt(self, has_state: bool = True) -> None:
        """A partition that the state does not know starts from the group's offset, or else its start."""
        partitions = self._partitions
        if new := partitions - self.received.keys():
            await self._writer.client.force_metadata_update()
            starts, group = await reads.starts(self._writer.client, new), await self._app.committed(new)
            self.received |= starts | {partition: known.offset for partition, known in group.items()}
            if not has_state and any(known.metadata == MARK for known in group.values()):
                self._meters.states_lost.inc()
                logs.error(
                    "state-lost",
                    f"The state in partition {self.number} of {self._layout.names['state']} is gone. Its "
                    "tenants start again from the configured model, at the consumer group's offsets.",
                    task=self.number,
                )
        self.wanted = {
            partition: self.wanted.get(partition, self.received[partition]) for partition in partitions
        }

    async def _step(self) -> None:
        if self._partitions != self.wanted.keys():
            await self._adopt()
        queue, self._queue = deque(sorted(self._queue, key=self._priority)), []
        self.has_room.set()
        while queue and not self.retiring:
            await self._receive(queue.popleft())
        if self._tick is not None:
            self._task.tick(int(time.time() * 1000), self._view.labels_read_to_ms, self._tick)
            self._tick = None
        await self._commit()

    def _priority(self, fetched: Fetched) -> int:
        return _ORDER[self._sources[fetched.partition.topic]]

    async def _receive(self, fetched: Fetched) -> None:
        partition, records = fetched.partition, fetched.records()
        source = self._sources[partition.topic]
        again: list[Any] = []
        while not self.retiring:
            try:
                async with self._turn:
                    began, size = time.perf_counter(), self._slice
                    some, again = again or list(islice(records, size)), []
                    if some:
                        messages = _columns(source, partition, some)
                        self._task.receive(messages)
                        self._counts[source] += len(some)
                        if source == "instances" and self._oldest_ms is None:
                            self._oldest_ms = messages.times[0]
                        self._pace(len(some), time.perf_counter() - began)
                    self.received[partition] = fetched.end if len(some) < size else some[-1].offset + 1
                    for _ in range(8):  # a request takes several turns of the loop
                        await asyncio.sleep(0)
            except SchemasNeeded as needed:  # the task has taken none of the slice
                assert self._registry
                again = some
                await self._commit()
                await self._registry.supply(needed)
                continue
            if self._counts.total() >= COMMIT_RECORDS:
                await self._commit()
            if len(some) < size:
                return

    def _pace(self, count: int, seconds: float) -> None:
        self._replay_seconds += seconds
        if seconds > 2 * SLICE_SECONDS:
            self._slice = max(self._slice // 2, SLICE_RECORDS[0])
        elif seconds < SLICE_SECONDS and count == self._slice:
            self._slice = min(self._slice * 2, SLICE_RECORDS[1])

    async def _commit(self) -> None:
        """Start a transaction, once the last has ended. The engine goes on while it is in flight."""
        await self._land()
        commit = self._task.drain()
        moved = {at: self.received[at] for at in self.wanted if self.received[at] != self._drained.get(at)}
        has_outputs = any(messages.values for messages in commit.outputs.values())
        if moved or has_outputs or commit.forwards or commit.journal or self._must_commit:
            self._drained, self._must_commit = dict(self.received), False
            self._flight = asyncio.create_task(self._write(commit, moved, self._counts, self._oldest_ms))
            self._flight.add_done_callback(self._wake_on_failure)
            self._counts, self._oldest_ms = Counter(), None
        if self._snapshot_due():
            await self._land()
            await self._snapshot()

    def _wake_on_failure(self, flight: asyncio.Task[None]) -> None:
        if not flight.cancelled() and flight.exception():
            self._wake.set()

    async def _land(self) -> None:
        if self._flight:
            await self._flight
            self._flight = None

    async def _write(
        self, commit: Commit, moved: Offsets, counts: Counter[str], oldest_ms: int | None
    ) -> None:
        meters, began = self._meters, time.monotonic()
        writes = place(commit, self.number, self._layout, self._writer.partitions)
        await self._state.commit(writes, commit.journal, self._drained, moved)
        self._view.snapshot_bytes, self._view.journal_bytes = (
            self._state.snapshot_bytes,
            self._state.journal_bytes,
        )
        meters.commits.observe(time.monotonic() - began)
        if oldest_ms is not None:
            meters.latency.observe(max(0.0, time.time() - oldest_ms / 1000))
        for source, count in counts.items():
            meters.consumed.labels(source).inc(count)
        for partition, messages in writes.items():
            meters.produced.labels(self._layout.role_of(partition.topic)).inc(len(messages.values))

    def _snapshot_due(self) -> bool:
        journal = self._state.journal_bytes
        return (
            self._task.wants_snapshot
            or (journal >= JOURNAL_BYTES and journal >= self._task.changed_bytes())
            or (journal > 0 and self._replay_seconds >= max(REPLAY_SECONDS, 4 * self._snapshot_seconds))
        )

    async def _snapshot(self) -> None:
        began = time.monotonic()
        await self._state.snapshot(self._task.snapshot())
        self._replay_seconds, self._snapshot_seconds = 0.0, time.monotonic() - began
        self._view.snapshot_bytes, self._view.journal_bytes = self._state.snapshot_bytes, 0
        self._meters.snapshots.observe(self._snapshot_seconds)


def _columns(source: Any, partition: TopicPartition, records: list[Any]) -> Messages:
    return Messages(
        source,
        partition.topic,
        partition.partition,
        offsets=[record.offset for record in records],
        times=[record.timestamp or 0 for record in records],
        keys=[record.key for record in records],
        values=[record.value for record in records],
    )
