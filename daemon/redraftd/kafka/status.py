"""What a worker shows of itself to the HTTP routes. Read it on the event loop, and change nothing."""

import collections
import time
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry, Counter, Histogram

from redraftd.config import Config
from redraftd.engine.memory import WorkerMemory
from redraftd.engine.metrics.deltas import Key
from redraftd.engine.routing.partitioner import partition_of
from redraftd.engine.task import Task
from redraftd.kafka.topics import SINKS, SOURCES, Layout

STUCK_SECONDS = 60
UNASSIGNED_SECONDS = 180  # longer than any rebalance
_QUICK = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_SLOW = (0.1, 0.5, 1, 5, 15, 60, 300)


class Meters:
    """The host's counters and histograms. Add collectors to `registry`, and serve it."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.departed = collections.Counter[Key]()  # what tasks had `counted` when they left this worker
        self.consumed = self._counter("messages_consumed", "Messages read and committed.", source=SOURCES)
        self.produced = self._counter("messages_produced", "Messages committed.", topic=(*SINKS, "inbox"))
        self.lost = self._counter("offsets_lost", "Offsets that Kafka deleted unread.", source=SOURCES)
        self.states_lost = self._counter("states_lost", "Tasks that found their state gone.")
        self.rebalances = self._counter("rebalances", "Assignments received from the consumer group.")
        self.failures = self._counter("task_failures", "Tasks dropped after an error or being fenced.")
        self.commits = self._histogram("commit", "Time that a transaction took.", _QUICK)
        self.latency = self._histogram(
            "latency",
            "From the timestamp of a commit's oldest instance to the commit.",
            (*_QUICK[2:], 60, 600),
        )
        self.restores = self._histogram("restore", "Time to fence and restore a task.", _SLOW)
        self.snapshots = self._histogram("snapshot", "Time to write a task's snapshot.", _SLOW)

    def _counter(self, name: str, about: str, **label: tuple[str, ...]) -> Counter:
        counter = Counter(f"redraft_{name}", about, list(label), registry=self.registry)
        for values in label.values():
            for value in values:
                counter.labels(value)  # so that a rate sees the first increase
        return counter

    def _histogram(self, name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"redraft_{name}_seconds", about, buckets=buckets, registry=self.registry)


@dataclass
class Running:
    """A task that is restored. Its engine is ahead of Kafka by the transaction in flight."""

    task: Task
    lag: dict[str, int] = field(default_factory=dict)  # offsets not yet read, by source
    snapshot_bytes: int = 0
    journal_bytes: int = 0
    labels_read_to_ms: int = 0
    replay_seconds: float = 0.0  # the engine's time on what is in the journal

    def show_sizes(self, snapshot: int, journal: int) -> None:
        self.snapshot_bytes, self.journal_bytes = snapshot, journal


@dataclass
class Status:
    config: Config
    meters: Meters = field(default_factory=Meters)
    layout: Layout | None = None  # None until Kafka has answered
    url: str = ""  # this worker's
    owners: list[str | None] = field(default_factory=list)  # each task's worker's URL; None while it moves
    assigned: frozenset[int] = frozenset()
    followed: frozenset[int] = frozenset()  # those of its tasks for which another worker has a standby
    running: dict[int, Running] = field(default_factory=dict)
    has_settled: bool = False  # since this worker joined, every task of the group has been in service
    reachable: bool = False
    stopping: bool = False
    polled_at: float | None = None  # the monotonic clock, at the processing loop's last turn
    joining_since: float | None = None

    def __post_init__(self) -> None:
        self.memory = WorkerMemory(self.config.limits.budget)

    def task_of(self, tenant: str) -> int | None:
        """The tenant's task: look in `running`, and failing that ask its URL in `owners`."""
        return partition_of(tenant.encode(), len(self.owners)) if self.owners else None

    def why_not_alive(self) -> str | None:
        """A fault that a restart would cure. An outage of Kafka is none, nor is a long restore."""
        now = time.monotonic()
        if self.stopping:
            return None
        if self.polled_at is not None and now - self.polled_at > STUCK_SECONDS:
            return "The processing loop is stuck."
        if self.joining_since is not None and now - self.joining_since > UNASSIGNED_SECONDS:
            return "Kafka answers, but the consumer group has given no assignment."
        return None

    def why_not_ready(self) -> str | None:
        if self.stopping:
            return "Stopping."
        if not self.reachable:
            return "Kafka has not answered."
        if not self.owners:
            return "Joining the consumer group."
        if waiting := self.assigned - self.running.keys():
            return f"Restored {len(self.assigned) - len(waiting)} of {len(self.assigned)} tasks."
        if not self.has_settled:  # or a rollout would stop the next worker too soon
            return "Waiting until every task of the group is in service."
        return self.why_not_alive()
