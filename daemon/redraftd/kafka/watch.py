"""Asks Kafka once a second where the sources end: for readiness, lag, and how far labels have been read."""

import asyncio
import time
from collections.abc import Mapping

from aiokafka import AIOKafkaClient, TopicPartition, errors

from redraftd import logs
from redraftd.kafka import reads
from redraftd.kafka.app import App
from redraftd.kafka.reads import Offsets
from redraftd.kafka.runner import Runner
from redraftd.kafka.status import Status
from redraftd.kafka.topics import Layout

ANSWER_SECONDS = 5


class Watch:
    """A label reaches its task from the labels topic directly, or through the inbox from another task.

    So a task has every label that was in Kafka at time T when, in this order:

    1. the group has committed the whole labels topic as it stood at T, and with that every forward, and
    2. the task has received its inbox as it stood after that.
    """

    def __init__(
        self, client: AIOKafkaClient, app: App, layout: Layout, status: Status, runners: Mapping[int, Runner]
    ) -> None:
        self._client, self._app, self._layout, self._status, self._runners = (
            client,
            app,
            layout,
            status,
            runners,
        )
        self._sample: tuple[int, Offsets] | None = None  # T, and the labels topic's ends then
        self._committed: Offsets = {}
        self._forwarded_ms = 0  # the latest T that has passed step 1
        self._goals: dict[int, tuple[int, int]] = {}  # by task: T, and the inbox offset to reach

    async def run(self) -> None:
        while True:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    await self._look()
            except (errors.KafkaError, TimeoutError) as error:
                self._report(error)
            else:
                self._report(None)
                await self._check_group()
            for runner in self._runners.values():
                runner.tick()
            await asyncio.sleep(1)

    async def _look(self) -> None:
        now_ms, topic = int(time.time() * 1000), self._layout.names["labels"]
        if not await self._client.force_metadata_update():  # the topic may have grown
            raise errors.KafkaConnectionError("no broker answers")
        if not (numbers := self._client.cluster.partitions_for_topic(topic)):
            raise errors.UnknownTopicOrPartitionError(topic)
        labels = {TopicPartition(topic, number) for number in numbers}
        runners = {number: (self._runners[number], view) for number, view in self._status.running.items()}
        asked = labels.union(*(runner.wanted for runner, _ in runners.values()))
        ends = await reads.ends(self._client, asked)
        self._sample = self._sample or (now_ms, {partition: ends[partition] for partition in labels})
        for number, (runner, view) in runners.items():
            view.lag = {}
            for partition in asked.intersection(runner.wanted):
                source = self._layout.role_of(partition.topic)
                view.lag[source] = view.lag.get(source, 0) + max(
                    0, ends[partition] - runner.received[partition]
                )
            inbox = TopicPartition(self._layout.names["inbox"], number)
            time_ms, offset = self._goals.setdefault(number, (self._forwarded_ms, ends[inbox]))
            if runner.received[inbox] >= offset:
                view.labels_read_to_ms = time_ms
                del self._goals[number]

    async def _check_group(self) -> None:
        assert self._sample
        time_ms, ends = self._sample
        if behind := [
            partition for partition, end in ends.items() if self._committed.get(partition, 0) < end
        ]:
            try:
                known = await asyncio.wait_for(self._app.committed(behind), 1)
            except (errors.KafkaError, TimeoutError):
                return
            self._committed |= {partition: offset.offset for partition, offset in known.items()}
        if all(self._committed.get(partition, 0) >= end for partition, end in ends.items()):
            self._forwarded_ms, self._sample = time_ms, None

    def _report(self, error: Exception | None) -> None:
        status, where = self._status, ",".join(self._status.config.kafka.servers)
        if error and status.reachable:
            logs.error("unreachable", f"Cannot reach Kafka at {where} ({error!r}). Waiting for it.")
        elif not error and not status.reachable:
            logs.info("reachable", f"Kafka at {where} answers again.")
        if error and status.joining_since is not None:
            status.joining_since = time.monotonic()  # an outage is no reason to restart
        status.reachable = not error
