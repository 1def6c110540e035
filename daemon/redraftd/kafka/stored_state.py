"""Reads a task's state back from its partition."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator

import msgspec
from aiokafka import TopicPartition

from redraft.errors import RedraftError
from redraftd.kafka.protocol import Client
from redraftd.kafka.state_format import (
    HEAD,
    LAST,
    MANIFEST,
    VERSION,
    Damaged,
    Head,
    Part,
    Span,
    Versioned,
    chunk_keys,
)

RESTORE_BYTES = 16 << 20  # of a snapshot at a time
COMMIT_OFFSETS = 3  # that a small commit takes: a chunk of the journal, the head and a marker

Chunk = bytes | memoryview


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
        elsewhere = dict(self.parts)
        async for name, data in self._where_written():
            del elsewhere[name]
            yield name, data
        for parts in _newest_first(elsewhere):
            older = await tail.chunks(part.chunks for part in parts.values())
            for name, part in parts.items():
                yield name, b"".join(_blocks(older, part.chunks))
        for block in _blocks(recent, head.journal):
            yield "", block

    async def _where_written(self) -> AsyncIterator[tuple[str, bytes]]:
        """The parts that are at their offsets. Compaction keeps those, but a copy of the topic may not."""
        names = {offset: name for name, part in self.parts.items() for offset in part.offsets}
        chunks = defaultdict[str, dict[bytes, Chunk]](dict)
        async for offset, key, value in self._tail.chunks_at(names):
            part = self.parts[name := names[offset]]
            chunks[name][key] = value
            if offset == part.offsets[-1] and list(found := chunks.pop(name, {})) == chunk_keys(
                [part.chunks]
            ):
                yield name, b"".join(_blocks(found, part.chunks))


class Tail:
    """Finds keys by reading a partition backwards, in windows that grow while they find none.

    So a search stops at the oldest record that it needs, however far behind compaction is.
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

    async def chunks_at(self, offsets: Iterable[int]) -> AsyncIterator[tuple[int, bytes, Chunk]]:
        """Those of these that are there, in order. It fetches little of what lies between them."""
        wanted = {offset for offset in offsets if self._start <= offset < self._end}
        ordered, done = sorted(wanted), 0
        while done < len(ordered):
            fetched = await self._client.read(self.partition, ordered[done], ordered[-1] + 1)
            for offset, key, value in fetched.views():
                if offset in wanted and key and value:
                    yield offset, bytes(key), value
            done = bisect_left(ordered, fetched.resumes_at)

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
        found = await self._find(set(chunk_keys(spans))) if count <= self._end - self._start else {}
        if (missing := count - sum(map(bool, found.values()))) > 0:
            raise Damaged(self.partition, f"{missing} of its records are gone")
        return found

    async def _find(self, keys: set[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        end, spread, oldest = self._end, 1, self._end
        while len(found) < len(keys) and end > self._start:
            start, window = max(self._start, end - (4 + len(keys) - len(found)) * spread), {}
            async for offset, key, value in self._client.records(self.partition, start, end):
                if key in keys and key not in found:
                    window[key], oldest = value or b"", min(oldest, offset)
            found |= window
            end, spread = (
                start,
                min(round((end - start) / len(window)), COMMIT_OFFSETS) if window else 2 * spread,
            )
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


def _blocks(chunks: dict[bytes, bytes] | dict[bytes, Chunk], span: Span) -> Iterator[bytes]:
    pieces: list[memoryview] = []
    for key in chunk_keys([span]):
        chunk = memoryview(chunks.pop(key))
        pieces.append(chunk[1:])
        if chunk[:1] == LAST:
            block, pieces = b"".join(pieces), []
            yield block
