"""The HTTP server. Each module of routes has `routes(status)`, and is named in `application`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from redraftd.kafka.status import Status
from redraftd.listening import listen
from redraftd.web import health, metrics, tenants


def application(status: Status) -> web.Application:
    app = web.Application()
    app.add_routes(health.routes(status))
    app.add_routes(metrics.routes(status))
    tenants.install(app, status)
    return app


@asynccontextmanager
async def listening(status: Status) -> AsyncIterator[int]:
    """Serve on the event loop that runs the tasks, and give the port."""
    http = status.config.http
    async with listen(application(status), http.host, http.port, "HTTP", "http.host and http.port") as bound:
        yield bound[1]
