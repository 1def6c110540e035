"""Finding the parts of each message of one topic, where its layout says that they are."""

from collections.abc import Callable
from operator import not_
from typing import Annotated, Any

import msgspec

from redraftd.config.input import ENVELOPE, HEADER, KEY, OUTSIDE, ROLES, InstanceLayout, Layout, Path
from redraftd.engine.formats import connect
from redraftd.engine.formats.defaults import Described, at_default
from redraftd.engine.formats.envelopes import ENVELOPES
from redraftd.engine.formats.faults import NOTHING, Faults
from redraftd.engine.formats.framing import Framing
from redraftd.engine.formats.header_columns import HeaderColumns
from redraftd.engine.formats.keys import from_keys
from redraftd.engine.formats.paths import MISSING, Columns, JsonField, Picker, first
from redraftd.engine.messages import Messages

_Whole = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_TYPES = {
    "tenant": str | int | None,
    "id": str | int | None,
    "time": float | str | None,
    "label": bool | _Whole | float | str | None,
    "acted": bool | int | str | None,
}


class Parts:
    """`dated` are the fields that a rule compares with a date. `is_negative` is for a binary model."""

    def __init__(
        self,
        layout: Layout,
        framing: Framing,
        most_bytes: int,
        dated: set[str],
        is_negative: Callable[[Any], bool] | None,
    ) -> None:
        self._framing, self._most_bytes = framing, most_bytes
        self._sources = {role: [_field(role, path) for path in layout.paths(role)] for role in ROLES}
        if isinstance(layout, InstanceLayout):
            self._sources["features"] = [JsonField(layout.holder, msgspec.Raw)]
        fields = [field for sources in self._sources.values() for field in sources if field.path]
        outer = [_inside(field) for field in fields if field.path[0] == ENVELOPE]
        self._columns = connect.declared(layout.columns, dated)
        self._envelope = ENVELOPES[layout.envelope](outer, self._columns)
        self._is_table = layout.is_table
        self._is_instances = isinstance(layout, InstanceLayout)
        self._is_negative = None if layout.default_is_label else is_negative
        self._earlier = Picker(self._sources["label"])
        self._picker = Picker(field for field in fields if field.path[0] not in OUTSIDE)

    def of(self, messages: Messages, faults: Faults) -> dict[str, list[Any]]:
        """A column for each role, and for the features as JSON. A label with no field at all is UNSET."""
        headers = HeaderColumns(messages.headers, len(messages.values))
        sent = self._sized(self._framing.with_ids(messages.values, headers, "value"), faults)
        values, framed = self._framing.to_json(sent, messages, faults)
        opened = self._envelope.open(values, headers, faults)
        inner = self._picker.pick(opened.records, faults)
        if self._is_negative and (self._is_table or framed):
            schemas: list[Any] = opened.schemas or [None] * len(values)
            schemas = first(framed, schemas) if framed else schemas
            self._hide_defaults(inner, schemas, opened.before)

        def column(field: JsonField, found: list[Any]) -> list[Any]:
            if not field.path:
                return list(opened.records)  # which may still be the messages' own values
            if field.path[0] == KEY:
                return self._from_keys(messages, headers, field.path[1:], found, faults)
            if field.path[0] == HEADER:
                return headers.texts(".".join(field.path[1:]), faults)
            return opened.fields[_inside(field)] if field.path[0] == ENVELOPE else inner[field]

        parts = {}
        for role, sources in self._sources.items():
            found: list[Any] = [None] * len(values)
            for number, field in enumerate(sources):
                if number and _is_complete(found, faults):
                    break
                found = first(found, column(field, found)) if number else column(field, found)
            parts[role] = found
        return parts

    def _hide_defaults(
        self, inner: Columns, schemas: list[Described | None], before: list[Any] | None
    ) -> None:
        # With no schema, any negative in a table of records may be its column's default.
        may_be_default = self._is_negative if self._is_instances and self._is_table else None
        for field in inner.keys() & self._sources["label"]:
            labels = inner[field]
            places = at_default(labels, schemas, self._envelope.inside + field.path, may_be_default)
            if before:  # an update that is seen to change the label has set it
                rows = [before[place] or NOTHING for place in places]
                earlier = zip(places, self._earlier.pick(rows, Faults())[field], strict=True)
                places = [place for place, old in earlier if old in (msgspec.UNSET, labels[place])]
            if not (self._is_instances or self._is_table):  # sent to give a label, unless to give a mark
                marks = [inner[mark] for mark in inner.keys() & self._sources["acted"]]
                places = [place for place in places if any(mark[place] for mark in marks)]
            for place in places:
                labels[place] = None

    def _sized(self, values: list[Any], faults: Faults) -> list[Any]:
        if all(values) and max(map(len, values), default=0) <= self._most_bytes:
            return values
        values = list(values)
        for place, value in enumerate(values):
            if value and len(value) <= self._most_bytes:
                continue
            if value:
                reason = f"the message is longer than limits.record_bytes, {self._most_bytes}"
                faults.refuse(place, "limit", reason)
            elif self._is_table:  # a tombstone
                faults.skip(place)
            else:
                faults.refuse(place, "format", "the message has no value")
            values[place] = NOTHING
        return values

    def _from_keys(
        self, messages: Messages, headers: HeaderColumns, path: Path, found: list[Any], faults: Faults
    ) -> list[Any]:
        keys = self._framing.with_ids(messages.keys, headers, "key")
        if faults or found.count(None) < len(found):  # a key that is not needed may be anything
            needed = (name in MISSING and place not in faults for place, name in enumerate(found))
            keys = [key if is_needed else None for key, is_needed in zip(keys, needed, strict=True)]
        if max(map(len, filter(None, keys)), default=0) > self._most_bytes:
            keys = self._sized([key or b'""' for key in keys], faults)
        return from_keys(self._framing.to_json(keys, messages, faults).jsons, path, self._columns, faults)


def _is_complete(found: list[Any], faults: Faults) -> bool:
    """Whether each message that has not dropped out has a value."""
    return sum(map(not_, found)) == sum(not found[place] for place in faults) if faults else all(found)


def _field(role: str, path: Path) -> JsonField:
    return JsonField(path, _TYPES[role], msgspec.UNSET if role == "label" and path[0] != ENVELOPE else None)


def _inside(field: JsonField) -> JsonField:
    return field._replace(path=field.path[1:])
