"""Writes a task's state to its partition, as `state_format` describes it."""

import asyncio
import math
import time
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

import msgspec
from aiokafka import TopicPartition
from msgspec.structs import replace

from redraftd.engine.messages import Outgoing
from redraftd.kafka.outputs import Writes
from redraftd.kafka.protocol import CHUNK_BYTES, Offsets
from redraftd.kafka.replica import Replica
from redraftd.kafka.state_format import (
    HEAD,
    LAST,
    MANIFEST,
    MORE,
    VERSION,
    Head,
    Manifest,
    Part,
    Span,
    chunk_keys,
)
from redraftd.kafka.stored_state import Tail
from redraftd.kafka.topics import Layout
from redraftd.kafka.writer import Writer

TRANSACTION_BYTES = 8 << 20  # of a snapshot, which is then never in memory whole
BRIEF_BYTES = 4 * CHUNK_BYTES  # in place of TRANSACTION_BYTES, since a record waits for up to four of those
LIVE_SECONDS = 2  # for which that holds after a small commit
TOMBSTONES = 20_000  # in one transaction of a restore, which then has about 300 KB
GAP = 10**9  # chunk numbers left for the journal during a snapshot, which is years of commits


class Changelog:
    def __init__(self, writer: Writer, layout: Layout, deployment: str, task: int, backup: str = "") -> None:
        """With the id of a `backup`, it is for restoring that, and workers refuse what it writes."""
        self._writer = writer
        self.partition = TopicPartition(layout.names["state"], task)
        self._chunk_bytes = min(CHUNK_BYTES, layout.message_bytes[self.partition.topic] - 1024)
        self._head = Head(VERSION, deployment, layout.tasks, backup=backup, restoring=bool(backup))
        self._parts: dict[str, Part] = {}
        self._turn = asyncio.Lock()  # the head changes only with a transaction, and there is one at a time
        self._staged: list[bytes] = []  # chunks that come after the head's `next`
        self._staged_bytes = 0
        self._offsets: dict[int, int] = {}  # of the snapshot's chunks so far, by their numbers
        self._failure: BaseException | None = None
        self._carried: list[bytes] | None = None  # during a snapshot, the journal's blocks since it began
        self._live_until = -math.inf
        self.journal_bytes = self.snapshot_bytes = self.carried_bytes = 0

    async def restore(self, replica: "Replica") -> Offsets | None:
        """Bring the replica up to date and return its offsets, or None if the partition holds no state."""
        tail = await Tail.of(self._writer.client, self.partition)
        if head := await tail.head():
            head.require_finished()
            head.require_owner(self.partition.topic, self._head.deployment, self._head.tasks)
        await replica.catch_up(tail, head)
        if head is None:
            return None
        self._parts, self.journal_bytes = replica.parts, replica.journal_bytes
        self.snapshot_bytes = sum(part.size for part in self._parts.values())
        self._head = replace(head, version=VERSION, next=head.journal[1], staged=0, backup="")
        if unfinished := chunk_keys([(max(head.staged, head.journal[1]), head.next)]):
            await self._commit(_tombstones(unfinished))
        return head.next_offsets()

    async def commit(self, writes: Writes, journal: bytes, offsets: Offsets, moved: Offsets) -> int:
        """One transaction holds the outputs, the change of state and the offsets. Returns its bytes."""
        async with self._turn:
            head, chunks = self._head, list(self._split(journal)) if journal else []
            start, end = head.journal[1], head.journal[1] + len(chunks)
            head.journal, head.next = (head.journal[0], end), max(head.next, end)
            head.offsets = sorted((topic, number, offset) for (topic, number), offset in offsets.items())
            self.journal_bytes += len(journal)
            if journal:
                self._live_until = time.monotonic() + LIVE_SECONDS * (len(journal) < CHUNK_BYTES)
            if journal and self._carried is not None:
                self._carried.append(journal)
                self.carried_bytes += len(journal)
            return await self._commit(_numbered(start, chunks), writes, moved)

    async def snapshot(self, parts: AsyncIterable[tuple[str, bytes | None]]) -> None:
        """Of the state as of the last commit. Commits may go on, and what they add stays in the journal.

        The old snapshot and the journal stand until the last transaction, which tombstones them.
        """
        head, kept, carried = self._head, {}, list[bytes]()
        self._carried, self._offsets = carried, {}
        head.staged = head.next = head.journal[1] + GAP
        async for name, data in parts:
            kept[name] = self._parts[name] if data is None else Part(await self._stage(data), len(data))
        await self._flush()
        for part in kept.values():
            if part.chunks[0] in self._offsets:
                part.offsets = [self._offsets[number] for number in range(*part.chunks)]
        manifest = await self._stage(MANIFEST.dump(Manifest(kept)))
        for block in carried:  # which grows meanwhile
            await self._stage(block)
        done = len(carried)
        async with self._turn:
            self._staged += chain.from_iterable(map(self._split, carried[done:]))
            replaced = [part.chunks for name, part in self._parts.items() if kept.get(name) is not part]
            gone = _tombstones(chunk_keys([head.manifest, head.journal, *replaced]))
            records = self._take_staged()
            head.manifest, head.journal, head.staged = manifest, (manifest[1], head.next), 0
            await self._commit(Outgoing(records.keys + gone.keys, records.values + gone.values))
            self._parts, self.snapshot_bytes = kept, sum(part.size for part in kept.values())
            self._carried, self.journal_bytes, self.carried_bytes = None, self.carried_bytes, 0

    async def clear(self) -> None:
        """Tombstone every chunk. The partition may be damaged, so all of it is read to find them."""
        live: set[bytes | None] = set()
        async for _, key, value in (await Tail.of(self._writer.client, self.partition)).records():
            (live.discard if value is None else live.add)(key)
        keys = list(live - {HEAD})
        for start in range(0, len(keys), TOMBSTONES):
            await self._commit(_tombstones(keys[start : start + TOMBSTONES]))

    async def fill(
        self, parts: AsyncIterable[tuple[str, bytes]], journal: Iterable[bytes], offsets: Offsets
    ) -> Head:
        """Write a whole state into a partition that is clear. Returns its head."""
        await self.snapshot(parts)
        for block in journal:
            await self._stage(block)
        await self._flush()
        self._head.journal = self._head.journal[0], self._head.next
        await self.commit({}, b"", offsets, {})
        return self._head

    async def _stage(self, data: bytes) -> Span:
        first = self._head.next + len(self._staged)
        for chunk in self._split(data):
            self._staged.append(chunk)
            self._staged_bytes += len(chunk)
            if self._staged_bytes >= self._transaction_bytes():
                await self._flush()
        return first, self._head.next + len(self._staged)

    async def _flush(self) -> None:
        async with self._turn:
            first = self._head.next
            await self._commit(self._take_staged())
            self._offsets.update(zip(range(first, self._head.next), self._writer.state_offsets, strict=False))

    def _transaction_bytes(self) -> int:
        """Of a snapshot. Small commits mean that there is no backlog, and so latency counts."""
        is_live = time.monotonic() < self._live_until
        return min(self._writer.window.size(), BRIEF_BYTES if is_live else TRANSACTION_BYTES)

    def _take_staged(self) -> Outgoing:
        records, self._staged = _numbered(self._head.next, self._staged), []
        self._head.next, self._staged_bytes = self._head.next + len(records.keys), 0
        return records

    def _split(self, data: bytes) -> Iterator[bytes]:
        start, is_last = 0, False
        while not is_last:
            end = start + min(self._chunk_bytes, self._writer.window.size())
            is_last = end >= len(data)
            yield (LAST if is_last else MORE) + memoryview(data)[start:end]
            start = end

    async def _commit(
        self,
        records: Outgoing,
        writes: Mapping[TopicPartition, Outgoing] = {},
        offsets: Mapping[TopicPartition, int] = {},
    ) -> int:
        head = head_record(self._head)
        state = Outgoing(records.keys + head.keys, records.values + head.values)
        if self._failure:  # the head may be ahead of Kafka
            raise self._failure
        try:
            return await self._writer.commit({**writes, self.partition: state}, offsets)
        except BaseException as error:
            self._failure = error
            raise


def _numbered(first: int, chunks: list[bytes]) -> Outgoing:
    return Outgoing([*chunk_keys([(first, first + len(chunks))])], [*chunks])


def _tombstones(keys: Sequence[bytes | None]) -> Outgoing:
    return Outgoing([*keys], [None] * len(keys))


def head_record(head: Head | None) -> Outgoing:
    """The record that puts a head in force, or that removes the partition's."""
    return Outgoing([HEAD], [msgspec.json.encode(head) if head else None])
