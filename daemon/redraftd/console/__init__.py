"""The rule owners' web pages. They read from the workers over HTTP, and send commands through Kafka."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from redraftd.config import Config
from redraftd.console import editor, fleet, record, review, session, tenant
from redraftd.console.access import Access
from redraftd.console.site import Site
from redraftd.console.visit import handling
from redraftd.listening import listen

FORM_BYTES = 4 << 20  # the longest rule, with every character percent-encoded
LINE_BYTES = 16 << 10  # a tenant's name and a record's id, likewise


def serve(config: Config) -> None:
    """Until SIGTERM or Ctrl-C."""

    async def run() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with listening(config) as url:
            print(f"The console is at {url}", flush=True)
            await stopping.wait()

    asyncio.run(run())


def application(config: Config) -> web.Application:
    site = Site(config, Access(config.console))
    record.warm_up()
    app = web.Application(client_max_size=FORM_BYTES)
    app.cleanup_ctx.append(site.running)
    pages = [page for module in (fleet, review, tenant, editor, record, session) for page in module.PAGES]
    app.add_routes(web.route(page.method, page.path, handling(site, page)) for page in pages)
    return app


@asynccontextmanager
async def listening(config: Config) -> AsyncIterator[str]:
    """Serve, and give the address to open."""
    app, settings = application(config), config.console
    limits = {"max_line_size": LINE_BYTES, "max_field_size": LINE_BYTES}
    served = listen(app, settings.host, settings.port, "the console", "--host and --port", **limits)
    async with served as (host, port):
        yield settings.url or f"http://{f'[{host}]' if ':' in host else host}:{port}"
