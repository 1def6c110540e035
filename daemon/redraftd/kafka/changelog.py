"""A task's state in its partition of the compacted topic: a snapshot, and a journal of what came after.

Every transaction rewrites the record `head`, which is the authority. All other records are numbered chunks,
each written once and later tombstoned. The head names the manifest's chunks and the journal's, and the
manifest names the chunks of each part of the snapshot.

The journal grows while a snapshot is written, so the snapshot's chunks are numbered well past it. At its end,
the blocks that came meanwhile are written again as the new journal. So whatever a head names lies in the
partition in the order of its numbers.
"""

import asyncio
import gc
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

import msgspec
from aiokafka import TopicPartition
from msgspec.structs import replace

from redraft.cores import all_cores
from redraft.errors import RedraftError
from redraft.storage import Format
from redraftd.engine.messages import Outgoing
from redraftd.engine.task import Task
from redraftd.kafka.outputs import Writes
from redraftd.kafka.protocol import CHUNK_BYTES, Client, Offsets
from redraftd.kafka.slices import Slices
from redraftd.kafka.topics import Layout
from redraftd.kafka.writer import Writer
from redraftd.migrations.changelog import name_the_manifests_fields

VERSION = 2  # of the head. It rises whenever an earlier worker could not read what the head names.
HEAD = b"head"
TRANSACTION_BYTES = 8 << 20  # of a snapshot, which is then never in memory whole
RESTORE_BYTES = 16 << 20  # likewise
BRIEF_BYTES = 4 * CHUNK_BYTES  # in place of TRANSACTION_BYTES, since a record waits for up to four of those
TOMBSTONES = 20_000  # in one transaction of a restore, which then has about 300 KB
GAP = 10**9  # chunk numbers left for the journal during a snapshot, which is years of commits
MORE, LAST = b"\0", b"\1"  # a chunk's first byte says whether it ends a block

Span = tuple[int, int]  # chunk numbers, from and up to


class Versioned(msgspec.Struct):
    version: int


class Head(Versioned):
    deployment: str
    tasks: int
    offsets: list[tuple[str, int, int]] = []  # the next to read, by topic and partition
    manifest: Span = (0, 0)
    journal: Span = (0, 0)
    next: int = 0  # any chunks up to this belong to an unfinished snapshot,
    staged: int = 0  # from this or the journal's end, whichever is later
    backup: str = ""  # the id of the backup that this is, until a worker has run the task
    restoring: bool = False  # that backup is not yet whole in the topic

    def next_offsets(self) -> Offsets:
        return {TopicPartition(topic, number): offset for topic, number, offset in self.offsets}

    def since(self, earlier: "Head") -> "Head":
        """One that names only the journal's growth."""
        return replace(self, manifest=(0, 0), journal=(earlier.journal[1], self.journal[1]))

    def require_finished(self) -> None:
        if self.restoring:
            raise RedraftError(
                f'A restore of "{self.deployment}" has not finished. If it was interrupted, run '
                "`redraft restore` again."
            )

    def require_owner(self, topic: str, deployment: str, tasks: int | None = None) -> None:
        if self.deployment != deployment or tasks not in (None, self.tasks):
            raise RedraftError(
                f'{topic} holds the state of "{self.deployment}", with {self.tasks} tasks. '
                "Each deployment needs a state topic of its own."
            )


class Damaged(RedraftError):
    def __init__(self, partition: TopicPartition, why: str) -> None:
        super().__init__(
            f"Partition {partition.partition} of {partition.topic} is damaged: {why.rstrip('.')}. "
            "Restore it from a backup, or empty it to start its tenants afresh."
        )


class Part(msgspec.Struct):
    chunks: Span
    size: int


class Manifest(msgspec.Struct):
    parts: dict[str, Part]


