"""The rule owners' web pages. They read from the workers over HTTP, and send commands through Kafka."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.console import editor, fleet, record, review, session, tenant
from redraftd.console.access import Access
from redraftd.console.site import Site
from redraftd.console.visit import handling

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
    settings = config.console
    runner = web.AppRunner(
        application(config),
        access_log=None,
        shutdown_timeout=1,
        max_line_size=LINE_BYTES,
        max_field_size=LINE_BYTES,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            raise RedraftError(
                f"Cannot serve the console: {error.strerror}. Check --host and --port."
            ) from None
        host, port = runner.addresses[0][:2]
        yield settings.url or f"http://{f'[{host}]' if ':' in host else host}:{port}"
    finally:
        await runner.cleanup()
