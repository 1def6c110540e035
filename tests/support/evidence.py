"""Simulated streams on which each revision's evidence is compared with what then really follows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.support.cluster import DAY, Cluster, late, record

FIGURES = "flags", "catches", "false_alarms", "cost"
FOLLOWING = 100_000  # records, by which a revision is judged
DAYS = 10


class World(NamedTuple):
    rule: str
    truth: Callable
    noise: tuple[float, float]  # the share of negatives that become positive, and the reverse
    records: int  # for each tenant
    costs: dict | None = None
    reported: Callable | None = (
        None  # from the chance, the labels and the rule's flags: which labels come, a day late
    )
    earlier: Callable | None = None  # the truth in the first half, whose revisions are not judged


def _common(amount, age, distance, new):
    return (amount > 600) & (age < 60) | new & (distance > 50)


def _rare(amount, age, distance, new):
    return (amount > 980) & (age < 60) | new & (distance > 95)


WORLDS = {
    "30% positive, a tenth of labels wrong": World("amount > 500", _common, (0.1, 0.1), 1200),
    "2% positive, a miss costs its amount": World(
        "amount > 950", _rare, (0.002, 0.1), 6000, {"false_positive": 100, "false_negative": "amount"}
    ),
    "The truth changes halfway": World(
        "amount > 500", _common, (0.02, 0.02), 4000, earlier=lambda amount, age, distance, new: amount > 500
    ),
    "Only positives are reported": World(
        "amount > 400", _common, (0.01, 0.05), 2000, reported=lambda draw, labels, flagged: labels
    ),
    "Flags are reviewed, a fifth of the rest audited": World(
        "amount > 700",
        _common,
        (0.02, 0.05),
        3000,
        reported=lambda draw, labels, flagged: flagged | (draw.random(len(labels)) < 0.2),
    ),
}


def _drawn(draw, world, count, earlier=0):
    columns = {
        "amount": draw.integers(1, 1001, count),
        "age": draw.integers(18, 90, count),
        "distance": draw.integers(0, 101, count),
        "new": draw.random(count) < 0.2,
    }
    labels = world.truth(**columns)
    if earlier:
        labels[:earlier] = world.earlier(**columns)[:earlier]
    return columns, labels ^ (draw.random(count) < np.where(labels, world.noise[1], world.noise[0]))


def _fires(rule, columns):
    """By NumPy, and not by the rule language."""
    fires = np.zeros(len(columns["new"]), bool)
    for term in rule.split(" or "):
        holds = np.ones_like(fires)
        for condition in term.split(" and "):
            holds &= eval(condition.replace("not ", "~"), {"true": True, "false": False}, columns)
        fires |= holds
    return fires


def _revisions(draw, world, tenant):
    keys = {"rule": world.rule} | ({"costs": world.costs} if world.costs else {})
    run, half = Cluster(model=keys, labels={"wait": "2d"}), world.records // 2 * bool(world.earlier)
    columns, labels = _drawn(draw, world, world.records, half)
    rows = [
        dict(zip(columns, row, strict=True))
        for row in zip(*(c.tolist() for c in columns.values()), strict=True)
    ]
    if world.reported is None:
        run.send(
            "instances",
            *(record(None, label, tenant, row) for label, row in zip(labels.tolist(), rows, strict=True)),
        )
    else:
        reported = world.reported(draw, labels, _fires(world.rule, columns))
        for day in np.array_split(np.arange(world.records), DAYS):
            run.send("instances", *(record(n, None, tenant, rows[n]) for n in day.tolist()))
            run.tick(DAY)
            run.send("labels", *(late(n, bool(labels[n]), tenant) for n in day[reported[day]].tolist()))
    return [entry for entry in run.out["rules"] if "impact" in entry and entry["record_seq"] > half]


def judged(world, tenants):
    """What was said (revisions, FIGURES, change and low and high), and what followed (revisions, FIGURES)."""
    draw = np.random.default_rng(0)
    columns, labels = _drawn(draw, world, FOLLOWING)
    losses = np.where(labels, -columns["amount"], 100) if world.costs else np.where(labels, -1, 1)
    said, truth = [], []
    for number in range(tenants):
        for entry in _revisions(draw, world, f"t{number}"):
            change = 1000.0 * _fires(entry["rule"], columns) - 1000.0 * _fires(entry["previous"], columns)
            truth.append([(change * factor).mean() for factor in (1, labels, ~labels, losses)])
            said.append([list(entry["impact"][name].values()) for name in FIGURES])
    return np.array(said), np.array(truth)
