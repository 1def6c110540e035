"""The engines share the event loop with each other, and with the I/O."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SLICE_SECONDS = 0.02  # how long an engine may keep the event loop
RESTORES = 4  # at once. Each holds its journal and a few parts, and more would not keep a core any busier.
IO_TURNS = 8  # a request takes several turns of the loop


class Slices:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self.restores = asyncio.Semaphore(RESTORES)

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        """One slice of work at a time, with I/O in between."""
        async with self._lock:
            yield
            for _ in range(IO_TURNS):
                await asyncio.sleep(0)
