"""Run rules over rows. A rule becomes data for one interpreter, so a new rule compiles no machine code."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from redraft.compiled import Array, leaf
from redraft.features.rows import Rows, hash_chars, hash_texts
from redraft.parsing.numbers import LONG, number_in
from redraft.parsing.times import LEAST_COUNT, MIDNIGHT, time_in, time_of
from redraft.rules import clock, text
from redraft.rules import machine as m
from redraft.rules import tree as t
from redraft.rules.comparing import FALSE, TRUE, UNKNOWN, UNREAD
from redraft.rules.machine import Code, evaluate
from redraft.rules.spelling import write_number

__all__ = ["FALSE", "TRUE", "UNKNOWN", "Code", "Program", "evaluate"]

_ARITHMETIC = {"+": m.ADD, "-": m.SUBTRACT, "*": m.MULTIPLY, "/": m.DIVIDE, "%": m.REMAINDER}
_CASES = {"lower": text.LOWER, "upper": text.UPPER}


class Program:
    """Some conditions, ready to run. What they share is worked out once a row.

    >>> from redraft.features.records import from_records
    >>> from redraft.rules import parse
    >>> program = Program([parse("amount > 500"), parse("not verified")])
    >>> program.holds(from_records([{"amount": 912.5}, {"verified": False}])).tolist()
    [[True, False], [False, True]]
    """

    def __init__(self, conditions: Sequence[t.Rule]) -> None:
        self.conditions = tuple(conditions)
        assembler = _Assembler(self.conditions)
        self.code = assembler.code()  # complete only if there are no `patterns`
        self.patterns = assembler.patterns

    def code_for(self, rows: Rows) -> Code:
        """To the interpreter, `matches` is `in`, with a list of those of these records' values that match."""
        if not self.patterns:
            return self.code
        from redraft.rules.patterns import matching  # most rules run without Arrow

        found = [matching(rows, field, pattern) for _, field, pattern in self.patterns]
        entries = len(self.code.table) + 4 * sum(len(texts) + len(numbers) for texts, numbers in found)
        table = np.zeros(1 << entries.bit_length(), m.ENTRY)
        _enter_all(table, self.code.table)
        for (owner, *_), (texts, numbers) in zip(self.patterns, found, strict=True):
            _enlist(table, owner, texts, m.AS_TEXT)
            _enlist(table, owner, (numbers + 0.0).view(np.uint64), m.AS_SPELT)
        return self.code._replace(table=table)

    def holds(self, rows: Rows) -> Array:
        """Whether each condition is true: a row for each record, and a column for each condition."""
        if not self.conditions:  # so nothing need be compiled
            return np.empty((rows.size, 0), np.bool_)
        return m.run(self.code_for(rows), rows, TRUE)

    def truth(self, rows: Rows) -> Array:
        """Like `holds`, with FALSE, UNKNOWN or TRUE in each place."""
        return self.holds(rows).astype(np.uint8) + m.run(self.code_for(rows), rows, UNKNOWN)


