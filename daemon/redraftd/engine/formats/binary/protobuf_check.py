"""The kernel that finds whether a message is already as Protobuf's own library would serialize it.

Nearly all are. The others, sound or not, are left to the library, which has the last word on what they mean.
"""

from redraft.compiled import Array, Struct, inlined, inner, int64
from redraft.parsing.chars import byte, unsigned
from redraftd.engine.formats.binary.nodes import (
    CHOICE,
    DELIMITED,
    EIGHT_BYTES,
    FOUR_BYTES,
    LIST,
    RECORD,
    TEXT,
    VARINT,
    read_bits,
)

_DEPTH = 32  # of messages. The library refuses those that are much deeper.
_LONGEST_VARINT = 10  # bytes, of which the last holds one bit


@inner
def is_normal(nodes: Array, root: int, data: Array, at: int, end: int, stack: Array) -> bool:
    """Whether the fields are known, sound and in order of number, with none that overrides another."""
    depth, level = 0, stack[0]
    level.node, level.end, level.tag, level.oneofs = root, end, 0, 0
    while at < level.end or depth:
        if at == level.end:
            depth -= 1
            level = stack[unsigned(depth)]
            continue
        tag, at = _read_shortest(VARINT, data, at, level.end)
        child = _numbered(nodes, nodes[unsigned(level.node)], tag >> 3)
        if at > level.end or child < 0:
            return False
        field = nodes[unsigned(child)]
        child = field.first if field.kind == LIST else child
        node = nodes[unsigned(child)]
        is_packed = field.kind == LIST and tag & 7 == DELIMITED and node.wire != DELIMITED
        is_in_order = tag >> 3 > level.tag >> 3 or (tag == level.tag and field.kind == LIST and not is_packed)
        is_known = is_packed or tag & 7 == node.wire
        if not (is_in_order and is_known) or node.needs_library or field.oneof & level.oneofs:
            return False
        level.tag, level.oneofs = tag, level.oneofs | field.oneof

        bits, at = _read_shortest(tag & 7, data, at, level.end)
        if tag & 7 != DELIMITED:
            if at > level.end or not _is_allowed(nodes, node, bits):
                return False
            continue
        if not 0 <= bits <= level.end - at:
            return False
        if not is_packed and (node.kind == RECORD or node.children):
            depth += 1
            if depth == _DEPTH:
                return False
            level = stack[unsigned(depth)]
            level.node, level.end, level.tag, level.oneofs = child, at + bits, 0, 0
            continue
        if node.kind == TEXT and not _is_utf8(data, at, at + bits):
            return False
        if is_packed and not _are_allowed(nodes, node, data, at, at + bits):
            return False
        at += bits
    return True


@inlined
def _read_shortest(wire: int, data: Array, at: int, end: int) -> tuple[int, int]:
    """As `read_bits`, but a varint that has bits to spare counts as cut short."""
    bits, after = read_bits(wire, data, at, end)
    if wire != EIGHT_BYTES and wire != FOUR_BYTES and at + 1 < after <= end:
        last = byte(data, after - 1)
        return bits, after if last == 1 or (last and after - at < _LONGEST_VARINT) else end + 1
    return bits, after


@inlined
def _numbered(nodes: Array, parent: Struct, number: int) -> int:
    """The child with a number, or -1. Most are numbered in order, so it is at that place or just before."""
    place = min(max(number - nodes[unsigned(parent.first)].number, 0), parent.children - 1)
    for _ in range(parent.children):
        if nodes[unsigned(parent.first + place)].number == number:
            return int64(parent.first + place)
        place = place - 1 if place else parent.children - 1
    return -1


@inlined
def _is_allowed(nodes: Array, node: Struct, bits: int) -> bool:
    return _numbered(nodes, node, bits) >= 0 if node.kind == CHOICE else bool(node.least <= bits <= node.most)


@inner
def _are_allowed(nodes: Array, node: Struct, data: Array, at: int, end: int) -> bool:
    while at < end:
        bits, at = _read_shortest(node.wire, data, at, end)
        if not _is_allowed(nodes, node, bits):
            return False
    return at == end


@inner
def _is_utf8(data: Array, at: int, end: int) -> bool:
    while at < end:
        first, at = byte(data, at), at + 1
        if first < 0x80:
            continue
        more = 1 + (first >= 0xE0) + (first >= 0xF0)
        if not 0xC2 <= first <= 0xF4 or at + more > end:
            return False
        code = first & 0x3F >> more
        for _ in range(more):
            if byte(data, at) >> 6 != 2:
                return False
            code, at = code << 6 | byte(data, at) & 0x3F, at + 1
        if (
            code < 1 << 5 * more + 1 or 0xD800 <= code < 0xE000 or code > 0x10FFFF
        ):  # too long, or no character
            return False
    return True
