"""Reading back what a changelog wrote."""

import asyncio
import random

from redraftd.kafka import protocol
from redraftd.kafka.changelog import TRANSACTION_BYTES, Changelog
from redraftd.kafka.replica import Replica
from redraftd.kafka.send_window import SendWindow
from redraftd.kafka.slices import Slices
from redraftd.kafka.stored_state import StoredState, Tail
from redraftd.kafka.writer import Writer

MB = 1_000_000


def writer_of(deployment):
    return Writer(deployment.config, deployment.create_topics(), 0, SendWindow(TRANSACTION_BYTES))


async def write(deployment, *snapshots):
    """With a commit before each part, as in a running task. The last of those is the journal."""

    async def parts(snapshot):
        for name, data in snapshot.items():
            await changelog.commit({}, name.encode(), {}, {})
            yield name, data

    async with writer_of(deployment) as writer:
        changelog = Changelog(writer, writer.layout, deployment.name, 0)
        for snapshot in snapshots:
            await changelog.snapshot(parts(snapshot))


async def read(deployment):
    async with writer_of(deployment) as writer:
        tail = await Tail.of(writer.client, deployment.partitions("state")[0])
        return sorted([block async for block in StoredState(tail, await tail.head()).blocks()])


def test_a_restore_passes_over_what_compaction_has_yet_to_remove(deploy, monkeypatch):
    deployment, noise = deploy(topics={"tasks": 1}), random.Random(0).randbytes
    old, new = noise(MB), noise(MB)
    asyncio.run(write(deployment, {"old": old, "new": noise(30 * MB)}, {"old": None, "new": new}))
    fetched, committed = [], protocol.committed
    monkeypatch.setattr(protocol, "committed", lambda *all: fetched.append(len(all[-1])) or committed(*all))

    assert asyncio.run(read(deployment)) == [("", b"new"), ("", b"old"), ("new", new), ("old", old)]
    assert sum(fetched) < 15 * MB  # half of what was replaced


def test_parts_are_found_in_a_copy_of_the_topic_that_has_other_offsets(deploy):
    original, copy = deploy(topics={"tasks": 1}), deploy(topics={"tasks": 1})
    parts = {f"part{number}": bytes([number]) * (number * 300_000) for number in range(5)}
    asyncio.run(write(original, parts))
    for record in original.records("state")[1:]:  # so there are no markers either
        copy.send([record.value], "state", key=record.key)

    assert [block for block in asyncio.run(read(copy)) if block[0]] == sorted(parts.items())


def test_a_worker_holds_the_parts_of_only_a_few_restores_at_once(deploy, monkeypatch):
    monkeypatch.setattr("redraftd.kafka.replica.PORTION_BYTES", 1)
    deployment, loading, most = deploy(topics={"tasks": 1}), set(), []
    asyncio.run(write(deployment, {"first": b"data", "second": b"data"}))

    class Task:
        unpack = staticmethod(lambda name, data: name)

        def load_unpacked(self, part):
            loading.add(self)
            most.append(len(loading))

        def replay(self, block):
            pass

    async def restore(client, replica):
        tail = await Tail.of(client, deployment.partitions("state")[0])
        await replica.catch_up(tail, await tail.head())
        loading.remove(replica.task)

    async def restore_all():
        async with writer_of(deployment) as writer:
            slices = Slices()
            await asyncio.gather(*(restore(writer.client, Replica(Task, slices)) for _ in range(12)))

    asyncio.run(restore_all())
    assert len(most) == 24
    assert max(most) <= 4
