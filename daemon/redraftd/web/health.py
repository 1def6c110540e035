"""`/healthz` and `/readyz`: 200, or 503 with the reason."""

from collections.abc import Callable

from aiohttp import web

from redraftd.kafka.status import Status


def routes(status: Status) -> list[web.RouteDef]:
    return [_probe("/healthz", status.why_not_alive), _probe("/readyz", status.why_not_ready)]


def _probe(path: str, problem: Callable[[], str | None]) -> web.RouteDef:
    async def answer(_: web.Request) -> web.Response:
        reason = problem()
        return web.Response(status=503 if reason else 200, text=f"{reason or 'ok'}\n")

    return web.get(path, answer)
