"""The `console` section."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from msgspec import Meta

from redraftd.config.kafka import Secrets
from redraftd.config.section import Section

Several = str | tuple[str, ...]  # a list, or items with commas between them


class Proxy(Section):
    """A server in front of the console that signs people in."""

    addresses: Several
    user_header: Annotated[str, Meta(pattern=r"^[A-Za-z0-9-]+\Z")]

    def __post_init__(self) -> None:
        if not self.networks or any(network.prefixlen == 0 for network in self.networks):
            raise ValueError("addresses must name the proxy, as 10.0.0.7 or 10.0.0.0/24 does")

    @property
    def networks(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(address, strict=False) for address in _items(self.addresses)]


class Console(Secrets):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8080
    url: Annotated[str, Meta(pattern=r"^https?://[\w.:\[\]-]+/?\Z")] | None = None  # as browsers reach it
    workers: Several = ()  # by default, http.port on this machine
    token: str | None = None
    token_file: str | None = None
    proxy: Proxy | None = None
    read_only: bool = False

    def __post_init__(self) -> None:
        if not all(url.startswith(("http://", "https://")) for url in self.worker_urls):
            raise ValueError("workers must start with http:// or https://")
        if self.proxy and self.has("token"):
            raise ValueError("give a token or a proxy, not both")
        if self.proxy and not self.url:
            raise ValueError("proxy needs url, the address at which people open the console")

    @property
    def worker_urls(self) -> list[str]:
        return _items(self.workers)


def _items(given: Several) -> list[str]:
    return [item.strip() for item in (given.split(",") if isinstance(given, str) else given) if item.strip()]
