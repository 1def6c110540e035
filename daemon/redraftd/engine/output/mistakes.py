"""Tenants' running counts, as the mistakes topic has them."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from redraftd.engine.columns import pick
from redraftd.engine.join.label_feed import FEEDS, assumes, feeds_of
from redraftd.engine.output.predictions import Columns, messages
from redraftd.engine.tenants.models import TenantModels
from redraftd.engine.tenants.table import (
    ASIDE,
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
    TenantNumbers,
)

_FEED_NAMES = np.array([feed.name for feed in FEEDS], object)


def counts_of(models: TenantModels, tenant: int) -> dict[str, Any]:
    (columns,) = counts(models, np.array([tenant]))
    found: dict[str, Any] = msgspec.json.decode(messages(columns)[0])
    return found


def counts(models: TenantModels, tenants: TenantNumbers) -> Iterator[Columns]:
    """The counts of these tenants, a group at a time. A ratio that nobody observed is NaN, which is null."""
    for group, places in models.groups.split(tenants):
        owners = tenants[places]
        rows = models.tenants.table.take(owners)
        scores = rows["scores"]
        whole = scores[:, :, :COST].astype(np.int64)
        hits, alarms, misses = (
            whole[:, DECIDED, at] for at in (TRUE_POSITIVES, FALSE_POSITIVES, FALSE_NEGATIVES)
        )
        feeds = feeds_of(rows)
        # Where the other class is assumed, reported records run ahead of it until their wait is over.
        wrong, right = np.where(
            assumes(feeds, models.settings.labels), rows["settled_flags"].T, (alarms, hits)
        )
        with np.errstate(invalid="ignore"):
            numbers = {
                "labelled": whole[:, BASELINE, LABELLED],
                "mistakes": whole[:, DECIDED, MISTAKES],
                "baseline_mistakes": whole[:, BASELINE, MISTAKES],
                "model_mistakes": whole[:, MODEL, MISTAKES],
                "true_positives": hits,
                "false_positives": alarms,
                "false_negatives": misses,
                "precision": right / (right + wrong),
                "recall": hits / (hits + misses),
                "waiting": rows["queued"][:, WAITING],
                "label_feed": _FEED_NAMES[feeds],
                "fallback": rows["fallback"] > 0,
                "set_aside": (rows["slots"] == ASIDE).any(axis=1),
                "estimated": rows["sampled_until"] > 0,
            } | {name: rows[name] for name in ("seq", "revision", "frozen", "paused", *COUNTERS)}
        if group.main.kind.name == "rule":
            numbers["revised_mistakes"] = whole[:, REVISED, MISTAKES]
        if group.setup.policy.costs.given:
            numbers |= {"cost": scores[:, DECIDED, COST], "baseline_cost": scores[:, BASELINE, COST]}
        columns: Columns = {"tenant": pick(models.tenants.names, owners)}
        columns |= {name: values.tolist() for name, values in numbers.items()}
        # State of 0.1.0 can hold a count that began later than the others.
        for name, verdict in ("model", MODEL), ("revised", REVISED):
            own = whole[:, verdict, LABELLED]
            if f"{name}_mistakes" in columns and (short := own < whole[:, DECIDED, LABELLED]).any():
                columns[f"{name}_labelled"] = [
                    n if is_short else UNSET for n, is_short in zip(own.tolist(), short, strict=True)
                ]
        if names := list(group.learners)[1:]:
            own = scores[:, MODEL + 1 : MODEL + 1 + len(names), LABELLED : MISTAKES + 1]
            figures = np.concatenate([own, rows["beside"][:, 1 : 1 + len(names)]], axis=2).tolist()
            columns["challengers"] = [
                dict(zip(names, map(_challenger, tenant), strict=True)) for tenant in figures
            ]
        yield columns


def _challenger(figures: list[float]) -> dict[str, int | None]:
    """All four are of the records that the challenger was scored on."""
    names = "labelled", "mistakes", "baseline_mistakes", "model_mistakes"
    return {
        name: int(figure) if figure == figure else None for name, figure in zip(names, figures, strict=True)
    }
