"""The HTTP server. Each module of routes has `routes(status)`, and is named in `application`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from redraft.errors import RedraftError
from redraftd.kafka.status import Status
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
    runner = web.AppRunner(application(status), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, http.host, http.port).start()
        except OSError as error:
            raise RedraftError(
                f"Cannot serve HTTP: {error.strerror}. Check http.host and http.port."
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
