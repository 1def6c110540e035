"""A batch of binary messages to JSON.

The kernel walks a schema's nodes and a message together. It writes a value that it cannot convert, such as a
UUID, between two marks with the number of its converter, and Python then puts the converted value there.
"""

import struct
from collections.abc import Callable, Sequence
from functools import cached_property
from io import BytesIO
from typing import Any, Literal

import msgspec
import numpy as np

from redraft.compiled import Array, int64, kernel
from redraft.compiled.instructions import WORD
from redraft.features.records import FAULTS, MAX_FIELDS, TOO_WIDE
from redraftd.engine.formats.binary import avro_walk, protobuf_check, protobuf_walk
from redraftd.engine.formats.binary.json_writing import MARK
from redraftd.engine.formats.binary.nodes import (
    CUT_SHORT,
    LEFT_OVER,
    LEVEL,
    NO_SUCH_CHOICE,
    NOT_NORMAL,
    TOO_DEEP,
    TOO_LONG,
    Node,
    literal,
    tables,
)
from redraftd.engine.formats.faults import NOTHING, Faults, Refusal
from redraftd.engine.formats.logical import Convert, decimal

MAX_DEPTH = 512  # of nodes. Protobuf allows 100 levels of messages, and a map takes three nodes.
# A few bytes can stand for many names and zeros, so a message's JSON may be only this many times as long,
# besides its schema's names and the room for as many fields as a record may have.
GROWTH, FIELD_ROOM = 16, 64

_AVRO, _PROTOBUF, _NORMAL_PROTOBUF = range(3)  # what the kernel is given
_MISFITS = {
    NOT_NORMAL: "it is malformed",
    CUT_SHORT: "it ends too soon",
    LEFT_OVER: "bytes are left over",
    NO_SUCH_CHOICE: "a union or an enum has no such branch",
}
_LIMITS = {TOO_LONG: FAULTS[TOO_WIDE], TOO_DEEP: "the message is nested too deep"}
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode

# From Protobuf messages to what its library serializes for them, or to None for each that it refuses.
Normalise = Callable[[list[bytes]], list[bytes | None]]


class Transcoder:
    """Is given all of a schema's nodes, and then reads messages."""

    def __init__(self, format: Literal["Avro", "Protobuf"]) -> None:
        self._format = format
        self.nodes: list[Node] = []
        self._converters: list[Callable[..., Any]] = [_from_bits, from_decimal]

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

    def to_json(
        self, root: int, items: list[bytes], skip: int, faults: Faults, normalise: Normalise | None = None
    ) -> list[bytes]:
        """Each item, but for its first `skip` bytes, as a value of the node numbered `root`."""
        given = _AVRO if self._format == "Avro" else _PROTOBUF if normalise else _NORMAL_PROTOBUF
        results, codes, is_marked = self._transcoded(given, root, items, skip)
        if normalise and (places := np.flatnonzero(codes == NOT_NORMAL).tolist()):
            normal = zip(places, normalise([items[place][skip:] for place in places]), strict=True)
            sound = {place: item for place, item in normal if item is not None}
            jsons, codes[[*sound]], is_too = self._transcoded(_NORMAL_PROTOBUF, root, [*sound.values()], 0)
            is_marked |= is_too
            for place, json in zip(sound, jsons, strict=True):
                results[place] = json
        for place in np.flatnonzero(codes).tolist():
            code, results[place] = int(codes[place]), NOTHING
            refusal = Refusal("limit", _LIMITS[code]) if code in _LIMITS else self.misfit(_MISFITS[code])
            faults.refuse(place, refusal.cause, str(refusal))
        return faults.map(self._convert, results, NOTHING) if is_marked else results

    def _transcoded(
        self, given: int, root: int, items: list[bytes], skip: int
    ) -> tuple[list[bytes], Array, bool]:
        """What the kernel writes for each item, its code, and whether any is marked."""
        (nodes, text), sizes = self._tables, np.fromiter(map(len, items), np.int64, len(items))
        data = np.frombuffer(b"".join([*items, bytes(WORD)]), np.uint8)
        edges = np.concatenate(([0], np.cumsum(sizes)))
        room = len(text) + MAX_FIELDS * FIELD_ROOM
        out = np.empty(2 * room + GROWTH * int(sizes.max(initial=0)), np.uint8)
        results: list[bytes] = []
        is_marked = False
        while (done := len(results)) < len(items):
            rest = sizes[done:]
            count, end = _transcode(given, nodes, text, root, data, edges[done:], skip, room, out, rest)
            written = out[:end].tobytes()
            results += map(BytesIO(written).read, rest[:count].clip(0).tolist())
            is_marked |= MARK in written
        return results, sizes.clip(max=0), is_marked

    def _convert(self, json: bytes) -> bytes:
        parts = json.split(MARK)
        for place in range(1, len(parts), 2):
            converter, *values = _decode(parts[place])
            parts[place] = _encode(self._converters[converter](*values))
        return b"".join(parts)


def warm_up() -> None:
    transcoder = Transcoder("Avro")
    transcoder.nodes.append(literal(None))
    transcoder.to_json(0, [b"\0"], 1, Faults())


def _from_bits(bits: int) -> float:
    """Converter 0, for the doubles that `write_double` marks."""
    number: float = struct.unpack("<d", struct.pack("<q", bits))[0]
    return number


def from_decimal(scale: int, digits: str) -> int | float:
    """Converter 1, for those that `write_decimal` marks."""
    return decimal(bytes.fromhex(digits), scale)


@kernel
def _transcode(
    given: int,
    nodes: Array,
    text: Array,
    root: int,
    data: Array,
    edges: Array,
    skip: int,
    room: int,
    out: Array,
    sizes: Array,
) -> tuple[int, int]:
    """Write messages into `out` while it surely has room. Returns how many, and where they end.

    Message `i` lies between `edges[i]` and `edges[i + 1]`. `sizes[i]` becomes its JSON's, or its code.
    """
    stack, to = np.empty(MAX_DEPTH, LEVEL), int64(0)
    for row in range(len(sizes)):
        start, end = edges[row] + skip, edges[row + 1]
        limit = to + room + GROWTH * (end - start)
        if limit >= len(out):
            return row, to
        if given == _AVRO:
            ended = avro_walk.write_message(nodes, text, root, data, start, end, out, to, limit, stack)
        elif given == _PROTOBUF and not protobuf_check.is_normal(nodes, root, data, start, end, stack):
            ended = NOT_NORMAL
        else:
            ended = protobuf_walk.write_message(nodes, text, root, data, start, end, out, to, limit, stack)
        sizes[row], to = ended if ended < 0 else ended - to, max(ended, to)
    return len(sizes), to
