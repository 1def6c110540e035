"""Sums over every tenant on this worker.

A counter holds what happened in this process, so a task that arrives or leaves does not move it. A gauge
holds the tenants' stored counts, which travel with them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import get_args

import numpy as np
from prometheus_client import Metric

from redraft.compiled import Array
from redraftd.engine.engine import Engine
from redraftd.engine.formats.faults import Cause
from redraftd.engine.join.label_feed import FEEDS, feeds_of
from redraftd.engine.metrics.confusion import RECENT
from redraftd.engine.metrics.deltas import Key, totals
from redraftd.engine.task import Task
from redraftd.engine.tenants.reconfiguration import is_outdated
from redraftd.engine.tenants.table import BASELINE, COST, DECIDED, LABELLED, MISTAKES, MODEL, TENANT, WAITING
from redraftd.web.metrics_families import COUNTS, RIVALS, Values, counters, gauge, gauges

CAUSES = (*get_args(Cause), "type", "command")
SIGMAS = 4  # among 10,000 tenants, luck alone should rarely put one this far behind
DEARER = 1.1
MISFIT_SERIES = 200  # at most, since each tenant's rule may have fields of its own


class Fleet:
    def __init__(self, departed: Counter[Key]) -> None:
        self._departed = departed
        self._zeros = totals(np.zeros(0, TENANT))
        # Every series starts at zero, so that a rate sees its first increase.
        self._highest = dict.fromkeys([*self._zeros, *(("dead_letters", cause) for cause in CAUSES)], 0)

    def collect(self, tasks: Sequence[Task]) -> Iterator[Metric]:
        counted, stored, states = self._departed.copy(), self._zeros.copy(), Counter[tuple[str, ...]]()
        engines = [task.engine for task in tasks]
        for task in tasks:
            counted.update(task.counted())
            stored.update(totals(task.engine.tenants.used))
            stored["unmatched", ""] += task.lookup.state.unmatched
            states.update(_states(task.engine))
        # A corrected label can lower a count. Prometheus would take that for a restart, so the counter waits.
        self._highest |= {key: max(value, self._highest.get(key, 0)) for key, value in counted.items()}

        for name, (about, labels) in COUNTS.items():
            yield counters(name, f"{about}, in this process.", labels, _pick(self._highest, name))
            yield gauges(f"fleet_{name}", f"{about}, as stored for all tenants.", labels, _pick(stored, name))
        refused = _pick(self._highest, "dead_letters")
        yield counters("dead_letters", "Messages that were refused, in this process.", ("cause",), refused)
        waiting = sum(int(engine.tenants.used["queued"][:, WAITING].sum()) for engine in engines)
        yield gauge("fleet_waiting", "Records that wait for a label.", waiting)
        yield gauge("tenants", "Tenants on this worker.", sum(len(one.tenants.numbers) for one in engines))
        yield gauges("flagged_tenants", "Tenants in a state that needs a look.", ("state",), states)
        yield from _budget(engines)
        yield _label_feeds(engines)
        yield _rule_misfits(engines)
        yield from _challengers(engines)


def is_worse(engine: Engine) -> Array:
    """For each tenant, whether the guard has stopped its verdicts, or they do clearly worse."""
    rows = engine.tenants.used
    scores, recent = rows["scores"], rows["recent"]
    labelled = scores[:, BASELINE, LABELLED]
    ours, frozen = recent[:, DECIDED], recent[:, BASELINE]
    worse: Array = (ours - frozen) * np.sqrt(labelled.clip(0, 2 * RECENT)) > SIGMAS * np.sqrt(ours + frozen)
    priced = [number for number, group in enumerate(engine.models.groups) if group.setup.policy.costs.given]
    if priced:  # more mistakes may then be the right choice
        dearer = (labelled >= 2 * RECENT) & (scores[:, DECIDED, COST] > DEARER * scores[:, BASELINE, COST])
        worse = np.where(np.isin(rows["group"], priced), dearer, worse)
    # A budget sets the number of flags, so only the guard, which looks past it, can tell.
    worse &= ~np.isin(
        rows["group"], [n for n, group in enumerate(engine.models.groups) if group.setup.policy.budget]
    )
    worse |= rows["fallback"] > 0
    return worse


def _states(engine: Engine) -> dict[tuple[str, ...], int]:
    rows = engine.tenants.used
    return {
        ("worse",): int(is_worse(engine).sum()),
        ("frozen",): int(rows["frozen"].sum()),
        ("paused",): int(rows["paused"].sum()),
        ("set_aside",): len(engine.models.aside),
        ("fallback",): int((rows["fallback"] > 0).sum()),
        ("estimated",): int((rows["sampled_until"] > 0).sum()),
        ("outdated",): _outdated(engine),
    }


def _budget(engines: Sequence[Engine]) -> Iterator[Metric]:
    budget = engines[0].models.settings.default.policy.budget if engines else None
    yield gauges(
        "budget_ratio", "The share of records that may be flagged.", (), {(): budget} if budget else {}
    )
    accounts = [engine.budgets.common[0] for engine in engines if budget]
    flags, records = (sum(float(one[column]) for one in accounts) for column in ("recent_flags", "recent"))
    about = "The share that was flagged, of the recent records under the deployment's budget."
    yield gauges("budget_flagged_ratio", about, (), {(): flags / records} if records else {})


def _label_feeds(engines: Sequence[Engine]) -> Metric:
    tenants = np.zeros(len(FEEDS), np.int64)
    for rows in (engine.tenants.used for engine in engines):
        tenants += np.bincount(feeds_of(rows)[rows["seq"] > 0], minlength=len(FEEDS))
    values = {
        (feed.name, "yes" if feed.advice else "no"): n
        for feed, n in zip(FEEDS, tenants.tolist(), strict=True)
    }
    about = "Tenants by which of their records get labels, and whether that limits how their rule can change."
    return gauges("label_feed_tenants", about, ("feed", "limited"), values)


def _rule_misfits(engines: Sequence[Engine]) -> Metric:
    """A field that any task gets is not absent, and says so with 0, for the sake of the other workers."""
    fits = [group.fit for engine in engines for _, group in engine.models.in_use()]
    values = {(field, problem): 1 for fit in fits for field, problem, _ in fit.misfits()}
    values |= {(field, "absent"): 0 for fit in fits for field in fit.arrived()}
    about = "1 while a rule's field never arrives, or holds values that a condition cannot use."
    return gauges("rule_misfit", about, ("field", "problem"), dict(islice(values.items(), MISFIT_SERIES)))


def _outdated(engine: Engine) -> int:
    """As many as `TenantModels.outdated` lists, with no loop over the tenants that have no override."""
    rows, models, numbers = engine.tenants.used, engine.models, engine.tenants.numbers
    default = models.settings.default.learners["model"]
    others = [
        number
        for number, group in enumerate(models.groups)
        if not models.succession.same(group.main.learner, default)
    ]
    outdated = np.isin(rows["group"], others) & ~rows["pinned"] & (rows["seq"] > 0)
    for name in models.settings.overrides.keys() & numbers.keys():
        outdated[numbers[name]] = is_outdated(models, numbers[name])
    return int(outdated.sum())


def _challengers(engines: Sequence[Engine]) -> Iterator[Metric]:
    """Beside a challenger's mistakes stand the frozen rule's and the main model's, on the same records."""
    found = defaultdict[str, np.ndarray](lambda: np.zeros(4))
    for engine in engines:
        rows, groups = engine.tenants.used, engine.models.groups
        for place in range(1, max((len(group.learners) for group in groups), default=0)):
            figures = np.hstack([rows["scores"][:, MODEL + place, : MISTAKES + 1], rows["beside"][:, place]])
            sums = np.array([np.bincount(rows["group"], column, len(groups)) for column in figures.T])
            for group, total in zip(groups, sums.T, strict=True):
                if place < len(group.learners):
                    found[list(group.learners)[place]] += total
    by, columns = (
        ("challenger",),
        [{(name,): float(own[at]) for name, own in found.items()} for at in range(4)],
    )
    yield gauges("fleet_challenger_labelled", "Labels that a challenger was scored on.", by, columns[0])
    yield gauges("fleet_challenger_mistakes", "A challenger's mistakes on those.", by, columns[1])
    beside = {
        (*key, verdict): n
        for verdict, column in zip(RIVALS, columns[2:], strict=True)
        for key, n in column.items()
    }
    yield gauges(
        "fleet_challenger_rival_mistakes", "The others' mistakes on those.", (*by, "verdict"), beside
    )


def _pick(counts: dict[Key, int], name: str) -> Values:
    return {(label,) if label else (): value for (own, label), value in counts.items() if own == name}
