"""Asking the workers, any of which answers for every tenant."""

from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from redraftd.config import Config
from redraftd.console.problems import Problem
from redraftd.web.access import credentials

# A worker gives another 2 s to connect and 10 s to answer, and must have time to say which one was silent.
TIMEOUT = aiohttp.ClientTimeout(sock_connect=2, sock_read=13)
_WAIT = "Nothing is lost: records wait in Kafka. Try again in a moment, or tell whoever runs Redraft."


class Workers:
    def __init__(self, config: Config, client: aiohttp.ClientSession) -> None:
        self._http, self._client = config.http, client
        self._named = config.console.worker_urls or [config.http.local_url]
        self._urls = list(self._named)  # the one that last answered comes first

    def remember(self, peers: list[str]) -> None:
        """The other workers, which are asked if those in the configuration are down."""
        self._urls = list(dict.fromkeys([self._urls[0], *self._named, *peers]))

    async def tenant(self, name: str, path: str = "", body: Any = None) -> Any:
        # A dot is encoded too, or a proxy would read the name ".." as a step up.
        return await self.ask(f"/v1/tenants/{quote(name, safe='').replace('.', '%2E')}{path}", body)

    async def ask(self, path: str, body: Any = None) -> Any:
        method, data = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        for url in list(self._urls):
            target = URL(url.rstrip("/") + path, encoded=True)
            try:
                async with self._client.request(
                    method, target, data=data, headers=credentials(self._http), allow_redirects=False
                ) as response:
                    answer = msgspec.json.decode(await response.read(), type=dict[str, Any])
            except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
                continue
            self._urls = list(dict.fromkeys([url, *self._urls]))
            if response.status == 200:
                return answer
            raise _problem(response.status, str(answer.get("error")))
        detail = f"No worker answers at {', '.join(self._urls)}. Name one with --url or console.workers."
        raise Problem(503, "Redraft's workers are not answering", _WAIT, detail)


def _problem(status: int, error: str) -> Problem:
    if status == 503:
        return Problem(503, "A worker is down or restarting", _WAIT, error)
    if status in (401, 502):
        detail = "Give the console and every worker the same http.token."
        return Problem(502, "The workers refuse the console", "Tell whoever runs Redraft.", detail)
    return Problem(status, "Not found" if status == 404 else "That did not work", error)
