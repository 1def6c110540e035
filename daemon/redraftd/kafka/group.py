"""Membership of the consumer group. Faust's consumer keeps it, on a thread that the engines never hold up.

Faust's streams, tables and commits are never started: they work record by record, and its transactions can
hold state that is ahead of their offsets. Only this module imports Faust and Mode, whose versions are pinned.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread

from redraftd.config import Config
from redraftd.kafka.assignor import Assignor
from redraftd.kafka.protocol import resubscribe
from redraftd.kafka.security import async_connection

REBALANCE_MS = 60_000  # how long the group waits for a member to join again
HEARTBEAT_MS = 100  # a heartbeat is how a worker hears of a rebalance, for which a moving task waits
NEVER_SECONDS = 10**9  # for Faust's commit timer: the tasks' transactions commit the offsets


class Group:
    """The callbacks run on the event loop that made this. `on_assigned` is also given the generation."""

    def __init__(
        self,
        config: Config,
        topics: Iterable[str],
        assignor: Assignor,
        on_revoked: Callable[[], None],
        on_assigned: Callable[[set[TopicPartition], int], None],
    ) -> None:
        async def revoked(_: set[Any]) -> None:
            on_revoked()

        async def assigned(partitions: set[Any], generation: int) -> None:
            on_assigned({TopicPartition(*partition) for partition in partitions}, generation)

        self._topics = list(topics)
        options = async_connection(config.kafka) | {
            "group_id": config.name,
            "partition_assignment_strategy": [assignor],
            "enable_auto_commit": False,
            "session_timeout_ms": config.kafka.session_timeout_ms,
            "heartbeat_interval_ms": HEARTBEAT_MS,
            "rebalance_timeout_ms": REBALANCE_MS,
            "request_timeout_ms": REBALANCE_MS + 5000,  # a join is answered when the rebalance ends
            "max_poll_interval_ms": 2 * REBALANCE_MS,
            "metadata_max_age_ms": 5000,  # how soon a new partition is seen
        }
        loop = asyncio.get_running_loop()
        app = faust.App(config.name, broker="kafka://", broker_commit_interval=NEVER_SECONDS, loop=loop)
        self._consumer = _Consumer(
            options,
            app.transport,
            callback=app.topics.on_message,
            on_partitions_revoked=revoked,
            on_partitions_assigned=assigned,
            loop=loop,
        )

    async def start(self) -> None:
        await self._consumer.start()
        await self.join()

    async def join(self) -> None:
        """Ask for a fresh assignment."""
        await self._consumer.subscribe(self._topics)

    async def poll(self) -> None:
        """Raise the group's next error, if one comes soon. A worker that stops polling loses its place."""
        thread = self._consumer._thread
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(thread.poll(), thread.thread_loop))

    async def leave(self) -> None:
        await self._consumer.stop()


class _Consumer(driver.Consumer):  # type: ignore[misc]
    def __init__(self, options: dict[str, Any], *arguments: Any, **keywords: Any) -> None:
        self.options = options
        super().__init__(*arguments, **keywords)

    def _new_consumer_thread(self) -> "_ConsumerThread":
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon, Worker=_DaemonThread)


class _ConsumerThread(driver.AIOKafkaConsumerThread):  # type: ignore[misc]
    logger = driver.logger  # or it would log under this module's name

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(**self.consumer.options)

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        for partition in self._consumer.assignment():  # paused at a position, it is left alone
            self._consumer.seek(partition, 0)
            self._consumer.pause(partition)
        await super().on_partitions_assigned(assigned, generation_id)

    async def subscribe(self, topics: Iterable[str]) -> None:
        await self.call_thread(resubscribe, self._consumer, set(topics), self._rebalance_listener)

    async def poll(self) -> None:
        await self._consumer.getmany(timeout_ms=1000)


class _DaemonThread(WorkerThread):  # type: ignore[misc]
    """A thread that waits for a dead broker must not keep the process alive."""

    def start(self) -> None:
        self.daemon = True
        super().start()
