"""Longest job first, which ends within 4/3 − 1/(3m) of the best time on m processors (Graham, 1969)."""

from heapq import heapreplace
from typing import Annotated, Any

import msgspec

from redraft.structures._items import Item, ItemOptions, Items, listed


class Scheduling(Items):
    """Shares jobs among processors so that the last ends early.

    >>> jobs = Scheduling(processors=2).learn_many([3, 7, 5]) + Scheduling(processors=2).learn_many([1])
    >>> [[job.size for job in queue] for queue in jobs.schedule()], jobs.makespan()
    ([[7.0, 1.0], [5.0, 3.0]], 8.0)
    """

    kind = "scheduling"

    class Options(ItemOptions, frozen=True):
        processors: Annotated[int, msgspec.Meta(ge=1, le=10**6, description="How many run at once.")] = 2

    def schedule(self) -> list[list[Item]]:
        """The jobs of each processor."""
        queues: list[list[Item]] = [[] for _ in range(self.options.processors)]
        loads = [(0.0, number) for number in range(len(queues))]  # a heap
        for job in self.items():
            load, number = loads[0]
            queues[number].append(job)
            heapreplace(loads, (load + job.size, number))
        return queues

    def makespan(self) -> float:
        """When the last job ends."""
        return max(sum((job.size for job in queue), 0.0) for queue in self.schedule())

    def results(self) -> list[dict[str, Any]]:
        return [{"processor": number} | listed(jobs) for number, jobs in enumerate(self.schedule())]

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"makespan": self.makespan()}
