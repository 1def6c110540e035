"""Reading topics from the command line, in no consumer group."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.partitioner.default import murmur2

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.kafka import clients
from redraftd.kafka.topics import topic_names

Offsets = dict[TopicPartition, int]


class Reader:
    """Committed records of one topic."""

    def __init__(self, consumer: KafkaConsumer, topic: str) -> None:
        self._consumer, self.topic = consumer, topic
        numbers = sorted(consumer.partitions_for_topic(topic) or ())
        self.partitions = [TopicPartition(topic, number) for number in numbers]
        if not self.partitions:
            raise RedraftError(
                f"The topic {topic} is missing or hidden by ACLs. Has the daemon run with this --config?"
            )

    def home_first(self, key: bytes) -> list[TopicPartition]:
        """The key's partition, and then the others: it had another if the topic has grown."""
        home = (murmur2(key) & 0x7FFFFFFF) % len(self.partitions)
        return sorted(self.partitions, key=lambda partition: partition.partition != home)

    def ends(self) -> Offsets:
        return dict(self._consumer.end_offsets(self.partitions))

    def starts(self, since: int | None = None) -> Offsets:
        """The offsets of the first records, or of the first from a time on."""
        if since is None:
            return dict(self._consumer.beginning_offsets(self.partitions))
        ends = self.ends()
        found = self._consumer.offsets_for_times(dict.fromkeys(self.partitions, since))
        return {at: found[at].offset if found.get(at) else end for at, end in ends.items()}

    def batches(self, starts: Offsets, ends: Offsets | None = None) -> Iterator[list[Any]]:
        """Records of one partition at a time. With no `ends` it goes on for ever, and may give none."""
        consumer = self._consumer
        unread = [at for at, start in starts.items() if ends is None or start < ends[at]]
        if not unread:
            return
        consumer.assign(unread)
        for at in unread:
            consumer.seek(at, starts[at])
            consumer.resume(at)
        while unread:
            polled = consumer.poll(50 if ends else 500, max_records=5000)
            for at, records in polled.items():
                yield [record for record in records if ends is None or record.offset < ends[at]]
            if ends is None and not polled:
                yield []
            for at in [at for at in unread if ends and consumer.position(at) >= ends[at]]:
                unread.remove(at)
                consumer.pause(at)

    def keyed(self, key: bytes | None = None, since: int | None = None) -> Iterator[Any]:
        """What the topic holds now, or only the records with one key."""
        for batch in self.batches(self.starts(since), self.ends()):
            yield from (record for record in batch if key is None or record.key == key)


@contextmanager
def reader(config: Config, role: str) -> Iterator[Reader]:
    with clients.consumer(config, fetch_max_wait_ms=100, max_partition_fetch_bytes=4 << 20) as consumer:
        yield Reader(consumer, topic_names(config)[role])


def in_order(records: Iterable[Any]) -> list[Any]:
    """One key's records. Clocks may differ between workers, so time only orders whole partitions."""
    records, first = list(records), dict[int, int]()
    for record in records:
        first.setdefault(record.partition, record.timestamp)
    return sorted(records, key=lambda record: (first[record.partition], record.partition, record.offset))
