"""What has been fetched for a task and not yet given to its engine, and what to fetch next."""

import asyncio
import math
from collections.abc import Callable, Collection, Iterable

from aiokafka import TopicPartition

from redraftd.kafka.batches import Fetched
from redraftd.kafka.protocol import PARTITION_BYTES, Offsets, Wanted
from redraftd.kafka.topics import Layout

LABEL_BYTES = 512 << 10  # of a fetch. It is how far labels can get ahead of their records: some 8,000.
_ORDER = ("control", "inbox", "instances", "labels")  # a record goes before its label


class FetchBuffer:
    """It holds one fetch of each partition, while the engine works on the one before."""

    def __init__(self, layout: Layout, wake: asyncio.Event) -> None:
        self.wanted: Offsets = {}  # where fetching goes on
        self.received: Offsets = {}  # the engine has everything before these
        self.times: dict[TopicPartition, int] = {}  # the timestamp that fetching has reached
        self.behind: set[TopicPartition] = set()
        self.queued: dict[TopicPartition, Fetched] = {}
        self.size = 0  # the bytes of what is queued, or taken and not yet released
        self.first: Offsets = {}  # nothing else is fetched until these are reached
        self._layout, self._wake = layout, wake

    def due(self) -> Collection[TopicPartition]:
        """The partitions that may be fetched now."""
        self.first = {at: end for at, end in self.first.items() if self.received[at] < end}
        return (self.first or self.wanted).keys() & (self.wanted.keys() - self.queued.keys())

    def follow(self, partitions: Iterable[TopicPartition]) -> None:
        self.wanted = {at: self.wanted.get(at, self.received[at]) for at in partitions}
        self.behind &= self.wanted.keys()

    def offer(self, fetched: Fetched) -> bool:
        """False if it holds nothing new."""
        partition = fetched.partition
        if self.wanted.get(partition) != fetched.start or partition in self.queued:
            return False  # another request was answered first
        (self.behind.add if fetched.end < fetched.stable else self.behind.discard)(partition)
        if fetched.end == fetched.start:
            return False
        self.wanted[partition], self.queued[partition] = fetched.end, fetched
        self.size += fetched.size
        if fetched.time is not None:
            self.times[partition] = fetched.time
        self._wake.set()
        return True

    def take(self) -> list[Fetched]:
        taken, self.queued = self.queued.values(), {}
        return sorted(taken, key=lambda fetched: _ORDER.index(self._layout.role_of(fetched.partition.topic)))

    def release(self, fetched: Fetched) -> None:
        self.size -= fetched.size
        fetched.batches.clear()

    def horizon(self) -> float:
        """The timestamp that a backlog of instances has reached, if there is one."""
        instances = self._layout.names["instances"]
        return min((self.times.get(at, 0) for at in self.behind if at.topic == instances), default=math.inf)


def to_fetch(
    buffers: Collection[FetchBuffer], layout: Layout, is_crowded: Callable[[], bool], most_bytes: int
) -> dict[TopicPartition, Wanted]:
    """Labels are small, and in a backlog would outrun their records and overflow.

    So a backlog of labels keeps in step with its own task's instances. Other labels wait only if those that
    came early `is_crowded`, since then their records may be in any task's backlog.
    """
    partitions = sum(len(buffer.wanted) for buffer in buffers)
    if not partitions or sum(buffer.size for buffer in buffers) >= most_bytes:
        return {}
    size = min(PARTITION_BYTES, most_bytes // (2 * partitions))
    slowest = min(buffer.horizon() for buffer in buffers)
    if slowest < math.inf and not is_crowded():
        slowest = math.inf
    wanted = {}
    for buffer in buffers:
        for at in buffer.due():
            if at.topic != layout.names["labels"]:
                wanted[at] = Wanted(buffer.wanted[at], size)
            elif buffer.times.get(at, 0) <= min(
                slowest, buffer.horizon() if at in buffer.behind else math.inf
            ):
                wanted[at] = Wanted(buffer.wanted[at], min(size, LABEL_BYTES))
    return wanted
