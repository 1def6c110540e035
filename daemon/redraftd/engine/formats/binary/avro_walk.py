"""The kernel that writes Avro as JSON. It trusts nothing in a message."""

from redraft.compiled import Array, inner, int64
from redraft.parsing.chars import unsigned
from redraftd.engine.formats.binary.json_writing import write_byte, write_span
from redraftd.engine.formats.binary.nodes import (
    CHOICE,
    CUT_SHORT,
    DELIMITED,
    FIXED,
    LEFT_OVER,
    LIST,
    NO_SUCH_CHOICE,
    RECORD,
    TOO_DEEP,
    TOO_LONG,
    fits,
    read_bits,
    read_varint,
    write_scalar,
    zigzag,
)

_COMMA = ord(",")


@inner
def write_message(
    nodes: Array,
    text: Array,
    child: int,
    data: Array,
    at: int,
    end: int,
    out: Array,
    to: int,
    limit: int,
    stack: Array,
) -> int:
    """Where the JSON ends, or why there is none."""
    depth = 0
    while True:
        node, bits, size = nodes[unsigned(child)], int64(0), int64(0)
        if node.wire == FIXED:
            size = node.number
        elif node.kind != RECORD and node.kind != LIST:
            bits, at = read_bits(node.wire, data, at, end)
            size = zigzag(bits) if node.wire == DELIMITED else 0
        if not 0 <= size <= end - at:
            return CUT_SHORT
        if not fits(node, size, to, limit):
            return TOO_LONG
        if node.kind < RECORD:
            at, to = at + size, write_scalar(out, to, node, text, bits, data, at, at + size)
        elif depth == len(stack):
            return TOO_DEEP
        else:
            level, depth = stack[depth], depth + 1
            level.node, level.done, level.left = child, 0, node.children if node.kind == RECORD else 0
            if node.kind == CHOICE:
                level.done, level.left = zigzag(bits), 1
                if not 0 <= level.done < node.children:
                    return NO_SUCH_CHOICE
            to = write_span(out, to, text, node.before, node.after)

        while depth:  # close the nodes that are done, and find the next
            level = stack[unsigned(depth - 1)]
            parent = nodes[unsigned(level.node)]
            if parent.kind == LIST and not level.left:
                level.left, at = _block(data, at, end)
            if level.left:
                child = parent.first + (0 if parent.kind == LIST else level.done)
                if parent.kind == LIST and level.done:
                    to = write_byte(out, to, _COMMA)
                level.done, level.left = level.done + 1, level.left - 1
                break
            if not fits(parent, 0, to, limit):
                return TOO_LONG
            depth, to = depth - 1, write_span(out, to, text, parent.after, parent.absent)
        if not depth:
            return to if at == end else LEFT_OVER if at < end else CUT_SHORT


@inner
def _block(data: Array, at: int, end: int) -> tuple[int, int]:
    """How many items of a list come next, and where. A negative count is followed by their bytes' count."""
    bits, at = read_varint(data, at, end)
    count = zigzag(bits)
    return abs(count), read_varint(data, at, end)[1] if count < 0 else at
