"""When a task takes a snapshot, and how it goes on with its records while that is written.

A task pauses only to copy its state. The copies are compressed on a thread, and go out between its commits.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from redraft.storage import Copied
from redraftd.kafka.changelog import TRANSACTION_BYTES, Changelog
from redraftd.kafka.status import Running, Status

JOURNAL_BYTES = 16 << 20  # a smaller journal is not worth a snapshot, unless it is slow to replay
REST = 4  # times a snapshot's CPU time until the worker's next, so that they take about a fifth of a core
PUT_OFF = 4  # times `limits.replay_seconds`, while a snapshot would hold up a restore or set a standby back
AHEAD = 3  # parts that the thread works on while an earlier one is sent

_THREAD = ThreadPoolExecutor(1, "snapshots")


@dataclass
class Turns:
    """A worker's tasks take snapshots one at a time, so that it holds the copies of only one."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    rests_until: float = -math.inf


class Snapshotter:
    """A failure in the background sets `wake`, and is raised by the next call."""

    def __init__(
        self, view: Running, changelog: Changelog, status: Status, turns: Turns, wake: asyncio.Event
    ):
        self._view, self._changelog, self._status = view, changelog, status
        self._turns, self._wake = turns, wake
        self._writing: asyncio.Task[None] | None = None
        self._last_turn: asyncio.Task[bool] | None = None
        self._cpu_seconds = 0.0

    def is_due(self) -> bool:
        view, journal, running = self._view, self._changelog.journal_bytes, self._status.running.values()
        if self._turns.lock.locked() or self._writing or self._last_turn:
            return False
        if view.task.wants_snapshot or (journal >= JOURNAL_BYTES and journal >= view.task.changed_bytes()):
            return True
        is_put_off = self._is_followed() or not self._status.assigned <= self._status.running.keys()
        limit = self._status.config.limits.replay_seconds * (PUT_OFF if is_put_off else 1)
        return (
            time.monotonic() >= self._turns.rests_until
            and sum(one.replay_seconds for one in running) >= limit
            and all(view.replay_seconds >= one.replay_seconds for one in running)
        )

    async def begin(self) -> None:
        """When one `is_due`, and all that the task has received is committed. Then it may receive more."""
        await self._turns.lock.acquire()  # which is free
        copied = asyncio.Event()
        self._writing = asyncio.create_task(self._write(copied))
        self._writing.add_done_callback(partial(self._ended, copied))
        await copied.wait()
        await self.keep_up()

    def queue_last(self) -> None:
        """For a task that is to be given up. It can run on until it `has_last_turn`."""
        if not self._last_turn:
            self._last_turn = asyncio.create_task(self._turns.lock.acquire())
            self._last_turn.add_done_callback(lambda _: self._wake.set())

    @property
    def has_last_turn(self) -> bool:
        return bool(self._last_turn and self._last_turn.done())

    async def take_last(self) -> None:
        """Leave no journal, since other code may replay it differently. A standby runs this code."""
        await self.finish()
        if (self._changelog.journal_bytes and not self._is_followed()) or self._view.task.wants_snapshot:
            await self._write(asyncio.Event())

    async def keep_up(self) -> None:
        """The journal since the copy is written again at the snapshot's end, so it must stay short."""
        if self._writing and (self._writing.done() or self._changelog.carried_bytes >= JOURNAL_BYTES):
            await self.finish()

    async def finish(self) -> None:
        if self._writing:
            await self._writing
            self._writing = None

    def abandon(self) -> None:
        if self._writing:
            self._writing.cancel()
        if self._last_turn and not self._last_turn.cancel():
            self._turns.lock.release()

    def _is_followed(self) -> bool:
        return self._view.task.number in self._status.followed

    def _ended(self, copied: asyncio.Event, _: object) -> None:
        self._turns.lock.release()
        copied.set()
        self._wake.set()

    async def _write(self, copied: asyncio.Event) -> None:
        began, self._cpu_seconds, self._view.replay_seconds = time.monotonic(), 0.0, 0.0
        busy_before = time.thread_time()
        await self._changelog.snapshot(self._parts(copied))
        seconds, busy = time.monotonic() - began, time.thread_time() - busy_before
        # In a backlog the records have had most of that time, which counts as rest. On a slow link it went
        # on the wire, which must leave as much for the records.
        self._turns.rests_until = time.monotonic() + max(REST * self._cpu_seconds, seconds) - busy
        self._status.meters.snapshots.observe(seconds)
        self._view.show_sizes(self._changelog.snapshot_bytes, self._changelog.journal_bytes)

    async def _parts(self, copied: asyncio.Event) -> AsyncIterator[tuple[str, bytes | None]]:
        """The copies may take half of the memory that the models leave free. Beyond that, the pause lasts."""
        models, held = self._status.memory.models, deque[tuple[str, Copied]]()
        room, began = max((models.limit - models.held) // 2, TRANSACTION_BYTES), time.thread_time()
        for name, part in self._view.task.copy_state():
            self._cpu_seconds += time.thread_time() - began
            if part is None:
                yield name, None
            else:
                held.append((name, part))
                room -= part.size
                await asyncio.sleep(0)
            while room < 0:
                name, part = held.popleft()
                room += part.size
                yield name, await self._dump(part)
            began = time.thread_time()
        copied.set()
        dumps = deque[tuple[str, asyncio.Future[bytes]]]()
        while held or dumps:
            while held and len(dumps) < AHEAD:
                name, part = held.popleft()
                dumps.append((name, self._dump(part)))
            name, dump = dumps.popleft()
            yield name, await dump

    def _dump(self, part: Copied) -> asyncio.Future[bytes]:
        def timed() -> bytes:
            began = time.thread_time()
            data = part.dump()
            self._cpu_seconds += time.thread_time() - began
            return data

        return asyncio.wrap_future(_THREAD.submit(timed))
