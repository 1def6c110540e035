"""A standby restores a task while its owner still runs it, so that taking it over is a short replay."""

import asyncio
import platform
import sys
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import distributions
from pathlib import Path

from aiokafka import AIOKafkaClient, TopicPartition

import redraft
import redraftd
from redraftd import logs
from redraftd.config import Config
from redraftd.kafka.assignor import Progress
from redraftd.kafka.protocol import Client
from redraftd.kafka.replica import Replica
from redraftd.kafka.security import async_connection
from redraftd.kafka.stored_state import Tail

# Each read is of what the owner wrote during the one before, so the third is short. In a backlog it may not
# be, and waiting longer would only keep the task from a worker that has time for it.
READS = 3
POLL_SECONDS = 0.25  # between later reads


def code_digest() -> str:
    """Workers with the same one replay a journal alike."""
    packages = sorted({f"{one.name} {one.version}" for one in distributions()})
    digest = sha256(repr((sys.version, platform.machine(), platform.libc_ver(), packages)).encode())
    for package in redraft, redraftd:
        for path in sorted(Path(*package.__path__).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Standby:
    """It only reads. A producer would fence the owner."""

    def __init__(self, config: Config, partition: TopicPartition, replica: Replica) -> None:
        self._config, self._partition, self._replica = config, partition, replica
        self.progress: Progress = "restoring"
        self._is_wanted = asyncio.Event()
        self.job = asyncio.create_task(self._run())

    async def finish(self) -> Replica:
        self._is_wanted.set()
        await self.job
        return self._replica

    async def _run(self) -> None:
        client = Client(AIOKafkaClient(**async_connection(self._config.kafka), request_timeout_ms=10_000))
        try:
            await client.connect()
            await client.follow([self._partition.topic])
            await self._follow(client)
        except Exception as error:  # the task's next owner meets it again, if it lasts
            self.progress, task = "failed", self._partition.partition
            message = f"Task {task} will pause for longer as it moves here. Its standby failed: {error!r}"
            logs.warning("standby-failed", message, task=task)
        except asyncio.CancelledError:
            self._replica.clear()
            raise
        finally:
            await client.close()
        if self.progress == "failed":  # only now, since the error's traceback held the task
            self._replica.clear()

    async def _follow(self, client: Client) -> None:
        reads = 0
        while not self._is_wanted.is_set():
            tail = await Tail.of(client, self._partition, stable=True)
            head = await tail.head()
            if head and head.staged:  # a snapshot is about to replace what it names
                await self._rest()
                continue
            await self._replica.catch_up(tail, head)
            if (reads := reads + 1) == READS:
                self.progress, task = "ready", self._partition.partition
                logs.info("standby", f"Ready to take over task {task}.", task=task)
            if reads >= READS:
                await self._rest()

    async def _rest(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_wanted.wait(), POLL_SECONDS)
