"""JSON objects to rows, without making dictionaries of them.

A kernel reads the usual record. It gives up on one that has a repeated key or a number that it cannot round
with certainty, or that reaches a limit. Those go through `records`, which has the last word.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from redraft.compiled import Array, inlined, int64, kernel, leaf
from redraft.compiled.instructions import WORD, read_word
from redraft.features.numerals import read_numeral
from redraft.features.records import (
    FAULTS,
    FULL,
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_NAME,
    TOO_DEEP,
    intern,
    pack,
    unpack,
    write_number,
)
from redraft.features.rows import BOOLEAN, CELL, NUMBER, Rows
from redraft.features.strings import GAVE_UP, read_text
from redraft.parsing.chars import byte, unsigned
from redraft.parsing.numbers import LONG, is_whole

_QUOTE, _SPACE, _COMMA, _COLON, _DOT, _MINUS, _ZERO, _NINE = b'" ,:.-09'
_OBJECT, _END_OBJECT, _LIST, _TRUE, _FALSE, _NULL = b"{}[tfn"
_TOP, _NO_PARENT = -1, -2
_END_LIST = ord("]")
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)

# Of a field's name: its container's name, the name that came next, its last row plus one, and where its
# own key starts within it.
_NAME = np.dtype([("parent", np.int32), ("next", np.int32), ("row", np.int32), ("prefix", np.int32)])


def from_json(objects: Sequence[Any]) -> tuple[Rows, dict[int, str]]:
    """Rows from buffers that msgspec has found to be JSON, and the reason for each that is left empty.

    >>> from_json([b'{"amount": 912.5, "card": {"country": "DE"}}'])[0].record(0)
    {'amount': 912.5, 'card.country': 'DE'}
    """
    data = b"\0".join([*objects, bytes(WORD)])
    if not _is_text(data):  # which msgspec does not check in what it skips
        data = b"\0".join([*(one if _is_text(bytes(one)) else b"0" for one in objects), bytes(WORD)])
    rows, left = _read(np.frombuffer(data, np.uint8), len(objects))
    if not np.count_nonzero(left):
        return rows, {}
    places, records, faults = np.flatnonzero(left), [], {}
    for place in places.tolist():
        try:
            records.append(_packed(objects[place]))
        except (ValueError, RecursionError) as error:
            records.append(_packed(b"{}"))
            faults[place] = FAULTS[TOO_DEEP] if isinstance(error, RecursionError) else str(error)
    others, codes = unpack(pack(records))
    faults |= {int(places[at]): FAULTS[codes[at]] for at in np.flatnonzero(codes)}
    order = np.arange(rows.size)
    order[places] = rows.size + np.arange(len(places))
    return join(rows, others).take(order), faults


def with_nulls(text: bytes) -> bytes:
    """JSON with null for each NaN and Infinity, which Python and others write though the standard has none.

    >>> with_nulls(b'{"age": NaN, "name": "NaN"}')
    b'{"age": null, "name": "NaN"}'
    """
    if b"NaN" not in text and b"Infinity" not in text:
        return text
    return _NOT_FINITE.sub(lambda found: found[1] or b"null", text)


def _packed(source: Any) -> msgspec.Raw:
    if not _is_text(text := with_nulls(bytes(source))):
        raise ValueError("the features are not UTF-8")
    if not text.lstrip().startswith(b"{"):
        raise ValueError("the features must be an object of named fields")
    try:
        return msgspec.Raw(pack(msgspec.json.decode(text)))
    except msgspec.ValidationError:  # a number is beyond a double
        return msgspec.Raw(pack(json.loads(text)))


def _is_text(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeError:
        return False


def join(first: Rows, second: Rows) -> Rows:
    """The records of both. `second` is used up."""
    second.cells["name"] += len(first.hashes)
    second.cells["text"][second.cells["text"] >= 0] += len(first.hashes)
    second = second._replace(
        start=second.start[1:] + len(first.cells), bounds=second.bounds[1:] + len(first.chars)
    )
    return Rows(*map(np.concatenate, zip(first, second, strict=True)))


@kernel
def _read(data: Array, count: int) -> tuple[Rows, Array]:
    """`data` holds `count` values, each ending in a zero byte. Also returns which were left unread."""
    start, left = np.zeros(count + 1, np.int64), np.zeros(count, np.bool_)
    cells = np.empty(min(len(data) // 2, count * MAX_FIELDS), CELL)
    text, stack = np.empty(len(data) + MAX_NAME + 32, np.uint8), np.empty((MAX_DEPTH, 2), np.int64)
    room = 256
    while room < 4 * count:
        room *= 2
    while True:
        bounds, chars = np.zeros(room + 1, np.int64), np.empty(len(data) + 32 * room + WORD, np.uint8)
        rows = Rows(start, cells, np.empty(room, np.uint64), bounds, chars[:-WORD])
        used = _walk(data, rows, np.zeros(2 * room, np.int32), np.zeros(room + 1, _NAME), left, text, stack)
        if used != FULL:
            rows = Rows(
                start, cells[: start[count]], rows.hashes[:used], bounds[: used + 1], chars[: bounds[used]]
            )
            return rows, left
        room *= 8


@leaf
def _walk(data: Array, rows: Rows, table: Array, names: Array, left: Array, text: Array, stack: Array) -> int:
    """Fill `rows`, and return the number of symbols, or FULL."""
    cells, bounds, chars = rows.cells, rows.bounds, rows.chars
    at = cell = symbols = int64(0)
    for row in range(len(left)):
        at = _after_space(data, at)
        depth = int64(byte(data, at) == _OBJECT)
        left[row] = True
        at += depth
        # `item` counts a list's items, and is negative in an object.
        parent, item, name, room = int64(_TOP), int64(-1), int64(len(names) - 1), int64(MAX_FIELDS)
        while depth:
            at = _after_space(data, at)
            if byte(data, at) == _COMMA:
                at = _after_space(data, at + 1)
            elif byte(data, at) | 32 == _END_OBJECT:  # or the end of a list
                at, depth = at + 1, depth - 1
                parent, item = stack[depth, 0], stack[depth, 1]
                left[row] = depth > 0
                continue

            # The name: most often the one that followed the last name before.
            before, name = name, int64(names[unsigned(name)].next)
            known = names[unsigned(name)]
            end = GAVE_UP
            if item < 0 and known.row and known.parent == parent:
                end = _after_key(
                    data, at + 1, chars, bounds[unsigned(name)] + known.prefix, bounds[unsigned(name + 1)]
                )
            if end == GAVE_UP:
                prefix = 0 if parent == _TOP else bounds[parent + 1] - bounds[parent] + 1
                for offset in range(prefix):
                    text[offset] = chars[bounds[parent] + offset] if offset < prefix - 1 else _DOT
                if item < 0:
                    length, end = read_text(data, at + 1, text, prefix)
                else:
                    length, end, item = write_number(text, prefix, item), at, item + 1
                if end == GAVE_UP or length > MAX_NAME:
                    break
                name = intern(rows, table, symbols, text, int64(0), length)
                if name == FULL:
                    return FULL
                symbols += name == symbols
                is_plain = end - at - 2 == length - prefix  # a key with escapes is not spelt as its name is
                names[before].next, names[name].prefix = name, prefix
                names[name].parent = parent if is_plain else _NO_PARENT
            if names[unsigned(name)].row == row + 1 or not room:
                break
            names[unsigned(name)].row, room = row + 1, room - 1
            at = _after_space(data, end)
            if byte(data, at) == _COLON:
                at = _after_space(data, at + 1)

            first, symbol, number, length = byte(data, at), int64(NUMBER), 0.0, int64(-1)
            if first == _MINUS or _ZERO <= first <= _NINE:
                number, end, is_sure = read_numeral(data, at)
                if abs(number) >= LONG and is_whole(data, at, end):
                    length, number = _copy(data, at, end, text), 0.0
                elif not is_sure:
                    break
            elif first == _QUOTE:
                length, end = read_text(data, at + 1, text, int64(0))
            elif first == _LIST and byte(data, _after_space(data, at + 1)) == _END_LIST:
                text[0], text[1], length, end = _LIST, _END_LIST, 2, _after_space(data, at + 1) + 1
            elif first == _TRUE or first == _FALSE:  # noqa: SIM109 - a tuple is slower in a kernel
                symbol, number, end = BOOLEAN, 1.0 if first == _TRUE else 0.0, at + 4 + (first == _FALSE)
            elif first == _NULL:
                at += 4
                continue
            elif first | 32 == _OBJECT and depth < MAX_DEPTH:  # or a list
                stack[depth, 0], stack[depth, 1] = parent, item
                at, depth, parent, item = at + 1, depth + 1, name, 0 if first == _LIST else -1
                continue
            else:
                break
            if end == GAVE_UP:
                break
            if length >= 0:
                symbol = intern(rows, table, symbols, text, int64(0), length)
                if symbol == FULL:
                    return FULL
                symbols += symbol == symbols
            new = cells[unsigned(cell)]
            new.name, new.text, new.number = name, symbol, number
            at, cell = end, cell + 1
        while byte(data, at):
            at += 1
        at += 1
        if left[row]:
            cell = rows.start[row]
        rows.start[row + 1] = cell
    return symbols


@leaf
def _copy(data: Array, at: int, end: int, text: Array) -> int:
    for offset in range(end - at):
        text[offset] = data[at + offset]
    return end - at


@leaf
def _after_space(data: Array, at: int) -> int:
    while 0 < byte(data, at) <= _SPACE:
        at += 1
    return at


@inlined
def _after_key(data: Array, at: int, chars: Array, start: int, end: int) -> int:
    """Where the key ends, if it spells `chars[start:end]`. A word must follow each of the two."""
    while end - start >= WORD:
        if read_word(data, at) != read_word(chars, start):
            return GAVE_UP
        at, start = at + WORD, start + WORD
    size = end - start
    is_same = (read_word(data, at) ^ read_word(chars, start)) & (1 << 8 * size) - 1 == 0
    return at + size + 1 if is_same and byte(data, at + size) == _QUOTE else GAVE_UP
