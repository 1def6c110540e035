"""Publishing a file's worth of instances or labels, a batch at a time."""

import asyncio
from collections.abc import Iterable
from typing import Literal

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.config.input import Input
from redraftd.engine.messages import Outgoing
from redraftd.kafka import protocol
from redraftd.kafka.outputs import by_key, in_batches
from redraftd.kafka.security import async_connection
from redraftd.kafka.topics import ensure_topics

PATIENCE_SECONDS = 60
Role = Literal["instances", "labels"]


def check_layout(config: Config, role: Role = "instances") -> None:
    """Refuse to write Redraft's own JSON where the daemon expects another layout."""
    section = "instances" if role == "instances" else "late_labels"
    if getattr(config.input, section) != getattr(Input(), section):
        raise RedraftError(
            f"This command writes Redraft's own JSON, but input.{section} has the daemon read another "
            "layout. Use a configuration without it, under another name."
        )


def publish(config: Config, role: Role, batches: Iterable[Outgoing]) -> str:
    """Write each message once and in order, on its key's partition. Returns the topic."""
    layout = ensure_topics(config, (role,))
    topic = layout.names[role]
    limit = min(layout.message_bytes.get(topic, 10**6), 10**6)
    asyncio.run(_publish(config, topic, layout.partitions[role], limit, batches))
    return topic


async def _publish(config: Config, topic: str, count: int, limit: int, batches: Iterable[Outgoing]) -> None:
    producer = protocol.producer(**async_connection(config.kafka))

    async def write(partition: TopicPartition, messages: Outgoing) -> None:
        for batch in in_batches(messages, limit):
            await protocol.send(producer, partition, batch)

    sent = 0
    try:
        await asyncio.wait_for(producer.start(), PATIENCE_SECONDS)
        await producer.partitions_for(topic)
        for messages in batches:
            writes = (write(place, part) for place, part in by_key(messages, topic, count).items())
            await asyncio.wait_for(asyncio.gather(*writes), PATIENCE_SECONDS)
            sent += len(messages.values)
    except (KafkaError, TimeoutError) as error:
        raise RedraftError(
            f"Cannot write to {topic}: {str(error) or 'the broker stopped answering'}. "
            f"The first {sent:,} messages were sent, and some later ones may have been."
        ) from None
    finally:
        await protocol.stop(producer)
