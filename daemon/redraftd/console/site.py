"""What all requests share."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from functools import cache
from urllib.parse import quote, urlencode

import aiohttp
from aiohttp import web

from redraftd import pages
from redraftd.config import Config
from redraftd.config.model import Policy
from redraftd.console import wording
from redraftd.console.access import Access
from redraftd.console.control import Control
from redraftd.console.searches import Searches
from redraftd.console.workers import TIMEOUT, Workers
from redraftd.engine.sharing.events import SHARED


def link(path: str, **query: object) -> str:
    """Names go in the query, since a browser would tidy their dots and slashes out of a path."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, quote_via=quote)}" if given else path


class Site:
    workers: Workers

    def __init__(self, config: Config, access: Access) -> None:
        self.config, self.access = config, access
        self.control, self.searches = Control(config), Searches(config)
        self._setup = cache(config.setup)  # which parses the rule
        self._setup(None)  # so that a faulty model stops the start
        self.templates = pages.environment(__package__)
        self.templates.filters |= {"verdict": wording.verdict, "spelt": wording.spelt}
        self.templates.globals |= {
            "link": link,
            "policy_of": self.policy_of,
            "new_id": lambda: uuid.uuid4().hex,
            "words": wording,
            "deployment": config.name,
            "read_only": config.console.read_only,
            "has_token": access.has_token,
            "needs_approval": config.model.get("approve") == "manual",
            "shared": SHARED if config.sharing else None,
        }

    def policy_of(self, tenant: str | None = None) -> Policy:
        return self._setup(tenant if tenant in self.config.tenants else None).policy

    async def running(self, _: web.Application) -> AsyncIterator[None]:
        for name in self.templates.list_templates():  # or the first visitor would wait for the compiler
            self.templates.get_template(name)
        async with aiohttp.ClientSession(timeout=TIMEOUT, cookie_jar=aiohttp.DummyCookieJar()) as client:
            self.workers = Workers(self.config, client)
            watching = asyncio.create_task(self.control.watch())
            yield
            watching.cancel()
            await self.searches.stop()
