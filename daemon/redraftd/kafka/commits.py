"""When and how a task's work is written to Kafka."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from redraftd.engine.messages import Commit, Messages
from redraftd.kafka.changelog import Changelog
from redraftd.kafka.outputs import place
from redraftd.kafka.protocol import Offsets
from redraftd.kafka.status import Meters, Running
from redraftd.kafka.writer import Writer

COMMIT_RECORDS = 16_384  # more in a transaction would save no CPU, and add latency
OUTPUT_BYTES = 256  # about what a record causes, however short it is
IDLE_SECONDS = 600  # Kafka closes a segment only on a write, and compacts only closed ones


@dataclass
class _Consumed:
    """What a transaction covers."""

    messages: Counter[str] = field(default_factory=Counter)
    size: int = 0  # their bytes, and `OUTPUT_BYTES` for each
    oldest_ms: int | None = None


class Commits:
    """At most one transaction is in flight, and the engine goes on meanwhile. A failure sets `wake`."""

    def __init__(
        self, view: Running, writer: Writer, changelog: Changelog, meters: Meters, wake: asyncio.Event
    ):
        self._view, self._writer, self._changelog, self._meters = view, writer, changelog, meters
        self._wake = wake
        self._offsets: Offsets = {}
        self._consumed = _Consumed()
        self._written_per_byte = 1.0  # in the last transaction, against `_Consumed.size`
        self._committed_at = time.monotonic()
        self._in_flight: asyncio.Task[None] | None = None

    def room(self, record_bytes: int, most_bytes: int) -> int:
        """How many more records of this size the next transaction may cover. It can always cover one."""
        limit = min(int(self._writer.window.size() / self._written_per_byte), most_bytes)
        count, consumed = (limit - self._consumed.size) // (record_bytes + OUTPUT_BYTES), self._consumed
        return max(min(count, COMMIT_RECORDS - consumed.messages.total()), 0 if consumed.size else 1)

    def count(self, messages: Messages, record_bytes: int) -> None:
        """Note what the task has received."""
        self._consumed.messages[messages.source] += len(messages.offsets)
        self._consumed.size += len(messages.offsets) * (record_bytes + OUTPUT_BYTES)
        if messages.source == "instances" and self._consumed.oldest_ms is None:
            self._consumed.oldest_ms = messages.times[0]

    async def commit(self, offsets: Offsets, force: bool = False) -> None:
        """Start a transaction if anything has changed. `offsets` must cover exactly what was received."""
        await self.flush()
        commit = self._view.task.drain()
        moved = dict(offsets.items() - self._offsets.items())
        has_outputs = any(messages.values for messages in commit.outputs.values())
        force |= time.monotonic() - self._committed_at > IDLE_SECONDS
        if force or moved or has_outputs or commit.forwards or commit.journal:
            self._offsets, self._committed_at = dict(offsets), time.monotonic()
            self._in_flight = asyncio.create_task(self._write(commit, moved, self._consumed))
            self._consumed = _Consumed()

    async def flush(self) -> None:
        if self._in_flight:
            await self._in_flight
            self._in_flight = None

    def abandon(self) -> None:
        if self._in_flight:
            self._in_flight.cancel()

    async def _write(self, commit: Commit, moved: Offsets, consumed: _Consumed) -> None:
        meters, layout, began = self._meters, self._writer.layout, time.monotonic()
        try:
            writes = place(commit, self._view.task.number, layout, self._writer.client)
            written = await self._changelog.commit(writes, commit.journal, self._offsets, moved)
        except Exception:
            self._wake.set()
            raise
        if consumed.size:
            self._written_per_byte = written / consumed.size
        self._view.show_sizes(self._changelog.snapshot_bytes, self._changelog.journal_bytes)
        meters.commits.observe(time.monotonic() - began)
        if consumed.oldest_ms is not None:
            meters.latency.observe(max(0.0, time.time() - consumed.oldest_ms / 1000))
        for source, count in consumed.messages.items():
            meters.consumed.labels(source).inc(count)
        for partition, messages in writes.items():
            meters.produced.labels(layout.role_of(partition.topic)).inc(len(messages.values))
