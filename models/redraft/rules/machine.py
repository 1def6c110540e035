"""The interpreter: one kernel that runs any rule's steps over a record.

Every node of a rule has a register. The first registers hold the fields, constants keep the values that they
start with, and each step writes one register from earlier ones.
"""

from typing import Any, NamedTuple

import numpy as np

from redraft.compiled import Array, kernel, leaf, separate
from redraft.features.rows import EMPTY_LIST_HASH, Rows
from redraft.parsing import decimals
from redraft.parsing.numbers import number_in
from redraft.rules import clock, lists, text
from redraft.rules.comparing import FALSE, TRUE, UNKNOWN, UNREAD, as_time, equal, is_long, less
from redraft.rules.text import IN_ROWS, MISSING, NESTED, NUMERIC, Chars, Register

# `number` is NaN unless the value is a number or spells one. `hash` is that of the text before any `case`.
# `time` is what the text means as a time, once a comparison has asked.
REGISTER = np.dtype(
    [
        *[("number", "f8"), ("hash", "u8"), ("start", "i8"), ("end", "i8"), ("time", "i8")],
        *[("source", "u1"), ("case", "u1"), ("truth", "u1")],
    ],
    align=True,
)
STEP = np.dtype(
    [("op", "u1"), ("negated", "?"), ("out", "u4"), ("a", "u4"), ("b", "u4"), ("low", "f8"), ("high", "f8")],
    align=True,
)
ENTRY = np.dtype([("key", "u8"), ("value", "i8")])

RANGE, EQUAL, AND, OR, MEMBER, IS, NULL, LESS, LIKE = range(9)
ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, ABS, CASE, COALESCE, NULLIF = range(9, 18)
COUNT, SECONDS, HOUR, WEEKDAY = range(18, 22)
LOOK_INSIDE, LENGTH, CONTAINS = range(22, 25)

# A list's members are text, numbers, and the numbers that its texts spell. As NumPy's type, so that Numba
# does not compile a kernel again for each.
AS_TEXT, AS_NUMBER, AS_SPELT = np.arange(3)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Code(NamedTuple):
    steps: Array  # STEP
    registers: Array  # REGISTER, as they start
    outputs: Array  # uint32: the register of each condition
    table: Array  # ENTRY, open addressing: the register of each field, and the members of each list
    chars: Array  # uint8: the constants' text
    fields: int
    offsets: Array  # clock.OFFSET. A step's zone has those from its `low` to its `high`, and UTC has none.


@kernel
def run(code: Code, rows: Rows, least: int) -> Array:
    """Whether each condition's truth is at least `least`, in each row."""
    registers = code.registers.copy()
    found = np.empty((len(rows.start) - 1, len(code.outputs)), np.bool_)
    _run(code, registers, rows, least, found)
    return found


@leaf
def _run(code: Code, registers: Array, rows: Rows, least: int, found: Array) -> None:
    for row in range(len(found)):
        evaluate(code, registers, rows, row)
        for place in range(len(code.outputs)):
            found[row, place] = registers[code.outputs[place]].truth >= least


@leaf
def evaluate(code: Code, registers: Array, rows: Rows, row: int) -> None:
    """Leave condition j's value in `registers[code.outputs[j]].truth`. Start from `code.registers.copy()`."""
    _load(code, registers, rows, row)
    chars = (rows.chars, code.chars)
    for place in range(len(code.steps)):
        step = code.steps[place]
        a = registers[step.a]
        if step.op == RANGE:
            truth = TRUE * ((step.low <= a.number) & (a.number <= step.high)) + np.isnan(a.number)
        elif step.op == EQUAL:
            truth = equal(chars, a, registers[step.b])
        elif step.op == AND:
            truth = min(a.truth, registers[step.b].truth)
        elif step.op == OR:
            truth = max(a.truth, registers[step.b].truth)
        elif step.op == MEMBER:
            truth = _member(code.table, step, a)
        elif step.op < COUNT:
            truth = _other(chars, registers, step)
        elif step.op < LOOK_INSIDE:
            truth = UNKNOWN
            _put(registers[step.out], _measure(chars, registers, step, code.offsets))
        else:
            truth = _on_nested(chars, registers, step, rows, row)
        registers[step.out].truth = TRUE - truth if step.negated else truth


@leaf
def _load(code: Code, registers: Array, rows: Rows, row: int) -> None:
    for field in range(code.fields):
        registers[field].source, registers[field].number = MISSING, np.nan
    for at in range(np.uint64(rows.start[row]), np.uint64(rows.start[row + 1])):
        cell = rows.cells[at]
        entry = code.table[slot(code.table, rows.hashes[np.uint32(cell.name)])]
        if entry.key:
            _load_cell(registers[entry.value], rows, cell)


@leaf
def _load_cell(value: Register, rows: Rows, cell: Any) -> None:
    if cell.text < 0:
        value.source, value.number = NUMERIC, cell.number
    else:
        value.source, value.hash, value.time = IN_ROWS, rows.hashes[cell.text], UNREAD
        value.start, value.end = rows.bounds[cell.text], rows.bounds[cell.text + 1]
        value.number = number_in(rows.chars, value.start, value.end)


