"""Makes a task of its stored state."""

import gc
import time
from collections.abc import Callable

from redraft.cores import all_cores
from redraftd.engine.task import Task
from redraftd.kafka.slices import Slices
from redraftd.kafka.state_format import Head, Part
from redraftd.kafka.stored_state import StoredState, Tail


class Replica:
    """A task as of a head, from which it can be brought to a later one."""

    def __init__(self, new_task: Callable[[], Task], slices: Slices) -> None:
        self._new_task, self._slices = new_task, slices
        self._begin()

    def _begin(self) -> None:
        self.task, self.parts = self._new_task(), dict[str, Part]()
        self.journal_bytes, self.replay_seconds = 0, 0.0
        self._head: Head | None = None

    def clear(self) -> None:
        self._begin()
        gc.collect()  # a task's stores refer to each other, and count against the worker's memory

    async def catch_up(self, tail: "Tail", head: Head | None) -> None:
        """After an error it must be cleared.

        After another snapshot it starts again. The owner's memory is laid out otherwise than a replay's, so
        their parts cannot be mixed.
        """
        if self._head and not (head and head.continues(self._head)):
            self.clear()
        if head is None:
            return
        stored = StoredState(tail, head.since(self._head) if self._head else head)
        async for name, data in stored.blocks():
            async with self._slices.one():
                if name:
                    self.task.load(name, data)
                else:
                    self._replay(data)
        self._head, self.parts = head, self.parts | stored.parts

    def _replay(self, block: bytes) -> None:
        began = time.process_time()
        with all_cores():
            self.task.replay(block)
        self.replay_seconds += time.process_time() - began
        self.journal_bytes += len(block)
