"""Spreading independent calls of a kernel over the cores, where a program has them to itself."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from redraft.compiled import Array

PARTS_PER_CORE = 4  # the parts differ in their work, and a thread that is done takes the next
_threads: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("threads", default=None)


@contextmanager
def all_cores() -> Iterator[None]:
    """Outside this context, as in a running task, everything runs on the caller's thread."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ThreadPoolExecutor(count, "cores") as threads:
        token = _threads.set((threads, count) if count > 1 else None)
        try:
            yield
        finally:
            _threads.reset(token)


def in_parts(function: Callable[[Array], None], items: Array) -> None:
    """Call a function, which must release the GIL, on slices that together are the `items`."""
    if (found := _threads.get()) is None or len(items) < 2:
        function(items)
    else:
        threads, count = found
        list(threads.map(function, np.array_split(items, min(len(items), PARTS_PER_CORE * count))))
