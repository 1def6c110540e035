"""Series for the few tenants that have their own. All are gauges, since they hold stored counts."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from prometheus_client import Metric

from redraft.compiled import Array
from redraftd.config.metrics import Metrics
from redraftd.engine.engine import Engine
from redraftd.engine.tenants.table import (
    BASELINE,
    COST,
    COUNTERS,
    DECIDED,
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    LABELLED,
    MISTAKES,
    MODEL,
    REVISED,
    TRUE_POSITIVES,
    WAITING,
)
from redraftd.web.metrics_families import COUNTS, RIVALS, gauges
from redraftd.web.metrics_fleet import is_worse

DESCRIBE_SECONDS = 0.01  # of CPU in a scrape, on average
IDLE_MS = 86_400_000
INCUMBENT = 2  # a tenant loses its place only to one with this many times its records

_FAMILIES: dict[str, tuple[str, tuple[str, ...]]] = {
    **{name: COUNTS[name] for name in (*COUNTERS, "labelled", "mistakes", "cost")},
    "waiting": ("Records that wait for a label", ()),
    "recent_error_ratio": ("The share of mistakes in about the last 500 labels", ("verdict",)),
    "precision_ratio": ("The share of labelled positive verdicts that were right", ("verdict",)),
    "recall_ratio": ("The share of positive labels that were caught", ("verdict",)),
    "challenger_mistakes": ("A challenger's mistakes", ("challenger",)),
    "challenger_error_ratio": ("A challenger's share of mistakes", ("challenger",)),
    "challenger_rival_error_ratio": ("The others' share on the same records", ("challenger", "verdict")),
    "budget_flagged_ratio": ("The share of its recent records that was flagged under its own budget", ()),
    "revision": ("The number of the revision in force", ()),
    "frozen": ("1 while it does not learn", ()),
    "worse": ("1 while it does clearly worse than the frozen rule", ()),
    "pending": ("1 while a revision waits for approval", ()),
    "distance": ("Edits from the expert's rule", ()),
    "drift_ratio": ("How sure its model is of a recent change, from 0 to 1", ()),
    "bound_used_ratio": ("The model's mistakes, over the bound for its distance", ()),
    "model_bytes": ("The size of its main model", ()),
    "ignored_values": ("Values that its model ignored at a limit", ()),
}
Series = tuple[str, tuple[str, ...], float]  # the family, the labels after the tenant, and the value


class Tenant(NamedTuple):
    engine: Engine
    number: int
    worse: bool


class Description(NamedTuple):
    seq: int = -1
    made_at: float = -math.inf
    series: Sequence[Series] = ()


class Spotlight:
    def __init__(self, settings: Metrics) -> None:
        self._settings = settings
        self._shown: dict[str, Description] = {}
        self._credit = 0.0

    def collect(self, engines: Sequence[Engine], now: int) -> Iterator[Metric]:
        chosen = self._choose(engines, now) if engines else {}
        self._shown = {name: self._shown.get(name, Description()) for name in chosen}
        self._describe(chosen)
        values: dict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
        for name, tenant in chosen.items():
            # Percent-encoding is the only form in which Grafana can put any text into a query.
            encoded = quote(name, safe="")
            for family, labels, value in (*_counts(tenant), *self._shown[name].series):
                values[family][(name, encoded, *labels)] = value
        for family, (about, labels) in _FAMILIES.items():
            yield gauges(f"tenant_{family}", f"{about}.", ("tenant", "encoded", *labels), values[family])

    def _choose(self, engines: Sequence[Engine], now: int) -> dict[str, Tenant]:
        """The watched; then, in up to a quarter of the places, those that do worse; then the busiest."""
        most, starts = self._settings.tenants, np.cumsum([0, *(len(one.tenants.names) for one in engines)])
        seq, records, seen_at = (
            np.concatenate([engine.tenants.used[column] for engine in engines])
            for column in ("seq", "records", "seen_at")
        )
        worse = np.concatenate([is_worse(engine) for engine in engines])

        def places(names: set[str]) -> list[int]:
            return [
                start + engine.tenants.numbers[name]
                for engine, start in zip(engines, starts.tolist(), strict=False)
                for name in engine.tenants.numbers.keys() & names
            ]

        weight = records + 1.0
        weight[places(set(self._shown))] *= INCUMBENT
        rank = 1 - 1 / np.log2(weight + 1) + (now - seen_at < IDLE_MS)  # from 0 to 2
        behind = np.flatnonzero(worse)
        rank[behind[_highest(rank[behind], most // 4)]] += 2
        rank[places(set(self._settings.watch))] += 4
        rank[seq == 0] = -1  # a deleted tenant's row
        found = np.sort(_highest(rank, most))
        chosen = {}
        for place, at in zip(found.tolist(), np.searchsorted(starts, found, "right") - 1, strict=True):
            engine, number = engines[at], place - int(starts[at])
            if name := engine.tenants.names[number]:
                chosen[name] = Tenant(engine, number, bool(worse[place]))
        return chosen

    def _describe(self, chosen: dict[str, Tenant]) -> None:
        """Describing a model can be slow, so the tenants take turns, and an overrun is paid back."""
        self._credit = min(self._credit, 0) + DESCRIBE_SECONDS
        for name in sorted(chosen, key=lambda name: self._shown[name].made_at):
            tenant = chosen[name]
            seq = int(tenant.engine.tenants.table["seq"][tenant.number])
            if seq != self._shown[name].seq and self._credit > 0:
                began = time.thread_time()
                self._shown[name] = Description(seq, time.monotonic(), list(_facts(tenant)))
                self._credit -= time.thread_time() - began


def _highest(values: Array, count: int) -> Array:
    """The places of the `count` highest values."""
    return np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))


def _counts(tenant: Tenant) -> Iterator[Series]:
    row, group = tenant.engine.tenants.table[tenant.number], tenant.engine.models.group_of(tenant.number)
    scores, recent = row["scores"].tolist(), row["recent"].tolist()
    for name in (*COUNTERS, "revision", "frozen"):
        yield name, (), float(row[name])
    yield "labelled", (), scores[BASELINE][LABELLED]
    yield "waiting", (), float(row["queued"][WAITING])
    yield "worse", (), tenant.worse
    for account in tenant.engine.budgets.own.of(tenant.number)[:1]:
        yield "budget_flagged_ratio", (), _ratio(float(account["recent_flags"]), float(account["recent"]))
    for verdict, column in ("decided", DECIDED), ("baseline", BASELINE):
        own, hits = scores[column], scores[column][TRUE_POSITIVES]
        yield "mistakes", (verdict,), own[MISTAKES]
        yield "recent_error_ratio", (verdict,), recent[column] if own[LABELLED] else math.nan
        yield "precision_ratio", (verdict,), _ratio(hits, hits + own[FALSE_POSITIVES])
        yield "recall_ratio", (verdict,), _ratio(hits, hits + own[FALSE_NEGATIVES])
        yield "cost", (verdict,), own[COST]
    for verdict, column in ("revised", REVISED), ("model", MODEL):
        is_given = column == MODEL or group.main.kind.name == "rule"
        if is_given and scores[column][LABELLED] == scores[BASELINE][LABELLED] > 0:
            yield "mistakes", (verdict,), scores[column][MISTAKES]
    for name, own, beside in zip(
        list(group.learners)[1:], scores[MODEL + 1 :], row["beside"][1:].tolist(), strict=False
    ):
        for verdict, mistakes in zip(RIVALS, beside, strict=True):
            yield "challenger_rival_error_ratio", (name, verdict), _ratio(mistakes, own[LABELLED])
        yield "challenger_mistakes", (name,), own[MISTAKES]
        yield "challenger_error_ratio", (name,), _ratio(own[MISTAKES], own[LABELLED])


def _facts(tenant: Tenant) -> Iterator[Series]:
    facts = tenant.engine.models.describe(tenant.number)
    names = {
        "distance": "distance",
        "drift": "drift_ratio",
        "bytes": "model_bytes",
        "overflow": "ignored_values",
    }
    for fact, family in names.items():
        if facts.get(fact) is not None:
            yield family, (), facts[fact]
    if "pending" in facts:
        yield "pending", (), facts["pending"] is not None
    if facts.get("bound") is not None:
        row = tenant.engine.tenants.table[tenant.number]
        mistakes = max(float(row["scores"][MODEL, MISTAKES] - row["earlier_mistakes"]), 0)
        yield "bound_used_ratio", (), _ratio(mistakes, facts["bound"]) if mistakes else 0


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
