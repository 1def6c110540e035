"""Confluent's framing: a zero byte, a schema's id in four bytes, and Avro, Protobuf or JSON.

Each becomes JSON, so that all formats share one reading of envelopes, paths and limits.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any

from redraftd.engine.formats.faults import NOTHING, Faults, Refusal
from redraftd.engine.messages import Messages

Reader = Callable[[bytes], bytes]  # from what follows the id, to JSON
_HEAD = itemgetter(slice(5))
_MAX_UNKNOWN = 2**18


@dataclass(frozen=True)
class Schema:
    type: str  # AVRO, PROTOBUF or JSON
    text: str
    references: dict[str, str] = field(default_factory=dict)  # texts by name, each after those that it needs


class SchemasNeeded(Exception):
    """Nothing has changed. Give `supply` each id's schema, or None if there is none, and try again."""

    def __init__(self, ids: list[int], supply: Callable[[int, Schema | None], None]) -> None:
        super().__init__(f"The schemas {ids} are needed.")
        self.ids, self.supply = ids, supply


class Framing:
    def __init__(self, has_registry: bool) -> None:
        self._has_registry = has_registry
        self._readers: dict[bytes, Reader] = {}
        # An id may be registered later, so its absence holds only up to the offset that was read by then.
        self._unknown: dict[tuple[bytes, str, int], int] = {}

    def to_json(self, items: list[Any], messages: Messages, faults: Faults) -> list[Any]:
        """The messages' keys or values, with JSON in place of each that is framed. None stays."""
        if min(filter(None, items), default=b"{")[0]:
            return items
        if self._has_registry:
            heads = set(map(_HEAD, filter(None, items))) - self._readers.keys()
            self._require([head for head in heads if not head[0] and len(head) == 5], messages)
        return faults.map(self._read, items, NOTHING)

    def _require(self, heads: list[bytes], messages: Messages) -> None:
        partition, last = (messages.topic, messages.partition), max(messages.offsets)
        if heads := [head for head in heads if self._unknown.get((head, *partition), -1) < last]:
            if len(self._unknown) > _MAX_UNKNOWN:
                self._unknown.clear()
            raise SchemasNeeded(sorted(map(int.from_bytes, heads)), partial(self._add, partition, last))

    def _add(self, partition: tuple[str, int], offset: int, id: int, schema: Schema | None) -> None:
        if schema is None:
            self._unknown[id.to_bytes(5), *partition] = offset
        else:
            self._readers[id.to_bytes(5)] = _reader(id, schema)

    def _read(self, item: bytes | None) -> bytes | None:
        if not item or item[0]:
            return item
        if reader := self._readers.get(item[:5]):
            return reader(item[5:])
        if len(item) < 5:
            raise Refusal("format", "found a zero byte with no schema id after it")
        if not self._has_registry:
            raise Refusal("schema", "found binary data; Confluent's framing needs input.registry.url")
        raise Refusal("schema", f"the registry has no schema with the id {int.from_bytes(item[:5])}")


def _reader(id: int, schema: Schema) -> Reader:
    try:
        if schema.type == "AVRO":
            from redraftd.engine.formats.avro import Avro

            return Avro(schema.text, schema.references).read
        if schema.type == "PROTOBUF":
            from redraftd.engine.formats.protobuf import Protobuf

            return Protobuf(schema.text, schema.references).read
        if schema.type == "JSON":
            return bytes
        problem = f"its type is {schema.type}"
    except Exception as error:  # the libraries do not say what a bad schema makes them raise
        problem = str(error) or type(error).__name__

    def refuse(_: bytes) -> bytes:
        raise Refusal("schema", f"cannot use the schema with the id {id}: {problem}")

    return refuse
