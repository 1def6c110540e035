"""A client of a Confluent-compatible schema registry."""

import asyncio
import time
from base64 import b64encode
from http.client import HTTPException
from typing import Any
from urllib.parse import quote
from uuid import UUID

import aiohttp
import msgspec

from redraft.errors import RedraftError
from redraftd import logs
from redraftd.config import input as settings
from redraftd.config.kafka import Sasl, Tls
from redraftd.engine.formats import Decoded, Decoder, Schema, SchemaId, SchemasNeeded
from redraftd.engine.messages import Messages
from redraftd.kafka.security import tls_context
from redraftd.kafka.tokens import Tokens

TIMEOUT_SECONDS = 10
RETRY_SECONDS = 1.0
PATIENCE_SECONDS = 30.0  # with a schema that alone fails; longer than a registry takes to elect a leader
REMINDER_SECONDS = 60.0  # between log lines while records wait
COMMAND_TRIES = 6
MAX_BYTES = 8 << 20
MAX_REFERENCES = 256
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403
_LAST_ID = 2**31 - 1  # which a registry will look for in its store, and never has
_PASSING = 401, 403, 408, 429, 502, 503, 504  # statuses that say nothing about the schema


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


class Unserved(Unavailable):
    """The registry has answered with an error that may concern one schema alone."""


class Unusable(Exception):
    """Why the messages with some schema id are dead letters."""


class Registry:
    def __init__(self, registry: settings.Registry) -> None:
        self._settings, self._url = registry, registry.url.rstrip("/")
        self._tls = tls_context(registry.tls or Tls(), "input.registry.tls")
        registry.secret("password"), registry.secret("token")  # fail now, with a clear message
        self._tokens: Tokens | None = None
        self._known: dict[SchemaId, Schema | str] = {}  # or why it does not compile
        self._failing_since: dict[SchemaId, float] = {}
        self._turn = asyncio.Lock()
        self._complained_at: float | None = None

    async def supply(self, needed: SchemasNeeded) -> None:
        """Try once, and pause after a failure. What is still missing will be asked for again."""
        try:
            async with self._turn:
                found = await self._fetch_all(needed.ids)
        except Unavailable as error:
            self._complain(error, needed.ids)
            found = {}
        for id, schema in found.items():
            needed.supply(id, schema)
        if len(found) < len(needed.ids):
            await asyncio.sleep(RETRY_SECONDS)

    def _complain(self, error: Unavailable, ids: list[SchemaId]) -> None:
        if self._complained_at is None or time.monotonic() - self._complained_at > REMINDER_SECONDS:
            self._complained_at = time.monotonic()
            message = f"The schema registry at {self._url} {error}. Records that need it wait."
            logs.error("registry-unreachable", message, schemas=list(map(str, ids[:10])))

    async def _fetch_all(self, ids: list[SchemaId]) -> dict[SchemaId, Schema | str]:
        """Each schema, or why there is none. An id is left out while that is in doubt."""
        found = {id: self._known[id] for id in ids if id in self._known}
        if len(found) == len(ids):
            return found
        try:
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=self._tls),
                headers=await asyncio.to_thread(self._headers),
                timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS),
            ) as session:
                for id in ids:
                    if id not in found and (schema := await self._settle(session, id)):
                        found[id] = schema
        except (OSError, RedraftError) as error:
            raise Unavailable(f"did not answer: {str(error).rstrip('.') or 'timed out'}") from None
        except (aiohttp.ClientError, HTTPException, ValueError) as error:  # whose text may quote a header
            raise Unavailable(f"did not answer: {type(error).__name__}") from None
        if self._complained_at is not None:
            logs.info("registry-reachable", "The schema registry answers again.")
        self._complained_at = None
        return found

    async def _settle(self, session: aiohttp.ClientSession, id: SchemaId) -> Schema | str | None:
        """A replica may not have heard of a new schema yet, so a first failure never counts."""
        try:
            self._known[id] = await self._fetch(session, id)
            return self._known[id]
        except Unusable as error:
            reason, patience = str(error), 0.0
        except Unserved as error:
            await self._get(session, f"schemas/ids/{_LAST_ID}")  # raises unless the registry is healthy
            reason, patience = f"the registry cannot serve the schema {id}: it {error}", PATIENCE_SECONDS
            if id not in self._failing_since:
                message = f"The schema registry {error}, though it is otherwise healthy. "
                message += f"If that lasts {patience:.0f} s, records with the schema {id} are dead letters."
                logs.error("schema-unserved", message, schema=str(id))
        if id in self._failing_since:
            return reason if time.monotonic() - self._failing_since[id] >= patience else None
        if len(self._failing_since) > 100_000:  # damaged messages can name any id
            self._failing_since.clear()
        self._failing_since[id] = time.monotonic()
        return None

    async def _fetch(self, session: aiohttp.ClientSession, id: SchemaId) -> Schema | str:
        if isinstance(id, UUID):
            answer = await self._get(session, f"schemas/guids/{id}")
        else:  # Confluent's registry would not say in the usual way that it has no larger id
            answer = await self._get(session, f"schemas/ids/{id}") if id <= _LAST_ID else _Answer()
        if answer.schema is None:
            raise Unusable(f"the registry has no schema with the id {id}")
        references: dict[str, str] = {}
        entered: set[str] = set()

        async def follow(source: _Answer) -> None:
            for reference in source.references or []:
                if reference.name not in entered and len(entered) < MAX_REFERENCES:
                    entered.add(reference.name)
                    path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                    found = await self._get(session, f"{path}?deleted=true")
                    if found.schema is None:
                        raise Unusable(f"the registry lacks {reference.name}, which the schema {id} needs")
                    await follow(found)
                    references[reference.name] = found.schema

        if answer.type != "JSON":  # which is read without its schema
            await follow(answer)
        if answer.type != "PROTOBUF":
            return Schema(answer.type, answer.schema, references)
        from redraftd.kafka.protoc import CompileError, compiled

        try:
            return Schema(answer.type, await asyncio.to_thread(compiled, answer.schema, references))
        except CompileError as error:
            return f"cannot compile the schema with the id {id}: {error}"

    async def _get(self, session: aiohttp.ClientSession, path: str) -> _Answer:
        """An answer with no schema is the registry's own word that there is none, not a proxy's 404."""
        async with session.get(f"{self._url}/{path}", allow_redirects=False) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise Unserved(f"answered with more than {MAX_BYTES} bytes")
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
        failure = Unavailable if response.status in _PASSING else Unserved
        raise failure(f"answered {response.status} with no schema for /{path}: check {check}")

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


async def decode(decoder: Decoder, registry: Registry | None, messages: Messages) -> Decoded:
    """For a command, which unlike a worker does not wait for the registry for ever."""
    for _ in range(COMMAND_TRIES):
        try:
            return decoder.decode(messages)
        except SchemasNeeded as needed:
            assert registry
            await registry.supply(needed)
    raise RedraftError("The schema registry did not answer. Check input.registry.")
