"""A task's transactional producer."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Self

from aiokafka import TopicPartition
from aiokafka.errors import KafkaConnectionError
from aiokafka.structs import OffsetAndMetadata

from redraftd.config import Config
from redraftd.engine.messages import Outgoing
from redraftd.kafka import protocol
from redraftd.kafka.outputs import Writes, in_batches
from redraftd.kafka.security import async_connection
from redraftd.kafka.send_window import SendWindow
from redraftd.kafka.topics import WRITTEN, Layout, transactional_id

MARK = "redraft"  # on the group's offsets, to tell them from any that an operator has set
TRANSACTION_MS = 60_000  # a crash stalls readers for less: the task's next owner aborts what was left open
PATIENCE_SECONDS = 20  # for the start, and beyond a transaction's own timeout


class Writer:
    """Entering fences the task's earlier owners, and aborts any transaction that they left open."""

    def __init__(self, config: Config, layout: Layout, task: int | str, window: SendWindow) -> None:
        self._group, self.layout, self.window = config.name, layout, window
        self._producer = protocol.producer(
            **async_connection(config.kafka),
            transactional_id=transactional_id(config, task),
            transaction_timeout_ms=TRANSACTION_MS,
            request_timeout_ms=TRANSACTION_MS,
            metadata_max_age_ms=30_000,
        )
        self.client = protocol.Client(self._producer.client)
        self._sent_bytes = 0
        self.state_offsets: list[int] = []  # of the last transaction's records in the state topic

    async def __aenter__(self) -> Self:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                # Name the topics first: with none, the client would ask for all of the cluster's.
                known = self.client.follow(self.layout.names.values())
                await self._producer.start()
                await known
                for role in WRITTEN:
                    await self._producer.partitions_for(self.layout.names[role])
        except BaseException as error:
            await self.__aexit__()
            if isinstance(error, AssertionError):  # aiokafka's, when the cluster is still starting
                raise KafkaConnectionError("the cluster lists no broker") from None
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await protocol.stop(self._producer)

    async def commit(self, writes: Writes, offsets: Mapping[TopicPartition, int] = {}) -> int:
        """All or nothing. After an error nobody knows which, and this writer is of no more use.

        Returns the bytes written.
        """
        producer, before, self.state_offsets = self._producer, self._sent_bytes, []
        async with self._transaction():
            steps = [self._send(partition, messages) for partition, messages in writes.items()]
            if offsets:
                marked = {partition: OffsetAndMetadata(at, MARK) for partition, at in offsets.items()}
                steps.append(producer.send_offsets_to_transaction(marked, self._group))
            # aiokafka would commit although a batch had failed, so wait for each one first.
            await asyncio.gather(*steps)
            await producer.commit_transaction()
        self.window.count(self._sent_bytes - before)
        return self._sent_bytes - before

    async def write_aborted(self, partition: TopicPartition, messages: Outgoing) -> None:
        async with self._transaction():
            await self._send(partition, messages)
            await self._producer.abort_transaction()

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[None]:
        with self.window.transaction():
            async with asyncio.timeout(TRANSACTION_MS / 1000 + PATIENCE_SECONDS):
                await self._producer.begin_transaction()
                yield

    async def _send(self, partition: TopicPartition, messages: Outgoing) -> None:
        for batch in in_batches(messages, self.layout.message_bytes[partition.topic]):
            sent = await protocol.send(self._producer, partition, batch)
            self._sent_bytes += sent.size
            if partition.topic == self.layout.names["state"]:
                self.state_offsets += range(sent.offset, sent.offset + len(batch.values))
