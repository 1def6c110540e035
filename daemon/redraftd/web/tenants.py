"""`/v1`: reads, scores and trials. A worker passes a request on to the tenant's owner, in one hop."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.rules.named import joined, read_named
from redraftd.engine import views
from redraftd.engine.control import tenant_snapshot
from redraftd.engine.engine import Engine
from redraftd.engine.output.mistakes import counts_of
from redraftd.engine.sharing.events import SHARED
from redraftd.engine.task import Task
from redraftd.kafka.status import Status
from redraftd.web import access, fleet

HOP = "Redraft-Hop"
PAGE = 1000
MOST_PENDING = 100_000  # in one answer, of about 700 bytes each
PATIENCE_SECONDS = 10
FLEET_SECONDS = 3  # for another worker's part of it, without which the rest is still worth showing
READS: dict[str, Callable[[Task, int], Any]] = {
    "": views.detail,
    "/rule": views.rule,
    "/history": views.history,
    "/overview": fleet.overview,
    "/pending": views.pending,
    "/counts": lambda task, tenant: counts_of(task.engine.models, tenant),
    "/export": lambda task, tenant: tenant_snapshot.export(
        task.engine.models, task.engine.join.history, tenant, task.config.limits
    ),
}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_MOVING = "The tenant's task is moving or being restored. Try again in a moment."


class Refusal(Exception):
    """With a status and a message."""


class _Record(msgspec.Struct):
    features: dict[str, Any]


class _Draft(msgspec.Struct):
    rule: str | dict[str, Any]


class _Named(msgspec.Struct, gc=False):
    tenant: str


class _Part(msgspec.Struct):
    """What one worker adds to a list."""

    tasks: list[int]
    tenants: list[msgspec.Raw]
    total: int = 0


_read_name = msgspec.json.Decoder(_Named).decode


def install(app: web.Application, status: Status) -> None:
    api, one = Api(status), "/v1/tenants/{name:[^/]+}"
    access.credentials(status.config.http)  # a token that cannot be read stops the start
    app.cleanup_ctx.append(api.session)
    app.add_routes(
        [
            web.get("/v1/tenants", api.guarded(api.listing)),
            web.get("/v1/fleet", api.guarded(api.fleet)),
            web.get("/v1/pending", api.guarded(api.pending)),
            web.post(f"{one}/score", api.guarded(api.score)),
            web.post(f"{one}/try", api.guarded(api.try_rule)),
            *(web.get(one + path, api.guarded(api.read)) for path in READS),
        ]
    )


class Api:
    def __init__(self, status: Status) -> None:
        self._status, self._http = status, status.config.http

    async def session(self, _: web.Application) -> AsyncIterator[None]:
        timeout = aiohttp.ClientTimeout(sock_connect=2, sock_read=PATIENCE_SECONDS)
        async with aiohttp.ClientSession(
            timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()
        ) as self._client:
            yield

    def guarded(
        self, handler: Callable[[web.Request], Awaitable[Any]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def answer(request: web.Request) -> web.Response:
            try:
                if not access.is_allowed(request, self._http):
                    raise Refusal(
                        401, "Send http.token as a bearer token, or call from the worker's machine."
                    )
                status, value = 200, await handler(request)
            except Refusal as refusal:
                status, value = refusal.args[0], {"error": refusal.args[1]}
            extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, {})
            body = msgspec.json.encode(value)
            return web.Response(
                status=status, body=body, content_type="application/json", headers=_HEADERS | extra
            )

        return answer

    async def read(self, request: web.Request) -> Any:
        name, path = _name(request)
        if not (task := self._own(name)):
            return await self._ask(self._owner(name, request), request)
        if (name, path) == (SHARED, "/pending") and task.engine.owner.state.settings:
            return {"pending": list(filter(None, [task.engine.owner.waiting()]))}
        return READS[path](task, _number(task, name))

    async def try_rule(self, request: web.Request) -> Any:
        (name, _), body = _name(request), await self._body(request)
        if not (task := self._own(name)):
            return await self._ask(self._owner(name, request), request, body)
        try:
            draft = msgspec.json.decode(body, type=_Draft).rule
            draft = joined(read_named(draft)) if isinstance(draft, dict) else draft
            return {"impact": task.engine.reviews.tried(_number(task, name), draft)}
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Refusal(400, f'The body must be JSON like {{"rule": "amount > 9"}}: {error}') from None
        except RedraftError as error:
            raise Refusal(400, str(error)) from None

    async def score(self, request: web.Request) -> Any:
        (name, _), body = _name(request), await self._body(request)
        if not (task := self._own(name)):
            return await self._ask(self._owner(name, request), request, body)
        tenant = task.engine.tenants.numbers.get(name)
        try:
            rows = from_records([msgspec.json.decode(body, type=_Record).features])
            said = (
                self._newcomers.score(name, rows, task.engine)
                if tenant is None
                else views.score(task.engine, tenant, rows, task.clock())
            )
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Refusal(
                400, f'The body must be JSON like {{"features": {{"amount": 9}}}}: {error}'
            ) from None
        except RedraftError as error:
            raise Refusal(400, str(error)) from None
        return said | {"known": tenant is not None}

    async def listing(self, request: web.Request) -> Any:
        (after, most), engines = _paging(request, PAGE), self._engines()
        names = (
            (name, task) for task, one in engines.items() for name in one.tenants.numbers if name > after
        )
        found = {
            name: views.summary(engines[task], engines[task].tenants.numbers[name])
            for name, task in heapq.nsmallest(most, names)
        }
        if HOP in request.headers:
            return {"tenants": list(found.values()), "tasks": list(engines)}
        page, last, _ = await self._joined(request, found, set(engines), most)
        return {"tenants": page, "after": last}

    async def pending(self, request: web.Request) -> Any:
        (after, most), engines = _paging(request, MOST_PENDING), self._engines()
        waiting: dict[str, Any] = {}
        for engine in engines.values():
            for tenant in list(engine.reviews.waiting()):
                if engine.reviews.is_outdated(tenant):  # it takes a millisecond, and there may be thousands
                    await asyncio.sleep(0)
                if one := engine.reviews.pending(tenant):
                    waiting[one.tenant] = one
            if one := engine.owner.waiting():
                waiting[one.tenant] = one
        found = {name: waiting[name] for name in sorted(name for name in waiting if name > after)[:most]}
        if HOP in request.headers:
            return {"tenants": list(found.values()), "tasks": list(engines), "total": len(waiting)}
        page, last, elsewhere = await self._joined(request, found, set(engines), most)
        return {"pending": page, "after": last, "total": len(waiting) + elsewhere}

    async def fleet(self, request: web.Request) -> Any:
        """Unlike a listing, it leaves out the tasks that are down, and says what share those are."""
        try:
            query = msgspec.convert(dict(request.query), fleet.Query, strict=False)
        except msgspec.ValidationError as error:
            raise Refusal(400, f"The query cannot be read: {error}") from None
        status = self._status
        parts = [fleet.of_task(running.task, query) for running in status.running.values()]
        if HOP in request.headers:
            return fleet.merged(parts, query)

        async def add(url: str) -> None:
            with suppress(Refusal, TimeoutError):
                async with asyncio.timeout(FLEET_SECONDS):
                    parts.append(msgspec.json.decode(await self._ask(url, request), type=fleet.Fleet))

        workers = sorted(set(filter(None, status.owners)))
        await asyncio.gather(*(add(url) for url in workers if url != status.url))
        if not (whole := fleet.merged(parts, query)).tasks:
            raise Refusal(503, "No task is in service. Try again in a moment.")
        del whole.tenants[: query.offset]
        missing = 1 - len(whole.tasks) / max(len(status.owners), len(whole.tasks))
        return msgspec.structs.asdict(whole) | {"missing": missing, "workers": workers}

    def _engines(self) -> dict[int, Engine]:
        return {number: running.task.engine for number, running in self._status.running.items()}

    async def _joined(
        self, request: web.Request, found: dict[str, Any], tasks: set[int], most: int
    ) -> tuple[list[Any], str | None, int]:
        """A page of what these tasks and the other workers' have, the next `after`, and the others' total."""
        status, total = self._status, 0
        others = {url for task, url in enumerate(status.owners) if url and task not in tasks} - {status.url}
        for raw in await asyncio.gather(*(self._ask(url, request) for url in others)):
            part = msgspec.json.decode(raw, type=_Part)
            found |= {_read_name(one).tenant: one for one in part.tenants}
            tasks, total = tasks.union(part.tasks), total + part.total
        if not status.owners or len(tasks) < len(status.owners):
            raise Refusal(503, "Some tasks are moving or being restored. Try again in a moment.")
        names = sorted(found)[:most]
        return [found[name] for name in names], names[-1] if len(names) == most else None, total

    @cached_property
    def _newcomers(self) -> views.Newcomers:
        return views.Newcomers(self._status.config)

    async def _body(self, request: web.Request) -> bytes:
        most, body = self._status.config.limits.record_bytes, bytearray()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while len(body) <= most and (chunk := await request.content.read(most + 1)):
                    body += chunk
        except (TimeoutError, web.RequestPayloadError):
            raise Refusal(400, "The body did not arrive whole.") from None
        if len(body) > most:
            raise Refusal(413, f"The body is longer than limits.record_bytes, {most}.")
        return bytes(body)

    def _own(self, name: str) -> Task | None:
        number = self._status.task_of(name)
        running = None if number is None else self._status.running.get(number)
        return running.task if running else None

    def _owner(self, name: str, request: web.Request) -> str:
        number = self._status.task_of(name)
        url = None if number is None else self._status.owners[number]
        if not url or url == self._status.url or HOP in request.headers:
            raise Refusal(503, _MOVING)
        return url

    async def _ask(self, url: str, request: web.Request, body: bytes | None = None) -> msgspec.Raw:
        """The caller has been let in, so this worker asks in its own name, with none of its headers."""
        target = URL(url.rstrip("/") + request.rel_url.raw_path_qs, encoded=True)
        headers = access.credentials(self._http) | {HOP: "1"}
        try:
            async with self._client.request(
                "GET" if body is None else "POST", target, data=body, headers=headers, allow_redirects=False
            ) as response:
                data = await response.read()
            if response.status == 401:
                raise Refusal(502, "The tenant's worker refused this one. Give all the same http.token.")
            if response.status != 200:
                raise Refusal(response.status, msgspec.json.decode(data, type=dict[str, str]).get("error"))
            return msgspec.json.decode(data, type=msgspec.Raw)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            raise Refusal(
                503, f"The tenant's worker, {url}, did not answer. Try again in a moment."
            ) from None


def _number(task: Task, name: str) -> int:
    if name not in task.engine.tenants.numbers:
        raise Refusal(404, "There is no such tenant.")
    return task.engine.tenants.numbers[name]


def _paging(request: web.Request, most: int) -> tuple[str, int]:
    limit = request.query.get("limit", f"{most}")
    if not (limit.isdecimal() and len(limit) < 10 and 0 < int(limit) <= most):
        raise Refusal(400, f"The limit must be from 1 to {most}.")
    return request.query.get("after", ""), int(limit)


def _name(request: web.Request) -> tuple[str, str]:
    """The tenant, and the path after it. A name may hold anything, so it is cut out before it is decoded."""
    spelt, slash, rest = request.rel_url.raw_path.split("/", 3)[3].partition("/")
    try:
        return unquote(spelt, errors="strict").encode().decode(), slash + unquote(rest)
    except UnicodeError:
        raise Refusal(400, "A tenant's name must be percent-encoded UTF-8.") from None
