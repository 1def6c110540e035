"""What the tenant API answers. Nothing here changes a tenant."""

from typing import Any

import msgspec
import numpy as np

from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.history.derived import without_derived
from redraft.history.stream import peek
from redraft.pool import NO_CLASS
from redraft.rules import sql_of
from redraftd.config import Config
from redraftd.engine.control.tenant_snapshot import keys_of
from redraftd.engine.engine import Engine
from redraftd.engine.join.planning import idle_time
from redraftd.engine.output.mistakes import counts_of
from redraftd.engine.output.predictions import predictions
from redraftd.engine.output.results import Scored
from redraftd.engine.sharing.member import MemberState
from redraftd.engine.steps import new_steps
from redraftd.engine.task import Task
from redraftd.engine.tenants.reconfiguration import is_outdated
from redraftd.engine.tenants.table import BASELINE, COST, DECIDED, LABELLED, MISTAKES, MODEL, REVISED, SCORES

View = dict[str, Any]


def summary(engine: Engine, tenant: int) -> View:
    row, models = engine.tenants.table[tenant], engine.models
    return {
        "tenant": engine.tenants.names[tenant],
        "kind": models.group_of(tenant).main.kind.name,
        **{name: row[name].item() for name in ("seq", "revision", "frozen", "paused", "pinned", "records")},
        "outdated": is_outdated(models, tenant),
        "labelled": int(row["scores"][BASELINE, LABELLED]),
        "mistakes": int(row["scores"][DECIDED, MISTAKES]),
        "baseline_mistakes": int(row["scores"][BASELINE, MISTAKES]),
    }


def detail(task: Task, tenant: int) -> View:
    engine = task.engine
    model, challengers = keys_of(engine.models.group_of(tenant).setup)
    return summary(engine, tenant) | {
        "rule": engine.models.rule_of(tenant),
        **engine.models.levels_of(tenant),
        "rules": engine.named_rules_of(tenant),
        "scorecards": msgspec.to_builtins(engine.scorecards_of(tenant)),
        "setup": {"model": model, "challengers": challengers},
        "models": {name: engine.models.describe(tenant, name) for name in engine.models.of(tenant)},
        "set_aside": {name: fault.reason for name, fault in engine.models.faults(tenant).items()},
        "counts": counts_of(engine.models, tenant),
        "verdicts": verdicts(engine, tenant),
        "checkpoints": [
            {"checkpoint": one.number, "time": one.time, "seq": one.seq, "revision": one.revision}
            | {"before": one.before, "until": one.until, "bytes": len(one.snapshot)}
            for one in task.checkpoints.checkpoints(tenant)
        ],
    }


def verdicts(engine: Engine, tenant: int) -> View:
    """The counts of what was published, and of each verdict. With no costs set, a mistake costs 1."""
    scores, kind = engine.tenants.table["scores"][tenant].tolist(), engine.models.group_of(tenant).main.kind
    places = {"prediction": DECIDED, "frozen": BASELINE, "revised": REVISED, "model": MODEL}
    return {
        name: dict(zip(SCORES, [*map(int, scores[place][:COST]), scores[place][COST]], strict=True))
        for name, place in places.items()
        if place != REVISED or kind.name == "rule"
    }


def pending(task: Task, tenant: int) -> View:
    found = task.engine.reviews.examined(tenant)
    return {"pending": [found] if found else []}


def rule(task: Task, tenant: int) -> View:
    engine = task.engine
    text, setup = engine.models.rule_of(tenant), engine.models.group_of(tenant).setup
    return {
        "tenant": engine.tenants.names[tenant],
        "revision": int(engine.tenants.table["revision"][tenant]),
        "rule": text,
        "rules": engine.named_rules_of(tenant),
        "sql": sql_of(text),
        "baseline": setup.learners["model"].rule,
        **engine.models.levels_of(tenant),
        "always": setup.policy.always,
        "never": setup.policy.never,
    }


def history(task: Task, tenant: int) -> View:
    entries = list(map(msgspec.Raw, task.checkpoints.history(tenant)))
    return {"tenant": task.engine.tenants.names[tenant], "history": entries}


def score(engine: Engine, tenant: int, rows: Rows, now: int) -> View:
    """The prediction that this one record would get if it were the tenant's next."""
    group, table = engine.models.group_of(tenant), engine.tenants.table
    rows, faults = group.schema.conform(without_derived(rows))
    if faults:
        raise RedraftError(f"Cannot read the record: {faults[0]}.")
    if group.windows:
        time = idle_time(table["latest"][tenant], table["seen_at"][tenant], now)
        rows = peek(engine.join.history, group.windows, tenant, rows, np.array([time]))
    steps = new_steps(tenant=np.array([tenant]), label=NO_CLASS, record=table["seq"][tenant] + 1)
    steps["unlabelled"] = (table["feed_records"][tenant] - table["feed_labels"][tenant].sum(axis=1)).clip(0)
    engine.models.wake(steps["tenant"])
    made = engine.member.predict_and_learn(group, rows, steps)
    steps["predicts"] = True  # only now, or a model that needs no label would learn
    if table["fallback"][tenant] or made.unanswered is not None:
        made.verdicts[:, DECIDED], steps["fell_back"] = made.verdicts[:, BASELINE], True
    scored = Scored(engine.tenants, group, steps, [""], made.verdicts, made.costs, made)
    if scored.is_budgeted:
        engine.budgets.preview(scored)
    columns = predictions(scored, np.arange(1))
    return {
        name: values[0]
        for name, values in columns.items()
        if name not in ("id", "seq", "time") and values[0] is not msgspec.UNSET
    }


class Newcomers:
    """Scores for tenants that have sent nothing yet, as their first record would be."""

    def __init__(self, config: Config) -> None:
        self._engine = Engine(config, tolerant=True)
        self._stand_ins: dict[str | None, int] = {}

    def score(self, name: str, rows: Rows, home: Engine) -> View:
        engine, shared = self._engine, home.member.state
        engine.budgets.common, engine.budgets.tasks = home.budgets.common, home.budgets.tasks
        if shared.version is not engine.member.state.version:
            engine.member.load(MemberState(shared.settings, shared.version, origins=shared.origins))
        like = name if name in engine.models.settings.overrides else None
        if like not in self._stand_ins:
            self._stand_ins[like] = engine.tenants.add(name)
            engine.models.open(self._stand_ins[like], engine.models.wanted(name))
        return score(engine, self._stand_ins[like], rows, 1) | {"tenant": name}
