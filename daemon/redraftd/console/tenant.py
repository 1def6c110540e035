"""One tenant: its rule, scorecards, curve and history, and the way back to a checkpoint."""

import asyncio
from typing import Any

import numpy as np
from aiohttp import web

from redraftd.console.problems import Problem
from redraftd.console.visit import Page, Visit, redirect
from redraftd.engine.control.commands import Rollback
from redraftd.engine.sharing.events import SHARED
from redraftd.kafka.audit import rule_at
from redraftd.pages.charts import Axis, Chart, Series

Entry = dict[str, Any]


async def tenant(visit: Visit) -> web.Response:
    if visit.tenant == SHARED and visit.site.config.sharing:
        return redirect("/review", search=SHARED)
    detail, rule, history, overview = await _read(visit, "", "/rule", "/history", "/overview")
    entries = [entry for entry in history["history"] if entry.get("model", "model") == "model"]
    has_costs = visit.site.policy_of(visit.tenant).costs.given
    return visit.page(
        "tenant.html",
        tenant=visit.tenant,
        detail=detail,
        rule=rule,
        overview=overview,
        entries=entries,
        chart=_chart(overview["curve"], entries, detail["kind"] == "rule", has_costs),
    )


async def confirm_rollback(visit: Visit) -> web.Response:
    """Checkpoint 0 stands for the model before it learned."""
    number = visit.number("checkpoint")
    detail, rule, history = await _read(visit, "", "/rule", "/history")
    checkpoint = next((one for one in detail["checkpoints"] if one["checkpoint"] == number), None)
    if number and not checkpoint:
        raise Problem(404, "That version is no longer kept", "Choose another on the tenant's page.")
    then = _rule_then(checkpoint, history["history"], rule["baseline"]) if checkpoint else rule["baseline"]
    return visit.page(
        "rollback.html",
        tenant=visit.tenant,
        number=number,
        checkpoint=checkpoint,
        now=rule["rule"],
        then=then,
    )


async def roll_back(visit: Visit) -> web.Response:
    number = visit.number("checkpoint")
    outcome = await visit.command(Rollback, **{"checkpoint": number} if number else {"revision": 0})
    if outcome["status"] == "refused":
        raise Problem(409, "Nothing was rolled back", outcome["reason"])
    return redirect("/tenant", tenant=visit.tenant, done=outcome["id"])


async def _read(visit: Visit, *paths: str) -> list[Any]:
    return await asyncio.gather(*(visit.site.workers.tenant(visit.tenant, path) for path in paths))


def _rule_then(checkpoint: Entry, entries: list[Entry], baseline: str | None) -> str | None:
    """None if the history no longer says."""
    if checkpoint["revision"]:
        return rule_at(entries, checkpoint, baseline)[1]
    later = (one for one in entries if "previous_baseline" in one and one["seq"] > checkpoint["seq"])
    return next((one["previous_baseline"] for one in later), baseline)


def _chart(curve: list[Entry], entries: list[Entry], revises: bool, has_costs: bool) -> Chart:
    columns = {name: [0, *(point[name] for point in curve)] for name in curve[0]}
    lines = [("Original rule", "baseline_cost", 0), ("Redraft", "cost", 1)]
    lines += [("Revised rule", "revised_cost", 2)] * revises
    series = [
        Series(name, list(zip(columns["labelled"], columns[key], strict=True)), style)
        for name, key, style in lines
    ]
    changes = [
        entry
        for entry in entries
        if ("baseline" in entry or entry.get("command") == "approve")
        or (entry.get("record_seq") and entry.get("pending") is False)
    ]
    if changes:
        seqs = [entry.get("seq") or entry["record_seq"] for entry in changes]
        across, up = (np.interp(seqs, columns["seq"], columns[key]).tolist() for key in ("labelled", "cost"))
        titles = [f"Revision {entry['revision']}" for entry in changes]
        series.append(Series("The rule changed", list(zip(across, up, strict=True)), 1, True, titles))
    what = "Cost of mistakes so far" if has_costs else "Mistakes so far"
    return Chart(f"{what}, against labelled records", Axis("Labelled records"), Axis(what), series, 970)


PAGES = [
    Page("GET", "/tenant", tenant),
    Page("GET", "/rollback", confirm_rollback),
    Page("POST", "/rollback", roll_back),
]
