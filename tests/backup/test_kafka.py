"""`redraft backup` and `redraft restore` on Apache Kafka."""

import json
import stat
import threading
import time

import pytest

from redraft.errors import RedraftError
from redraftd.backup.file import Backup, Kind
from redraftd.cli.backup import backup
from redraftd.cli.restore import restore
from redraftd.kafka.changelog import Changelog
from tests.backup.simulated import MODEL, payments
from tests.kafka import toy
from tests.kafka.streams import assert_same, unbroken
from tests.support.cluster import DAY
from tests.support.waiting import FULL, until


def send(deployment, role, values, **placing):
    deployment.send(values, role, **placing)
    until(lambda: deployment.lag() == 0)


def unread(file):
    with file.open("rb") as opened:
        saved = Backup(opened, "")
        return sum(len(list(saved.entries(task, Kind.INBOX))) for task in range(len(saved.header.heads)))


def test_four_tasks_become_twelve(deploy, tmp_path, monkeypatch):
    count, start = 20_000 if FULL else 1500, int(1000 * time.time()) - DAY
    (first, labels), (second, more_labels) = (
        payments(1, count, start),
        payments(2, count, start + 1000 * count),
    )
    steps = [("instances", first), ("labels", labels[: count // 2] + more_labels[:50])]
    deployment, file = deploy(model=MODEL), tmp_path / "backup"
    worker = deployment.start().ready()
    for step in steps:
        send(deployment, *step)
    backup(file, config=deployment.path)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with pytest.raises(RedraftError, match="is running"):
        restore(file, config=deployment.path, tasks=12)
    worker.stop()
    with pytest.raises(RedraftError, match="other state than the backup"):
        restore(file, config=deployment.path, tasks=12)
    with pytest.raises(RedraftError, match="--overwrite"):
        backup(file, config=deployment.path)
    backup(file, config=deployment.path, overwrite=True)
    deployment.send(second[: count // 2])  # while no worker runs

    fill, filled = Changelog.fill, []

    async def interrupted(*arguments):
        if len(filled) == 2:
            raise TimeoutError
        filled.append(await fill(*arguments))
        return filled[-1]

    with monkeypatch.context() as patch, pytest.raises(RedraftError, match="again"):
        patch.setattr(Changelog, "fill", interrupted)
        restore(file, config=deployment.path, tasks=12)
    assert "has not finished" in deployment.start(command=toy.COMMAND).refusal()
    deployment.workers.pop()
    with pytest.raises(RedraftError, match="has not finished"):
        backup(file, config=deployment.path, overwrite=True)
    restore(file, config=deployment.path, tasks=12)

    worker = deployment.start().ready()
    assert worker.logs("assigned")[-1]["tasks"] == list(range(12))
    until(lambda: deployment.lag() == 0)
    later = [
        ("labels", labels[count // 2 :]),
        ("instances", second[count // 2 :]),
        ("labels", more_labels[50:]),
    ]
    for step in later:
        send(deployment, *step)
    expected = unbroken(deployment.config, [*steps, ("instances", second[: count // 2]), *later])
    assert len(expected["predictions"]) == len(expected["outcomes"]) == 2 * count
    assert any(one["revision"] for one in expected["predictions"])
    for sink in "predictions", "outcomes":
        assert_same(deployment.read(sink, 2 * count), expected[sink])
    assert not [log for log in worker.logs() if log["level"] == "error"]


def toys(start, count):
    return [{"tenant": f"t{number % 16}", "id": number} for number in range(start, start + count)]


def counted(deployment, count):
    """Each prediction has its tenant's count, and a hash of its records so far."""
    return {one["id"]: (one["count"], one["digest"]) for one in deployment.read("predictions", count)}


def test_a_backup_of_running_workers_holds_what_is_in_flight(deploy, tmp_path):
    """One task reads all records and forwards most, so a false cut would lose or repeat some."""
    original, done, sent = deploy(), threading.Event(), []
    original.start(command=toy.COMMAND).ready()

    def feed():
        while not done.wait(0.02):
            sent.extend(records := toys(len(sent), 20))
            original.send(records, partition=0)

    (feeder := threading.Thread(target=feed)).start()
    try:
        file = tmp_path / "backup"
        until(lambda: backup(file, config=original.path, overwrite=True) or unread(file))
        time.sleep(0.2)
    finally:
        done.set()
        feeder.join()
    copy = deploy(topics={"instances": original.topics["instances"]})
    restore(file, config=copy.path)
    copy.start(command=toy.COMMAND).ready()
    until(lambda: copy.lag() == 0)
    found, expected = counted(copy, 1), counted(original, len(sent))
    assert len(found) == len(copy.read("predictions")) and sent[-1]["id"] in found
    assert found == {id: expected[id] for id in found}

    shares_outputs = deploy(topics={"predictions": original.topics["predictions"]})
    with pytest.raises(RedraftError, match="output topics of its own"):
        restore(file, config=shares_outputs.path)
    elsewhere = deploy()
    elsewhere.send(toys(0, 1))
    with pytest.raises(RedraftError, match="--new-inputs"):
        restore(file, config=elsewhere.path)
    restore(file, config=elsewhere.path, new_inputs=True)


def test_lost_state_comes_back_only_if_outputs_may_repeat(deploy, tmp_path):
    deployment, file = deploy(), tmp_path / "backup"
    with pytest.raises(RedraftError, match="no deployment"):
        backup(file, config=deployment.path)
    assert not list(tmp_path.glob("backup*"))
    worker = deployment.start(command=toy.COMMAND).ready()
    send(deployment, "instances", toys(0, 100))
    backup(file, config=deployment.path)
    send(deployment, "instances", toys(100, 50))
    worker.stop()
    deployment.delete_records(
        "state",
    )
    with pytest.raises(RedraftError, match="holds no state"):
        backup(file, config=deployment.path, overwrite=True)
    with pytest.raises(RedraftError, match="second time"):
        restore(file, config=deployment.path)
    restore(file, config=deployment.path, rewind=True)
    restore(file, config=deployment.path)  # nothing has run since
    deployment.start(command=toy.COMMAND).ready()
    said = [json.dumps(one) for one in deployment.read("predictions", 200)]
    assert (len(said), len(set(said))) == (200, 150)
