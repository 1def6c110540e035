"""What Redraft needs of aiokafka below its documented interface, which is why its version is pinned.

Its consumer makes an object for each record, so fetches and the requests around them are sent from here.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.client import CoordinationType
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.structs import OffsetAndMetadata

from redraftd.engine.messages import Outgoing
from redraftd.kafka.batches import Fetched, committed

Offsets = dict[TopicPartition, int]
PARTITION_BYTES = 4 << 20  # of a fetch: enough that the request's own cost does not count
RESPONSE_BYTES = 4 * PARTITION_BYTES
CHUNK_BYTES = 500_000  # the most in a record of the state: half of what a topic accepts by default
THROTTLED_BYTES = 64 << 10  # the least that a fetch shrinks to under a quota
_LATEST, _EARLIEST = -1, -2
_UNCOMMITTED, _COMMITTED = 0, 1
_FETCHES = "fetches"  # have a connection of their own, since a broker answers each one's requests in turn


class Wanted(NamedTuple):
    offset: int
    size: int  # in bytes; the first batch of a response comes whole even if it is larger


class Sent(NamedTuple):
    offset: int  # of a batch's first record, or -1 if the broker took it for a repeat
    size: int


class Client:
    """Single requests. Each may raise a `KafkaError`, and none is tried again."""

    def __init__(self, client: AIOKafkaClient) -> None:
        self._client = client
        self._response_bytes = RESPONSE_BYTES

    async def connect(self) -> None:
        await self._client.bootstrap()

    def follow(self, topics: Iterable[str]) -> Awaitable[object]:
        """Keep metadata for these alone. It can be awaited."""
        return self._client.set_topics(list(topics))  # type: ignore[no-any-return]

    async def close(self) -> None:
        await self._client.close()

    async def refresh(self) -> None:
        if not await self._client.force_metadata_update():
            raise errors.KafkaConnectionError("no broker answers")

    def any_broker(self) -> tuple[str, int]:
        broker = next(iter(self._client.cluster.brokers()))
        return broker.host, broker.port

    def partitions(self, topic: str) -> list[TopicPartition]:
        if not (numbers := self._client.cluster.partitions_for_topic(topic)):
            raise errors.UnknownTopicOrPartitionError(topic)
        return [TopicPartition(topic, number) for number in numbers]

    def leader(self, partition: TopicPartition) -> int:
        leader: int | None = self._client.cluster.leader_for_partition(partition)
        if leader is None or leader < 0:
            raise errors.LeaderNotAvailableError(partition)
        return leader

    async def starts(self, partitions: Iterable[TopicPartition]) -> Offsets:
        return await self._list_offsets(partitions, _EARLIEST, _UNCOMMITTED)

    async def ends(self, partitions: Iterable[TopicPartition], stable: bool = False) -> Offsets:
        """High watermarks, or if `stable` the offsets at which open transactions begin."""
        return await self._list_offsets(partitions, _LATEST, _COMMITTED if stable else _UNCOMMITTED)

    async def group_offsets(
        self, group: str, partitions: Iterable[TopicPartition]
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        coordinator = await self._client.coordinator_lookup(CoordinationType.GROUP, group)
        request = OffsetFetchRequest(group, _by_topic((at, at.partition) for at in partitions))
        response = await self._client.send(coordinator, request)
        _check(response.error_code, group)
        known = {}
        for at, (offset, metadata, code) in _answers(response).items():
            _check(code, at)
            if offset >= 0:
                known[at] = OffsetAndMetadata(offset, metadata)
        return known

    async def fetch(
        self, leader: int, wanted: Mapping[TopicPartition, Wanted], seconds: float, aborted_too: bool = False
    ) -> dict[TopicPartition, Fetched | errors.KafkaError]:
        """It waits up to `seconds` for records. Past a quota it waits as told, and returns nothing."""
        asked = [(at, (at.partition, *place)) for at, place in wanted.items()]
        random.shuffle(asked)  # the broker fills its response in order
        isolation = _UNCOMMITTED if aborted_too else _COMMITTED
        request = FetchRequest(int(1000 * seconds), 1, self._response_bytes, isolation, _by_topic(asked))
        response = await self._client.send(leader, request, group=_FETCHES)
        # A broker withholds the whole of a response that would pass the quota, so ask for less.
        if response.throttle_time_ms:
            self._response_bytes = max(THROTTLED_BYTES, self._response_bytes // 4)
            await asyncio.sleep(response.throttle_time_ms / 1000)
        else:
            self._response_bytes = min(RESPONSE_BYTES, self._response_bytes * 5 // 4)
        found = {}
        for at, (code, _, stable, _, aborted, *_, data) in _answers(response).items():
            try:
                _check(code, at)
                found[at] = committed(at, wanted[at].offset, stable, aborted or (), data or b"")
            except errors.KafkaError as error:
                found[at] = error
        return found

    async def records(
        self, partition: TopicPartition, start: int, end: int, aborted_too: bool = False
    ) -> AsyncIterator[tuple[int, bytes | None, bytes | None]]:
        """Committed offsets, keys and values. A range may end in a marker or a gap, so go by position."""
        while start < end:
            fetched = await self.read(partition, start, end, aborted_too)
            for offset, key, value in fetched:
                if offset < end:
                    yield offset, key, value
            start = fetched.resumes_at

    async def read(
        self, partition: TopicPartition, start: int, end: int, aborted_too: bool = False
    ) -> Fetched:
        """One fetch of a range. It may stop short of the end, or pass it."""
        wanted = {partition: Wanted(start, min(PARTITION_BYTES, (end - start) * CHUNK_BYTES))}
        found = await self.fetch(self.leader(partition), wanted, 0.5, aborted_too)
        fetched = found.get(partition, Fetched(partition, start, start))
        if not isinstance(fetched, Fetched):
            raise fetched
        return fetched

    async def _list_offsets(
        self, partitions: Iterable[TopicPartition], which: int, isolation: int
    ) -> Offsets:
        asked = defaultdict(list)
        for at in partitions:
            asked[self.leader(at)].append((at, (at.partition, which)))
        requests = (self._client.send(to, OffsetRequest(-1, isolation, _by_topic(asked[to]))) for to in asked)
        offsets = {}
        for response in await asyncio.gather(*requests):
            for at, (code, _, offset) in _answers(response).items():
                _check(code, at)
                offsets[at] = offset
        return offsets


def _by_topic(entries: Iterable[tuple[TopicPartition, Any]]) -> list[tuple[str, list[Any]]]:
    topics = defaultdict(list)
    for partition, entry in entries:
        topics[partition.topic].append(entry)
    return list(topics.items())


def _answers(response: Any) -> dict[TopicPartition, Any]:
    return {TopicPartition(topic, one[0]): one[1:] for topic, answers in response.topics for one in answers}


def _check(code: int, subject: object) -> None:
    if code:
        raise errors.for_code(code)(subject)


def producer(**options: Any) -> AIOKafkaProducer:
    """One for `send`, whose caller sizes the batches."""
    return AIOKafkaProducer(**options, enable_idempotence=True, max_batch_size=1 << 30, retry_backoff_ms=20)


async def send(producer: AIOKafkaProducer, partition: TopicPartition, messages: Outgoing) -> Sent:
    """Deliver one batch. No other may be on its way to the partition."""
    batch, now = producer.create_batch(), int(time.time() * 1000)
    for key, value, headers in zip(
        messages.keys, messages.values, messages.headers or repeat([]), strict=False
    ):
        batch.append(timestamp=now, key=key, value=value, headers=headers)
    sequences = producer._txn_manager
    if sequences.sequence_number(partition) < 0:  # after 2**31 records, when Kafka expects a wrap to 0
        sequences.increment_sequence_number(partition, 2**31)
    placed = await (await producer.send_batch(batch, partition.topic, partition=partition.partition))
    return Sent(placed.offset, batch.size())


async def stop(producer: AIOKafkaProducer) -> None:
    """After a failure, the producer's own `stop` would wait for ever for its batches."""
    with suppress(Exception):
        await asyncio.wait_for(producer.stop(), 0.5)
    sender = producer._sender.sender_task
    while sender and sender.cancel():
        await asyncio.wait([sender], timeout=0.1)
    await producer.client.close()


async def try_to_connect(bootstrap_servers: list[str], **options: Any) -> None:
    """Raise the reason why the first broker cannot be used, which the clients only log."""
    host, port, _ = collect_hosts(bootstrap_servers)[0]
    await (await create_conn(host, port, **options)).close()


def resubscribe(consumer: AIOKafkaConsumer, topics: set[str], listener: Any) -> None:
    """Subscribing alone ends the consumer with an AssertionError, if it is looking for its coordinator."""
    consumer._coordinator.request_rejoin()
    consumer.subscribe(topics=topics, listener=listener)