class _Assembler:
    def __init__(self, conditions: Sequence[t.Rule]) -> None:
        nodes = (node for condition in conditions for node in t.walk(condition))
        self.names = list(dict.fromkeys(node.name for node in nodes if isinstance(node, t.Field)))
        self.known: dict[t.Node, int] = {t.Field(name): place for place, name in enumerate(self.names)}
        self.registers: list[tuple[float, ...]] = []
        self.steps: list[tuple[float, ...]] = []
        self.members: list[tuple[int, int]] = []
        self.patterns: list[tuple[int, np.uint64, str]] = []  # each one's register and its field's hash
        self.zones: dict[str, tuple[int, int]] = {}  # where each lies among the offsets
        self.offsets: list[tuple[int, int]] = []
        self.chars = bytearray()
        for _ in self.names:
            self.register()
        self.outputs = [self.place(condition) for condition in conditions]

    def code(self) -> Code:
        # A sparse table turns most other fields away at the first look.
        entries = len(self.names) + 2 * len(self.members)
        table = np.zeros(1 << (max(min(32 * entries, 1024), 4 * entries)).bit_length(), m.ENTRY)
        steps, registers = np.array(self.steps, m.STEP), np.array(self.registers, m.REGISTER)
        outputs, chars = np.array(self.outputs, np.uint32), np.frombuffer(self.chars, np.uint8)
        code = Code(
            steps, registers, outputs, table, chars, len(self.names), np.array(self.offsets, clock.OFFSET)
        )
        _link(code, hash_texts(self.names), np.array(self.members, np.uint32).reshape(-1, 2))
        return code

    def register(self, value: t.Scalar = None, truth: int = UNKNOWN) -> int:
        start, number, source = len(self.chars), math.nan, text.MISSING
        if isinstance(value, str):
            self.chars += value.encode()
            source = text.IN_PROGRAM
        elif value is not None:
            number, source = value, text.NUMERIC
        self.registers.append((number, 0, start, len(self.chars), UNREAD, source, text.AS_IS, truth))
        return len(self.registers) - 1

    def step(
        self, op: int, a: int, b: int = 0, negated: bool = False, within: tuple[float, float] = (0, 0)
    ) -> int:
        self.steps.append((op, negated, out := self.register(), a, b, *within))
        return out

    def fold(self, op: int, parts: Sequence[t.Node]) -> int:
        return reduce(lambda a, b: self.step(op, a, b), [self.place(part) for part in parts])

    def place(self, node: t.Node) -> int:
        """The register that holds `node`."""
        if node not in self.known:
            self.known[node] = self.rule(node) if isinstance(node, t.Rule) else self.operand(node)
        return self.known[node]

    def operand(self, node: t.Node) -> int:
        match node:
            case t.Window(name):
                return self.known[t.Field(name)]
            case t.Literal(value):
                return self.register(value)
            case t.Arithmetic(left, op, right):
                return self.fold(_ARITHMETIC[op], [left, right])
            case t.Call("-", (operand,)):
                return self.fold(m.SUBTRACT, [t.Literal(0.0), operand])
            case t.Call("abs", (operand,)):
                return self.step(m.ABS, self.place(operand))
            case t.Call("length", (operand,)):
                return self.step(m.LENGTH, self.nested(operand))
            case t.Call("lower" | "upper" as function, (operand,)):
                return self.step(m.CASE, self.place(operand), _CASES[function])
            case t.Call(function, (operand,)) if function in text.COUNTED:
                return self.step(m.COUNT, self.place(operand), within=(text.COUNTED.index(function), 0))
            case t.Call("hour" | "weekday" as function, (operand, *zone)):
                part = m.HOUR if function == "hour" else m.WEEKDAY
                return self.step(part, self.place(operand), within=self.zone(zone))
            case t.Call("seconds", times):
                return self.fold(m.SECONDS, times)
            case t.Call("coalesce" | "nullif" as function, arguments):
                return self.fold(m.COALESCE if function == "coalesce" else m.NULLIF, arguments)
        raise TypeError(repr(node))

    def zone(self, named: Sequence[t.Operand]) -> tuple[int, int]:
        match named:
            case [t.Literal(str(name))]:
                if name not in self.zones:
                    first = len(self.offsets)
                    self.offsets += clock.offsets_of(name)
                    self.zones[name] = first, len(self.offsets)
                return self.zones[name]
        return 0, 0

    def nested(self, node: t.Operand) -> int:
        """Like `place`, for a step that can also take a list or an object."""
        match node:
            case t.Field(name):
                return self.step(m.LOOK_INSIDE, self.place(node), self.register(name))
            case t.Call("lower" | "upper" as function, (operand,)):
                return self.step(m.CASE, self.nested(operand), _CASES[function])
        return self.place(node)

    def rule(self, node: t.Rule) -> int:
        match node:
            case t.Constant(value):
                return self.register(truth=TRUE * value)
            case t.Flag(subject):
                return self.compare(subject, "==", t.Literal(True))
            case t.Not(t.Flag(subject)):
                return self.compare(subject, "!=", t.Literal(True))
            case t.Compare(subject, op, other):
                return self.compare(subject, op, other)
            case t.Between(subject, low, high, negated):
                ends = self.compare(subject, ">=", low), self.compare(subject, "<=", high)
                return self.step(m.AND, *ends, negated)
            case t.In():
                return self.member(node)
            case t.IsNull(subject, negated):
                return self.step(m.NULL, self.nested(subject), negated=negated)
            case t.Match(subject, "contains", part):
                return self.step(m.CONTAINS, self.nested(subject), self.register(part))
            case t.Match(t.Field(name) as subject, "matches", pattern):
                found = self.step(m.MEMBER, self.place(subject))
                self.patterns.append((found, hash_texts([name])[0], pattern))
                # The other side is unknown where the value has no text, and otherwise false.
                return self.step(m.OR, found, self.place(t.Not(t.Match(subject, "like", "%"))))
            case t.Match(subject, op):
                sides: list[t.Operand] = [subject, t.Literal(node.like())]
                return self.fold(m.LIKE, [t.Call("lower", (x,)) for x in sides] if op == "ilike" else sides)
            case t.Is(part, value, negated):
                return self.step(m.IS, self.place(part), TRUE * value, negated)
            case t.Not(part):
                return self.step(m.AND, self.place(part), self.place(part), negated=True)
            case t.And(parts) | t.Or(parts):
                return self.fold(m.AND if isinstance(node, t.And) else m.OR, parts)
        raise TypeError(repr(node))

    def compare(self, subject: t.Operand, op: str, other: t.Operand) -> int:
        a = self.place(subject)
        if isinstance(other, t.Literal) and isinstance(other.value, float):
            # Past 64 bits a threshold is no id, and as digits it would be ordered among any text.
            other = (
                t.Literal(_exact(other.value)) if op in ("==", "!=") or abs(other.value) < 2**64 else other
            )
        if op in ("==", "!="):
            return self.step(m.EQUAL, a, self.place(other), op == "!=")
        if (
            isinstance(other, t.Literal)
            and isinstance(other.value, int | float)
            and abs(other.value) < LEAST_COUNT
        ):
            within = (other.value, math.inf) if op in ("<", ">=") else (-math.inf, other.value)
            return self.step(m.RANGE, a, negated=op in ("<", ">"), within=within)
        a, b = (a, self.place(other)) if op in ("<", ">=") else (self.place(other), a)
        return self.step(m.LESS, a, b, op in ("<=", ">="))

    def member(self, node: t.In) -> int:
        if not node.values:
            return self.place(t.Constant(node.negated))
        cased = any(getattr(part, "function", "") in ("lower", "upper") for part in t.walk(node.subject))
        timed = any(isinstance(value, str) and time_of(value) >= MIDNIGHT for value in node.values)
        if cased or timed:  # the table knows text only by the hash of one spelling
            found = self.fold(
                m.OR, [t.Compare(node.subject, "==", t.Literal(value)) for value in node.values]
            )
            return self.step(m.AND, found, found, node.negated)
        null = None in node.values
        found = self.step(m.MEMBER, self.place(node.subject), negated=node.negated and not null)
        self.members += [(found, self.register(_exact(value))) for value in node.values if value is not None]
        return self.step(m.OR, found, self.register(truth=UNKNOWN), node.negated) if null else found


