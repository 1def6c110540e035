"""Editing a tenant's rule. A draft is tried on its recent records before it can be applied."""

import asyncio
from typing import Any

from aiohttp import web

from redraft.errors import RedraftError
from redraft.rules import check_fields, parse
from redraft.rules.diff import digest_of
from redraft.rules.named import joined, read_named
from redraftd.console import drafts
from redraftd.console.drafts import Fault
from redraftd.console.problems import Problem
from redraftd.console.visit import Page, Visit, redirect
from redraftd.engine.control.commands import SetRule


async def edit(visit: Visit) -> web.Response:
    now = await visit.site.workers.tenant(visit.tenant, "/rule")
    return _page(visit, 200, drafts.written(now["rules"] or now["rule"]))


async def submit(visit: Visit) -> web.Response:
    """Apply the draft if it was tried, as it stands, against the rule that is still in force. Or try it."""
    text, workers = visit.form.get("rule", ""), visit.site.workers
    try:
        now = await workers.tenant(visit.tenant, "/rule")
        draft = await asyncio.to_thread(drafts.read, text)
        whole = draft if isinstance(draft, str) else joined(read_named(draft))
        digest, applies = digest_of(now["rule"] or "", text), visit.form.get("action") == "apply"
        if applies and visit.form.get("tried") == digest:
            outcome = await visit.command(SetRule, rule=draft)
            if outcome["status"] == "refused":
                raise Fault(outcome["reason"], text)
            return redirect("/tenant", tenant=visit.tenant, done=outcome["id"])
        if applies and whole == now["rule"] and visit.form.get("id") in visit.site.control.outcomes:
            return redirect("/tenant", tenant=visit.tenant, done=visit.form["id"])  # it was sent twice
        tried = await _try(visit, whole)
    except Fault as fault:
        return _page(visit, 400, text, fault=fault)
    except Problem as problem:  # shown beside the draft, which is then not lost
        return _page(visit, problem.status, text, fault=Fault(f"{problem.title}. {problem.advice}", text))
    except RedraftError as error:
        return _page(visit, 400, text, fault=Fault(str(error), text))
    trial = tried | {"previous": now["rule"], "rule": whole, "digest": digest}
    return _page(visit, 409 if applies else 200, text, trial=trial, is_stale=applies)


async def _try(visit: Visit, rule: str) -> dict[str, Any]:
    """A draft that cannot be judged, as one with a new window, may still be right. It gets a warning."""
    workers, impact, warnings = visit.site.workers, None, []
    try:
        impact = (await workers.tenant(visit.tenant, "/try", {"rule": rule}))["impact"]
        if impact["records"]:
            check_fields(parse(rule), (await workers.tenant(visit.tenant, "/overview"))["fields"])
    except RedraftError as error:
        warnings.append(str(error))
    except Problem as problem:
        if problem.status != 400:
            raise
        warnings.append(problem.advice)
    return {"impact": impact, "warnings": warnings}


def _page(visit: Visit, status: int, text: str, **values: Any) -> web.Response:
    blank = {"fault": None, "trial": None, "is_stale": False, "why": visit.form.get("why", "")}
    return visit.page("editor.html", status, tenant=visit.tenant, text=text, **blank | values)


PAGES = [Page("GET", "/edit", edit), Page("POST", "/edit", submit)]
