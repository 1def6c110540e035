"""Asking a worker about a tenant, over HTTP."""

import time
from http.client import HTTPException
from typing import Annotated
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import msgspec
from cyclopts import Parameter

from redraft.errors import RedraftError
from redraftd.cli.terminal import printable
from redraftd.config import Config

Url = Annotated[str | None, Parameter(help="Any worker. By default, http.port on this machine.")]
PATIENCE_SECONDS = 30  # for a rebalance


class _Refusal(msgspec.Struct):
    error: str


def get(config: Config, url: str | None, tenant: str | None, path: str = "") -> bytes:
    """With no tenant, the path is of the whole deployment."""
    url = url or config.http.local_url
    if not url.startswith(("http://", "https://")):
        raise RedraftError("--url must start with http:// or https://.")
    own = "" if tenant is None else f"/tenants/{quote(tenant, safe='', errors='replace')}"
    request = Request(f"{url.rstrip('/')}/v1{own}{path}")
    if token := config.http.secret("token"):
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE_SECONDS) as response:
                return bytes(response.read())
        except HTTPError as error:
            if error.code != 503 or time.monotonic() > deadline:
                raise RedraftError(printable(_reason(url, error))) from None
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise RedraftError(f"No worker answers at {url} ({reason}). Name one with --url.") from None
        time.sleep(0.5)


def _reason(url: str, error: HTTPError) -> str:
    try:
        return msgspec.json.decode(error.read(), type=_Refusal).error
    except (msgspec.DecodeError, UnicodeError):
        return f"{url} answered {error.code}. Is it a Redraft worker?"
