"""Reading a whole topic as columns, which is far quicker than a consumer's object for each record."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack

from aiokafka import AIOKafkaClient, TopicPartition, errors

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.kafka import browse
from redraftd.kafka.batches import Fetched, Records
from redraftd.kafka.failures import cause_of, raise_if_fatal
from redraftd.kafka.protocol import PARTITION_BYTES, Client, Wanted
from redraftd.kafka.security import async_connection


def scan(
    config: Config, role: str, key: bytes, since: int | None
) -> Iterator[tuple[TopicPartition, Records]]:
    """The committed records of every key, from a time on. The partition of `key` comes first."""
    with browse.reader(config, role) as reader:
        starts, ends = reader.starts(since), reader.ends()
        spans = {TopicPartition(*at): (starts[at], ends[at]) for at in reader.home_first(key)}

    async def made() -> Client:
        return Client(AIOKafkaClient(**async_connection(config.kafka)))

    with asyncio.Runner() as loop, ExitStack() as stack:
        client = loop.run(made())
        stack.callback(lambda: loop.run(client.close()))
        try:
            loop.run(_connect(client, reader.topic))
            for at, (start, end) in spans.items():
                while start < end:
                    wanted = {at: Wanted(start, PARTITION_BYTES)}
                    for fetched in loop.run(client.fetch(client.leader(at), wanted, 0.5)).values():
                        if not isinstance(fetched, Fetched):
                            raise fetched
                        yield from ((at, records) for records in fetched.pieces())
                        start = fetched.resumes_at
        except errors.KafkaError as error:
            raise_if_fatal(error)
            raise RedraftError(f"Kafka failed: {cause_of(error)!r}. Try again.") from None


async def _connect(client: Client, topic: str) -> None:
    await client.connect()
    await client.follow([topic])
