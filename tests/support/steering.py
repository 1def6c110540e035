"""Giving a `Cluster` commands, and looking at what it stored."""

import json
import random

import msgspec

from redraft import storage
from redraftd.engine import views
from redraftd.engine.control import tenant_snapshot
from tests.support.cluster import record

HOUR = 3_600_000
REVWINN = {"kind": "revwinn", "rule": "a or b"}


def command(name, tenant="acme", **more):
    return {"command": name, "tenant": tenant, "who": "ada", "why": "a test", **more}


def order(cluster, name, tenant="acme", task=0, **more):
    """The command's outcome."""
    before = len(cluster.out["rules"])
    cluster.send("control", command(name, tenant, **more), task=task)
    (outcome,) = [entry for entry in cluster.out["rules"][before:] if "command" in entry]
    return outcome


def home(cluster, tenant="acme"):
    (task,) = [task for task in cluster.tasks if tenant in task.engine.tenants.numbers]
    return task, task.engine.tenants.numbers[tenant]


def detail(cluster, tenant="acme"):
    return views.detail(*home(cluster, tenant))


def exported(cluster, tenant="acme"):
    task, number = home(cluster, tenant)
    return json.loads(
        msgspec.json.encode(
            tenant_snapshot.export(task.engine.models, task.engine.join.history, number, task.config.limits)
        )
    )


def stream(seed, count, truth="ac", tenant="acme", labelled=True):
    """Simulated records, which are positive when any field in `truth` holds."""
    chance = random.Random(seed)
    rows = [{name: chance.random() < 0.25 for name in "abcdef"} for _ in range(count)]
    return [
        record(f"{seed}-{n}", any(map(row.get, truth)) if labelled else None, tenant, row)
        for n, row in enumerate(rows)
    ]


def verdicts(cluster, records):
    before = len(cluster.out["predictions"])
    cluster.send("instances", *records)
    return [(said["prediction"], said["probability"]) for said in cluster.out["predictions"][before:]]


def laid_bare(data):
    """A stored block, and everything that is compressed within it."""
    return data + _within(storage.unpack(data))


def _within(value):
    if isinstance(value, dict):
        return _within([*value, *value.values()])
    if isinstance(value, list | tuple):
        return b" ".join(map(_within, value))
    if isinstance(value, bytes) and storage.version_of(value):
        return laid_bare(value)
    return value if isinstance(value, bytes) else str(value).encode()