MANIFEST = Format[Manifest]("snapshot's manifest", Manifest, migrations=[name_the_manifests_fields])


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
        self._failure: BaseException | None = None
        self._carried: list[bytes] | None = None  # during a snapshot, the journal's blocks since it began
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
        if unfinished := _keys([(max(head.staged, head.journal[1]), head.next)]):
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
            if journal and self._carried is not None:
                self._carried.append(journal)
                self.carried_bytes += len(journal)
            return await self._commit(_numbered(start, chunks), writes, moved)

    async def snapshot(self, parts: AsyncIterable[tuple[str, bytes | None]]) -> None:
        """Of the state as of the last commit. Commits may go on, and what they add stays in the journal.

        The old snapshot and the journal stand until the last transaction, which tombstones them.
        """
        head, kept, carried = self._head, {}, list[bytes]()
        self._carried = carried
        head.staged = head.next = head.journal[1] + GAP
        async for name, data in parts:
            kept[name] = self._parts[name] if data is None else Part(await self._stage(data), len(data))
        manifest = await self._stage(MANIFEST.dump(Manifest(kept)))
        for block in carried:  # which grows meanwhile
            await self._stage(block)
        done = len(carried)
        async with self._turn:
            self._staged += chain.from_iterable(map(self._split, carried[done:]))
            replaced = [part.chunks for name, part in self._parts.items() if kept.get(name) is not part]
            gone = _tombstones(_keys([head.manifest, head.journal, *replaced]))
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
        await self._commit(self._take_staged())
        self._head.journal = self._head.journal[0], self._head.next
        await self.commit({}, b"", offsets, {})
        return self._head

    async def _stage(self, data: bytes) -> Span:
        first = self._head.next + len(self._staged)
        for chunk in self._split(data):
            self._staged.append(chunk)
            self._staged_bytes += len(chunk)
            if self._staged_bytes >= self._transaction_bytes():
                async with self._turn:
                    await self._commit(self._take_staged())
        return first, self._head.next + len(self._staged)

    def _transaction_bytes(self) -> int:
        """Of a snapshot. Small commits meanwhile mean that there is no backlog, and so latency counts."""
        is_live = self._carried and len(self._carried[-1]) < CHUNK_BYTES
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
    return Outgoing([*_keys([(first, first + len(chunks))])], [*chunks])


def _tombstones(keys: Sequence[bytes | None]) -> Outgoing:
    return Outgoing([*keys], [None] * len(keys))


def head_record(head: Head | None) -> Outgoing:
    """The record that puts a head in force, or that removes the partition's."""
    return Outgoing([HEAD], [msgspec.json.encode(head) if head else None])


class Replica:
    """A task as of a head, from which it can be brought to a later one."""

    def __init__(self, new_task: Callable[[], Task], slices: Slices) -> None:
        self._new_task, self._slices = new_task, slices
        self._begin()

    def _begin(self) -> None:
        self.task, self.parts = self._new_task(), dict[str, Part]()
        self.journal_bytes, self.replay_seconds = 0, 0.0
        self._head: Head | None = None

    def clear(self) -> None:
        self._begin()
        gc.collect()  # a task's stores refer to each other, and count against the worker's memory

    async def catch_up(self, tail: "Tail", head: Head | None) -> None:
        """After an error it must be cleared.

        After another snapshot it starts again. The owner's memory is laid out otherwise than a replay's, so
        their parts cannot be mixed.
        """
        if self._head and not (head and head.manifest == self._head.manifest):
            self.clear()
        if head is None:
            return
        stored = StoredState(tail, head.since(self._head) if self._head else head)
        async for name, data in stored.blocks():
            async with self._slices.one():
                if name:
                    self.task.load(name, data)
                else:
                    self._replay(data)
        self._head, self.parts = head, self.parts | stored.parts

    def _replay(self, block: bytes) -> None:
        began = time.process_time()
        with all_cores():
            self.task.replay(block)
        self.replay_seconds += time.process_time() - began
        self.journal_bytes += len(block)


