"""A deployment that de5f195 ran goes on under today's code. It runs only with FULL_TESTS=1.

The release comes out of git's history. Set RELEASED_CODE to a folder to keep it, and its compiled kernels,
between runs.
"""

import json
import os
import random
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import pytest

from redraftd.cli.backup import backup
from redraftd.cli.restore import restore
from tests.released.files import assert_holds
from tests.support.cluster import Cluster
from tests.support.steering import command
from tests.support.waiting import FULL, until
from tests.support.worker import ROOT

pytestmark = pytest.mark.skipif(not FULL, reason="needs FULL_TESTS=1")

RELEASE = "de5f195"
TASKS, PORTION = 4, 1500
KINDS = ["rule", "revwinn", "rule", "naive-bayes"]
TENANTS = {f"tenant-{number}": KINDS[number % len(KINDS)] for number in range(24)}
PUNCTUAL = list(TENANTS)[:8]  # their labels all come within their records
SETTINGS = {
    "model": {"rule": "a or b"},
    "challengers": {"winnow": {"kind": "revwinn"}},
    "tenants": {name: {"model": {"kind": kind}} for name, kind in TENANTS.items()},
    "checkpoints": {"every": "2s", "most": 1000},  # so that there are many, and none is thinned out
    "topics": {"tasks": TASKS},
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The environment in which a worker runs the release."""
    folder = Path(os.environ.get("RELEASED_CODE") or tmp_path_factory.mktemp(RELEASE)).resolve()
    if not (folder / "daemon").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE, "models", "daemon"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    environment = {"PYTHONPATH": os.pathsep.join([str(folder / "models"), str(folder / "daemon")])}
    where = [sys.executable, "-c", "import redraft, redraftd; print(redraft.__file__, redraftd.__file__)"]
    assert subprocess.check_output(where, env=os.environ | environment, text=True).count(str(folder)) == 2
    return environment


class Traffic:
    """Simulated records, placed as librdkafka would, so that most have to be forwarded."""

    def __init__(self, deployment):
        self.deployment, self.chance = deployment, random.Random(0)
        self.partitions = {"instances": 7, "labels": 3}
        deployment.create_topics(**self.partitions)
        self.records, self.labels = [], {}  # as sent; the labels by id
        self.unlabelled, self.unsent = [], []  # labels of records that wait, and records whose labels do

    def send_portion(self):
        """New records, the records of the last portion's early labels, and half of the labels still due."""
        self.chance.shuffle(self.unlabelled)
        half = len(self.unlabelled) // 2
        labels, self.unlabelled = self.unlabelled[:half], self.unlabelled[half:]
        records, self.unsent = self.unsent, []
        first = len(self.records) + len(records)  # of the new ids
        for number in range(first, first + PORTION):
            tenant, id = self.chance.choice(list(TENANTS)), f"r{number}"
            features = {flag: self.chance.random() < 0.3 for flag in "abcdef"}
            record = {"tenant": tenant, "id": id, "features": features}
            label = {"tenant": tenant, "id": id, "label": features["a"] or features["c"]}
            draw = 0 if tenant in PUNCTUAL else self.chance.random()
            if draw < 0.4:
                records.append(record | label)
            elif draw < 0.5:
                labels.append(label)
                self.unsent.append(record)
            else:
                records.append(record)
                self.unlabelled.append(label if draw < 0.95 else {"id": id, "label": label["label"]})
        self.send(records, labels)

    def send_the_rest(self):
        self.send(self.unsent, self.unlabelled)
        self.unsent, self.unlabelled = [], []

    def send(self, records, labels):
        self.records += records
        self.labels |= {one["id"]: one["label"] for one in records + labels if "label" in one}
        for role, values in ("instances", records), ("labels", labels):
            for value in values:
                key = value.get("tenant", value["id"]).encode()
                partition = zlib.crc32(key) % self.partitions[role]
                topic = self.deployment.topics[role]
                self.deployment.producer.send(topic, json.dumps(value).encode(), key, partition=partition)
        self.deployment.producer.flush()

    def counts(self):
        """What each tenant's counts must come to."""
        counts = {name: {"records": 0, "labelled": 0, "expired": 0, "overflowed": 0} for name in TENANTS}
        for record in self.records:
            counts[record["tenant"]]["records"] += 1
            counts[record["tenant"]]["labelled"] += record["id"] in self.labels
        return counts


def get(worker, path):
    """The API's answer, once the tenant's task is running."""
    _, text = until(lambda: (answer := worker.request(f"/v1/tenants{path}"))[0] == 200 and answer, what=path)
    return json.loads(text)


def caught_up(traffic, worker):
    """Every tenant, once all that was sent is committed. Its counts must be right."""
    deployment, expected = traffic.deployment, traffic.counts()

    def committed():
        latest = {counts["tenant"]: counts for counts in deployment.read("mistakes")}
        return all(latest.get(name, {}).items() >= counts.items() for name, counts in expected.items())

    until(committed, what="the counts of records and labels")
    assert {one["tenant"] for one in get(worker, "")["tenants"]} == TENANTS.keys()
    tenants = {name: get(worker, f"/{name}") for name in TENANTS}
    assert_holds({name: tenant["counts"] for name, tenant in tenants.items()}, expected)
    return tenants


def roll_back(deployment, tenant, checkpoint):
    """The command's outcome."""
    deployment.send([command("rollback", tenant, id=tenant, checkpoint=checkpoint)], "control")
    (outcome,) = until(lambda: [said for said in deployment.read("rules") if said.get("id") == tenant])
    assert outcome["status"] == "applied", outcome
    return outcome


def tasks_of(worker):
    return next(reversed(worker.logs("assigned")), {"tasks": []})["tasks"]


def after_a_clean_stop(traffic, old):
    traffic.send_portion()
    old.stop()
    return traffic.deployment.start().ready()


def after_a_kill(traffic, old):
    traffic.send_portion()
    old.kill()
    new = traffic.deployment.start().ready()
    assert any(log["journal_bytes"] for log in new.logs("restored")), "It had no journal to replay"
    return new


def with_more_tasks(traffic, old):
    traffic.send_portion()
    old.stop()
    deployment, file = traffic.deployment, traffic.deployment.folder / "backup"
    deployment.configure(topics={"tasks": 3 * TASKS})
    backup(file, config=deployment.path)
    restore(file, config=deployment.path)
    new = deployment.start().ready()
    assert len(tasks_of(new)) == 3 * TASKS
    return new


def side_by_side(traffic, old):
    new = traffic.deployment.start()
    until(lambda: new.logs("connected"), 300)
    traffic.send_portion()
    until(lambda: len(tasks_of(old)) == len(tasks_of(new)) == TASKS // 2, what="an equal share of tasks")
    for worker in old, new:  # each answers for the other's tenants too
        traffic.send_portion()
        caught_up(traffic, worker.ready())
    traffic.send_portion()
    old.stop()
    return new


@pytest.mark.timeout(1200)  # both versions may have to compile their kernels
@pytest.mark.parametrize("upgrade", [after_a_clean_stop, after_a_kill, with_more_tasks, side_by_side])
def test_a_deployment_goes_on(deploy, released, upgrade):
    deployment = deploy(**SETTINGS)
    traffic = Traffic(deployment)
    traffic.send_portion()
    old = deployment.start(released).ready()
    caught_up(traffic, old)
    old.stop()  # which leaves a snapshot under the journal to come
    old = deployment.start(released).ready()
    traffic.send_portion()
    until(lambda: all(tenant["checkpoints"] for tenant in caught_up(traffic, old).values()))
    before = caught_up(traffic, old)
    traffic.send_portion()
    caught_up(traffic, old)  # so the checkpoints in `before` are committed

    new = upgrade(traffic, old)

    after = caught_up(traffic, new)
    assert traffic.unlabelled
    for counts in (tenant["counts"] for tenant in after.values()):  # a labelled one may wait for its turn
        assert counts["waiting"] >= counts["records"] - counts["labelled"]
    for name, tenant in before.items():
        held = [{key: one[key] for key in ("checkpoint", "time", "seq")} for one in tenant["checkpoints"]]
        assert_holds(after[name]["checkpoints"][: len(held)], held, f"{name}'s checkpoints")
    traffic.send_portion()
    traffic.send_the_rest()
    assert not any(tenant["counts"]["waiting"] for tenant in caught_up(traffic, new).values())
    for name in list(TENANTS)[-2:]:
        first = before[name]["checkpoints"][0]
        outcome = roll_back(deployment, name, first["checkpoint"])
        assert (outcome["to"]["seq"], outcome["revision"]) == (first["seq"], first["revision"])
    new.stop()

    predictions, outcomes = deployment.read("predictions"), deployment.read("outcomes")
    once = Counter(record["id"] for record in traffic.records)
    assert set(once.values()) == {1}
    assert Counter(said["id"] for said in predictions) == once
    assert Counter(said["id"] for said in predictions + outcomes if "label" in said) == once
    assert_unbroken(predictions, traffic.records)
    assert deployment.records("inbox") and not deployment.records("dead-letters")
    logs = [log for worker in deployment.workers for log in worker.logs()]
    assert not [log for log in logs if log["event"] in ("state-lost", "offsets-lost") or "trace" in log]


def assert_unbroken(predictions, records):
    """Where neither the order of labels nor the default kind has a say, the upgrade changed no prediction."""
    cluster = Cluster(**SETTINGS)
    for name in (name for name in PUNCTUAL if TENANTS[name] != "rule"):
        cluster.out.clear()
        cluster.send("instances", *(record for record in records if record["tenant"] == name))
        found = [said for said in predictions if said["tenant"] == name]
        keys = ("id", "seq", "prediction", "probability", "mistakes")
        assert_holds(
            found, [{key: said.get(key) for key in keys} for said in cluster.out["predictions"]], name
        )
