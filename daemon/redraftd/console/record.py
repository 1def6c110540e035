"""Why a record got its verdict, or what verdict one would get."""

import asyncio
from typing import Any

import msgspec
from aiohttp import web

from redraft.features.records import from_records
from redraftd.console.problems import Problem
from redraftd.console.visit import Page, Visit, redirect
from redraftd.kafka.audit import terms_on

_EXAMPLE = 'Paste one JSON object, such as {"amount": 912.5, "verified": false}.'


async def by_id(visit: Visit) -> web.Response:
    tenant, id = (visit.request.query.get(name, "") for name in ("tenant", "id"))
    if not (tenant and id):
        return _page(visit, tenant, id=id)
    visit.site.control.require_kafka()
    found = visit.site.searches.result(tenant, id)
    if found is None:
        return _page(visit, tenant, 202, id=id, searching=True)
    if "error" in found:
        return _page(visit, tenant, 404, id=id, error=found["error"])
    return _page(visit, tenant, id=id, found=found)


async def ask(visit: Visit) -> web.Response:
    """The tenant is typed, or else it is in the address, which unlike a field keeps every character."""
    tenant = visit.form.get("tenant") or visit.tenant
    if "values" not in visit.form:
        return redirect("/record", tenant=tenant, id=visit.form.get("id", "").strip())
    text, workers = visit.form["values"], visit.site.workers
    try:
        features = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        return _page(visit, tenant, 400, values=text, error=f"{error}. {_EXAMPLE}")
    if isinstance(features.get("features"), dict):  # a whole message of the instances topic
        features = features["features"]
    try:
        rule, said = await asyncio.gather(
            workers.tenant(tenant, "/rule"), workers.tenant(tenant, "/score", {"features": features})
        )
    except Problem as problem:
        if problem.status >= 500:
            raise
        return _page(visit, tenant, problem.status, values=text, error=problem.advice)
    terms = await asyncio.to_thread(terms_on, rule["rule"], from_records([features]), said)
    found = {"prediction": said, "record": {"features": features}, "terms": terms}
    return _page(visit, tenant, values=text, found=found)


def warm_up() -> None:
    """Load the kernels that evaluate a rule, for which the first visitor would otherwise wait."""
    terms_on("a > 1", from_records([{"a": 2}]), {})


def _page(visit: Visit, tenant: str, status: int = 200, **values: Any) -> web.Response:
    blank = {"id": "", "values": "", "found": None, "error": None, "searching": False}
    return visit.page("record.html", status, tenant=tenant, **blank | values)


PAGES = [Page("GET", "/record", by_id), Page("POST", "/record", ask)]
