"""What a backup and a restore both ask of Kafka."""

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


@asynccontextmanager
async def connected(config: Config) -> AsyncIterator[Client]:
    """The deployment's topics must exist. A failure of Kafka's becomes one line."""
    client = Client(AIOKafkaClient(**async_connection(config.kafka)))
    try:
        await client.connect()
        await client.follow(topic_names(config).values())
        yield client
    except (errors.KafkaError, TimeoutError) as error:
        raise_if_fatal(error)
        raise RedraftError(f"Kafka failed: {cause_of(error)!r}. Run the command again.") from None
    finally:
        await client.close()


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
