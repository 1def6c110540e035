"""A batch of binary messages to JSON.

The kernel walks a schema's nodes and a message together. It writes a value of a logical type, such as a date,
between two marks with the number of its converter, and Python then puts the converted value in its place.
"""

import struct
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from redraft.compiled import Array, int64, kernel
from redraft.features.records import FAULTS, MAX_FIELDS, TOO_WIDE
from redraftd.engine.formats.binary import avro_walk, protobuf_walk
from redraftd.engine.formats.binary.json_writing import MARK, write_byte
from redraftd.engine.formats.binary.nodes import (
    CUT_SHORT,
    LEFT_OVER,
    LEVEL,
    NO_SUCH_CHOICE,
    TOO_DEEP,
    TOO_LONG,
    Node,
    literal,
    tables,
)
from redraftd.engine.formats.faults import NOTHING, Faults, Refusal
from redraftd.engine.formats.logical import Convert

MAX_DEPTH = 512  # of nodes. Protobuf allows 100 levels of messages, and a map takes three nodes.
# A few bytes can stand for many names and zeros, so a message's JSON may be only this many times as long,
# besides its schema's names and the room for as many fields as a record may have.
GROWTH, FIELD_ROOM = 16, 64

_MISFITS = {
    CUT_SHORT: "it ends too soon",
    LEFT_OVER: "bytes are left over",
    NO_SUCH_CHOICE: "a union or an enum has no such branch",
}
_LIMITS = {TOO_LONG: FAULTS[TOO_WIDE], TOO_DEEP: "the message is nested too deep"}
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode


class Transcoder:
    """Is given all of a schema's nodes, and then reads messages."""

    def __init__(self, format: Literal["Avro", "Protobuf"]) -> None:
        self._format = format
        self.nodes: list[Node] = []
        self._converters: list[Convert] = [_from_bits]

    def parent(self, kind: int, children: Sequence[Node]) -> Node:
        self.nodes += children
        return Node(kind, first=len(self.nodes) - len(children), children=len(children))

    def converted(self, node: Node, convert: Convert) -> Node:
        """`convert` takes what the node's JSON decodes to. Nothing within that may be converted too."""
        self._converters.append(convert)
        return node.between(MARK + b"[%d," % (len(self._converters) - 1), b"]" + MARK)

    def misfit(self, problem: object) -> Refusal:
        return Refusal("format", f"the {self._format} does not fit its schema: {problem}")

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        return tables(self.nodes)

    def to_json(self, root: int, items: list[bytes], skip: int, faults: Faults) -> list[bytes]:
        """Each item, but for its first `skip` bytes, as a value of the node numbered `root`."""
        (nodes, text), is_avro = self._tables, self._format == "Avro"
        sizes = np.fromiter(map(len, items), np.int64, len(items))
        data, edges = np.frombuffer(b"".join(items), np.uint8), np.concatenate(([0], np.cumsum(sizes)))
        room, codes = len(text) + MAX_FIELDS * FIELD_ROOM, np.zeros(len(items), np.int64)
        out = np.empty(2 * room + GROWTH * int(sizes.max(initial=0)), np.uint8)
        results: list[bytes] = []
        is_marked = False
        while (done := len(results)) < len(items):
            end = _transcode(is_avro, nodes, text, root, data, edges[done:], skip, room, out, codes[done:])
            written = out[: end - 1].tobytes()
            results += written.split(b"\0")
            is_marked |= MARK in written
        for place in np.flatnonzero(codes).tolist():
            code, results[place] = int(codes[place]), NOTHING
            refusal = Refusal("limit", _LIMITS[code]) if code in _LIMITS else self.misfit(_MISFITS[code])
            faults.refuse(place, refusal.cause, str(refusal))
        return faults.map(self._convert, results, NOTHING) if is_marked else results

    def _convert(self, json: bytes) -> bytes:
        parts = json.split(MARK)
        for place in range(1, len(parts), 2):
            converter, value = _decode(parts[place])
            parts[place] = _encode(self._converters[converter](value))
        return b"".join(parts)


def warm_up() -> None:
    transcoder = Transcoder("Avro")
    transcoder.nodes.append(literal(None))
    transcoder.to_json(0, [b"\0"], 1, Faults())


def _from_bits(bits: int) -> float:
    """Converter 0, for the doubles that `write_double` marks."""
    number: float = struct.unpack("<d", struct.pack("<q", bits))[0]
    return number


@kernel
def _transcode(
    is_avro: bool,
    nodes: Array,
    text: Array,
    root: int,
    data: Array,
    edges: Array,
    skip: int,
    room: int,
    out: Array,
    codes: Array,
) -> int:
    """Write messages into `out` while it surely has room, each ending in a zero byte. Returns where they end.

    Message `i` lies between `edges[i]` and `edges[i + 1]`. If it is at fault, it is empty and has a code.
    """
    stack, to = np.empty(MAX_DEPTH, LEVEL), int64(0)
    for row in range(len(codes)):
        start, end = edges[row] + skip, edges[row + 1]
        limit = to + room + GROWTH * (end - start)
        if limit >= len(out):
            break
        if is_avro:
            ended = avro_walk.write_message(nodes, text, root, data, start, end, out, to, limit, stack)
        else:
            ended = protobuf_walk.write_message(nodes, text, root, data, start, end, out, to, limit, stack)
        codes[row], to = min(ended, 0), write_byte(out, max(ended, to), 0)
    return to