@leaf
def slot(table: Array, key: np.uint64) -> np.uint64:
    """Where `key` is, or the empty place where it would go."""
    mask = np.uint64(len(table) - 1)
    place = key & mask
    while table[place].key and table[place].key != key:
        place = (place + np.uint64(1)) & mask
    return place


@leaf
def member_key(owner: int, value: Register, form: np.integer) -> np.uint64:
    """The key of a value in the list of the step that writes register `owner`."""
    bits = value.hash if form == AS_TEXT else np.float64(value.number + 0.0).view(np.uint64)
    return key_of_bits(owner, bits, form)


@leaf
def key_of_bits(owner: int, bits: np.uint64, form: np.integer) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(32)) * _GOLDEN + np.uint64(3 * owner + form)
    bits = (bits ^ bits >> np.uint64(32)) * _GOLDEN
    return max(bits ^ bits >> np.uint64(32), np.uint64(1))


@leaf
def _member(table: Array, step: Any, a: Register) -> int:
    if a.source == MISSING:
        return UNKNOWN
    form = AS_TEXT if a.source >= IN_ROWS else AS_SPELT
    found = table[slot(table, member_key(step.out, a, form))].key != 0
    if not np.isnan(a.number):
        found |= table[slot(table, member_key(step.out, a, AS_NUMBER))].key != 0
    return int(TRUE * found)


@separate
def _other(chars: Chars, registers: Array, step: Any) -> int:
    """The rarer steps. One that gives a value, not a truth, writes it here."""
    a, op = registers[step.a], step.op
    if op == IS:
        return int(TRUE * (a.truth == step.b))
    if op == NULL:
        return int(TRUE * (a.source == MISSING))
    if op == CASE:
        registers[step.out] = a
        registers[step.out].case = step.b
        return UNKNOWN
    b, out = registers[step.b], registers[step.out]
    if op == LIKE:
        return UNKNOWN if text.size(a) < 0 else TRUE * text.like(chars, a, b)
    if op == LESS:
        return less(chars, a, b)
    if op == COALESCE:
        registers[step.out] = registers[step.b if a.source == MISSING else step.a]
    elif op == NULLIF:
        registers[step.out] = a
        if equal(chars, a, b) == TRUE:
            _put(out, np.nan)
    elif op == REMAINDER and is_long(chars, a):
        _put(out, _long_remainder(chars, a, b.number))
    else:
        _put(out, _arithmetic(op, a.number, b.number))
    return UNKNOWN


@separate
def _measure(chars: Chars, registers: Array, step: Any, offsets: Array) -> float:
    """The steps that make a number of text or of times."""
    if step.op == COUNT:
        return text.count(chars, registers[step.a], int(step.low))
    time = as_time(chars, registers[step.a])
    if step.op == SECONDS:
        return clock.seconds(time, as_time(chars, registers[step.b]))
    if step.high:
        time = clock.in_zone(time, offsets[int(step.low) : int(step.high)])
    return clock.hour(time) if step.op == HOUR else clock.weekday(time)


@separate
def _on_nested(chars: Chars, registers: Array, step: Any, rows: Rows, row: int) -> int:
    """The steps that take a list as well as text."""
    a, b, out = registers[step.a], registers[step.b], registers[step.out]
    if step.op == LOOK_INSIDE:
        is_empty = a.source == IN_ROWS and a.hash == EMPTY_LIST_HASH
        is_nested = is_empty or (a.source == MISSING and lists.is_nested(rows, row, chars[1], b))
        registers[step.out] = registers[step.b if is_nested else step.a]
        if is_nested:
            out.source, out.number = NESTED, np.nan
    elif step.op == LENGTH:
        _put(out, lists.length(rows, row, chars[1], a) if a.source == NESTED else text.length(chars, a))
    elif a.source != NESTED:
        return UNKNOWN if text.size(a) < 0 else TRUE * text.contains(chars, a, b)
    else:
        for at in range(rows.start[row], rows.start[row + 1]):
            if lists.is_item(rows, rows.cells[at].name, chars[1], a):
                _load_cell(out, rows, rows.cells[at])
                out.case = a.case
                if equal(chars, out, b) == TRUE:
                    return TRUE
        return UNKNOWN if np.isnan(lists.length(rows, row, chars[1], a)) else FALSE
    return UNKNOWN


@leaf
def _put(out: Register, number: float) -> None:
    out.source, out.number = (NUMERIC, number) if np.isfinite(number) else (MISSING, np.nan)


@leaf
def _arithmetic(op: int, a: float, b: float) -> float:
    if op == MULTIPLY:
        return decimals.product(a, b)
    if op == ABS:
        return abs(a)
    a, b, scale = decimals.aligned(a, b)
    if op == DIVIDE:
        return a / b
    return (a + b if op == ADD else a - b if op == SUBTRACT else float(np.fmod(a, b))) / scale


@leaf
def _long_remainder(chars: Chars, a: Register, divisor: float) -> float:
    """Of a long integer, a digit at a time, since ids are sampled by `id % 100`."""
    rest = 0.0
    for at in range(int(a.number < 0), text.size(a)):
        rest = np.fmod(10 * rest + (text.byte(chars, a, at) - ord("0")), divisor)
    return -rest if a.number < 0 else rest
