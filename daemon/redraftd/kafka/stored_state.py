"""Reads a task's state back from its partition."""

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
        found = await self._find(set(chunk_keys(spans))) if count <= self._end - self._start else {}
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


def _blocks(chunks: dict[bytes, bytes], span: Span) -> Iterator[bytes]:
    pieces: list[memoryview] = []
    for key in chunk_keys([span]):
        chunk = memoryview(chunks.pop(key))
        pieces.append(chunk[1:])
        if chunk[:1] == LAST:
            block, pieces = b"".join(pieces), []
            yield block
