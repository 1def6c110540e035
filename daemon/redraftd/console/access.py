"""Who a request is from, and whether another web site made it."""

import getpass
import hmac
import time

from aiohttp import web
from yarl import URL

from redraft.errors import RedraftError
from redraftd.config.console import Console
from redraftd.console.problems import Problem
from redraftd.web.access import RELAYED, address_of, host_of, is_loopback

COOKIE = "redraft-console"
SESSION_SECONDS = 12 * 3600  # a working day
SHORTEST_TOKEN = 16  # random characters, which cannot be guessed however fast the tries come
LONGEST_NAME = 256  # as a command's `who`


class Access:
    def __init__(self, settings: Console) -> None:
        self._settings = settings
        self._url = URL(settings.url) if settings.url else None
        self.has_token = settings.has("token")
        if self.has_token:
            self._token()
        elif not (settings.proxy or is_loopback(settings.host)):
            raise RedraftError(
                f"On {settings.host or 'every address'} the console would be open to the network. "
                "Set console.token_file or console.proxy, or listen on 127.0.0.1."
            )

    def check_source(self, request: web.Request) -> None:
        """Refuse what a page of another site made the browser send."""
        headers, host = request.headers, host_of(request)
        # Another site can point its own name at this address. With a token it would still lack the cookie.
        if not (_is_fixed(host) or (host == self._url.raw_host if self._url else self.has_token)):
            raise _refusal("The console is not known by this name.", "To allow the name, set console.url.")
        site = headers.get("Sec-Fetch-Site")
        if request.method == "GET":
            is_own = site in (None, "none", "same-origin") or headers.get("Sec-Fetch-Dest") == "document"
        elif site:
            is_own = site == "same-origin"
        else:  # browsers send that header only over HTTPS and to loopback
            own = [f"{scheme}://{headers.get('Host')}" for scheme in ("http", "https")]
            is_own = headers.get("Origin") in ([*own, str(self._url.origin())] if self._url else own)
        if not is_own:
            raise _refusal("This request did not come from the console's own pages, so nothing was done.")

    def who(self, request: web.Request) -> str | None:
        """None if the visitor has yet to sign in."""
        if self.has_token:
            return self._signed_in(request.cookies.get(COOKIE, ""))
        if proxy := self._settings.proxy:
            address, names = address_of(request.remote or ""), request.headers.getall(proxy.user_header, [])
            if not (address and any(address in network for network in proxy.networks)):
                raise _refusal(
                    f"Open the console at {self._url}.",
                    f"{request.remote} is not in console.proxy.addresses.",
                )
            if len(names) != 1 or not is_name(names[0]):
                raise _refusal(
                    "The sign-in service did not say who you are.",
                    f"The proxy must send one {proxy.user_header} header.",
                )
            return names[0]
        is_relayed = any(name in request.headers for name in RELAYED)
        if is_relayed or not is_loopback(request.remote or "") or not is_loopback(host_of(request)):
            raise _refusal(
                "This console is only for the machine that it runs on.",
                "To share it, set console.token_file or console.proxy.",
            )
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # as in a container whose user has only a number
            return "console"

    def sign_in(self, response: web.StreamResponse, name: str, token: str) -> bool:
        """The cookie holds the name and its expiry, signed with the token, so the console stores nothing."""
        if not hmac.compare_digest(_bytes(token), self._token()):
            return False
        claim = f"{int(time.time()) + SESSION_SECONDS}.{name.encode().hex()}"
        is_secure = bool(self._url and self._url.scheme == "https")
        value = f"{claim}.{self._signature(claim)}"
        response.set_cookie(
            COOKIE, value, max_age=SESSION_SECONDS, httponly=True, samesite="Lax", secure=is_secure
        )
        return True

    def _signed_in(self, cookie: str) -> str | None:
        claim, _, signature = cookie.rpartition(".")
        if not hmac.compare_digest(_bytes(signature), self._signature(claim).encode()):
            return None
        expiry, _, name = claim.partition(".")
        return bytes.fromhex(name).decode() if int(expiry) > time.time() else None

    def _signature(self, claim: str) -> str:
        return hmac.new(self._token(), _bytes(claim), "sha256").hexdigest()

    def _token(self) -> bytes:
        """The file is read each time, so a new token signs everybody out."""
        token = self._settings.secret("token") or ""
        if len(token) < SHORTEST_TOKEN:
            raise RedraftError(f"console.token must have at least {SHORTEST_TOKEN} characters.")
        return _bytes(token)


def is_name(text: str) -> bool:
    return 0 < len(text.strip()) <= len(text) <= LONGEST_NAME and text.isprintable()


def _is_fixed(host: str) -> bool:
    """Whether no name server has a say in where it leads."""
    return host == "localhost" or address_of(host) is not None


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _refusal(advice: str, detail: str = "") -> Problem:
    return Problem(403, "Not allowed", advice, detail)
