"""A worker: runs the tasks that the consumer group gives it, and keeps them fed."""

import asyncio
import gc
import math
import time
from contextlib import suppress

from aiokafka import TopicPartition, errors
from msgspec.structs import replace

from redraft.errors import RedraftError
from redraftd import logs
from redraftd.kafka.assignor import Assignor, Claim
from redraftd.kafka.failures import Unreachable, cause_of, raise_if_fatal
from redraftd.kafka.fetcher import Fetcher
from redraftd.kafka.group import Group
from redraftd.kafka.protocol import Client
from redraftd.kafka.registry import Registry
from redraftd.kafka.runner import IN_FLIGHT, Host, Runner
from redraftd.kafka.send_window import SendWindow
from redraftd.kafka.standby import Standby, code_digest
from redraftd.kafka.state_format import VERSION
from redraftd.kafka.status import Status
from redraftd.kafka.topics import SOURCES, Layout, ensure_topics
from redraftd.kafka.watermarks import Watermarks

LEAVE_SECONDS = 5  # after which the group finds out by the session's timeout
HANDOVER_SECONDS = 15  # then all go at once, so that half of Kubernetes' default grace period is left
STANDBY_SECONDS = 10  # more, if each task has a standby, and so needs no time for a snapshot


class Worker:
    def __init__(self, status: Status, layout: Layout, client: Client) -> None:
        self._status, self._layout, self._client = status, layout, client
        self._assignor = Assignor(
            Claim(
                status.url, version=VERSION, topics=layout.names, task_count=layout.tasks, code=code_digest()
            )
        )
        sources = [layout.names[source] for source in SOURCES]
        self._group = Group(status.config, sources, self._assignor, self._on_revoked, self._on_assigned)
        self._runners: dict[int, Runner] = {}
        self._standbys: dict[int, Standby] = {}
        registry = status.config.input.registry
        window = SendWindow(status.config.limits.budget.in_flight_bytes // IN_FLIGHT)
        self._host = Host(status, layout, Registry(registry) if registry else None, window)
        self._generation = -1
        self._may_rejoin = self._ready = False
        self._failures, self._failed_at = 0, 0.0
        self._leave_at = math.inf

    async def run(self) -> None:
        """Until `status.stopping`."""
        status, fetcher = self._status, Fetcher(self._client, self._layout, self._status)
        watermarks = Watermarks(self._client, self._layout, status, self._runners)
        await self._group.start()
        jobs = [asyncio.create_task(job) for job in (watermarks.run(), self._poll_group())]
        try:
            while not status.stopping or self._is_handing_over():
                status.polled_at = time.monotonic()
                for job in jobs:
                    if job.done():
                        job.result()
                buffers = {n: one.buffer for n, one in self._runners.items()}
                await fetcher.fill(buffers, [one.job for one in self._runners.values()])
                await self._tend()
        finally:
            status.stopping, self._leave_at = True, -math.inf
            fetcher.stop()
            self._stand_by([])
            await self._retire_all()
            for job in jobs:
                job.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._group.leave(), LEAVE_SECONDS)

    def _is_handing_over(self) -> bool:
        """A worker that must stop runs on, while the others take its tasks in turn."""
        status = self._status
        self._leave_at = min(self._leave_at, time.monotonic() + HANDOVER_SECONDS)
        has_peers = bool(status.followed) or any(url not in (None, status.url) for url in status.owners)
        return bool(self._runners) and has_peers and status.reachable and not self._is_overdue()

    def _is_overdue(self) -> bool:
        are_followed = self._runners.keys() <= self._status.followed
        return time.monotonic() > self._leave_at + STANDBY_SECONDS * are_followed

    async def _poll_group(self) -> None:
        while True:
            try:
                await self._group.poll()
            except errors.KafkaError as error:
                raise_if_fatal(error)
                if "Unexpected error during" in str(error):  # aiokafka's coordinator has ended
                    raise
                logs.warning("group-failed", f"The consumer group failed, and will be asked again: {error!r}")
                await asyncio.sleep(1)

    def _on_revoked(self) -> None:
        """Tasks run on through a rebalance. If another worker takes one, its transactions fence ours."""
        self._may_rejoin = False
        self._status.joining_since = time.monotonic()

    def _on_assigned(self, partitions: set[TopicPartition], generation: int) -> None:
        status, share = self._status, self._assignor.share
        status.followed = frozenset(share.followed)
        if self._assignor.sent.leaving and not share.relieved:
            self._leave_at = -math.inf
        if self._is_overdue() or share.refusal:
            return
        status.assigned, status.owners, status.joining_since = frozenset(share.tasks), share.owners, None
        status.has_settled |= None not in share.owners if share.settled is None else share.settled
        status.meters.rebalances.inc()
        logs.info(
            "assigned", f"Assigned {len(share.tasks)} of {self._layout.tasks} tasks.", tasks=share.tasks
        )
        for number, runner in self._runners.items():
            if number not in status.assigned and not runner.retiring:
                runner.retire()
        for number in share.tasks:
            # Only here does a producer start. On an old assignment, it would fence the rightful owner.
            if number not in self._runners:
                self._runners[number] = Runner(number, self._host, self._standbys.pop(number, None))
            self._runners[number].assign(
                {p for p in partitions if p.partition % self._layout.tasks == number}
            )
        self._stand_by(share.standbys)
        self._generation, self._may_rejoin = generation, True
        self._claim()

    def _stand_by(self, tasks: list[int]) -> None:
        for number in self._standbys.keys() - tasks:
            self._standbys.pop(number).job.cancel()
        for number in tasks - self._standbys.keys():
            partition = TopicPartition(self._layout.names["state"], number)
            self._standbys[number] = Standby(self._status.config, partition, self._host.replica(number))

    def _claim(self) -> None:
        running = self._status.running
        idle = tuple(number for number, one in self._runners.items() if one.retiring or number not in running)
        self._assignor.claim = replace(
            self._assignor.claim,
            held=tuple(self._runners),
            generation=self._generation,
            idle=idle,
            leaving=self._status.stopping,
            standbys={number: standby.progress for number, standby in self._standbys.items()},
        )

    def _needs_assignment(self) -> bool:
        """To let go of tasks, to start one that has failed, or to say what is restored or must go."""
        share, claim, sent = self._assignor.share, self._assignor.claim, self._assignor.sent
        has_news = not claim.idle and set(sent.held) - set(sent.idle) != set(claim.held)
        has_news |= any(now not in ("restoring", sent.standbys.get(n)) for n, now in claim.standbys.items())
        is_missing = not self._status.assigned <= self._runners.keys()
        is_leaving = claim.leaving and not sent.leaving
        return share.releasing or is_missing or is_leaving or (share.settled is False and has_news)

    async def _tend(self) -> None:
        """Clear away tasks that have ended, and ask for a fresh assignment if one is needed."""
        status = self._status
        if refusal := self._assignor.share.refusal:
            raise RedraftError(
                f'A running deployment with other topics has the name "{status.config.name}": {refusal}. '
                "Give this one another name. To change a deployment's topics, stop all of its workers first."
            )
        ended = [number for number, runner in self._runners.items() if runner.job.done()]
        if any([self._failed(self._runners.pop(number)) for number in ended]):  # noqa: C419 - pops them all
            self._failures = self._failures + 1 if time.monotonic() - self._failed_at < 60 else 0
            self._failed_at = time.monotonic()
            await self._reread_limits()
        self._claim()
        needed = self._needs_assignment()
        rested = time.monotonic() - self._failed_at >= min(30, 2**self._failures - 1)
        if needed and rested and self._may_rejoin and not any(one.retiring for one in self._runners.values()):
            self._may_rejoin = False
            await self._group.join()
        if ended:
            gc.collect()
        was_ready, self._ready = self._ready, not status.why_not_ready()
        if self._ready and not was_ready:
            logs.info("ready", "Ready.", url=status.url, tasks=sorted(status.running))

    def _failed(self, runner: Runner) -> bool:
        error = None if runner.job.cancelled() else runner.job.exception()
        if error is None:
            logs.info("released", f"Released task {runner.number}.", task=runner.number)
            return False
        raise_if_fatal(error)
        self._status.meters.failures.inc()
        message = f"Dropped task {runner.number}, which goes on from its last commit: {cause_of(error)!r}"
        if isinstance(error, errors.KafkaError | TimeoutError):
            logs.warning("task-dropped", message, task=runner.number)
        else:
            logs.error("task-dropped", message, trace=error, task=runner.number)
        return True

    async def _reread_limits(self) -> None:
        """A topic's max.message.bytes may have been lowered."""
        if self._status.reachable:
            with suppress(Unreachable):
                fresh = await asyncio.to_thread(ensure_topics, self._status.config)
                self._layout.message_bytes.update(fresh.message_bytes)

    async def _retire_all(self) -> None:
        for runner in self._runners.values():
            runner.retire()
        self._claim()
        jobs = [runner.job for runner in self._runners.values()]
        while jobs and (await asyncio.wait(jobs, timeout=1))[1]:
            if not self._status.reachable:
                for job in jobs:
                    job.cancel()
        for runner in self._runners.values():
            with suppress(RedraftError):
                self._failed(runner)
