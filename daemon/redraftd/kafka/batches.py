"""Fetched record batches, kept whole until a task is ready for their records."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord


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
