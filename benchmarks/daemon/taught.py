"""A deployment that starts with many full tenants, since teaching thousands through a broker takes long.

`ORIGINALS` tenants are taught without a broker, and every tenant starts as a copy of one of them, with its
recent and remembered records and its checkpoints. Each copy is stored, fetched and opened by itself, and a
copy lies too far from its original to compress any better.
"""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

import msgspec

from benchmarks.daemon.streams import Stream
from redraftd.config import Config
from redraftd.config.labels import milliseconds
from redraftd.engine.join.quotas import Quota
from redraftd.engine.messages import Messages
from redraftd.engine.task import Task, wall_clock
from redraftd.kafka.changelog import TRANSACTION_BYTES, Changelog
from redraftd.kafka.send_window import SendWindow
from redraftd.kafka.topics import Layout
from redraftd.kafka.writer import Writer

ORIGINALS = 64
BATCH = 2000


def store_taught(config: Config, layout: Layout, stream: Stream) -> None:
    """Write the state that `stream` would leave, with no journal."""
    originals = _teach(config, stream)
    for number in range(layout.tasks):
        task = Task(config, number, layout.tasks)
        names = [name for n in range(stream.tenants) if task.partitioner[name := f"tenant-{n}"] == number]
        for start in range(0, len(names), ORIGINALS):
            originals.engine.tenants.names[:] = (names[start : start + ORIGINALS] + [""] * ORIGINALS)[
                :ORIGINALS
            ]
            task.inherit(originals)
        asyncio.run(_store(config, layout, task))


def _teach(config: Config, stream: Stream) -> Task:
    """They get their part of the worker's room for checkpoints and remembered records."""
    budget, now = config.limits.budget, wall_clock()
    checkpoints = msgspec.structs.replace(
        config.checkpoints, bytes=budget.checkpoint_bytes * ORIGINALS // stream.tenants
    )
    task = Task(msgspec.structs.replace(config, checkpoints=checkpoints), 0, 1, clock=lambda: now)
    task.start()
    own = replace(stream, records=stream.records * ORIGINALS // stream.tenants, tenants=ORIGINALS)
    messages, quota = list(own.messages()), Quota(settled=budget.remembered // stream.tenants)
    for start in range(0, len(messages), BATCH):
        _, keys, values = map(list, zip(*messages[start : start + BATCH], strict=True))
        task.receive(Messages("instances", "", 0, [0] * len(keys), [now] * len(keys), keys, values))
        task.tick(now, now, quota)
        task.drain()
    while task.checkpoints.take_due(now + milliseconds(checkpoints.every)):
        pass
    return task


async def _store(config: Config, layout: Layout, task: Task) -> None:
    async def parts() -> AsyncIterator[tuple[str, bytes]]:
        for name, data in task.snapshot():
            yield name, data

    async with Writer(config, layout, task.number, SendWindow(TRANSACTION_BYTES)) as writer:
        await Changelog(writer, layout, config.name, task.number).fill(parts(), [], {})