def _exact(value: t.Scalar) -> t.Scalar:
    """A long integer as its digits, which is how a record holds it."""
    return write_number(value) if isinstance(value, float) and LONG <= abs(value) <= 2**64 else value


@leaf
def _link(code: Code, names: Array, members: Array) -> None:
    """Read the constants' text, and fill the table."""
    for place in range(len(code.registers)):
        value = code.registers[place]
        if value.source == text.IN_PROGRAM:
            value.hash = hash_chars(code.chars, value.start, value.end)
            value.number = number_in(code.chars, value.start, value.end)
            value.time = time_in(code.chars, value.start, value.end)
    for field in range(len(names)):
        _enter(code.table, names[field], field)
    for place in range(len(members)):
        owner, value = members[place, 0], code.registers[members[place, 1]]
        if value.source == text.NUMERIC:
            _enter(code.table, m.member_key(owner, value, m.AS_NUMBER), place)
            continue
        _enter(code.table, m.member_key(owner, value, m.AS_TEXT), place)
        if not np.isnan(value.number):
            _enter(code.table, m.member_key(owner, value, m.AS_SPELT), place)


@leaf
def _enter_all(table: Array, other: Array) -> None:
    for place in range(len(other)):
        if other[place].key:
            _enter(table, other[place].key, other[place].value)


@leaf
def _enlist(table: Array, owner: int, values: Array, form: np.integer) -> None:
    for place in range(len(values)):
        _enter(table, m.key_of_bits(owner, values[place], form), place)


@leaf
def _enter(table: Array, key: np.uint64, value: int) -> None:
    entry = table[m.slot(table, key)]
    entry.key, entry.value = key, value
