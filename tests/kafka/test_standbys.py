"""A task that moves between live workers is restored before it is given up."""

import json

from redraftd.engine.routing.partitioner import partition_of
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
