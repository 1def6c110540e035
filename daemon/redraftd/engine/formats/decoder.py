"""Messages to columns, and the reason for each that cannot be read."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.features.records import FAULTS, PACK_ERRORS, pack, unpack
from redraft.features.rows import Rows
from redraftd.config import Config
from redraftd.engine.messages import Messages
from redraftd.engine.results import Reject

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
Whole = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _Label(msgspec.Struct, gc=False, kw_only=True):
    tenant: Name | int | None = None
    id: Name | Whole | None = None
    time: float | datetime | None = None
    label: bool | Whole | float | str | None = None
    acted: bool | None = None


class _Instance(_Label, gc=False, kw_only=True):
    features: dict[str, Any]


@dataclass
class Decoded:
    """The messages that could be read. A label's tenant is None if it names none."""

    places: list[int]  # among the messages
    tenants: list[Any]
    ids: list[Any]
    times: Array
    labels: list[Any]
    acted: Array
    rows: Rows | None
    rejects: list[Reject]


class _Refused(Exception):
    """With a cause and a reason."""


class Decoder:
    def __init__(self, config: Config) -> None:
        self._most = config.limits.record_bytes
        self._instance = msgspec.json.Decoder(_Instance).decode
        self._label = msgspec.json.Decoder(_Label).decode

    def decode(self, messages: Messages) -> Decoded:
        """Read instances or labels: all at once, and one by one only if some need more care."""
        is_instances = messages.source == "instances"
        read: Callable[[Any], Any] = self._instance if is_instances else self._label
        places, rejects = list(range(len(messages.values))), []
        try:
            records = list(map(read, messages.values))
            tenants = list(map(attrgetter("tenant"), records))
            if max(map(len, messages.values), default=0) <= self._most and is_instances:  # type: ignore[arg-type]
                if set(map(type, tenants)) != {str}:
                    tenants = list(map(_tenant, tenants, messages.keys))
                if None not in tenants:
                    rows, faults = unpack(pack(list(map(attrgetter("features"), records))))
                    if not faults.any():
                        return _columns(messages, places, records, tenants, rows, [])
        except (msgspec.DecodeError, _Refused, *PACK_ERRORS):
            pass
        places, records, tenants = [], [], []
        for place, (key, value) in enumerate(zip(messages.keys, messages.values, strict=True)):
            try:
                record = self._careful(read, value)
                tenant = _tenant(record.tenant, key) if is_instances or record.tenant is not None else None
                if is_instances and tenant is None:
                    raise _Refused("tenant", "the record names no tenant, and has no key")
            except _Refused as refusal:
                rejects.append(Reject(place, *refusal.args))
            else:
                places.append(place), records.append(record), tenants.append(tenant)  # type: ignore[func-returns-value]
        features = unpack(pack([record.features for record in records]))[0] if is_instances else None
        return _columns(messages, places, records, tenants, features, rejects)

    def _careful(self, read: Callable[[Any], Any], value: bytes | None) -> Any:
        if value is None:
            raise _Refused("format", "the message has no value")
        if len(value) > self._most:
            raise _Refused("limit", f"the message is longer than limits.record_bytes, {self._most}")
        try:
            record = read(value)
            if isinstance(record, _Instance):
                if fault := unpack(pack([record.features]))[1][0]:
                    raise _Refused("limit", FAULTS[fault])
            elif record.id is None or (record.label is None and not record.acted):
                raise _Refused("format", "a label needs an `id`, and a `label` or `acted`")
        except (msgspec.DecodeError, *PACK_ERRORS) as error:
            raise _Refused("format", str(error)) from None
        return record


def _tenant(named: str | int | None, key: bytes | None) -> str | None:
    if named is not None or not key:
        return None if named is None else str(named)
    try:
        return key.decode()
    except UnicodeError:
        raise _Refused("tenant", "the record names no tenant, and its key is not text") from None


def _columns(
    messages: Messages,
    places: list[int],
    records: list[Any],
    tenants: list[Any],
    rows: Any,
    rejects: list[Reject],
) -> Decoded:
    ids, stated, labels, acted = (
        list(map(attrgetter(name), records)) for name in ("id", "time", "label", "acted")
    )
    times = np.array(messages.times, np.int64)[places]
    if stated.count(None) < len(stated):
        times = np.array(
            [sent if time is None else _milliseconds(time) for time, sent in zip(stated, times, strict=True)]
        )
    return Decoded(places, tenants, ids, times, labels, np.array(acted, bool), rows, rejects)


def _milliseconds(time: float | datetime) -> int:
    if isinstance(time, datetime):
        return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)
    return int(min(max(time, 0), 2**62))
