"""The `input` section: how a team's own messages are read."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from redraftd.config.kafka import Login, Tls
from redraftd.config.section import Section

Path = tuple[str, ...]  # a field's name, after those of the objects around it
Paths = str | tuple[str, ...] | None  # as written: a dotted path, or several to try in turn
KEY, ENVELOPE, HEADER = OUTSIDE = "$key", "$envelope", "$header"
ROLES = "tenant", "id", "time", "label", "acted"
_COLUMN_TYPE = r"(date|(time|(local-)?timestamp)-(millis|micros|nanos)|decimal(\(\d+, ?\d{1,2}\))?)(\[\])?"


def split(path: str) -> Path:
    r"""The names in a dotted path. "." is the whole record.

    >>> split(r"card.issuer\.name")
    ('card', 'issuer.name')
    """
    names = () if path == "." else tuple(name.replace(r"\.", ".") for name in re.split(r"(?<!\\)\.", path))
    if len(names) > 16 or not all(re.fullmatch(r'[^"\\\x00-\x1f]+', name) for name in names):
        raise ValueError(f"{path!r} is not a path such as card.country")
    return names


def overlap(one: Path, other: Path) -> bool:
    """Whether they are the same field, or one holds the other."""
    return one[: len(other)] == other[: len(one)]


class Layout(Section):
    """Where the parts of a message are. A part that is not given is where `paths` says."""

    envelope: Literal["none", "connect", "debezium", "cloudevents"] = "none"
    tenant: Paths = None
    fixed_tenant: Annotated[str, Meta(min_length=1, max_length=256)] | None = None
    id: Paths = None
    time: Paths = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None  # by magnitude if not given
    label: Paths = None
    acted: Paths = None
    acted_when: tuple[bool | int | str, ...] = ()  # true, yes and 1 if not given
    default_is_label: bool = False  # otherwise a label field at its default means "not yet"
    columns: dict[str, str] = {}  # noqa: RUF012 - the types of a table's columns, where messages have no schema

    def __post_init__(self) -> None:
        if self.columns and not self.is_table:
            raise ValueError("columns needs `envelope: debezium` or `envelope: connect`")
        for name, kind in self.columns.items():
            if not re.fullmatch(_COLUMN_TYPE, kind):
                examples = 'date, timestamp-micros, time-millis or "decimal(9,2)"'
                raise ValueError(f"the column {name} has the type {kind!r}; write one like {examples}")
        if self.fixed_tenant and self.tenant:
            raise ValueError("give tenant or fixed_tenant, not both")
        for role in ROLES:
            for path in self.paths(role):
                if path in ((), (ENVELOPE,), (HEADER,)):
                    raise ValueError(f"{role} must be the path of one field")
                if path[0] == KEY and role not in ("tenant", "id"):
                    raise ValueError(f"only the tenant and the id can come from {KEY}")
                if path[0] == ENVELOPE and self.envelope not in ("debezium", "cloudevents"):
                    raise ValueError(f"{ENVELOPE} needs `envelope: debezium` or `envelope: cloudevents`")

    @property
    def is_table(self) -> bool:
        """Whether the messages are rows from Kafka Connect."""
        return self.envelope in ("debezium", "connect")

    def paths(self, role: str) -> list[Path]:
        """Where to look for one of ROLES, in order."""
        given: Paths = getattr(self, role)
        if role == "tenant" and self.fixed_tenant:
            return []
        if given is None:
            given = role, *self._fallbacks(role)
        return list(map(split, [given] if isinstance(given, str) else given))

    def _fallbacks(self, role: str) -> list[str]:
        if role == "time" and self.envelope == "cloudevents":
            return [f"{ENVELOPE}.time"]
        if role == "time" and self.envelope == "debezium" and not self.time_unit:
            return [f"{ENVELOPE}.source.ts_ms"]
        return []


class InstanceLayout(Layout):
    features: Paths = None  # the path of an object, "." for the record itself, or a list of fields
    ignore: tuple[str, ...] = ()
    unique_ids: bool | None = None  # whether a known id is the same record, even with other values

    def __post_init__(self) -> None:
        super().__post_init__()
        for path in self.holder, *self.listed, *map(split, self.ignore):
            if path and path[0] in OUTSIDE:
                raise ValueError(f"features come from the record, not from {path[0]}")
        if self.features == () or () in self.listed:
            raise ValueError('features must be a path, "." or a list of fields')
        for role in ROLES:
            for path in self.paths(role):
                if path in self.listed or path == self.holder[: len(path)]:
                    raise ValueError(f"{'.'.join(path)} is the {role}, so it cannot be a feature")
        if any(path == self.holder[: len(path)] for path in map(split, self.ignore)):
            raise ValueError("ignore leaves no features")

    @property
    def holder(self) -> Path:
        """The object whose fields are the features."""
        if self.features is None and self.envelope == "none":
            return ("features",)
        return split(self.features) if isinstance(self.features, str) else ()

    @property
    def has_unique_ids(self) -> bool:
        return self.envelope == "debezium" if self.unique_ids is None else self.unique_ids

    @property
    def listed(self) -> list[Path]:
        return list(map(split, self.features)) if isinstance(self.features, tuple) else []

    @property
    def times(self) -> list[str]:
        """The features that hold the record's own time."""
        inside = (
            path for path in self.paths("time") if path[0] not in OUTSIDE and overlap(path, self.holder)
        )
        return [".".join(path[len(self.holder) :]) for path in inside]

    def _fallbacks(self, role: str) -> list[str]:
        # Elsewhere the key is as likely to be the record's id, which would make a tenant of each record.
        if role == "tenant" and self.features is None and self.envelope == "none":
            return [KEY]
        if role == "id" and self.envelope == "cloudevents":
            return [f"{ENVELOPE}.id"]
        return super()._fallbacks(role)


class Registry(Login):
    url: Annotated[str, Meta(pattern=r"^https?://[^@?#\s/][^@?#\s]*\Z")]
    headers: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it
    tls: Tls | None = None

    def __post_init__(self) -> None:
        if bool(self.username) != self.has("password") or (self.token_url and not self.username):
            raise ValueError("a login needs username, and password_file or password")
        if self.username and self.has("token"):
            raise ValueError("give a username or a token, not both")
        if self.tls and not self.url.startswith("https"):
            raise ValueError("tls needs a url that starts with https")


class Input(Section):
    instances: InstanceLayout = InstanceLayout()
    late_labels: Layout = Layout()
    labels: dict[str, bool | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | str] = {}  # noqa: RUF012
    unlabelled: tuple[bool | int | str, ...] = ()  # labels that mean "not known yet"
    registry: Registry | None = None

    def withheld(self) -> list[Path]:
        """The fields of an instance that must not be taken for features. Its time may."""
        layout = self.instances
        paths = [*map(split, layout.ignore)]
        if self.late_labels.label:  # it may stand in the instance as well
            paths += self.late_labels.paths("label")
        for role in ROLES:
            sources = layout.paths(role)
            kept = [path for path in sources if role == "time" and path[0] not in OUTSIDE]
            paths += [path[1:] if path[0] in (KEY, HEADER) else path for path in sources if path not in kept]
            if all(path[0] in OUTSIDE for path in sources):
                paths.append((role,))
        return [path for path in paths if len(path) > len(layout.holder) and overlap(path, layout.holder)]
