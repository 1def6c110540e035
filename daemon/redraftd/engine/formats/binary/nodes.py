"""A schema as a table of nodes, and what the kernels of both formats do with a node.

Each node has the JSON text that goes before and after its value, such as its field's name.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from redraft.compiled import Array, Struct, inlined, inner, int64
from redraft.compiled.instructions import WORD, read_word
from redraft.parsing.chars import byte
from redraft.parsing.decimals import as_printed
from redraftd.engine.formats.binary.json_writing import (
    ESCAPE_ROOM,
    NUMBER_ROOM,
    write_boolean,
    write_decimal,
    write_double,
    write_hex,
    write_signed,
    write_span,
    write_text,
    write_unsigned,
)
from redraftd.engine.formats.binary.time_writing import write_date, write_time

# The kinds of node. A RECORD has each of its children in turn, a CHOICE one of them, and a LIST any number of
# its only child. A RECORD of no children is mere text, such as null or the name of an enum's value.
BOOLEAN, SIGNED, UNSIGNED, ZIGZAG, FLOAT, DOUBLE, TEXT, BYTES, DECIMAL, DATE, LOCAL_TIME, INSTANT = range(12)
RECORD, CHOICE, LIST = range(12, 15)
# How a value lies in a message, numbered as Protobuf does. FIXED is Avro's, and is `number` bytes long.
VARINT, EIGHT_BYTES, DELIMITED, GROUP, END_GROUP, FOUR_BYTES, FIXED = range(7)

# Why a kernel gave up on a message, in place of the end of its JSON.
TOO_LONG, TOO_DEEP, CUT_SHORT, LEFT_OVER, NO_SUCH_CHOICE, NOT_NORMAL = range(-1, -7, -1)

# A node whose children are being written, and how many are done. Avro counts those `left`, in a list of its
# block. Protobuf's lie from `start` to `end`, and the next is sought from `at`. Packed items have no tags.
# While a message is checked, `tag` is the last one read, and `oneofs` has the bits of those that are set.
_LEVEL = "node", "done", "left", "start", "end", "at", "is_packed", "tag", "oneofs"
LEVEL = np.dtype([(name, np.int64) for name in _LEVEL])


class Node(NamedTuple):
    kind: int
    wire: int = DELIMITED
    first: int = 0  # child
    children: int = 0
    number: int = 0  # of a Protobuf field or enum's value; the size of what is FIXED
    scale: int = 0  # a decimal's places, or how many of a time's units make a second
    least: int = -(2**63)  # of the bits that Protobuf's library takes as they are
    most: int = 2**63 - 1
    oneof: int = 0  # a bit that a Protobuf field shares with those that it excludes
    needs_library: bool = False  # whether a Protobuf message with this field is never taken to be normal
    before: bytes = b""
    after: bytes = b""
    absent: bytes = b""  # in place of all else, if a Protobuf field that tracks presence is not set

    def between(self, before: bytes, after: bytes = b"") -> "Node":
        absent = self.absent and before + self.absent + after
        return self._replace(before=before + self.before, after=self.after + after, absent=absent)

    def named(self, name: str, place: int) -> "Node":
        """As an object's field."""
        return self.between((b"," if place else b"") + msgspec.json.encode(name) + b":")


def literal(value: Any) -> Node:
    return Node(RECORD, before=msgspec.json.encode(value))


def tables(nodes: list[Node]) -> tuple[Array, Array]:
    """For a kernel, the nodes and all their texts. A node's start at `before`, `after` and `absent`."""
    texts = [text for node in nodes for text in (node.before, node.after, node.absent)]
    edges = np.cumsum([0, *map(len, texts)]).tolist()
    rows = [(*node[:-3], *edges[3 * place : 3 * place + 4]) for place, node in enumerate(nodes)]
    columns = [(name, np.int64) for name in (*Node._fields, "end")]
    return np.array(rows, columns), np.frombuffer(b"".join([*texts, bytes(WORD)]), np.uint8)


@inlined
def read_varint(data: Array, at: int, end: int) -> tuple[int, int]:
    """Its 64 bits, and where it ends, which is after `end` if it does not."""
    bits = shift = int64(0)
    while at < end and shift < 64:
        bits |= (byte(data, at) & 127) << shift
        at, shift = at + 1, shift + 7
        if byte(data, at - 1) < 128:
            return bits, at
    return int64(0), end + 1


@inlined
def read_bits(wire: int, data: Array, at: int, end: int) -> tuple[int, int]:
    """A number, or the length of what is DELIMITED, and where it ends: after `end` if it does not.

    A word must follow `end` in `data`.
    """
    if wire == EIGHT_BYTES:
        return read_word(data, min(at, end)), at + 8
    if wire == FOUR_BYTES:
        return read_word(data, min(at, end)) & 0xFFFFFFFF, at + 4
    return read_varint(data, at, end)


@inner
def zigzag(bits: int) -> int:
    return int64(np.uint64(bits) >> np.uint64(1)) ^ -(bits & 1)


@inner
def fits(node: Struct, size: int, to: int, limit: int) -> bool:
    """Whether there is room for a node's own texts, a comma, and a number or `size` bytes of text."""
    return bool(to + node.end - node.before + NUMBER_ROOM + ESCAPE_ROOM * size < limit)


@inlined
def write_scalar(
    out: Array, to: int, node: Struct, text: Array, bits: int, data: Array, start: int, end: int
) -> int:
    """A node of a kind before RECORD, from its `bits` or its span of `data`."""
    kind, to = node.kind, write_span(out, to, text, node.before, node.after)
    if kind == DOUBLE:
        to = write_double(out, to, np.int64(bits).view(np.float64))
    elif kind == TEXT:
        to = write_text(out, to, data, start, end)
    elif kind == BOOLEAN:
        to = write_boolean(out, to, bits)
    elif kind == FLOAT:
        to = write_double(out, to, as_printed(np.float64(np.uint32(bits).view(np.float32))))
    elif kind == BYTES:
        to = write_hex(out, to, data, start, end)
    elif kind == UNSIGNED:
        to = write_unsigned(out, to, bits)
    elif kind == ZIGZAG:
        to = write_signed(out, to, zigzag(bits))
    elif kind == DECIMAL:
        to = write_decimal(out, to, data, start, end, node.scale)
    elif kind == DATE:
        to = write_date(out, to, zigzag(bits))
    elif kind in (LOCAL_TIME, INSTANT):
        to = write_time(out, to, zigzag(bits) if node.wire == VARINT else bits, node.scale, kind == INSTANT)
    else:
        to = write_signed(out, to, int64(np.int32(bits)) if node.wire == FOUR_BYTES else bits)
    return write_span(out, to, text, node.after, node.absent)
