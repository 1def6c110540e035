"""`/v1/fleet`: all tenants' totals, and one page of them. Each task selects its own, and a worker merges."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from redraft.compiled import Array
from redraftd.engine.engine import Engine
from redraftd.engine.join.label_feed import FEEDS, STOPPED, feeds_of
from redraftd.engine.metrics import curve
from redraftd.engine.task import Task
from redraftd.engine.tenants import table as t
from redraftd.web.metrics_fleet import is_worse

# What may be the matter with a tenant, the gravest first.
CONCERNS = "set_aside", "fallback", "worse", "misfit", "labels_stopped", "paused", "pending"
_BITS = 1 << np.arange(len(CONCERNS))
Order = Literal["attention", "name", "records", "saved", "revisions", "gain"]


class Query(msgspec.Struct, forbid_unknown_fields=True):
    search: str = ""  # a part of the name, in any case
    concern: str = ""  # one of CONCERNS, or "any"
    order: Order = "attention"
    offset: Annotated[int, msgspec.Meta(ge=0, le=10**9)] = 0
    limit: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 50

    def __post_init__(self) -> None:
        if self.concern not in ("", "any", *CONCERNS):
            raise ValueError(f"concern must be any, or one of {', '.join(CONCERNS)}")


class Row(msgspec.Struct, gc=False, order=True):
    rank: float  # in the query's order; names break ties
    tenant: str
    concerns: tuple[str, ...]
    records: int
    labelled: int
    revisions: int
    cost: float  # where no costs are set, a mistake costs 1
    baseline_cost: float


class Fleet(msgspec.Struct):
    tasks: list[int]  # that are counted here
    totals: dict[str, float]
    concerns: dict[str, int]  # how many tenants have each, and "any"
    has_costs: bool
    matching: int
    tenants: list[Row]


def of_task(task: Task, query: Query) -> Fleet:
    """With every row up to the end of the page, since the other tasks' rows may come before or after."""
    engine = task.engine
    rows, names, concerns = engine.tenants.used, engine.tenants.names, _concerns(engine)
    has = dict(zip(CONCERNS, concerns, strict=True)) | {"any": concerns.any(axis=0)}
    search = query.search.casefold()
    chosen = np.array([bool(name) and search in name.casefold() for name in names], bool)
    numbers = np.flatnonzero(chosen & has.get(query.concern, True)).tolist()
    published, frozen = rows["scores"][:, t.DECIDED], rows["scores"][:, t.BASELINE]
    saved = frozen[:, t.COST] - published[:, t.COST]
    gravest = np.where(has["any"], concerns.argmax(axis=0), len(CONCERNS))
    gains, pending = np.zeros(len(rows)), engine.reviews.gains() if query.order == "gain" else {}
    gains[list(pending)] = list(pending.values())
    ranks = {
        "attention": gravest + 1 / (2 + rows["records"]),  # and among equals, the busiest
        "name": np.zeros(len(rows)),
        "records": -rows["records"],
        "saved": -saved,
        "revisions": -rows["revisions"],
        "gain": -gains,
    }[query.order]
    best = sorted(zip(ranks[numbers].tolist(), map(names.__getitem__, numbers), numbers, strict=True))
    best = best[: query.offset + query.limit]
    shown = np.array([number for _, _, number in best], np.int64)
    figures = zip(
        rows["records"][shown].tolist(),
        frozen[shown, t.LABELLED].astype(np.int64).tolist(),
        rows["revisions"][shown].tolist(),
        published[shown, t.COST].tolist(),
        frozen[shown, t.COST].tolist(),
        strict=True,
    )
    totals = {"tenants": len(engine.tenants.numbers), "records": int(rows["records"].sum())}
    for prefix, scores in ("", published), ("baseline_", frozen):
        totals |= {prefix + name: total for name, total in zip(t.SCORES, scores.sum(0).tolist(), strict=True)}
    return Fleet(
        tasks=[task.number],
        totals=dict(totals),
        concerns={name: int(holds.sum()) for name, holds in has.items()},
        has_costs=any(group.setup.policy.costs.given for _, group in engine.models.in_use()),
        matching=len(numbers),
        tenants=[
            Row(rank, name, _named(bits), *own)
            for (rank, name, _), bits, own in zip(
                best, (_BITS @ concerns)[shown].tolist(), figures, strict=True
            )
        ],
    )


def merged(parts: Iterable[Fleet], query: Query) -> Fleet:
    totals, concerns = Counter[str](), Counter[str]()
    whole = Fleet([], {}, {}, False, 0, [])
    for part in parts:
        if set(part.tasks).isdisjoint(whole.tasks):  # a task that is moving may be in two
            totals.update(part.totals)
            concerns.update(part.concerns)
            whole.tasks += part.tasks
            whole.tenants += part.tenants
            whole.matching += part.matching
            whole.has_costs |= part.has_costs
    whole.totals, whole.concerns = dict(totals), dict(concerns)
    whole.tenants.sort()
    del whole.tenants[query.offset + query.limit :]
    return whole


def overview(task: Task, tenant: int) -> dict[str, Any]:
    """How one tenant is doing."""
    engine = task.engine
    row, group = engine.tenants.table[tenant], engine.models.group_of(tenant)
    feed = FEEDS[feeds_of(engine.tenants.table[tenant : tenant + 1])[0]]
    recent = engine.reviews.recent.evidence(tenant, group).rows
    return {
        "fields": sorted(map(recent.symbol, np.unique(recent.cells["name"]).tolist())),
        "concerns": _named(int(_BITS @ _concerns(engine)[:, tenant])),
        "misfits": [misfit.message for misfit in group.fit.misfits()],
        "label_feed": feed._asdict(),
        "curve": curve.points(row),
    }


def _concerns(engine: Engine) -> Array:
    """Booleans, by concern and then by tenant."""
    rows = engine.tenants.used
    misfits = [number for number, group in engine.models.in_use() if any(group.fit.misfits())]
    holds = {
        "set_aside": (rows["slots"] == t.ASIDE).any(axis=1),
        "fallback": rows["fallback"] > 0,
        "worse": is_worse(engine) & (rows["fallback"] == 0),
        "misfit": np.isin(rows["group"], misfits),
        "labels_stopped": feeds_of(rows) == STOPPED,
        "paused": rows["paused"],
        "pending": np.isin(np.arange(len(rows)), list(engine.reviews.waiting())),
    }
    concerns: Array = np.array([holds[name] for name in CONCERNS]) & (rows["seq"] > 0)
    return concerns


@cache
def _named(bits: int) -> tuple[str, ...]:
    return tuple(name for name, bit in zip(CONCERNS, _BITS, strict=True) if bits & bit)
