"""A task that moves between live workers is restored before it is given up."""

import asyncio
import gc
import json
from contextlib import contextmanager
from types import SimpleNamespace
from weakref import WeakSet

import pytest
from aiokafka import TopicPartition

from redraftd.config import parse
from redraftd.engine.routing.partitioner import partition_of
from redraftd.kafka.replica import Replica
from redraftd.kafka.slices import Slices
from redraftd.kafka.snapshots import Snapshotter, Turns
from redraftd.kafka.standby import Standby
from tests.kafka import toy
from tests.support.waiting import until

TASKS = 4
TENANTS = list({partition_of(name.encode(), TASKS): name for name in "abcdefghijklmnop"}.values())


def send(deployment, **fields):
    """A record for each task."""
    deployment.send([{"tenant": tenant, **fields} for tenant in TENANTS])


def snapshots(deployment):
    heads = (one for one in deployment.records("state") if one.key == b"head")
    return len({one.partition for one in heads if json.loads(one.value)["manifest"][0]})


def assert_each_counted_once(deployment, records):
    answers = deployment.read("predictions", records * TASKS)
    for tenant in TENANTS:
        assert [one["count"] for one in answers if one["tenant"] == tenant] == list(range(1, records + 1))


def test_a_standby_follows_the_journal_and_starts_again_after_a_snapshot(deploy, tmp_path):
    deployment, gate = deploy(topics={"tasks": TASKS}), tmp_path / "gate"
    gate.touch()
    send(deployment)
    old = deployment.start(command=toy.COMMAND).ready()
    new = deployment.start({"TOY_GATE": str(gate)}, toy.COMMAND)
    # The first task to move stays at the gate, so the second waits with its standby.
    until(lambda: len(new.logs("standby")) == 2 and new.logs("assigned")[-1]["tasks"])
    send(deployment, snapshot=True, ballast={"part": 1000})
    until(lambda: snapshots(deployment) == 3)
    send(deployment)
    deployment.read("predictions", 3 * TASKS - 2)
    gate.unlink()
    first, second = new.ready().logs("restored")
    send(deployment)

    assert_each_counted_once(deployment, 4)
    assert (first["snapshot_bytes"], first["journal_bytes"] > 0) == (0, True)
    assert (second["snapshot_bytes"] > 1000, second["journal_bytes"] > 0) == (True, True)
    assert not old.logs("task-dropped")
    new.kill()  # what it wrote must follow on from what the old owner did
    send(deployment)
    assert_each_counted_once(deployment, 5)


def test_other_code_gets_no_journal_and_nor_does_a_standby_that_failed(deploy):
    deployment = deploy(topics={"tasks": TASKS})
    send(deployment)
    old = deployment.start(command=toy.COMMAND).ready()
    deployment.read("predictions", TASKS)
    for partition in range(TASKS):  # only a snapshot can mend this
        deployment.send([None], "state", key=b"0", partition=partition)
    alike = deployment.start(command=toy.COMMAND).ready()
    old.stop()
    send(deployment)
    other = deployment.start({"TOY_CODE": "other"}, toy.COMMAND).ready()
    send(deployment)

    assert_each_counted_once(deployment, 3)
    assert len(alike.logs("standby-failed")) == TASKS
    assert not other.logs("standby")
    assert [log["journal_bytes"] for log in alike.logs("restored") + other.logs("restored")] == [0] * 6


class Blocks:
    """In place of a task. Like one, it refers to itself."""

    unpack = None

    def __init__(self):
        self.blocks, self.itself = [], self

    def replay(self, block):
        self.blocks.append(int(block))


def store(deployment, *blocks):
    """A state that is only a journal."""
    for number, block in enumerate(blocks):
        deployment.send([b"\1" + block], "state", key=b"%d" % number)
    head = {"version": 2, "deployment": deployment.name, "tasks": 1, "journal": [0, len(blocks)]}
    deployment.send([head], "state", key=b"head")


@contextmanager
def following(deployment, new_task):
    """Gives a standby, and a function that runs it until a condition holds."""

    async def start():
        partition = TopicPartition(deployment.topics["state"], 0)
        return Standby(deployment.config, partition, Replica(new_task, Slices()))

    with asyncio.Runner() as loop:
        yield loop.run(start()), lambda done: until(lambda: loop.run(asyncio.sleep(0.1)) or done())


def test_a_standby_that_failed_holds_no_memory(deploy):
    deployment, tasks = deploy(topics={"tasks": 1}), WeakSet()
    store(deployment, b"1", b"damaged")
    gc.disable()  # a worker seldom collects
    try:
        with following(deployment, lambda: tasks.add(task := Blocks()) or task) as (standby, run_until):
            run_until(standby.job.done)
            assert (standby.progress, [task.blocks for task in tasks]) == ("failed", [[]])
    finally:
        gc.enable()


def test_a_standby_keeps_nothing_that_the_partition_has_taken_back(deploy):
    deployment, tasks = deploy(topics={"tasks": 1}), []
    store(deployment, b"1", b"2")
    with following(deployment, lambda: tasks.append(Blocks()) or tasks[-1]) as (standby, run_until):
        run_until(lambda: standby.progress == "ready")
        store(deployment, b"1")  # as `redraft restore --rewind` does, while this worker is paused
        run_until(lambda: tasks[-1].blocks == [1])


@pytest.mark.parametrize(("assigned", "followed"), [({0, 1}, set()), ({0}, {0})])
def test_a_restore_or_a_standby_puts_a_snapshot_off_but_not_for_ever(assigned, followed):
    view = SimpleNamespace(task=SimpleNamespace(number=0, wants_snapshot=False))
    config = parse({"limits": {"replay_seconds": 1}})
    status = SimpleNamespace(config=config, running={0: view}, assigned=assigned, followed=followed)
    snapshots = Snapshotter(view, SimpleNamespace(journal_bytes=1), status, Turns(), None)
    for view.replay_seconds, is_due in (2, False), (5, True):
        assert snapshots.is_due() == is_due