class StoredState:
    """What a head names."""

    def __init__(self, tail: "Tail", head: Head) -> None:
        self._tail, self._head = tail, head
        self.parts: dict[str, Part] = {}  # known once `blocks` has begun

    async def blocks(self) -> AsyncIterator[tuple[str, bytes]]:
        """The snapshot's parts with their names, and then the journal's blocks, whose names are empty."""
        tail, head = self._tail, self._head
        recent = await tail.chunks([head.manifest, head.journal])
        for manifest in _blocks(recent, head.manifest):
            try:
                self.parts = MANIFEST.load(manifest).parts
            except RedraftError as error:
                raise Damaged(tail.partition, str(error)) from None
        for parts in _newest_first(self.parts):
            older = await tail.chunks(part.chunks for part in parts.values())
            for name, part in parts.items():
                yield name, b"".join(_blocks(older, part.chunks))
        for block in _blocks(recent, head.journal):
            yield "", block


class Tail:
    """Finds records by reading a partition backwards, in windows that grow while they find none.

    So a restore stops at the oldest record that it needs, however far behind compaction is.
    """

    def __init__(self, client: Client, partition: TopicPartition, start: int, end: int) -> None:
        self._client, self.partition, self._start, self._end = client, partition, start, end

    @classmethod
    async def of(cls, client: Client, partition: TopicPartition, stable: bool = False) -> "Tail":
        start, end = (
            await client.starts([partition]),
            await client.ends([partition], stable),
        )
        return cls(client, partition, start[partition], end[partition])

    def records(self) -> AsyncIterator[tuple[int, bytes | None, bytes | None]]:
        return self._client.records(self.partition, self._start, self._end)

    async def head(self) -> Head | None:
        if not (data := (await self._find({HEAD})).get(HEAD)):
            return None
        try:
            if (version := msgspec.json.decode(data, type=Versioned).version) in range(1, VERSION + 1):
                return msgspec.json.decode(data, type=Head)
        except msgspec.DecodeError as error:
            raise Damaged(self.partition, str(error)) from None
        raise RedraftError(
            f"{self.partition.topic} is in format {version}, and this Redraft reads up to format {VERSION}. "
            "Run the version that wrote it, or a later one."
        )

    async def chunks(self, spans: Iterable[Span]) -> dict[bytes, bytes]:
        """These must be older than any that were asked for before."""
        spans = list(spans)
        count = sum(end - start for start, end in spans)
        found = await self._find(set(_keys(spans))) if count <= self._end - self._start else {}
        if (missing := count - sum(map(bool, found.values()))) > 0:
            raise Damaged(self.partition, f"{missing} of its records are gone")
        return found

    async def _find(self, keys: set[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        end, misses, oldest = self._end, 0, self._end
        while len(found) < len(keys) and end > self._start:
            start, window = max(self._start, end - ((4 + len(keys) - len(found)) << misses)), {}
            async for offset, key, value in self._client.records(self.partition, start, end):
                if key in keys and key not in found:
                    window[key], oldest = value or b"", min(oldest, offset)
            found |= window
            end, misses = start, 0 if window else misses + 1
        if HEAD not in keys:
            self._end = oldest
        return found


def _newest_first(parts: dict[str, Part]) -> Iterator[dict[str, Part]]:
    """A few parts at a time, so that a snapshot is never in memory beside the state that it becomes."""
    some, size = {}, 0
    for name, part in sorted(parts.items(), key=lambda item: item[1].chunks, reverse=True):
        some[name], size = part, size + part.size
        if size >= RESTORE_BYTES:
            yield some
            some, size = {}, 0
    yield some


def _keys(spans: Iterable[Span]) -> list[bytes]:
    return [b"%d" % number for number in chain.from_iterable(range(*span) for span in spans)]


def _blocks(chunks: dict[bytes, bytes], span: Span) -> Iterator[bytes]:
    pieces: list[memoryview] = []
    for key in _keys([span]):
        chunk = memoryview(chunks.pop(key))
        pieces.append(chunk[1:])
        if chunk[:1] == LAST:
            block, pieces = b"".join(pieces), []
            yield block
