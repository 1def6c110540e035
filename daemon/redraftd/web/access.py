"""Who may read tenants' data: a caller with the token, or a program on this machine."""

from hmac import compare_digest
from ipaddress import IPv4Address, IPv6Address, ip_address

from aiohttp import web

from redraftd.config.kafka import Http

RELAYED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Via")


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
    return (
        is_loopback(request.remote or "")
        and is_loopback(host_of(request))  # a web page's own name may resolve to loopback
        and not any(name in headers for name in (*RELAYED, "Origin"))
        and headers.get("Sec-Fetch-Site", "none") == "none"  # typed into the address bar
    )


def host_of(request: web.Request) -> str:
    """The name by which it was addressed, without the port."""
    host = request.headers.get("Host", "").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return address.is_loopback if address else host == "localhost"


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        found = ip_address(host)
    except ValueError:
        return None
    return getattr(found, "ipv4_mapped", None) or found
