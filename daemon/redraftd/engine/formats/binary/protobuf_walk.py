"""The kernel that writes Protobuf as JSON.

It takes messages as Protobuf's own library serializes them, with no unknown fields. So a message's fields are
in order of number, and only a repeated field comes more than once. On other bytes it would write nonsense,
but stay within its buffers.
"""

from redraft.compiled import Array, Struct, inlined, inner, int64
from redraft.parsing.chars import unsigned
from redraftd.engine.formats.binary.json_writing import write_byte, write_signed, write_span
from redraftd.engine.formats.binary.nodes import (
    CHOICE,
    DELIMITED,
    END_GROUP,
    GROUP,
    INSTANT,
    LIST,
    RECORD,
    TOO_DEEP,
    TOO_LONG,
    fits,
    read_bits,
    read_varint,
    write_scalar,
)
from redraftd.engine.formats.logical import MICROS, NANOS

_COMMA, _QUOTE = b',"'
_FAR = 2**40  # seconds: beyond the calendar, but not beyond 64 bits as microseconds


@inner
def write_message(
    nodes: Array,
    text: Array,
    child: int,
    data: Array,
    start: int,
    end: int,
    out: Array,
    to: int,
    limit: int,
    stack: Array,
) -> int:
    """Where the JSON ends, or why there is none. The next value is `bits`, or lies from `start` to `end`."""
    depth, bits, is_set, is_packed = 0, int64(0), True, False
    while True:
        node = nodes[unsigned(child)]
        if not fits(node, end - start if node.kind < RECORD else 0, to, limit):
            return TOO_LONG
        if not is_set and node.end > node.absent:
            to = write_span(out, to, text, node.absent, node.end)
        elif node.kind < RECORD:
            bits = _microseconds(data, start, end) if node.kind == INSTANT else bits
            to = write_scalar(out, to, node, text, bits, data, start, end)
        elif node.kind == CHOICE:
            to = _write_enum(out, to, nodes, node, text, bits, limit)
            if to < 0:
                return TOO_LONG
        elif depth == len(stack):
            return TOO_DEEP
        else:
            level, depth = stack[depth], depth + 1
            level.node, level.done, level.is_packed = child, 0, is_packed
            level.start, level.at, level.end = start, start, end
            to = write_span(out, to, text, node.before, node.after)

        while depth:  # close the nodes that are done, and find the next
            level = stack[unsigned(depth - 1)]
            parent = nodes[unsigned(level.node)]
            if parent.kind == RECORD and level.done < parent.children:
                child = parent.first + level.done
                if level.done and nodes[unsigned(child)].number < nodes[unsigned(child - 1)].number:
                    level.at = level.start
                is_set, is_packed, bits, start, end = _find(nodes, child, data, level)
            elif parent.kind == LIST and level.at < level.end:
                child, is_set, is_packed = parent.first, True, False
                to = write_byte(out, to, _COMMA) if level.done else to
                if level.is_packed:
                    bits, level.at = read_bits(nodes[child].wire, data, level.at, level.end)
                    start = end = level.at
                else:
                    _, bits, start, end, level.at = _field(data, level.at, level.end)
            elif fits(parent, 0, to, limit):
                depth, to = depth - 1, write_span(out, to, text, parent.after, parent.absent)
                continue
            else:
                return TOO_LONG
            level.done += 1
            break
        if not depth:
            return to


@inlined
def _find(nodes: Array, child: int, data: Array, level: Struct) -> tuple[bool, bool, int, int, int]:
    """Whether a field is set and is packed, its bits, and its span. That of a list holds all its items."""
    node, first = nodes[unsigned(child)], int64(-1)
    while level.at < level.end:
        tag, bits, start, end, after = _field(data, level.at, level.end)
        if tag >> 3 > node.number or (first >= 0 and tag >> 3 != node.number):  # extensions come last
            break
        at, level.at = level.at, after
        if tag >> 3 == node.number:
            is_packed = node.kind == LIST and tag & 7 == DELIMITED and nodes[node.first].wire != DELIMITED
            if node.kind != LIST or is_packed:
                return True, is_packed, bits, start, end
            first = at if first < 0 else first
    return first >= 0, False, int64(0), first if first >= 0 else level.at, level.at


@inlined
def _field(data: Array, at: int, end: int) -> tuple[int, int, int, int, int]:
    """The tag at `at`, its field's bits, the span of its content, and where the next field is."""
    tag, start = read_varint(data, at, end)
    if tag & 7 != GROUP:
        bits, start, stop = _content(tag & 7, data, start, end)
        return tag, bits, start, stop, stop
    stop, at, depth = start, start, 1
    while depth and at < end:
        stop = at
        inside, at = read_varint(data, at, end)
        depth += (inside & 7 == GROUP) - (inside & 7 == END_GROUP)
        if inside & 7 != GROUP and inside & 7 != END_GROUP:
            at = _content(inside & 7, data, at, end)[2]
    return tag, int64(0), start, stop, min(at, end)


@inlined
def _content(wire: int, data: Array, at: int, end: int) -> tuple[int, int, int]:
    """The bits that follow a tag, and the span that they give the length of, if any."""
    bits, start = read_bits(wire, data, at, end)
    start = min(start, end)
    return bits, start, start + min(max(bits, 0), end - start) if wire == DELIMITED else start


@inner
def _microseconds(data: Array, at: int, end: int) -> int:
    """Of a Timestamp, whose fields are seconds and then nanoseconds."""
    total = int64(0)
    while at < end:
        tag, bits, _, _, at = _field(data, at, end)
        total += min(max(bits, -_FAR), _FAR) * MICROS if tag >> 3 == 1 else bits // (NANOS // MICROS)
    return total


@inner
def _write_enum(out: Array, to: int, nodes: Array, node: Struct, text: Array, number: int, limit: int) -> int:
    """The first name of a number, or its digits as text if it has none."""
    to, child = write_span(out, to, text, node.before, node.after), node.first
    while child < node.first + node.children and nodes[child].number != number:
        child += 1
    if child == node.first + node.children:
        to = write_byte(out, write_signed(out, write_byte(out, to, _QUOTE), number), _QUOTE)
    elif fits(node, nodes[child].after - nodes[child].before, to, limit):
        to = write_span(out, to, text, nodes[child].before, nodes[child].after)
    else:
        return TOO_LONG
    return write_span(out, to, text, node.after, node.absent)
