"""The revisions that wait for a decision, with their evidence."""

import asyncio
from typing import Any

from aiohttp import web

from redraftd.console.problems import Problem
from redraftd.console.site import link
from redraftd.console.visit import Page, Visit, redirect
from redraftd.engine.control.commands import Approve, Reject
from redraftd.engine.sharing.events import SHARED

ROWS = 5  # each is about a screenful, and has its evidence worked out afresh


async def queue(visit: Visit) -> web.Response:
    search, offset = visit.request.query.get("search", ""), visit.number("offset", 0)
    chosen = {"search": search, "concern": "pending", "order": "gain"}
    found = await visit.site.workers.ask(link("/v1/fleet", **chosen, offset=offset, limit=ROWS))
    if offset and not found["tenants"]:  # the last one on this page was just decided
        return redirect("/review", search=search, done=visit.request.query.get("done"))
    names = [row["tenant"] for row in found["tenants"]]
    if visit.site.config.sharing and not offset and search.casefold() in SHARED and not found["missing"]:
        names.insert(0, SHARED)
    pending = [one for one in await asyncio.gather(*(pending_of(visit, name) for name in names)) if one]
    return visit.page("queue.html", fleet=found, pending=pending, search=search, offset=offset, rows=ROWS)


async def revision(visit: Visit) -> web.Response:
    return await _revision(visit, 200, None)


async def decide(visit: Visit) -> web.Response:
    """The form holds the digest of what it showed, and the worker refuses a decision on anything else."""
    kind = {"approve": Approve, "reject": Reject}.get(visit.form.get("decision", ""))
    if not kind:
        raise Problem(400, "No decision was given", "Go back, and choose Approve or Reject.")
    outcome = await visit.command(
        kind, revision=visit.number("revision"), digest=visit.form.get("digest", "")
    )
    if outcome["status"] == "refused":
        return await _revision(visit, 409, outcome["reason"])
    place = {name: visit.request.query.get(name) for name in ("search", "offset")}
    return redirect("/review", **place, done=outcome["id"])


async def pending_of(visit: Visit, tenant: str) -> dict[str, Any] | None:
    try:
        found = await visit.site.workers.tenant(tenant, "/pending")
    except Problem as problem:
        if problem.status != 404:  # it was deleted
            raise
        return None
    return next(iter(found["pending"]), None)


async def _revision(visit: Visit, status: int, refusal: str | None) -> web.Response:
    pending = await pending_of(visit, visit.tenant)
    return visit.page("revision.html", status, tenant=visit.tenant, pending=pending, refusal=refusal)


PAGES = [Page("GET", "/review", queue), Page("GET", "/revision", revision), Page("POST", "/revision", decide)]
