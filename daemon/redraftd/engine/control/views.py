"""What the tenant API answers. Nothing here changes a tenant."""

from typing import Any

import msgspec
import numpy as np

from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pool import NO_CLASS
from redraft.rules import parse, to_sql
from redraftd.config import Config
from redraftd.engine import outputs
from redraftd.engine.control.image import keys_of
from redraftd.engine.control.orders import rule_of
from redraftd.engine.counts import counts_of
from redraftd.engine.engine import Engine
from redraftd.engine.results import Scored
from redraftd.engine.steps import new_steps
from redraftd.engine.task import Task
from redraftd.engine.tenants import BASELINE, DECIDED, LABELLED, MISTAKES

View = dict[str, Any]


def summary(engine: Engine, tenant: int) -> View:
    row, roster = engine.tenants.table[tenant], engine.roster
    return {
        "tenant": engine.tenants.names[tenant],
        "kind": roster.group_of(tenant).main.kind.name,
        **{name: row[name].item() for name in ("seq", "revision", "frozen", "pinned", "records")},
        "outdated": roster.is_outdated(tenant),
        "labelled": int(row["scores"][BASELINE, LABELLED]),
        "mistakes": int(row["scores"][DECIDED, MISTAKES]),
        "baseline_mistakes": int(row["scores"][BASELINE, MISTAKES]),
    }


def detail(task: Task, tenant: int) -> View:
    engine = task.engine
    model, challengers = keys_of(engine.roster.group_of(tenant).setup)
    return summary(engine, tenant) | {
        "rule": rule_of(engine, tenant),
        "setup": {"model": model, "challengers": challengers},
        "models": {
            name: one.pool.describe(slot) for name, (one, slot) in engine.roster.models(tenant).items()
        },
        "counts": counts_of(engine, tenant),
        "checkpoints": [
            {"checkpoint": one.number, "time": one.time, "seq": one.seq, "revision": one.revision}
            | {"before": one.before, "until": one.until, "bytes": len(one.image)}
            for one in task.desk.archive.checkpoints(tenant)
        ],
    }


def rule(task: Task, tenant: int) -> View:
    engine = task.engine
    text, setup = rule_of(engine, tenant), engine.roster.group_of(tenant).setup
    try:
        sql = to_sql(parse(text)) if text else None
    except RedraftError:
        sql = None
    return {
        "tenant": engine.tenants.names[tenant],
        "revision": int(engine.tenants.table["revision"][tenant]),
        "rule": text,
        "sql": sql,
        "baseline": setup.learners["model"].rule,
        "always": setup.policy.always,
        "never": setup.policy.never,
    }


def history(task: Task, tenant: int) -> View:
    entries = list(map(msgspec.Raw, task.desk.archive.history(tenant)))
    return {"tenant": task.engine.tenants.names[tenant], "history": entries}


def score(engine: Engine, tenant: int, rows: Rows) -> View:
    """The prediction that this one record would get if it were the tenant's next."""
    group, table = engine.roster.group_of(tenant), engine.tenants.table
    rows, faults = group.schema.conform(rows)
    if faults:
        raise RedraftError(f"Cannot read the record: {faults[0]}.")
    steps = new_steps(tenant=np.array([tenant]), label=NO_CLASS, record=table["seq"][tenant] + 1)
    judged = group.judge(rows, steps, table)
    steps["predicts"] = True  # only now, or a model that needs no label would learn
    scored = Scored(engine.tenants, group, steps, [""], judged.verdicts, judged.costs, judged)
    columns = outputs.predictions(scored)
    return {
        name: values[0]
        for name, values in columns.items()
        if name not in ("id", "seq", "time") and values[0] is not msgspec.UNSET
    }


class Newcomers:
    """Scores for tenants that have sent nothing yet, as their first record would be."""

    def __init__(self, config: Config) -> None:
        self._engine = Engine(config)
        self._stand_ins: dict[str | None, int] = {}

    def score(self, name: str, rows: Rows) -> View:
        engine = self._engine
        like = name if name in engine.roster.settings.overrides else None
        if like not in self._stand_ins:
            self._stand_ins[like] = engine.tenants.add(name)
            engine.roster.open(self._stand_ins[like], engine.roster.wanted(name))
        return score(engine, self._stand_ins[like], rows) | {"tenant": name}
