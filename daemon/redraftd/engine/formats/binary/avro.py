"""Avro to JSON. Dates and times become ISO text, decimals numbers, and other bytes Base64."""

from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

import fastavro
import msgspec

from redraftd.config.input import Path
from redraftd.engine.formats import logical
from redraftd.engine.formats.binary import nodes
from redraftd.engine.formats.binary.json_writing import MOST_PLACES
from redraftd.engine.formats.binary.nodes import CHOICE, LIST, RECORD, VARINT, Node, literal
from redraftd.engine.formats.binary.transcoding import Transcoder, from_decimal
from redraftd.engine.formats.faults import Faults
from redraftd.engine.formats.logical import Convert

_PRIMITIVES = {
    "null": literal(None),
    "boolean": Node(nodes.BOOLEAN, VARINT),
    "int": Node(nodes.ZIGZAG, VARINT),
    "long": Node(nodes.ZIGZAG, VARINT),
    "float": Node(nodes.FLOAT, nodes.FOUR_BYTES),
    "double": Node(nodes.DOUBLE, nodes.EIGHT_BYTES),
    "string": Node(nodes.TEXT),
    "bytes": Node(nodes.BYTES),
}


class Avro:
    choice = b""  # a schema is one type

    def __init__(self, text: str | bytes, references: dict[str, str]) -> None:
        self._named: dict[str, Any] = {}
        for reference in dict.fromkeys(references.values()):
            _parse(reference, self._named)
        self._schema = _parse(text, self._named)
        self._transcoder = Transcoder("Avro")
        root = _Compiler(self._transcoder, self._named).node(self._schema["fields"][0]["type"])
        self._root = self._transcoder.parent(RECORD, [root]).first

    def type_of(self, data: bytes) -> "Avro":
        return self

    def to_json(self, items: list[bytes], skip: int, faults: Faults) -> list[bytes]:
        return self._transcoder.to_json(self._root, items, skip, faults)

    def default_at(self, path: Path) -> Any:
        fields = self._schema["fields"]
        for name in path:
            fields = [
                inner for field in fields for inner in self._fields(field["type"]) if inner["name"] == name
            ]
        return fields[0].get("default") if fields else None

    def _fields(self, node: Any) -> list[Any]:
        if isinstance(node, list):
            return [field for branch in node for field in self._fields(branch)]
        return list((self._named.get(node, {}) if isinstance(node, str) else node).get("fields", ()))


def _parse(text: str | bytes, named: dict[str, Any]) -> Any:
    """As the one field of a record, which has the same encoding. Only a record keeps its references."""
    field = {"name": "value", "type": msgspec.json.decode(text)}
    wrapper = {"type": "record", "name": f"redraft_{len(named)}", "fields": [field]}
    return fastavro.parse_schema(wrapper, named, _ignore_default_error=True)


class _Compiler:
    """From types to nodes. Refuses a schema with which a few bytes could exhaust stack or memory."""

    def __init__(self, transcoder: Transcoder, named: dict[str, Any]) -> None:
        self._transcoder, self._named = transcoder, named
        self._nodes: dict[str, Node | None] = {}  # by name; None while it is being made
        self._empty = {_PRIMITIVES["null"]}  # those whose values take no bytes

    def node(self, schema: Any) -> Node:
        if isinstance(schema, list):
            return self._choice([self.node(branch) for branch in schema])
        if isinstance(schema, str):
            return self.node({"type": schema}) if schema in _PRIMITIVES else self._by_name(schema)
        if schema.get("name") == logical.VARIABLE_DECIMAL:
            parts = {field["name"]: field["type"] for field in schema.get("fields", ())}
            if parts == {"scale": "int", "value": "bytes"}:
                record = self._record({name: _PRIMITIVES[kind] for name, kind in parts.items()})
                return self._transcoder.converted(record, _variable_decimal)
        node = self._plain(schema)
        if convert := _converter(schema):
            node = _written_by_kernel(node, convert) or self._transcoder.converted(node, convert)
        if schema["type"] == "fixed" and not node.number:
            self._empty.add(node)
        return node

    def _plain(self, schema: dict[str, Any]) -> Node:
        parent = self._transcoder.parent
        match schema["type"]:
            case "record" | "error":
                return self._record({field["name"]: self.node(field["type"]) for field in schema["fields"]})
            case "enum":
                return self._choice([literal(symbol) for symbol in schema["symbols"]])
            case "array":
                if (item := self.node(schema["items"])) in self._empty:
                    raise ValueError("it has an array of items that hold nothing")
                return parent(LIST, [item]).between(b"[", b"]")
            case "map":
                entry = parent(RECORD, [_PRIMITIVES["string"], self.node(schema["values"]).between(b":")])
                return parent(LIST, [entry]).between(b"{", b"}")
            case "fixed":
                if not 0 <= schema["size"] < 2**31:
                    raise ValueError(f"{schema['name']} has an impossible size")
                return Node(nodes.BYTES, nodes.FIXED, number=int(schema["size"]))
        return _PRIMITIVES[schema["type"]]

    def _by_name(self, name: str) -> Node:
        if name not in self._nodes:
            self._nodes[name] = None
            self._nodes[name] = self.node(self._named[name])
        if not (node := self._nodes[name]):
            raise ValueError(f"{name} contains itself")
        return node

    def _record(self, fields: dict[str, Node]) -> Node:
        children = [node.named(name, place) for place, (name, node) in enumerate(fields.items())]
        record = self._transcoder.parent(RECORD, children).between(b"{", b"}")
        if self._empty.issuperset(fields.values()):
            self._empty.add(record)
        return record

    def _choice(self, branches: list[Node]) -> Node:
        return self._transcoder.parent(CHOICE, branches)._replace(wire=VARINT)


def _converter(schema: dict[str, Any]) -> Convert | None:
    """Connect's converters give Debezium's types no logical type, only their own name."""
    kind, name = schema["type"], str(schema.get("logicalType") or schema.get("connect.name"))
    if kind in ("int", "long"):
        return logical.COUNTS.get(name)
    if kind == "string":
        return _uuid if name == "uuid" else logical.zoned if name == logical.ZONED else None
    if kind not in ("bytes", "fixed"):
        return None
    if name == "decimal":
        return partial(from_decimal, int(schema.get("scale", 0)))
    return (lambda digits: _uuid(bytes.fromhex(digits))) if name == "uuid" else bytes.fromhex


def _written_by_kernel(node: Node, convert: Convert) -> Node | None:
    """The node with which the kernel does what `convert` would, if there is one."""
    match convert:
        case logical.day:
            return node._replace(kind=nodes.DATE)
        case partial(func=logical.local, args=(per_second,)):
            return node._replace(kind=nodes.LOCAL_TIME, scale=per_second)
        case partial(func=logical.instant, args=(per_second,)):
            return node._replace(kind=nodes.INSTANT, scale=per_second)
        case partial(args=(scale,)) if convert.func is from_decimal and 0 <= scale <= MOST_PLACES:
            return node._replace(kind=nodes.DECIMAL, scale=scale)
    return None


def _variable_decimal(parts: dict[str, Any]) -> int | float:
    return from_decimal(parts["scale"], parts["value"])


def _uuid(value: str | bytes) -> Any:
    with suppress(ValueError):
        return UUID(value) if isinstance(value, str) else UUID(bytes=value)
    return value
