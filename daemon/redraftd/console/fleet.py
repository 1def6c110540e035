"""All tenants: what Redraft saves, and which need attention."""

from aiohttp import web

from redraftd.console.site import link
from redraftd.console.visit import Page, Visit

ROWS = 25


async def fleet(visit: Visit) -> web.Response:
    chosen = {name: visit.request.query.get(name, "") for name in ("search", "concern", "order")}
    offset, workers = visit.number("offset", 0), visit.site.workers
    found = await workers.ask(link("/v1/fleet", **chosen, offset=offset, limit=ROWS))
    workers.remember(found["workers"])
    return visit.page("fleet.html", fleet=found, chosen=chosen, offset=offset, rows=ROWS)


PAGES = [Page("GET", "/", fleet)]
