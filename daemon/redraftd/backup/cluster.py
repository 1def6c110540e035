"""What a backup and a restore both ask of Kafka."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaClient, errors

from redraft.errors import RedraftError
from redraftd.backup.file import Topic
from redraftd.config import Config
from redraftd.kafka import clients
from redraftd.kafka.failures import cause_of, raise_if_fatal
from redraftd.kafka.protocol import Client
from redraftd.kafka.security import async_connection
from redraftd.kafka.topics import topic_names
from redraftd.kafka.writer import PATIENCE_SECONDS


@asynccontextmanager
async def connected(config: Config) -> AsyncIterator[Client]:
    """The deployment's topics must exist. A failure of Kafka's becomes one line."""
    client = Client(AIOKafkaClient(**async_connection(config.kafka)))
    try:
        await client.connect()
        await client.follow(topic_names(config).values())
        await _await_leaders(config, client)
        yield client
    except (errors.KafkaError, TimeoutError) as error:
        raise_if_fatal(error)
        raise RedraftError(f"Kafka failed: {cause_of(error)!r}. Run the command again.") from None
    finally:
        await client.close()


async def _await_leaders(config: Config, client: Client) -> None:
    """A partition that was just made needs a moment."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            try:
                await client.ends(
                    at for name in topic_names(config).values() for at in client.partitions(name)
                )
                return
            except errors.KafkaError as error:
                if not error.retriable:
                    raise
            await asyncio.sleep(0.1)
            await client.refresh()


async def topics_now(config: Config, client: Client) -> dict[str, Topic]:
    """By role."""
    names = topic_names(config)
    with clients.admin(config) as admin:
        cluster = admin.describe_cluster()["cluster_id"]
        ids = {one["name"]: one.get("topic_id") for one in admin.describe_topics([*names.values()])}
    return {
        role: Topic(
            name, f"{cluster}/{name}/{ids[name]}", sum((await client.ends(client.partitions(name))).values())
        )
        for role, name in names.items()
    }
