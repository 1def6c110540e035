"""Who may read tenants' data: a caller with the token, or a program on this machine."""

from hmac import compare_digest
from ipaddress import ip_address

from aiohttp import web

from redraftd.config.kafka import Http

_RELAYED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Via")


def credentials(http: Http) -> dict[str, str]:
    """The file is read each time, so that a token can be changed under a running worker."""
    token = http.secret("token")
    return {"Authorization": f"Bearer {token}"} if token else {}


def is_allowed(request: web.Request, http: Http) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (token := http.secret("token")):
        return compare_digest(given.encode(errors="surrogateescape"), token.encode(errors="surrogateescape"))
    return _is_local(request)


def _is_local(request: web.Request) -> bool:
    """A proxy and a browser connect from loopback too, but on somebody else's behalf."""
    headers = request.headers
    host = headers.get("Host", "").lower()
    host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return (
        _is_loopback(request.remote or "")
        and (host == "localhost" or _is_loopback(host))  # a web page's own name may resolve to loopback
        and not any(name in headers for name in (*_RELAYED, "Origin"))
        and headers.get("Sec-Fetch-Site", "none") == "none"  # typed into the address bar
    )


def _is_loopback(address: str) -> bool:
    try:
        found = ip_address(address)
    except ValueError:
        return False
    return (getattr(found, "ipv4_mapped", None) or found).is_loopback
