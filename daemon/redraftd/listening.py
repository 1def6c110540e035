"""Serving an aiohttp application, as a worker and the console both do."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from redraft.errors import RedraftError


@asynccontextmanager
async def listen(
    app: web.Application, host: str, port: int, what: str, settings: str, **limits: Any
) -> AsyncIterator[tuple[str, int]]:
    """Gives the host and port that were bound. An error names `what` is served, and its `settings`."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, **limits)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise RedraftError(f"Cannot serve {what}: {error.strerror}. Check {settings}.") from None
        yield runner.addresses[0][:2]
    finally:
        await runner.cleanup()
