"""Protobuf to JSON, under the field names of the .proto file.

A field that tracks presence is missing when it is not set. Any other is then 0, false, empty text or its
enum's first name, since a producer's zero is never sent.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from redraftd.config.input import Path
from redraftd.engine.formats.binary import nodes
from redraftd.engine.formats.binary.nodes import (
    CHOICE,
    EIGHT_BYTES,
    FOUR_BYTES,
    LIST,
    RECORD,
    VARINT,
    Node,
    literal,
)
from redraftd.engine.formats.binary.transcoding import Transcoder
from redraftd.engine.formats.faults import Faults, Refusal
from redraftd.engine.formats.logical import MICROS, Convert, decimal
from redraftd.engine.headers import varint

_PARSED_BYTES = 2**14  # at one time. In memory, messages can be a hundred times as large.
_TIMESTAMP = "google.protobuf.Timestamp"
_SCALARS = {
    Field.TYPE_BOOL: Node(nodes.BOOLEAN, VARINT),
    Field.TYPE_INT32: Node(nodes.SIGNED, VARINT, least=-(2**31), most=2**31 - 1),
    Field.TYPE_INT64: Node(nodes.SIGNED, VARINT),
    Field.TYPE_SFIXED32: Node(nodes.SIGNED, FOUR_BYTES),
    Field.TYPE_SFIXED64: Node(nodes.SIGNED, EIGHT_BYTES),
    Field.TYPE_UINT32: Node(nodes.UNSIGNED, VARINT, least=0, most=2**32 - 1),
    Field.TYPE_UINT64: Node(nodes.UNSIGNED, VARINT),
    Field.TYPE_FIXED32: Node(nodes.UNSIGNED, FOUR_BYTES),
    Field.TYPE_FIXED64: Node(nodes.UNSIGNED, EIGHT_BYTES),
    Field.TYPE_SINT32: Node(nodes.ZIGZAG, VARINT, least=0, most=2**32 - 1),
    Field.TYPE_SINT64: Node(nodes.ZIGZAG, VARINT),
    Field.TYPE_FLOAT: Node(nodes.FLOAT, FOUR_BYTES),
    Field.TYPE_DOUBLE: Node(nodes.DOUBLE, EIGHT_BYTES),
    Field.TYPE_STRING: Node(nodes.TEXT),
    Field.TYPE_BYTES: Node(nodes.BYTES),
}
_WRAPPERS = {
    f"google.protobuf.{name}Value"
    for name in ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
}


def _date(date: Any) -> str | None:
    """Zeros stand for the parts that are not known."""
    return f"{date.year:04}-{date.month:02}-{date.day:02}" if date.year and date.day else None


def _number(number: Any) -> float | str:
    with suppress(ValueError):
        return float(number.value or 0)
    return str(number.value)


_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{name}": json_format.MessageToDict for name in ("Struct", "Value", "ListValue")},
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.type.Date": _date,
    "google.type.Decimal": _number,
    "confluent.type.Decimal": lambda number: decimal(number.value, number.scale),
}


@dataclass(eq=False)
class _Type:
    choice: bytes
    descriptor: Any
    transcoder: Transcoder
    root: int

    def to_json(self, items: list[bytes], skip: int, faults: Faults) -> list[bytes]:
        return self.transcoder.to_json(self.root, items, skip, faults, self._normalise)

    def _normalise(self, items: list[bytes]) -> list[bytes | None]:
        normal: list[bytes | None] = []
        step = 1 + _PARSED_BYTES // max(1, *map(len, items))
        for first in range(0, len(items), step):
            try:
                normal += self._normalised(items[first : first + step])
            except DecodeError:
                for item in items[first : first + step]:
                    try:
                        normal += self._normalised([item])
                    except DecodeError:
                        normal.append(None)
        return normal

    def _normalised(self, items: list[bytes]) -> list[bytes]:
        """The library checks each message, merges a field that comes twice, and puts maps in order."""
        unparsed, parsed = self._lists
        messages = parsed.FromString(unparsed(items=items).SerializeToString())
        messages.DiscardUnknownFields()
        return list(unparsed.FromString(messages.SerializePartialToString(deterministic=True)).items)

    @cached_property
    def _lists(self) -> list[Any]:
        """A list of bytes and a list of this type, which have one encoding. They save calls."""
        own, name = self.descriptor, f"redraft_lists_{self.choice.hex()}"
        file = descriptor_pb2.FileDescriptorProto(name=name, package=name, dependency=[own.file.name])
        field = {"name": "items", "number": 1, "label": "LABEL_REPEATED"}
        file.message_type.add(name="Unparsed").field.add(**field, type="TYPE_BYTES")
        file.message_type.add(name="Parsed").field.add(**field, type_name=f".{own.full_name}")
        made = own.file.pool.AddSerializedFile(file.SerializeToString()).message_types_by_name
        return [message_factory.GetMessageClass(made[kind.name]) for kind in file.message_type]

    def default_at(self, path: Path) -> Any:
        descriptor, field = self.descriptor, None
        for name in path:
            field = descriptor and descriptor.fields_by_name.get(name)
            descriptor = field and field.message_type
        if not field or field.has_presence or field.is_repeated:
            return None
        return field.enum_type.values[0].name if field.enum_type else field.default_value


class Protobuf:
    def __init__(self, descriptors: str | bytes) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        files = descriptor_pb2.FileDescriptorSet.FromString(descriptors).file
        for file in files:
            self._pool.Add(file)
        self._transcoder = Transcoder("Protobuf")
        self._nodes: dict[str, Node] = {}  # of messages and enums, by name
        self._types: dict[bytes, _Type] = {}  # by the bytes that choose a message of the file
        self._index(files[-1].message_type, files[-1].package, ())
        self._longest = max(map(len, self._types))

    def type_of(self, data: bytes) -> _Type:
        for size in range(1, self._longest + 1):
            if found := self._types.get(data[:size]):
                return found
        raise Refusal("format", "the message names none of its Protobuf schema's types")

    def _index(self, messages: Any, scope: str, indexes: tuple[int, ...]) -> None:
        for index, message in enumerate(messages):
            descriptor = self._pool.FindMessageTypeByName(f"{scope}.{message.name}".lstrip("."))
            root, path = self._transcoder.parent(RECORD, [self._message(descriptor)]).first, (*indexes, index)
            choice = b"".join(map(varint, (len(path), *path)))
            for spelling in (choice, b"\0") if path == (0,) else (choice,):
                self._types[spelling] = _Type(spelling, descriptor, self._transcoder, root)
            self._index(message.nested_type, descriptor.full_name, path)

    def _message(self, descriptor: Any) -> Node:
        name, fields = descriptor.full_name, descriptor.fields
        if name in self._nodes:
            return self._nodes[name]
        if name in _WRAPPERS:
            return self._transcoder.parent(RECORD, [self._value(descriptor.fields_by_name["value"])])
        if name == _TIMESTAMP:
            return self._transcoder.parent(nodes.INSTANT, list(map(self._value, fields)))._replace(
                scale=MICROS
            )
        if name in _WELL_KNOWN:
            return self._nodes.setdefault(name, self._well_known(descriptor))
        # Its children have their places before they are made, since they may be of its own type.
        node = self._transcoder.parent(RECORD, [literal(None)] * len(fields)).between(b"{", b"}")
        self._nodes[name] = node
        for place, field in enumerate(fields):
            self._transcoder.nodes[node.first + place] = self._field(field).named(field.name, place)
        return node

    def _well_known(self, descriptor: Any) -> Node:
        parse = message_factory.GetMessageClass(descriptor).FromString
        convert = _WELL_KNOWN[descriptor.full_name]

        def read(digits: str) -> Any:
            try:
                return convert(parse(bytes.fromhex(digits)))
            except (json_format.Error, ValueError, OverflowError) as error:
                raise self._transcoder.misfit(error) from None

        return self._transcoder.converted(Node(nodes.BYTES, needs_library=True), read)

    def _field(self, field: Any) -> Node:
        parent = self._transcoder.parent
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = (self._value(field.message_type.fields_by_name[part]) for part in ("key", "value"))
            quote = b"" if key.kind == nodes.TEXT else b'"'
            entry = parent(RECORD, [key.between(quote, quote + b":"), value])._replace(needs_library=True)
            return parent(LIST, [entry]).between(b"{", b"}")._replace(number=field.number)
        if field.is_repeated:
            return parent(LIST, [self._value(field)]).between(b"[", b"]")._replace(number=field.number)
        # Oneofs that share a bit only send more messages to the library.
        oneof = field.containing_oneof
        bit = 1 << oneof.index % 63 if oneof and len(oneof.fields) > 1 else 0
        return self._value(field)._replace(absent=b"null" if field.has_presence else b"", oneof=bit)

    def _value(self, field: Any) -> Node:
        if field.message_type:
            node = self._message(field.message_type)
        elif field.enum_type:
            node = self._enum(field.enum_type)
        else:
            node = _SCALARS[field.type]
        if field.type == Field.TYPE_BYTES:
            node = self._transcoder.converted(node, bytes.fromhex)
        is_group = field.type == Field.TYPE_GROUP
        return node._replace(number=field.number, needs_library=node.needs_library or is_group)

    def _enum(self, descriptor: Any) -> Node:
        if descriptor.full_name not in self._nodes:
            names = [literal(value.name)._replace(number=value.number) for value in descriptor.values]
            self._nodes[descriptor.full_name] = self._transcoder.parent(CHOICE, names)._replace(wire=VARINT)
        return self._nodes[descriptor.full_name]
