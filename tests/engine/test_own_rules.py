"""Tenants with rules of their own run together, and each fares exactly as it does alone."""

import numpy as np
import pytest

from tests.support.cluster import Cluster, late, record

RULES = {
    "default": "a > 0.5",
    "moved": "a > 0.7",
    "other": "b > 0.6 or c > 0.9",
    "long": " or ".join(f"a > 0.{n} and b < 0.{9 - n} and c > 0.{n}" for n in range(1, 9)),
    "words": 'code == "x" or code in ["7", "8"]',
    "numbers": "code > 7",  # which alone refuses the code "x"
    "formula": "a / b > 2",
    "same-formula": "a / b > 3 or c > 0.9",
    "pattern": 'code matches "^x"',
}


def batches(seed):
    draw, names = np.random.default_rng(seed), list(RULES)
    for batch in range(8):
        records, labels = [], []
        for number in range(400):
            features = dict(zip("abc", draw.random(3).round(2).tolist(), strict=True))
            features["code"] = str(draw.choice(["x", "7", "9", "n/a"], p=[0.02, 0.45, 0.5, 0.03]))
            id, tenant, label = f"{batch}-{number}", str(draw.choice(names)), features["b"] > 0.7
            is_late = draw.random() < 0.5
            records.append(record(id, None if is_late else label, tenant, features))
            labels += [late(id, label, tenant)] * is_late
        yield records, labels


def outputs(model, tenants, named):
    rules = {name: {"first": RULES[name], "second": "c < 0.01"} if named else RULES[name] for name in RULES}
    run = Cluster(
        model=model | {"rule": rules["default"]},
        tenants={name: {"model": {"rule": rules[name]}} for name in tenants},
    )
    for number, (records, labels) in enumerate(batches(0)):
        for source, messages in ("instances", records), ("labels", labels):
            run.send(source, *(one for one in messages if one["tenant"] in tenants))
        if number == 4:
            run.snapshot()
            run.restart()
    engine = run.tasks[0].engine
    return run, {
        name: (
            [
                [one for one in run.out[sink] if one["tenant"] == name]
                for sink in ("predictions", "outcomes", "rules")
            ],
            run.counts(name),
            engine.scorecards_of(engine.tenants.numbers[name]),
        )
        for name in tenants
    }


@pytest.mark.parametrize(
    ("model", "named"), [({}, False), ({"exclude": ["c"]}, True), ({"decide": "frozen"}, True)]
)
def test_together_as_alone(model, named):
    run, together = outputs(model, list(RULES), named)
    assert len(run.tasks[0].engine.models.groups.runners()) == 4
    assert run.out["rules"]
    assert {b'"numbers"' in letter["value"] for letter in run.out["dead-letters"]} == {True}
    for name in RULES:
        assert together[name] == outputs(model, [name], named)[1][name], name
