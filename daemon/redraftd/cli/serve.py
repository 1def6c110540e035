"""`redraft serve`."""

import asyncio
import gc
import os
import signal
from pathlib import Path

from redraftd import heap, logs
from redraftd.config import load
from redraftd.engine.warm_up import warm_up
from redraftd.kafka import batches
from redraftd.kafka.start import work
from redraftd.kafka.status import Status
from redraftd.web import listening


def serve(*, config: Path | None = None, verbose: bool = False) -> None:
    """Run the daemon, until SIGTERM or Ctrl-C.

    Parameters
    ----------
    config
        The YAML file. Variables such as REDRAFT_KAFKA__BOOTSTRAP_SERVERS override it.
    verbose
        Also log the Kafka clients' own warnings.
    """
    status = Status(load(config))
    logs.configure(verbose)
    heap.tune()
    asyncio.run(_serve(status))
    logs.info("stopped", "Stopped.")


async def _serve(status: Status) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(_stop, status))
    async with listening(status) as port:
        notice = loop.call_later(
            5, logs.info, "compiling", "Compiling the models, which is needed only once."
        )
        await asyncio.to_thread(warm_up, status.config)
        await asyncio.to_thread(batches.warm_up)
        notice.cancel()
        tune_gc()
        await work(status, port)


def tune_gc() -> None:
    """A batch makes thousands of short-lived objects and no cycles, so look for cycles seldom."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 100)


def _stop(status: Status) -> None:
    logs.info("stopping", "Stopping.")
    if status.layout is None or status.stopping:
        # There is nothing to save, or this is the second signal. Neither waits for a compiler or a broker.
        os._exit(int(status.stopping))
    status.stopping = True
