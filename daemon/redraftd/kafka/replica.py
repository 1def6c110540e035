"""Makes a task of its stored state."""

import asyncio
import gc
import time
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext

from redraft.cores import all_cores
from redraftd import heap
from redraftd.engine.snapshot import Unpacked
from redraftd.engine.task import Task
from redraftd.kafka.slices import SLICE_SECONDS, Slices
from redraftd.kafka.state_format import Head, Part
from redraftd.kafka.stored_state import StoredState, Tail

PORTION_BYTES = 4 << 20  # that the thread unpacks while the event loop loads those before
SPARE_SHARE = 1 / 32  # of the worker's memory, the most that is faulted in ahead of a large state

_THREAD = ThreadPoolExecutor(1, "restores")

Portion = list[Unpacked | bytes]  # parts of the snapshot, and blocks of the journal as they are stored


class Replica:
    """A task as of a head, from which it can be brought to a later one."""

    def __init__(self, new_task: Callable[[], Task], slices: Slices, memory: int = 0) -> None:
        """`memory` is the worker's limit."""
        self._new_task, self._slices, self._memory = new_task, slices, memory
        self._begin()

    def _begin(self) -> None:
        self.task, self.parts = self._new_task(), dict[str, Part]()
        self.journal_bytes, self.replay_seconds = 0, 0.0
        self._head: Head | None = None

    def clear(self) -> None:
        self._begin()
        gc.collect()  # a task's stores refer to each other, and count against the worker's memory

    async def catch_up(self, tail: Tail, head: Head | None) -> None:
        """After an error it must be cleared.

        After another snapshot it starts again. The owner's memory is laid out otherwise than a replay's, so
        their parts cannot be mixed.
        """
        if self._head and not (head and head.continues(self._head)):
            self.clear()
        if head is None:
            return
        stored = StoredState(tail, head.since(self._head) if self._head else head)
        is_whole = not self._head and head.manifest[1] > 0
        async with self._slices.restores if is_whole else nullcontext():
            with all_cores():
                await self._load(stored)
        self._head, self.parts = head, self.parts | stored.parts

    async def _load(self, stored: StoredState) -> None:
        ahead, loaded = _THREAD.submit(_unpack, self.task.unpack, []), 0
        async for blocks in _in_portions(stored.blocks()):
            loaded += sum(len(data) for name, data in blocks if name)
            if min(loaded, self._memory * SPARE_SHARE) >= heap.SPARE_BYTES:
                _THREAD.submit(heap.fault_in_spare)
            ready, ahead = ahead, _THREAD.submit(_unpack, self.task.unpack, blocks)
            await self._take(ready)
        await self._take(ahead)

    async def _take(self, portion: Future[Portion]) -> None:
        left = deque(await asyncio.wrap_future(portion))
        while left:
            async with self._slices.one():
                until = time.perf_counter() + SLICE_SECONDS
                while left and time.perf_counter() < until:
                    if isinstance(block := left.popleft(), bytes):
                        self._replay(block)
                    else:
                        self.task.load_unpacked(block)

    def _replay(self, block: bytes) -> None:
        began = time.process_time()
        self.task.replay(block)
        self.replay_seconds += time.process_time() - began
        self.journal_bytes += len(block)


def _unpack(unpack: Callable[[str, bytes], Unpacked], blocks: list[tuple[str, bytes]]) -> Portion:
    """It holds no task, so one that is cleared meanwhile is freed at once."""
    return [unpack(name, data) if name else data for name, data in blocks]


async def _in_portions(blocks: AsyncIterable[tuple[str, bytes]]) -> AsyncIterator[list[tuple[str, bytes]]]:
    portion, size = [], 0
    async for name, data in blocks:
        portion.append((name, data))
        if (size := size + len(data)) >= PORTION_BYTES:
            yield portion
            portion, size = [], 0
    yield portion
