"""From a configuration to a running worker."""

import asyncio
import socket
from dataclasses import replace

from aiokafka import AIOKafkaClient, TopicPartition, errors

from redraft.errors import RedraftError
from redraftd import logs
from redraftd.kafka.failures import Unreachable, raise_if_fatal
from redraftd.kafka.protocol import Client
from redraftd.kafka.security import async_connection
from redraftd.kafka.status import Status
from redraftd.kafka.stored_state import Tail
from redraftd.kafka.topics import SOURCES, Layout, ensure_topics
from redraftd.kafka.worker import Worker

RETRIES = 10  # before a failure to start is worth a line


async def work(status: Status, port: int) -> None:
    """Wait for Kafka, then run until `status.stopping`. `port` is where this worker's HTTP server listens."""
    config, failures = status.config, 0
    while not status.stopping:
        client = Client(AIOKafkaClient(**async_connection(config.kafka), request_timeout_ms=10_000))
        try:
            layout = await asyncio.to_thread(ensure_topics, config)
            await client.connect()
            await client.follow(layout.names[role] for role in (*SOURCES, "state"))
            status.layout = replace(layout, tasks=await _tasks(client, layout, config.topics.tasks))
            await client.follow(layout.names[role] for role in SOURCES)
            status.url = config.http.url or _url(client, config.http.host, port)
            status.reachable = True
            logs.info("connected", f"Connected, with {status.layout.tasks} tasks.", name=config.name)
            await Worker(status, status.layout, client).run()
        except (Unreachable, errors.KafkaError) as error:
            if not isinstance(error, Unreachable):
                raise_if_fatal(error)
            if status.stopping:  # the worker had started
                raise RedraftError(f"The Kafka consumer failed: {error.__cause__ or error!r}") from None
            # A topic that was just created may need a moment to get its leaders.
            before, failures = failures, failures + (RETRIES if isinstance(error, Unreachable) else 1)
            if before < RETRIES <= failures:
                logs.error("unreachable", f"{str(error).rstrip('.')}. Waiting for Kafka.")
            status.reachable = False
            await asyncio.sleep(0.3 if failures < RETRIES else 1)
        finally:
            await client.close()


async def _tasks(client: Client, layout: Layout, configured: int | None) -> int:
    """The number that the state records, since the topic may have been given more partitions."""
    state, tasks = layout.names["state"], layout.tasks
    for number in range(layout.tasks):
        if head := await (await Tail.of(client, TopicPartition(state, number), stable=True)).head():
            head.require_finished()
            tasks = head.tasks
            break
    if configured not in (None, tasks):
        raise RedraftError(
            f"topics.tasks is {configured}, but {state} was made for {tasks} tasks. "
            "Remove the setting, or change the number with `redraft backup` and `redraft restore`."
        )
    for role in ("state", "inbox"):
        if layout.partitions[role] < tasks:
            raise RedraftError(
                f"{layout.names[role]} has {layout.partitions[role]} partitions, but {state} was made for "
                f"{tasks} tasks. It needs a partition for each."
            )
    return tasks


def _url(client: Client, host: str, port: int) -> str:
    """A server on every interface is known by the address from which it reaches Kafka."""
    if family := {"0.0.0.0": socket.AF_INET, "::": socket.AF_INET6}.get(host):
        broker = client.any_broker()
        try:
            with socket.socket(family, socket.SOCK_DGRAM) as route:
                route.connect(broker)  # sends nothing
                host = route.getsockname()[0]
        except OSError as error:
            raise RedraftError(f"No route from {host} to {broker[0]}: {error}. Set http.url.") from None
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
