"""From a backup to one with another number of tasks. One old and one new task are in memory at a time."""

import gc
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from math import gcd
from typing import IO, assert_never

from redraft.errors import RedraftError
from redraftd.backup.file import Backup, BackupWriter, Kind
from redraftd.config import Config
from redraftd.engine.control import commands
from redraftd.engine.formats import Decoder
from redraftd.engine.routing import inbox
from redraftd.engine.routing.partitioner import Partitioner
from redraftd.engine.sharing.events import SHARED
from redraftd.engine.task import Task
from redraftd.kafka.registry import Registry, decode


async def resize(config: Config, backup: Backup, tasks: int, file: IO[bytes]) -> Backup:
    """Its header is the old one, whose offsets hold for any number of tasks."""
    writer, before = BackupWriter(file, backup.header), len(backup.header.heads)
    step = gcd(before, tasks)  # a hash's remainders by two numbers agree modulo their common divisor
    for number in range(tasks):
        new = Task(config, number, tasks)
        for source in range(number % step, before, step):
            new.inherit(_load(config, backup, source))
            gc.collect()  # a task's stores refer to each other
        for name, data in new.snapshot():
            assert data is not None, f"{name} was inherited without being marked as unsaved"
            writer.add(number, Kind.PART, data, name)
    router = _Router(config, tasks)
    for source in range(before):
        for entry in backup.entries(source, Kind.INBOX):
            for home, data in await router.route(entry.data, source % tasks):
                writer.add(home, Kind.INBOX, data)
    writer.finish()
    return Backup(file, "The resized backup")


def _load(config: Config, backup: Backup, number: int) -> Task:
    task = Task(config, number, len(backup.header.heads))
    for part in backup.entries(number, Kind.PART):
        task.load(part.name, part.data)
    for block in backup.entries(number, Kind.JOURNAL):
        task.replay(block.data)
    return task


class _Router:
    """Sends what was in flight straight to its new home. On a detour, later input could pass it."""

    def __init__(self, config: Config, tasks: int) -> None:
        self._homes, self._decoder = Partitioner(0, tasks), Decoder(config)
        self._registry = Registry(config.input.registry) if config.input.registry else None

    async def route(self, data: bytes, anywhere: int) -> list[tuple[int, bytes]]:
        """What cannot be read goes to the task `anywhere`, which makes a dead letter of it."""
        try:
            message = inbox.FORMAT.load(data)
        except RedraftError:
            return [(anywhere, data)]
        match message:
            case inbox.Forwarded():
                return list(self._split(message, await self._keys(message), anywhere))
            case inbox.Contribution():
                return [(self._homes[SHARED], data)]
            case inbox.Heard():
                return [(task, data) for task in range(self._homes.count)]
            case inbox.Question() | inbox.Answer() | inbox.Shared():  # a task that starts sends these again
                return []
            case inbox.BudgetReport() | inbox.BudgetGrant():  # the new tasks ask each other anew
                return []
            case inbox.Deleted():  # no new task has a journal to purge
                return []
        assert_never(message)

    async def _keys(self, block: inbox.Forwarded) -> dict[int, str]:
        """The name that decides each message's home, by its place."""
        keys: dict[int, str] = dict(enumerate(block.tenants or ()))
        if block.messages.source == "control":
            for place, value in enumerate(block.messages.values):
                with suppress(RedraftError):
                    keys[place] = commands.read(value).key
        elif not keys:
            decoded = await decode(self._decoder, self._registry, block.messages)
            keys = {place: name for place, name in zip(decoded.places, decoded.tenants, strict=True) if name}
        return keys

    def _split(
        self, block: inbox.Forwarded, keys: dict[int, str], anywhere: int
    ) -> Iterator[tuple[int, bytes]]:
        places = defaultdict(list)
        for place in range(len(block.messages.offsets)):
            places[self._homes[keys[place]] if place in keys else anywhere].append(place)
        for home, own in places.items():
            tenants = block.tenants and [block.tenants[place] for place in own]
            yield home, inbox.FORMAT.dump(inbox.Forwarded(block.messages.take(own), tenants))
