"""Changing the number of tasks loses nothing that a task stores, and changes no output."""

import asyncio
import io
import json
from typing import get_args

import pytest

from redraft import storage
from redraft.errors import RedraftError
from redraftd.backup.file import Backup, BackupWriter, Header, Kind
from redraftd.backup.resize import resize
from redraftd.engine import snapshot
from redraftd.engine.messages import Messages
from redraftd.kafka.state_format import VERSION, Head
from tests.backup.simulated import MODEL, TENANTS, payments
from tests.kafka.streams import assert_same
from tests.support.cluster import DAY, START, Cluster, late
from tests.support.steering import HOUR, command, detail, exported, order

KEYS = {"model": MODEL, "challengers": {"rival": {"kind": "naive-bayes"}}, "labels": {"wait": "2d"}}
FIRST, SECOND = payments(1, 2400, START - DAY), payments(2, 600, START - DAY + 2_400_000)


def resized(run, tasks, unread=()):
    """Go on with so many tasks. `unread` are the forwards that were in flight, as a commit has them."""
    heads = [Head(VERSION, "test", len(run.tasks))] * len(run.tasks)
    writer = BackupWriter(file := io.BytesIO(), Header("test", run.now, {}, heads))
    for task, (parts, journal) in enumerate(zip(run.parts, run.journals, strict=True)):
        for name, data in parts.items():
            writer.add(task, Kind.PART, data, name)
        for block in journal:
            writer.add(task, Kind.JOURNAL, block)
    for task, values in unread:
        for value in values:
            writer.add(task, Kind.INBOX, value)
    writer.finish()
    new = asyncio.run(resize(run.config, Backup(file, "test"), tasks, io.BytesIO()))
    run.parts = [{one.name: one.data for one in new.entries(task, Kind.PART)} for task in range(tasks)]
    run.journals = [[] for _ in range(tasks)]
    return {task: [one.data for one in new.entries(task, Kind.INBOX)] for task in range(tasks)}


def lived(tasks, **keys):
    """A deployment with something in every store, partly in its snapshots and partly in its journals."""
    run = Cluster(tasks, **KEYS | keys)
    run.send("instances", *FIRST[0][:1800])
    run.send("labels", *FIRST[1][:1500])
    run.fit()
    run.tick(2 * HOUR)  # a round of checkpoints
    run.snapshot()
    run.send("instances", *FIRST[0][1800:])
    run.send("labels", *FIRST[1][1600:2000])  # they are counted, and wait for the frontier
    run.send("labels", *SECOND[1][:50], late(SECOND[1][50]["id"], True, None))  # early, and one tenantless
    order(run, "delete", TENANTS[0])
    order(run, "freeze", TENANTS[1], id="once")
    order(run, "set-rule", TENANTS[2], rule="amount > 100")
    run.send(
        "control", {"command": "part", "to": "shop-3", "id": "u", "index": 0, "count": 2, "data": "e30="}
    )
    return run


def go_on(run):
    run.send("instances", *SECOND[0])
    for _ in range(3):
        run.tick(5000)  # the tenantless label finds its record
    run.send("labels", *FIRST[1][1500:1600], *FIRST[1][2000:2200], *SECOND[1][51:400])
    assert order(run, "freeze", TENANTS[1], id="once")["status"] == "repeated"
    assert order(run, "rollback", TENANTS[4], checkpoint=1)["status"] == "applied"
    run.send("instances", *FIRST[0][-20:])  # repeats
    run.tick(3 * DAY)
    run.send("instances", *payments(3, 200, run.now - HOUR)[0])
    return run


@pytest.mark.parametrize(("before", "after"), [(4, 12), (3, 2)])
def test_outputs_are_those_of_an_unbroken_run(before, after):
    unbroken, run = go_on(lived(before)), lived(before)
    resized(run, after)
    run.restart()
    go_on(run)
    assert len(run.tasks) == after and not run.out["dead-letters"]
    assert any(one["revision"] for one in run.out["predictions"])
    for sink in "predictions", "outcomes", "rules":
        assert_same(run.out[sink], unbroken.out[sink], without=())
    for tenant in TENANTS:
        assert run.counts(tenant) == unbroken.counts(tenant)
        assert exported(run, tenant) == exported(unbroken, tenant)


