"""Damaged commands and exported files give an outcome or a dead letter, and never stop a task."""

import base64
import json
import random
from contextlib import suppress

import msgspec
import pytest

from redraft.errors import RedraftError
from redraftd.engine.control import export
from tests.support.cluster import Cluster
from tests.support.steering import HOUR, REVWINN, command, exported, stream
from tests.support.waiting import FULL

ROUNDS = 20_000 if FULL else 600
ODD = [
    None,
    True,
    -1,
    0,
    1,
    2**53,
    2**63,
    10**30,
    1e308,
    -0.5,
    "",
    "a",
    "\0",
    "é" * 300,
    "AAAA",
    [],
    {},
    [[1]],
    {"a": 1},
]


def flipped(data, chance):
    at = chance.randrange(len(data) + 1)
    return data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.choice([0, 1, 1, 9]) :]


def mutated(value, chance):
    """With one part, at any depth, replaced or left out."""
    if not value or not isinstance(value, dict | list) or chance.random() < 0.05:
        return chance.choice(ODD)
    value = value.copy()
    at = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[at]
    else:
        value[at] = mutated(value[at], chance)
    return value


def survives(c):
    c.tick(HOUR)
    counts = {name: exported(c, name) for task in c.tasks for name in task.engine.tenants.numbers}
    c.restart()
    assert counts == {name: exported(c, name) for name in counts}


def test_damaged_commands():
    c, chance = Cluster(2, model=REVWINN), random.Random(0)
    letter = {"span": [0, 1], "topic": "t", "partition": 0, "offset": 0, "time": 0, "is_label": False}
    sound = [
        *(command(name, id="x") for name in ("freeze", "unfreeze", "reset", "delete")),
        command("set-rule", rule="a or x > 2", create=True),
        command("approve", revision=1),
        *(command("rollback", **{name: 1}, keep_waiting=True) for name in ("time", "revision", "checkpoint")),
        {
            "command": "replay",
            "who": "a",
            "why": "b",
            "log": "l",
            "letters": [letter | {"key": None, "value": "e30="}],
        },
        {"command": "part", "to": "acme", "id": "x", "index": 0, "count": 1, "data": "e30="},
    ]
    for n in range(ROUNDS):
        one = chance.choice(sound)
        value = (
            flipped(json.dumps(one).encode(), chance)
            if n % 3 == 0
            else json.dumps(mutated(one, chance)).encode()
        )
        c.out.clear()
        c.send("control", value, task=n % 2)
        assert c.out["rules"] or c.out["dead-letters"] or b'"part"' in value, value
        if n % 20 == 0:
            c.send("instances", *stream(n, 3))
    survives(c)


@pytest.mark.parametrize(
    "model",
    [REVWINN, {"kind": "naive-bayes"}, {"kind": "rule", "rule": "a"}],
    ids=lambda model: model["kind"],
)
def test_damaged_exports(model):
    c, chance = Cluster(model=model, challengers={"b": REVWINN}, checkpoints={"most": 2}), random.Random(0)
    c.send("instances", *stream(1, 200))
    file, statuses = exported(c), set()
    for n in range(ROUNDS // 2):
        with suppress(RedraftError):
            assert export.read(flipped(json.dumps(file).encode(), chance)).sha256 == file["sha256"]
        content = mutated(file["content"], chance)
        if n % 3 == 0:
            saved = flipped(base64.b64decode(file["content"]["models"]["model"]), chance)
            content = file["content"] | {
                "models": file["content"]["models"] | {"model": base64.b64encode(saved).decode()}
            }
        signed = file | {"content": content}
        with suppress(msgspec.ValidationError):  # a true checksum lets it reach the loader
            signed["sha256"] = export.Export.of(
                msgspec.json.decode(json.dumps(content), type=export.Content)
            ).sha256
        c.out.clear()
        c.send("control", command("import", "b", file=signed, replace=True))
        (said,) = c.out["rules"] + c.out["dead-letters"]
        statuses.add(said.get("status"))
        assert "Cannot make" not in said.get("reason", "")
        c.send("instances", *stream(n, 2, tenant="b"))
    assert statuses == {"applied", "refused", None}
    survives(c)
