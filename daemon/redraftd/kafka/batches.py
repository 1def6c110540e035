"""Kafka's record batches to and from columns, with no Python statement run for each record."""

import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, dropwhile, repeat
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from redraftd.engine.messages import Headers, Outgoing

BATCH_OVERHEAD = 128  # at most, in bytes
RECORD_OVERHEAD = 32


@dataclass
class Fetched:
    """The committed records of a partition from offset `start` up to `end`, still encoded."""

    partition: TopicPartition
    start: int
    end: int
    size: int
    batches: deque[Any]

    def records(self) -> Iterator[Any]:
        """Each batch is decompressed when it is reached, and freed when it is passed."""
        batches = (self.batches.popleft() for _ in range(len(self.batches)))
        first = dropwhile(lambda record: record.offset < self.start, next(batches, ()))
        return chain(first, chain.from_iterable(batches))


def committed(partition: TopicPartition, start: int, data: Any, aborted: Sequence[Any]) -> Fetched:
    """Leave out markers, and the transactions in `aborted`, which holds (producer, first offset) pairs."""
    coming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting = set()
    batches: deque[Any] = deque()
    end = start
    for batch in iter(data.next_batch, None):
        if not batch.validate_crc():
            raise CorruptRecordException(f"Bad checksum in {partition} after offset {end}")
        end = batch.next_offset
        while coming and coming[-1][1] < end:
            aborting.add(coming.pop()[0])
        if batch.is_control_batch:
            # Compaction can leave a marker's batch empty.
            if aborting and any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
                aborting.discard(batch.producer_id)
        elif not (aborting and batch.is_transactional and batch.producer_id in aborting):
            batches.append(batch)
    return Fetched(partition, start, end, data.size_in_bytes(), batches)


def size_of(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    """At least the bytes that a message takes in a batch."""
    named = sum(len(name) + len(text) + 10 for name, text in headers)
    return RECORD_OVERHEAD + len(key or b"") + len(value or b"") + named


def sizes_of(messages: Outgoing) -> list[int]:
    if messages.headers or None in messages.keys or None in messages.values:
        return list(map(size_of, messages.keys, messages.values, messages.headers or repeat([])))
    fixed = RECORD_OVERHEAD + max(map(len, messages.keys), default=0)  # type: ignore[arg-type]
    return [len(value) + fixed for value in messages.values]  # type: ignore[arg-type]


def build(producer: AIOKafkaProducer, messages: Outgoing, limit: int) -> Iterator[Any]:
    """Batches of at most `limit` bytes. Each message must fit in one."""
    ends = list(accumulate(sizes_of(messages), initial=0))
    now = int(time.time() * 1000)
    keys, values = iter(messages.keys), iter(messages.values)
    headers = iter(messages.headers) if messages.headers else repeat([])
    done = 0
    while done < len(messages.values):
        count = max(1, bisect_right(ends, ends[done] + limit - BATCH_OVERHEAD) - 1 - done)
        batch = producer.create_batch()
        # The batch's own `append` is a Python wrapper that costs several times the compiled one.
        if not all(map(batch._builder.append, range(count), repeat(now), keys, values, headers)):
            raise OverflowError("A batch is larger than its producer allows")
        batch._relative_offset = count
        done += count
        yield batch
