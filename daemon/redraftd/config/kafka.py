"""The `kafka`, `topics` and `http` sections."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from redraft.errors import RedraftError
from redraftd.config.section import Section

MOST_TASKS = 1024
TopicName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}\Z")]


class Secrets(Section):
    """A section that prints none of its values. Each secret `x` may instead be in the file `x_file`."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        return iter(())

    def secret(self, name: str) -> str | None:
        path: str | None = getattr(self, f"{name}_file")
        if path is None:
            return getattr(self, name)  # type: ignore[no-any-return]
        try:
            return Path(path).read_text().rstrip("\r\n")
        except OSError as error:
            raise RedraftError(f"{name}_file: cannot read {path}: {error.strerror}.") from None

    def has(self, name: str) -> bool:
        return bool(getattr(self, name) or getattr(self, f"{name}_file"))


class Tls(Secrets):
    ca_file: str | None = None  # the system's authorities if not given
    cert_file: str | None = None  # for mutual TLS
    key_file: str | None = None
    key_password: str | None = None
    key_password_file: str | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")


class Login(Secrets, kw_only=True):
    username: str | None = None  # with token_url, the OAuth client's id
    password: str | None = None  # with token_url, the OAuth client's secret
    password_file: str | None = None
    token: str | None = None
    token_file: str | None = None
    token_url: Annotated[str, Meta(pattern="^https?://")] | None = None
    scope: str | None = None


class Sasl(Login):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]
    region: Annotated[str, Meta(pattern=r"^[a-z0-9-]+\Z")] | None = None  # of the MSK cluster
    extensions: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it

    def __post_init__(self) -> None:
        if self.mechanism == "AWS_MSK_IAM":
            if not self.region:
                raise ValueError("AWS_MSK_IAM needs region")
        elif self.mechanism == "OAUTHBEARER" and not self.token_url:
            if not self.has("token"):
                raise ValueError("OAUTHBEARER needs token_file, token or token_url")
        elif not (self.username and self.has("password")):
            raise ValueError(f"{self.mechanism} needs username, and password_file or password")


class Kafka(Section):
    bootstrap_servers: str | tuple[str, ...] = "localhost:9092"
    tls: Tls | bool = False
    sasl: Sasl | None = None
    # How long a crashed worker stalls its tenants. Brokers refuse less than 6000 unless told otherwise.
    session_timeout_ms: Annotated[int, Meta(ge=1000, le=300_000)] = 10_000
    commit_interval_ms: Annotated[int, Meta(ge=0, le=10_000)] = 100

    def __post_init__(self) -> None:
        for server in self.servers or [""]:
            address = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d+))?", server)
            if not address or int(address[1] or 0) > 65535:
                raise ValueError("bootstrap_servers must be host:port, or several with commas between them")

    @property
    def servers(self) -> list[str]:
        given = self.bootstrap_servers
        return [server.strip() for server in (given.split(",") if isinstance(given, str) else given)]


class Topics(Section):
    """A topic that is not named here is NAME.instances, NAME.dead-letters and so on."""

    instances: TopicName | None = None
    labels: TopicName | None = None
    control: TopicName | None = None
    predictions: TopicName | None = None
    outcomes: TopicName | None = None
    mistakes: TopicName | None = None
    rules: TopicName | None = None
    dead_letters: TopicName | None = None
    state: TopicName | None = None
    inbox: TopicName | None = None
    create: bool = True
    tasks: Annotated[int, Meta(ge=1, le=MOST_TASKS)] | None = None
    replicas: Annotated[int, Meta(ge=1, le=32767)] | None = None
    settings: dict[str, dict[str, str | bool | int | float]] = {}  # noqa: RUF012 - by the keys above

    def __post_init__(self) -> None:
        roles = self.__struct_fields__[: self.__struct_fields__.index("create")]
        for role in self.settings.keys() - roles:
            raise ValueError(f'settings has "{role}", which is none of {", ".join(roles)}')

    def settings_of(self, role: str) -> dict[str, str]:
        """As Kafka spells them."""
        given = self.settings.get(role.replace("-", "_"), {})
        return {
            key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in given.items()
        }


class Http(Secrets):
    host: str = "0.0.0.0"  # probes and scrapes come from other machines
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000
    url: Annotated[str, Meta(pattern="^https?://")] | None = None  # how other workers reach this one
    token: str | None = None  # opens the tenant API to other machines
    token_file: str | None = None

    @property
    def local_url(self) -> str:
        """Of a worker on this machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
