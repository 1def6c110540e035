"""Taking records out of Kafka Connect, Debezium and CloudEvents envelopes."""

from typing import Any, NamedTuple

from msgspec import Raw

from redraftd.config.input import Path
from redraftd.engine.formats import connect
from redraftd.engine.formats.connect import Column
from redraftd.engine.formats.faults import NOTHING, Faults
from redraftd.engine.formats.header_columns import HeaderColumns
from redraftd.engine.formats.paths import Columns, JsonField, Picker, first

_NULL = Raw(b"null")
_SCHEMA, _PAYLOAD = JsonField(("schema",), Raw), JsonField(("payload",), Raw)
_OPERATION = JsonField(("op",), str | None)
_WRITES = {"c", "r", "u"}  # the operations that leave a row
_BEFORE, _AFTER = JsonField(("before",), Raw), JsonField(("after",), Raw)
_VERSION = JsonField(("specversion",), str | None)
_DATA, _BINARY = JsonField(("data",), Raw), JsonField(("data_base64",), bytes | None)


class Opened(NamedTuple):
    records: list[Any]  # as JSON
    fields: Columns  # of the envelope
    schemas: list[Column | None] | None = None  # from Connect's wrappers
    before: list[Any] | None = None  # the rows as they were before an update, where the event says


class Envelope:
    """No envelope at all. `fields` are the ones that a layout takes from the envelope."""

    inside: Path = ()  # where a message's schema has the record

    def __init__(self, fields: list[JsonField], columns: Column) -> None:
        self._columns = columns

    def open(self, values: list[Any], headers: HeaderColumns, faults: Faults) -> Opened:
        return Opened(values, {})


class Table(Envelope):
    """Rows from Kafka Connect."""

    def _rows(self, records: list[Any], wrappers: list[Any], faults: Faults) -> Opened:
        """With their values as the table has them."""
        schemas: list[Column | None] = [None] * len(records)
        if any(wrappers):
            schemas = faults.map(lambda json: json and connect.schema_of(bytes(json)), wrappers)
        if connect.may_hold_unavailable(b"".join(records)):
            records = faults.map(connect.without_unavailable, records, NOTHING)
        if any(wrappers) or self._columns.fields:
            types = (schema.at(self.inside) if schema else self._columns for schema in schemas)
            records = faults.map(
                lambda pair: Column.rewrite(*pair), zip(types, records, strict=True), NOTHING
            )
        return Opened(records, {}, schemas)


class Connect(Table):
    def __init__(self, fields: list[JsonField], columns: Column) -> None:
        super().__init__(fields, columns)
        self._picker = Picker([_SCHEMA, _PAYLOAD])

    def open(self, values: list[Any], headers: HeaderColumns, faults: Faults) -> Opened:
        columns = self._picker.pick(values, faults)
        records = columns[_PAYLOAD]
        for place, (schema, payload) in enumerate(zip(columns[_SCHEMA], records, strict=True)):
            if schema is None or payload is None:  # the wrapper is optional
                records[place], columns[_SCHEMA][place] = values[place], None
            elif payload == _NULL:
                faults.skip(place)
        return self._rows(records, columns[_SCHEMA], faults)


class Debezium(Table):
    inside = _AFTER.path

    def __init__(self, fields: list[JsonField], columns: Column) -> None:
        super().__init__(fields, columns)
        self._fields = [_OPERATION, _BEFORE, _AFTER, *fields]
        self._picker = Picker([_SCHEMA, *self._fields, *map(_wrapped, self._fields)])
        self._wrapper = Picker([_PAYLOAD])

    def open(self, values: list[Any], headers: HeaderColumns, faults: Faults) -> Opened:
        found = self._picker.pick(values, faults)
        columns = {field: first(found[field], found[_wrapped(field)]) for field in self._fields}
        records = columns[_AFTER]
        is_usual = _WRITES.issuperset(columns[_OPERATION]) and all(records)
        for place, operation in enumerate(() if is_usual else columns[_OPERATION]):
            if operation in _WRITES and records[place] is not None:
                continue
            if operation in ("d", "t", "m") or self._is_tombstone(values[place]):
                faults.skip(place)
            faults.refuse(place, "format", "the message is not a Debezium event with `op` and `after`")
            records[place] = NOTHING
        before = columns[_BEFORE] if "u" in columns[_OPERATION] else None
        return self._rows(records, found[_SCHEMA], faults)._replace(fields=columns, before=before)

    def _is_tombstone(self, value: Any) -> bool:
        return self._wrapper.pick([value], Faults())[_PAYLOAD] == [_NULL]


class CloudEvents(Envelope):
    """In binary mode the value is the data, and each attribute is a header."""

    def __init__(self, fields: list[JsonField], columns: Column) -> None:
        self._attributes = [_VERSION, *fields]
        self._picker = Picker([_DATA, _BINARY, *self._attributes])

    def open(self, values: list[Any], headers: HeaderColumns, faults: Faults) -> Opened:
        binary, structured = headers.get("ce_specversion"), values
        if binary:
            structured = [
                NOTHING if version else value for version, value in zip(binary, values, strict=True)
            ]
        columns = self._picker.pick(structured, faults)
        records = first(columns[_DATA], columns[_BINARY])
        if binary:
            records = [
                value if version else data
                for version, value, data in zip(binary, values, records, strict=True)
            ]
            for field in self._attributes:
                columns[field] = first(columns[field], headers.texts("ce_" + ".".join(field.path), faults))
        is_usual = all(columns[_VERSION]) and all(records)
        for place, version in enumerate(() if is_usual else columns[_VERSION]):
            if version is None or records[place] is None:
                reason = "the message is not a CloudEvent with `specversion` and `data`"
                faults.refuse(place, "format", f"{reason}, nor in binary mode with the header ce_specversion")
                records[place] = NOTHING
        return Opened(records, columns)


ENVELOPES = {"none": Envelope, "connect": Connect, "debezium": Debezium, "cloudevents": CloudEvents}


def _wrapped(field: JsonField) -> JsonField:
    return field._replace(path=("payload", *field.path))
