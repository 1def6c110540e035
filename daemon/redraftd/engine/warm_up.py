"""Checking a configuration's models, and compiling their kernels, before any record depends on them."""

from itertools import product

import msgspec
import numpy as np
import scipy.special  # noqa: F401 - or SciPy would load it at the first revision, and pause the worker

from redraft.features.records import from_records
from redraft.history import store
from redraft.history.plan import Plan
from redraft.history.stream import peek
from redraft.rules import FALSE
from redraft.rules.several import holds_each
from redraft.sharing.fitting import fit
from redraft.sharing.sample import Sample, records_of
from redraftd.config import Config
from redraftd.config.input import Input
from redraftd.config.labels import Labels
from redraftd.engine.control import commands
from redraftd.engine.formats import Decoder
from redraftd.engine.join.quotas import Quota
from redraftd.engine.messages import Messages, Source
from redraftd.engine.task import Task

_INSTANCES = (
    b'{"features": {"a": 1}}',
    b'{"id": 1, "features": {}}',
    b'{"features": {"b": "c"}, "label": true}',
    b'{"features": {"b": ["c"], "d": "2026-01-01", "e": 1e9}, "label": true}',  # for derived fields
)
_LABEL = b'{"tenant": %b, "id": 1, "label": false}'


def warm_up(config: Config) -> None:
    """Take a few made-up records through every model, a label, an expiry, a restore and commands."""
    Decoder(config).warm_up()
    if config.sharing:
        _fit()
    config = msgspec.structs.replace(config, input=Input(), labels=Labels(wait="0s"))
    task = Task(config, 0, 1, clock=lambda: 1)
    task.start()
    setups = {task.engine.models.number_of(config.setup(name)): name for name in ["-", *config.tenants]}
    names = list(setups.values())
    for _, places in task.engine.models.groups.split(task.engine.models.resolve(names)):
        tenant = names[places[0]]
        task.receive(_messages("instances", tenant, *_INSTANCES))
        task.receive(_messages("labels", tenant, _LABEL % msgspec.json.encode(tenant)))
    holds_each(np.zeros(0, np.int64), from_records([]), 0)  # for rules that commands may set
    if plan := next((group.windows for group in task.engine.models.groups if group.windows), None):
        _use_history(plan, task.engine.join.history)
    task.tick(2, 2, Quota(settled=0))
    task.drain()
    restored = Task(config, 0, 1)
    for name, data in task.snapshot():
        restored.load(name, data or b"")
    restored.start()
    rollback = commands.Rollback(tenant=tenant, who="-", why="-", revision=0)
    for command in rollback, commands.Delete(tenant=tenant, who="-", why="-"):
        restored.receive(_messages("control", tenant, *commands.write(command)))


def _use_history(plan: Plan, history: store.Store) -> None:
    """Compile what scoring over HTTP, an export, an import and a trim need."""
    peek(history, plan, 0, from_records([{}]), np.ones(1, np.int64))
    copy = store.Store()
    for tenant, limit in product(range(len(history.clocks)), (0, 2**20)):
        if exported := history.export(tenant, limit)[0]:
            copy.adopt(len(copy.clocks), store.opened(exported))
    copy.trim(0)


def _fit() -> None:
    """Load XGBoost, and compile what fits and runs trees."""
    numbers = np.arange(64)
    rows = from_records([{"a": number, "b": f"text {number}", "c": "d"} for number in range(64)])
    labels = numbers // 32
    records = records_of(labels, labels < 0, np.full((64, 2), np.nan), np.zeros(64))
    records["tenant"] = numbers % 2
    (sample,) = Sample.of(records, rows).split(np.array([64]))
    fit(sample, FALSE, FALSE, None, (), prune=False)


def _messages(source: Source, tenant: str, *values: bytes) -> Messages:
    return Messages(
        source, source, 0, [0] * len(values), [1] * len(values), [tenant.encode()] * len(values), [*values]
    )
