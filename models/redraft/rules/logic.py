"""Ask a SAT solver whether some record can make given rules true.

Thresholds, sets, prefixes and missing values on one field are understood, and so is the order of one pair of
fields, on the assumption that a field holds the type that it is compared with. Any other condition is a free
variable. So "no" is a proof, and "yes" may be too generous where there are such conditions.
"""

import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple

from pysat.solvers import Minisat22

from redraft.errors import RedraftError
from redraft.parsing import numbers, times
from redraft.rules import tree as t
from redraft.rules.names import numeric_fields, variables
from redraft.rules.normal import negate
from redraft.rules.scale import LAST, Scale

_1970 = datetime(1970, 1, 1)
_HIGHEST = {"hour": 23.0, "weekday": 6.0}
_CONFLICTS = 2000  # between looks at the clock
_PREFIX = re.compile(r"((?:[^\\%_]|\\.)*+)%", re.DOTALL)  # a pattern for `like` that only tests a prefix


class OutOfTimeError(RedraftError):
    pass


class Truth(NamedTuple):
    """The literals that say a rule is true, and false. With neither it is unknown."""

    true: int
    false: int

    def negated(self, negated: bool = True) -> "Truth":
        return Truth(self.false, self.true) if negated else self


class _Days(float):
    """A time, in days since 1970, so that a round number between two times is a date."""


def _date(days: float) -> str:
    within = min(max(days, (datetime.min - _1970).days), (datetime.max - _1970).days)
    return times.write_time(_1970 + timedelta(within)).removesuffix("T00:00:00")


def _has_place(op: str, value: t.Scalar) -> bool:
    """Whether a constant can go on a scale. Text such as "9" or "9:30" is not ordered as other text is."""
    if not isinstance(value, str) or (time := times.time_of(value)) > times.MIDNIGHT + times.DAY:
        return True
    return (
        time < times.MIDNIGHT
        if op in ("==", "!=")
        else (time == times.NOT_A_TIME and numbers.number(value) is None)
    )


def _place(value: t.Scalar) -> t.Scalar:
    is_time = isinstance(value, str) and (time := times.time_of(value)) > times.MIDNIGHT
    return _Days(time / times.DAY) if is_time else value


