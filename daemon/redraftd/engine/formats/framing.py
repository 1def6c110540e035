"""Confluent's framing: a schema's id, and then Avro, Protobuf or JSON.

Each becomes JSON, so that all formats share one reading of envelopes, paths and limits.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from redraftd.engine.formats.defaults import Described
from redraftd.engine.formats.faults import NOTHING, Faults, Refusal
from redraftd.engine.formats.header_columns import HeaderColumns
from redraftd.engine.messages import Messages

SchemaId = int | UUID
_HEAD_SIZES = 5, 17  # by the first byte: 0 before an id of four bytes, 1 before a GUID
_MAX_UNKNOWN = 2**18


class MessageType(Described, Protocol):
    @property
    def choice(self) -> bytes:
        """What follows the id, and chooses this type among its schema's."""

    def to_json(self, items: list[bytes], skip: int, faults: Faults) -> list[bytes]:
        """The items after their first `skip` bytes."""


class Reader(Protocol):
    def type_of(self, data: bytes) -> MessageType:
        """From what follows the id."""


class Unframed(NamedTuple):
    jsons: list[Any]
    schemas: list[Described | None] | None  # of those that were Avro or Protobuf; None if none was framed


class _Frame(NamedTuple):
    size: int  # of what comes before the data
    type: MessageType | None  # JSON has none

    def to_json(self, items: list[Any], faults: Faults) -> list[Any]:
        if self.type:
            return self.type.to_json(items, self.size, faults)
        return [item[self.size :] for item in items] if self.size else items


@dataclass(frozen=True)
class Schema:
    type: str  # AVRO, PROTOBUF or JSON
    source: str | bytes  # for Protobuf, a FileDescriptorSet that ends with it
    references: dict[str, str] = field(default_factory=dict)  # texts by name, each after those that it needs


class SchemasNeeded(Exception):
    """Nothing has changed. Give `supply` each id's schema, or why there is none, and try again."""

    def __init__(self, ids: list[SchemaId], supply: Callable[[SchemaId, Schema | str], None]) -> None:
        super().__init__(f"The schemas {ids} are needed.")
        self.ids, self.supply = ids, supply


class Framing:
    def __init__(self, has_registry: bool) -> None:
        self._has_registry = has_registry
        self._readers: dict[bytes, Reader | None] = {}  # JSON needs none
        # An id may be registered later, so its absence holds only up to the offset that was read by then.
        self._unknown: dict[tuple[bytes, str, int], tuple[int, str]] = {}

    def with_ids(self, items: list[Any], headers: HeaderColumns, part: str) -> list[Any]:
        """Keys or values, each after its schema id if that is in a header. JSON needs no registry."""
        if not (self._has_registry and (ids := headers.get(f"__{part}_schema_id"))):
            return items
        return [id + item if id and item is not None else item for id, item in zip(ids, items, strict=True)]

    def to_json(self, items: list[Any], messages: Messages, faults: Faults) -> Unframed:
        """The messages' keys or values, with JSON in place of each that is framed. None stays."""
        least = min(filter(None, items), default=b"{")
        if least[0] >= len(_HEAD_SIZES):
            return Unframed(items, None)
        if frame := self._shared_frame(least, items, messages):
            return Unframed(frame.to_json(items, faults), [frame.type] * len(items))
        if self._has_registry:
            unread = set(map(_head, items)) - self._readers.keys()
            self._require(unread, (messages.topic, messages.partition), max(messages.offsets))
        groups, results = defaultdict(list), [NOTHING] * len(items)
        frames = faults.map(partial(self._frame, messages), items)
        for place, frame in enumerate(frames):
            if frame:
                groups[frame].append(place)
        for frame, places in groups.items():
            jsons = frame.to_json([items[place] for place in places], failed := Faults())
            for place, json in zip(places, jsons, strict=True):
                results[place] = json
            faults.adopt(failed, places)
        return Unframed(results, [frame and frame.type for frame in frames])

    def _shared_frame(self, least: bytes, items: list[Any], messages: Messages) -> _Frame | None:
        """That of all the items, as is usual. What the least and the greatest begin with, they all do."""
        if all(items) and _head(least) in self._readers:
            with suppress(Refusal):
                frame = self._frame(messages, least)
                return frame if max(items).startswith(least[: frame.size]) else None
        return None

    def _require(self, heads: set[bytes], partition: tuple[str, int], last: int) -> None:
        unknown = (head for head in heads if self._unknown.get((head, *partition), (-1,))[0] < last)
        if ids := [_id(head) for head in sorted(unknown) if head and len(head) == _HEAD_SIZES[head[0]]]:
            if len(self._unknown) > _MAX_UNKNOWN:
                self._unknown.clear()
            raise SchemasNeeded(ids, partial(self._add, partition, last))

    def _add(self, partition: tuple[str, int], offset: int, id: SchemaId, schema: Schema | str) -> None:
        head = b"\1" + id.bytes if isinstance(id, UUID) else id.to_bytes(5)
        if isinstance(schema, str):
            self._unknown[head, *partition] = offset, schema
        else:
            self._readers[head] = _reader(id, schema)

    def _frame(self, messages: Messages, item: Any) -> _Frame:
        head = _head(item)
        if reader := self._readers.get(head):
            found = reader.type_of(item[len(head) :])
            return _Frame(len(head) + len(found.choice), found)
        if not head or head in self._readers:
            return _Frame(len(head), None)
        if len(head) < _HEAD_SIZES[head[0]]:
            raise Refusal("format", f"found the byte {head[0]} with no schema id after it")
        if not self._has_registry:
            raise Refusal("schema", "found binary data; Confluent's framing needs input.registry.url")
        raise Refusal("schema", self._unknown[head, messages.topic, messages.partition][1])


def _head(item: bytes | None) -> bytes:
    """The bytes that name a schema. There are none unless the item is framed."""
    return item[: _HEAD_SIZES[item[0]]] if item and item[0] < len(_HEAD_SIZES) else b""


def _id(head: bytes) -> SchemaId:
    return UUID(bytes=head[1:]) if head[0] else int.from_bytes(head)


def _reader(id: SchemaId, schema: Schema) -> Reader | None:
    try:
        if schema.type == "AVRO":
            from redraftd.engine.formats.binary.avro import Avro

            return Avro(schema.source, schema.references)
        if schema.type == "PROTOBUF":
            from redraftd.engine.formats.binary.protobuf import Protobuf

            return Protobuf(schema.source)
        if schema.type == "JSON":
            return None
        problem = f"its type is {schema.type}"
    except Exception as error:  # the libraries do not say what a bad schema makes them raise
        problem = str(error) or type(error).__name__
    return _Unusable(f"cannot use the schema with the id {id}: {problem}")


@dataclass
class _Unusable:
    reason: str

    def type_of(self, data: bytes) -> MessageType:
        raise Refusal("schema", self.reason)
