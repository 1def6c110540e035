"""A client of a Confluent-compatible schema registry."""

import asyncio
from base64 import b64encode
from http.client import HTTPException
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec

from redraft.errors import RedraftError
from redraftd import logs
from redraftd.config import input as settings
from redraftd.config.kafka import Sasl, Tls
from redraftd.engine.formats import Schema, SchemasNeeded
from redraftd.kafka.security import Tokens, tls_context

TIMEOUT_SECONDS = 10
RETRY_SECONDS = 1.0
MAX_BYTES = 8 << 20
MAX_REFERENCES = 256
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct):
    schema: str | None = None
    type: str = msgspec.field(default="AVRO", name="schemaType")
    references: list[_Reference] | None = None
    error_code: int | None = None


class Unavailable(Exception):
    """The registry has not said whether it has a schema."""


class Registry:
    def __init__(self, registry: settings.Registry) -> None:
        self._settings, self._url = registry, registry.url.rstrip("/")
        self._tls = tls_context(registry.tls or Tls(), "input.registry.tls")
        registry.secret("password"), registry.secret("token")  # fail now, with a clear message
        self._tokens: Tokens | None = None
        self._known: dict[int, Schema] = {}
        self._missed: set[int] = set()
        self._turn, self._is_down = asyncio.Lock(), False

    async def supply(self, needed: SchemasNeeded) -> None:
        """Try once, and pause after a failure. What is still missing will be asked for again."""
        try:
            async with self._turn:
                found = await self._fetch_all(needed.ids)
        except Unavailable as error:
            if not self._is_down:
                message = f"The schema registry at {self._url} {error}. Records that need it wait."
                logs.error("registry-unreachable", message, schemas=needed.ids[:10])
            self._is_down = True
            await asyncio.sleep(RETRY_SECONDS)
            return
        # A replica may not have heard of a new schema yet, so only a second miss counts.
        doubtful = {id for id, schema in found.items() if schema is None} - self._missed
        self._missed = doubtful | (self._missed if len(self._missed) < 100_000 else set())
        for id in found.keys() - doubtful:
            needed.supply(id, found[id])
        if doubtful:
            await asyncio.sleep(RETRY_SECONDS)

    async def _fetch_all(self, ids: list[int]) -> dict[int, Schema | None]:
        if new := [id for id in ids if id not in self._known]:
            try:
                async with aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(ssl=self._tls),
                    headers=await asyncio.to_thread(self._headers),
                    timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS),
                ) as session:
                    for id in new:
                        if schema := await self._fetch(session, id):
                            self._known[id] = schema
            except (OSError, RedraftError) as error:
                raise Unavailable(f"did not answer: {str(error).rstrip('.') or 'timed out'}") from None
            except (aiohttp.ClientError, HTTPException, ValueError) as error:  # whose text may quote a header
                raise Unavailable(f"did not answer: {type(error).__name__}") from None
            if self._is_down:
                logs.info("registry-reachable", "The schema registry answers again.")
            self._is_down = False
        return {id: self._known.get(id) for id in ids}

    async def _fetch(self, session: aiohttp.ClientSession, id: int) -> Schema | None:
        if id >= 2**31:  # no registry has it, and Confluent's would not say so in the usual way
            return None
        answer = await self._get(session, f"schemas/ids/{id}", {})
        query = {"format": "serialized"} if answer.type == "PROTOBUF" else {}
        if query:
            answer = await self._get(session, f"schemas/ids/{id}", query)
        references: dict[str, str] = {}
        entered: set[str] = set()

        async def follow(source: _Answer) -> None:
            for reference in source.references or []:
                if reference.name not in entered and len(entered) < MAX_REFERENCES:
                    entered.add(reference.name)
                    path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                    found = await self._get(session, path, query | {"deleted": "true"})
                    if found.schema is not None:  # otherwise the schema's reader names what it lacks
                        await follow(found)
                        references[reference.name] = found.schema

        if answer.type != "JSON":  # which is read without its schema
            await follow(answer)
        return None if answer.schema is None else Schema(answer.type, answer.schema, references)

    async def _get(self, session: aiohttp.ClientSession, path: str, query: dict[str, str]) -> _Answer:
        """An answer with no schema is the registry's own word that there is none, not a proxy's 404."""
        async with session.get(f"{self._url}/{path}", params=query, allow_redirects=False) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise Unavailable(f"answered with more than {MAX_BYTES} bytes")
        try:
            answer = msgspec.json.decode(body, type=_Answer)
        except (ValueError, RecursionError):
            answer = _Answer()
        if response.status == 200 and answer.schema is not None:
            return answer
        if response.status == 404 and answer.error_code in (_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA):
            return _Answer()
        advice = {401: "the login in input.registry", 403: "that its user may read schemas"}
        check = (
            "the registry" if response.status >= 429 else advice.get(response.status, "input.registry.url")
        )
        raise Unavailable(f"answered {response.status} with no schema for /{path}: check {check}")

    def _headers(self) -> dict[str, Any]:
        """Files are read each time, so that a secret can be replaced under a running worker."""
        registry = self._settings
        headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json", **registry.headers}
        if registry.token_url:
            keys = "username", "password", "password_file", "token_url", "scope"
            login = Sasl("OAUTHBEARER", **{key: getattr(registry, key) for key in keys})
            self._tokens = self._tokens or Tokens(login, "input.registry")
        if token := self._tokens.token() if self._tokens else registry.secret("token"):
            headers["Authorization"] = f"Bearer {token}"
        elif registry.username:
            login_text = f"{registry.username}:{registry.secret('password')}"
            headers["Authorization"] = f"Basic {b64encode(login_text.encode()).decode()}"
        return headers