class Logic:
    """Answers questions about any rule made of the conditions of `rules`."""

    def __init__(self, rules: Sequence[t.Rule], seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.process_time() + seconds
        self._solver = Minisat22()
        self._variable = count(1).__next__
        self._yes = self._variable()
        self._solver.add_clause([self._yes])
        self._truths: dict[t.Rule, Truth] = {}
        self._gates: dict[frozenset[int], int] = {}
        self._present: dict[t.Operand, int] = {}
        self._scales: dict[tuple[t.Operand, type], Scale] = {}
        self._orders: dict[tuple[t.Operand, t.Operand], tuple[int, int]] = {}
        self.opaque: list[t.Rule] = []
        for rule in rules:
            self.truth(rule)
        numeric = {t.Field(name) for rule in rules for name in numeric_fields(rule)}
        self._types = Counter(subject for subject, _ in self._scales)
        for (subject, kind), scale in self._scales.items():
            mixed = self._types[subject] > 1 or (subject in numeric and (kind is not float or scale.boolean))
            if kind is float and (highest := _HIGHEST.get(getattr(subject, "function", ""))):
                self._solver.append_formula([[scale.mark(0.0)[0]], [-scale.mark(highest)[1]]])
            self._solver.append_formula(scale.clauses(alone=not mixed))
        self.complete = self.all([there for x, there in self._present.items() if isinstance(x, t.Field)])

    def possible(self, literals: Sequence[int]) -> bool:
        while time.process_time() < self._deadline:
            self._solver.conf_budget(_CONFLICTS)
            if (answer := self._solver.solve_limited(literals)) is not None:
                return bool(answer)
        raise OutOfTimeError(f"the limit of {self._seconds:g} s of search")

    def reasons(self) -> set[int]:
        """After a "no": the literals that it rested on."""
        return set(self._solver.get_core() or ())

    def record(self) -> dict[str, t.Scalar]:
        """After a "yes": a value for each field. It takes no heed of the `opaque` conditions."""
        true = set(self._solver.get_model())
        record: dict[str, t.Scalar] = {
            x.name: 1.0 if there in true else None
            for x, there in self._present.items()
            if isinstance(x, t.Field)
        }
        for (subject, kind), scale in self._scales.items():
            if isinstance(subject, t.Field):
                value = scale.value(true)
                record[subject.name] = (
                    _date(value) if kind is datetime and isinstance(value, float) else value
                )
        return record

    def loose_fields(self) -> set[str]:
        """The fields whose values `record` may get wrong."""
        mixed = (x for x, types in self._types.items() if not isinstance(x, t.Field) or types > 1)
        return {name for node in (*self.opaque, *mixed) for name in variables(node)}

    def all(self, literals: Iterable[int]) -> int:
        """A literal that is true when all of these are."""
        inputs = frozenset(literals) - {self._yes}
        if len(inputs) < 2:
            return next(iter(inputs), self._yes)
        if inputs not in self._gates:
            gate = self._gates[inputs] = self._variable()
            self._solver.append_formula([[gate, *(-x for x in inputs)], *([-gate, x] for x in inputs)])
        return self._gates[inputs]

    def any(self, literals: Iterable[int]) -> int:
        return -self.all(-literal for literal in literals)

    def truth(self, rule: t.Rule) -> Truth:
        if rule not in self._truths:
            self._truths[rule] = self._encode(rule)
        return self._truths[rule]

    def _encode(self, rule: t.Rule) -> Truth:
        match rule:
            case t.Constant(value):
                return Truth(-self._yes, self._yes).negated(value)
            case t.Not(part):
                return self.truth(part).negated()
            case t.And(parts):
                truths = [self.truth(part) for part in parts]
                return Truth(self.all(x.true for x in truths), self.any(x.false for x in truths))
            case t.Or(parts):
                return self._either([self.truth(part) for part in parts])
            case t.Is(part, value, negated):
                literal = self.truth(part).negated(not value).true
                return Truth(literal, -literal).negated(negated)
            case t.IsNull(subject, negated):
                return Truth(-self._there(subject), self._there(subject)).negated(negated)
            case t.Flag(subject):
                return self._compare(subject, "==", True)
            case t.Compare(subject, op, t.Literal(value)) if _has_place(op, value):
                return self._compare(subject, op, _place(value))
            case t.In(subject, values, negated):
                equals = [self.truth(t.Compare(subject, "==", t.Literal(value))) for value in values]
                return self._either(equals).negated(negated)
            case t.Between(subject, low, high, negated):
                ends = t.Compare(subject, ">=", low), t.Compare(subject, "<=", high)
                return self.truth(t.And(ends)).negated(negated)
            case t.Match(subject, "starts with", prefix):
                outside = (
                    self._compare(subject, "<", prefix),
                    self._compare(subject, ">", prefix + LAST),
                )
                return self._either(outside).negated()
            case t.Match(subject, "like", pattern) if plain := _PREFIX.fullmatch(pattern):
                return self.truth(t.Match(subject, "starts with", re.sub(r"(?s)\\(.)", r"\1", plain[1])))
            case t.Match(subject, "ends with" | "contains"):
                return self.truth(t.Match(subject, "like", rule.like()))
            case t.Compare(_, "!=" | "<=" | ">="):
                return self.truth(negate(rule)).negated()
            case t.Compare(subject, op, other) if str(subject) > str(other) and not isinstance(
                other, t.Literal
            ):
                return self.truth(t.Compare(other, t.MIRRORED[op], subject))
        self.opaque.append(rule)
        operands = (x for x in t.children(rule) if isinstance(x, t.Operand))
        return self._known(self.all(map(self._there, operands)), self._free(rule))

    def _free(self, rule: t.Rule) -> int:
        """A literal for an opaque condition. Of <, == and > between two operands, exactly one holds."""
        if not isinstance(rule, t.Compare):
            return self._variable()
        less, equal = self._orders.setdefault(
            (rule.subject, rule.other), (self._variable(), self._variable())
        )
        return less if rule.op == "<" else self.all([-less, equal if rule.op == "==" else -equal])

    def _either(self, truths: Sequence[Truth]) -> Truth:
        return Truth(self.any(x.true for x in truths), self.all(x.false for x in truths))

    def _known(self, known: int, literal: int) -> Truth:
        return Truth(self.all([known, literal]), self.all([known, -literal]))

    def _compare(self, subject: t.Operand, op: str, value: t.Scalar) -> Truth:
        if value is None:
            return Truth(-self._yes, -self._yes)
        key = subject, datetime if isinstance(value, _Days) else str if isinstance(value, str) else float
        if key not in self._scales:
            self._scales[key] = Scale(self._variable, self._there(subject))
        scale = self._scales[key]
        least, above = scale.mark(value)
        if op in ("==", "!="):
            return self._known(scale.present, self.all([least, -above])).negated(op == "!=")
        known = self.all([scale.present, scale.fits])
        return self._known(known, least if op in (">=", "<") else above).negated(op in ("<", "<="))

    def _there(self, operand: t.Operand) -> int:
        """A literal that says the operand is not missing."""
        if operand not in self._present:
            parts = [self._there(part) for part in t.children(operand) if isinstance(part, t.Operand)]
            match operand:
                case t.Window():
                    there = self._variable()
                case t.Call("coalesce"):
                    there = self.any(parts)
                case t.Call("nullif"):
                    there = self.all([parts[0], self._variable()])
                case t.Field() | t.Arithmetic(op="/" | "%") | t.Call("hour" | "weekday" | "seconds"):
                    there = self.all([*parts, self._variable()])
                case _:
                    there = self.all(parts)
            self._present[operand] = there
        return self._present[operand]
