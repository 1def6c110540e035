"""Fills the tasks' fetch buffers, with one request in flight to each broker."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from aiokafka import TopicPartition, errors

from redraftd import logs
from redraftd.kafka.batches import Fetched
from redraftd.kafka.failures import raise_if_fatal
from redraftd.kafka.fetch_buffer import FetchBuffer, to_fetch
from redraftd.kafka.protocol import Client, Wanted
from redraftd.kafka.status import Status
from redraftd.kafka.topics import Layout

IDLE_SECONDS = 0.25  # how long a broker may wait for records,
BUSY_SECONDS = 0.05  # or less if a partition that was left out may soon be wanted
RETRY_SECONDS = 0.5


class Fetcher:
    def __init__(self, client: Client, layout: Layout, status: Status) -> None:
        self._client, self._layout, self._status = client, layout, status
        # A fetch that begins just short of this can add half as much again.
        self._buffer_bytes = status.config.limits.budget.fetch_bytes * 2 // 3
        self._requests: dict[int, asyncio.Task[None]] = {}  # by broker
        self._retry_at: dict[TopicPartition, float] = {}

    async def fill(self, buffers: Mapping[int, FetchBuffer], others: list[asyncio.Task[None]]) -> None:
        """Ask each broker that is free for what the tasks want.

        It returns when one is free again, or when one of the `others` ends.
        """
        wanted = to_fetch(buffers.values(), self._layout, self._is_crowded, self._buffer_bytes)
        now = time.monotonic()
        by_leader: dict[int, dict[TopicPartition, Wanted]] = defaultdict(dict)
        for partition in wanted:
            if self._retry_at.get(partition, 0) <= now:
                with suppress(errors.LeaderNotAvailableError):
                    by_leader[self._client.leader(partition)][partition] = wanted[partition]
        is_all = len(wanted) == sum(len(buffer.wanted) for buffer in buffers.values())
        seconds = IDLE_SECONDS if is_all else BUSY_SECONDS
        for leader in by_leader.keys() - self._requests.keys():
            self._requests[leader] = asyncio.create_task(
                self._fetch(leader, by_leader[leader], seconds, buffers)
            )
        if not self._requests:
            await asyncio.sleep(BUSY_SECONDS)
            return
        await asyncio.wait(
            [*self._requests.values(), *others], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
        for leader in [leader for leader, request in self._requests.items() if request.done()]:
            self._requests.pop(leader).result()

    def stop(self) -> None:
        for request in self._requests.values():
            request.cancel()

    def _is_crowded(self) -> bool:
        """Half leaves room for the labels that are on their way."""
        return sum(view.task.early_label_share() for view in self._status.running.values()) > 0.5

    async def _fetch(
        self,
        leader: int,
        wanted: dict[TopicPartition, Wanted],
        seconds: float,
        buffers: Mapping[int, FetchBuffer],
    ) -> None:
        began, arrived = time.monotonic(), []
        try:
            found = await self._client.fetch(leader, wanted, seconds)
        except errors.KafkaError as error:
            found = dict.fromkeys(wanted, error)
        for partition, fetched in found.items():
            buffer = buffers[partition.partition % self._layout.tasks]
            if not isinstance(fetched, Fetched):
                await self._recover(partition, wanted[partition].offset, fetched, buffer)
            elif buffer.offer(fetched):
                arrived.append(fetched)
        if arrived and not any(fetched.end < fetched.stable for fetched in arrived):
            # A transaction costs the same however few its records are, so let some gather.
            await asyncio.sleep(
                began + self._status.config.kafka.commit_interval_ms / 1000 - time.monotonic()
            )

    async def _recover(
        self, partition: TopicPartition, offset: int, error: Exception, buffer: FetchBuffer
    ) -> None:
        """A leader that moves or is gone is the watermarks' to notice: they refresh the metadata."""
        raise_if_fatal(error)
        self._retry_at[partition] = time.monotonic() + RETRY_SECONDS
        if isinstance(error, errors.OffsetOutOfRangeError):
            with suppress(errors.KafkaError):  # the next fetch fails in the same way
                await self._skip_lost(partition, offset, buffer)
        elif not getattr(error, "retriable", False):
            logs.warning("fetch-failed", f"Fetching failed, and will be tried again: {error!r}")

    async def _skip_lost(self, partition: TopicPartition, offset: int, buffer: FetchBuffer) -> None:
        if offset < (start := (await self._client.starts([partition]))[partition]):
            problem = f"Kafka deleted {start - offset} offsets before they were read"
        elif offset > (await self._client.ends([partition]))[partition]:
            problem = f"The log ends before the stored offset {offset}, so it was recreated or cut short"
        else:
            return
        if buffer.offer(Fetched(partition, offset, start)):
            lost = max(0, start - offset)
            self._status.meters.lost.labels(self._layout.role_of(partition.topic)).inc(lost)
            message = f"{partition.topic}, partition {partition.partition}: {problem}. Reading from {start}."
            logs.error("offsets-lost", message, **partition._asdict(), count=lost)