def differences(before, after, path=()):
    if isinstance(before, dict) and isinstance(after, dict):
        return [one for key in before for one in differences(before[key], after.get(key), (*path, key))]
    return [path] * (before != after)


def test_every_part_of_a_snapshot_is_carried():
    """A new store needs an `inherit` method, a place in `Snapshots`, and some content from `lived`."""
    run = lived(1, sharing=True, model=MODEL | {"budget": "30%"}, tenants={TENANTS[5]: {"budget": "5%"}})
    run.send("instances", *payments(4, 1, START, TENANTS[:1])[0])  # into the deleted one's row, so none moves
    run.snapshot()
    before = {name: storage.unpack(data) for name, data in run.parts[0].items()}
    assert {part["type"] for part in before.values()} >= {
        part.__struct_config__.tag for part in get_args(snapshot.Part)
    }
    tenants = before["tenants/0"]["tenants"]
    assert None not in before["head"].values()
    assert [field for field in tenants[0] if all(one[field] is None for one in tenants)] == []
    resized(run, 1)
    after = {name: storage.unpack(data) for name, data in run.parts[0].items()}
    for parts in before, after:  # these are packed anew, and the test above shows that they are whole
        for kind in "index", "features", "history":
            assert [parts.pop(name) for name in list(parts) if parts[name]["type"] == kind]
        del parts["head"]["clocks"]
        for column in "first", "last", "passed", "slots":
            del parts["tenants/0"]["table"][column]
    assert differences(before, after) == []


def test_what_was_in_flight_goes_straight_to_its_new_home_in_order():
    unbroken, run = lived(4), lived(4)
    sent = [("instances", SECOND[0]), ("labels", SECOND[1][51:]), ("control", [command("freeze", "shop-5")])]
    for source, values in sent:
        unbroken.send(source, *values)
        run._deliver(0, source, [json.dumps(value).encode() for value in values])
    commit = run.tasks[0].drain()
    run.journals[0].append(commit.journal)
    for sink in "predictions", "outcomes", "rules":
        run.out[sink] += map(json.loads, commit.outputs[sink].values if sink in commit.outputs else ())
    inboxes = resized(run, 5, [*commit.forwards.items(), (1, [b"not ours"])])
    run.restart()
    for task, values in zip(run.tasks, inboxes.values(), strict=True):
        zeros = [0] * len(values)
        task.receive(Messages("inbox", "inbox", task.number, zeros, zeros, [b""] * len(values), values))
        assert not any(
            b"Forwarded" in str(storage.unpack(one)).encode()
            for sent in task.outbox.forwards.values()
            for one in sent
        )
    run.commit()
    assert [letter["value"] for letter in run.out["dead-letters"]] == [b"not ours"]
    for sink in "predictions", "outcomes", "rules":
        assert_same(run.out[sink], unbroken.out[sink])
    assert detail(run, "shop-5")["frozen"]


def test_the_shared_model_goes_on():
    unbroken, run = lived(4, sharing=True), lived(4, sharing=True)
    resized(run, 7)
    run.restart()
    for one in unbroken, run:
        one.send("instances", *payments(5, 100, START, ["new", *TENANTS])[0])
        one.tick()
    assert run.out["predictions"][-1]["shared_version"] > 0
    assert_same(run.out["predictions"], unbroken.out["predictions"])
    seen = [
        [task.engine.owner.state.seen for task in one.tasks if task.engine.owner.state.seen]
        for one in (unbroken, run)
    ]
    assert seen[0] == seen[1] and len(seen[0]) == 1


def test_tasks_with_different_settings_are_not_merged():
    run = Cluster(2, model={"kind": "revwinn", "rule": "a"})
    run.journals[1] = Cluster(2, model={"kind": "revwinn", "rule": "b"}).journals[1]
    with pytest.raises(RedraftError, match="different configurations"):
        resized(run, 1)
