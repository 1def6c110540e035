"""Rule text to the syntax tree."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from json import JSONDecodeError
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from lark import Token, Tree

from redraft.parsing.durations import milliseconds
from redraft.rules import tree as t
from redraft.rules.quotes import double_quotes_are_names
from redraft.rules.spelling import DERIVED, RESERVED, read_name, read_pattern, read_text, visible
from redraft.rules.syntax import NO_CASTS, Syntax, error, read, start

# The least and the most arguments of each function.
FUNCTIONS = {"abs": (1, 1), "length": (1, 1), "lower": (1, 1), "upper": (1, 1)}
FUNCTIONS |= {"mod": (2, 2), "nullif": (2, 2), "ifnull": (2, 2), "coalesce": (2, 100)}
FUNCTIONS |= {"digits": (1, 1), "capitals": (1, 1), "punctuation": (1, 1)}
FUNCTIONS |= {"hour": (1, 2), "weekday": (1, 2), "seconds": (1, 1)}
MATCHES = {"startswith": "starts with", "endswith": "ends with", "contains": "contains"}
MATCHES |= dict.fromkeys(["matches", "regexpmatches", "regexplike"], "matches")
# Each regular expression is compiled for every batch, and its cost for a byte grows with its length.
MAX_PATTERNS, MAX_PATTERN = 64, 1000
_DURATIONS = (
    "a duration compares with a difference of times, as in paid_at - created_at < 10m, or with since."
)
WITH_SUBJECT = {"sum", "mean", "min", "max", "distinct"}  # the other windows read no value

_DATE = re.compile(r"(?:19|20)\d\d([-/])\d\d?\1\d\d?\b|\d\d?([-/])\d\d?\2(?:19|20)\d\d\b")
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {"==": operator.eq, "!=": operator.ne, "<": operator.lt}
_ORDERS |= {"<=": operator.le, ">": operator.gt, ">=": operator.ge}


def parse(text: str, *, stored: bool = False) -> t.Rule:
    """Read a rule, or raise a RedraftError that points at the fault.

    A `stored` rule must open whatever times it holds. A comparison with an unclear one is then unknown.

    >>> print(parse("WHERE amount > 500 AND country NOT IN ('DE', 'FR')"))
    amount > 500 and country not in ["DE", "FR"]
    """
    is_short = isinstance(text, str) and len(text) < 512  # `read` refuses what is not text
    return (_parse_short if is_short else _parse)(text, stored)


def _parse(text: str, stored: bool) -> t.Rule:
    syntax = read(text)
    return _Builder(text, double_quotes_are_names(text, syntax), stored).rule(syntax.children[1])


_parse_short = lru_cache(8192)(_parse)  # a worker reads each tenant's rule a dozen times as it starts


def _is_integer_cast(node: Syntax) -> bool:
    """As `to_sql` writes the test of a Boolean."""
    if not isinstance(node, Tree) or node.data != "cast":
        return False
    return str(node.children[0]).lower() == "cast" and str(node.children[2]).lower().endswith("integer")


def _is_duration(node: Syntax) -> bool:
    if isinstance(node, Tree):
        return node.data == "signed" and _is_duration(node.children[1])
    return node.type == "DURATION"


def _is_shifted(node: Syntax) -> bool:
    """As in `created_at + 10m`."""
    if not isinstance(node, Tree) or node.data != "arithmetic":
        return False
    return node.children[1] in ("+", "-") and _is_duration(node.children[2])


def _is_call(node: Syntax, function: str) -> bool:
    return isinstance(node, Tree) and node.data == "call" and str(node.children[0]).lower() == function


class _Builder:
    """Has a method `_on_NAME` for each rule of the grammar."""

    def __init__(self, text: str, quoted_names: bool, stored: bool) -> None:
        self.text, self.quoted_names, self.stored = text, quoted_names, stored
        self.patterns: set[t.Match] = set()

    def fail(self, node: Syntax, problem: str) -> Exception:
        return error(self.text, start(node), problem)

    def node(self, node: Syntax) -> t.Node:
        if isinstance(node, Token):
            try:
                return self._token(node)
            except (UnicodeError, JSONDecodeError):
                raise self.fail(node, r"bad escape. Write \\ for a backslash and \" for a quote.") from None
        build: Callable[..., t.Node] = getattr(self, f"_on_{node.data}")
        return build(*node.children)

    def rule(self, node: Syntax) -> t.Rule:
        return self._as_rule(node, self.node(node))

    def _as_rule(self, node: Syntax, built: t.Node) -> t.Rule:
        match built:
            case t.Rule():
                return built
            case t.Literal(bool(value)):
                return t.Constant(value)
            case t.Field() | t.Call("coalesce" | "nullif"):
                return t.Flag(built)
        raise self.fail(node, "this is a value, not a condition. Compare it with something.")

    def operand(self, node: Syntax) -> t.Operand:
        built = self.node(node)
        if not isinstance(built, t.Operand):
            raise self.fail(node, "this is a condition, where a value belongs.")
        if built == t.Literal(None):
            raise self.fail(node, 'nothing equals null or differs from it. Write "is null" or "is not null".')
        return built

    def variable(self, node: Syntax) -> t.Operand:
        if isinstance(built := self.operand(node), t.Literal):
            raise self.fail(node, "expected a field, but found a constant.")
        return built

    def numeric(self, node: Syntax) -> t.Operand:
        if isinstance(built := self.operand(node), t.Literal) and isinstance(built.value, str):
            is_long = getattr(node, "type", "") == "NUMBER"
            problem = "too long to hold exactly" if is_long else "text"
            raise self.fail(node, f"arithmetic needs numbers, and this is {problem}.")
        return built

    def ordered(self, node: Syntax) -> t.Operand:
        """One side of < or its kin, where a time must be clear."""
        if isinstance(built := self.operand(node), t.Literal) and isinstance(built.value, str):
            self._check_time(node, built.value, required=False)
        return built

    def sides(self, nodes: Sequence[Syntax], plain: Callable[[Syntax], t.Operand]) -> list[t.Operand]:
        """What is compared. Beside a duration, everything is a number of seconds."""
        return list(map(self.seconds if any(map(_is_duration, nodes)) else plain, nodes))

    def seconds(self, node: Any) -> t.Operand:
        if isinstance(node, Token) and node.type == "DURATION":
            return t.Literal(milliseconds(node) / 1000)
        if _is_duration(node):
            return self._signed(node.children[0], self.seconds(node.children[1]))
        if _is_call(node, "abs") and len(node.children) == 2:
            return t.Call("abs", (self.seconds(node.children[1]),))
        if isinstance(node, Tree) and node.data == "arithmetic" and node.children[1] == "-":
            return t.Call("seconds", (self.time(node.children[0]), self.time(node.children[2])))
        if getattr(built := self.operand(node), "function", "") in ("seconds", "since") or built == t.Literal(
            0
        ):
            return built
        raise self.fail(node, _DURATIONS)

    def time(self, node: Syntax) -> t.Operand:
        match built := self.operand(node):
            case t.Literal(str(text)):
                self._check_time(node, text, required=not text.isdigit())
            case t.Literal() | t.Arithmetic():
                raise self.fail(node, "expected a field that holds a time, or a time in quotes.")
        return built

    def zone(self, node: Syntax) -> t.Operand:
        name = self.quoted(node)
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            close = get_close_matches(name[:80], sorted(available_timezones()), 1) or ["Europe/Berlin"]
            problem = (
                f'there is no time zone "{visible(name[:80])}". Give its IANA name, such as "{close[0]}".'
            )
            raise self.fail(node, problem) from None
        return t.Literal(name)

    def regular(self, node: Syntax, token: Any) -> t.Match:
        from redraft.rules.patterns import fault_in  # most rules are read without Arrow

        if type(subject := self.variable(node)) is not t.Field:
            raise self.fail(
                node, 'only a field can be matched. To ignore case, start the pattern with "(?i)".'
            )
        try:
            is_quoted = getattr(token, "type", "") in ("SINGLE", "DOUBLE")
            pattern = read_pattern(token) if is_quoted else self.quoted(token)
        except ValueError:
            raise self.fail(token, r"bad escape. Write a character like \u00e9 or \x{e9}.") from None
        self.patterns.add(match := t.Match(subject, "matches", pattern))
        if len(pattern) > MAX_PATTERN or len(self.patterns) > MAX_PATTERNS:
            raise self.fail(token, f"a rule can have {MAX_PATTERNS} patterns of {MAX_PATTERN:,} characters.")
        if fault := fault_in(pattern):
            problem, part = fault
            at = start(token) + max(str(token).find(part), 0) * is_quoted
            if re.match(r"\(\?<?[=!]|\\[1-9]", part):
                problem = "there is no look-ahead, look-behind or back-reference"
            raise error(self.text, at, f"bad pattern: {problem}.")
        return match

    def _check_time(self, node: Syntax, text: str, required: bool) -> None:
        from redraft.parsing.times import CAUSES, NOT_A_TIME, time_of  # most rules are read without Numba

        time = time_of(text)
        if time in CAUSES and (required or time != NOT_A_TIME) and not self.stored:
            raise self.fail(node, f'"{visible(text[:80])}" {CAUSES[time]}.')

    def quoted(self, node: Syntax) -> str:
        match self.node(node):
            case t.Literal(str(text)):
                return text
        raise self.fail(node, "expected text in quotes.")

    def _token(self, token: Token) -> t.Operand:
        if token.type == "NAME" or (token.type == "DOUBLE" and self.quoted_names):
            if token.casefold() in RESERVED:
                raise self.fail(
                    token, f'"{token}" cannot stand here. A field of that name goes in `backticks`.'
                )
            if (name := read_name(token)).startswith(DERIVED):
                raise self.fail(token, "a field's name cannot start with U+FDD0.")
            return t.Field(name)
        if token.type == "DURATION":
            raise self.fail(token, _DURATIONS)
        if token.type == "NUMBER":
            number, digits = float(token), token.replace("_", "").lstrip("0") or "0"
            if math.isinf(number):
                raise self.fail(token, "this number is too long to hold.")
            is_long = digits.isdigit() and f"{number:.0f}" != digits
            return t.Literal(digits if is_long else number)
        if token.type in ("SINGLE", "DOUBLE"):
            return t.Literal(read_text(token))
        return t.Literal(None if token.type == "NULL" else token.lower() == "true")

    def _on_cast(self, word: Token, node: Syntax, as_type: Token) -> t.Operand:
        if word.lower() != "cast" or as_type.lower().endswith("integer"):
            raise self.fail(word, NO_CASTS)
        return self.numeric(node)

    def _on_time(self, token: Token) -> t.Operand:
        if not (text := self.quoted(token)).isdigit():  # as in 20260301
            self._check_time(token, text, required=True)
        return t.Literal(text)

    def _on_any(self, *parts: Syntax) -> t.Rule:
        return t.any_of([self.rule(part) for part in parts])

    def _on_all(self, *parts: Syntax) -> t.Rule:
        return t.all_of([self.rule(part) for part in parts])

    def _on_negation(self, _: Token, part: Syntax) -> t.Rule:
        return t.Not(self.rule(part))

    def _on_compare(self, *chain: Any) -> t.Rule:
        ops = [{"=": "==", "<>": "!="}.get(op, str(op)) for op in chain[1::2]]
        if len(ops) > 1 and {op[0] for op in ops} not in ({"<"}, {">"}):
            raise self.fail(chain[3], 'a chain must run one way, as in 1 < x <= 5. Join these with "and".')
        if _is_integer_cast(chain[0]) and ops in (["=="], ["!="]) and chain[2] in ("0", "1"):
            chain = (chain[0].children[1], chain[1], Token("BOOLEAN", str(chain[2] == "1")))
        if len(ops) == 1 and _is_shifted(chain[0]):
            chain, ops = chain[::-1], [t.MIRRORED[ops[0]]]
        if len(ops) == 1 and _is_shifted(chain[2]):
            time, sign, duration = chain[2].children
            apart = t.Call("seconds", (self.time(chain[0]), self.time(time)))
            return t.Compare(apart, ops[0], self._signed(sign, self.seconds(duration)))
        sides = pairwise(self.sides(chain[::2], self.operand if ops[0] in ("==", "!=") else self.ordered))
        return t.all_of(self._compare(chain[0], a, op, b) for (a, b), op in zip(sides, ops, strict=True))

    def _compare(self, node: Syntax, left: t.Operand, op: str, right: t.Operand) -> t.Rule:
        if not isinstance(left, t.Literal):
            return t.Compare(left, op, right)
        if not isinstance(right, t.Literal):
            return t.Compare(right, t.MIRRORED[op], left)
        if isinstance(left.value, str) != isinstance(right.value, str):
            raise self.fail(node, "this compares two constants. A field's name goes bare or in `backticks`.")
        return t.Constant(_ORDERS[op](left.value, right.value))

    def _on_member(self, node: Syntax, negated: Token | None, listed: Tree[Token]) -> t.Rule:
        subject, items = self.operand(node), [self.node(item) for item in listed.children]
        values = tuple(item.value for item in items if isinstance(item, t.Literal))
        if len(values) == len(items) and not isinstance(subject, t.Literal):
            return t.In(subject, values, bool(negated))
        join, op = (t.all_of, "!=") if negated else (t.any_of, "==")
        return join(self._compare(node, subject, op, self.operand(item)) for item in listed.children)

    def _on_between(self, node: Syntax, negated: Token | None, *ends: Syntax) -> t.Rule:
        subject, low, high = self.sides((node, *ends), self.ordered)
        if not isinstance(subject, t.Literal):
            return t.Between(subject, low, high, bool(negated))
        within = t.all_of([self._compare(node, subject, ">=", low), self._compare(node, subject, "<=", high)])
        return t.Not(within) if negated else within

    def _on_match(self, node: Syntax, negated: Token | None, op: Token, text: Any, escape: Any) -> t.Rule:
        word = re.sub(r"[\s_]", "", op.lower())
        if word.endswith("ke"):
            word = "like" if len(word) == 4 else "ilike"
            match = t.Match(self.variable(node), word, self._pattern(text, escape))
        elif escape is not None or word not in MATCHES:
            raise self.fail(escape or op, 'only "like" takes an escape character.')
        elif word == "matches":
            match = self.regular(node, text)
        else:
            is_item = word == "contains" and getattr(text, "type", "") == "NUMBER"  # as in a list of numbers
            match = t.Match(self.variable(node), MATCHES[word], str(text) if is_item else self.quoted(text))
        return t.Not(match) if negated else match

    def _pattern(self, node: Any, escape: Syntax | None) -> str:
        """A pattern for `like`, with a backslash as its escape character."""
        pattern, mark = self.quoted(node), "\\" if escape is None else self.quoted(escape)
        if len(mark) != 1:
            raise self.fail(escape or node, "the escape must be one character.")
        if escape is None and getattr(node, "type", "") != "DOUBLE" and mark in pattern:
            raise self.fail(node, r"databases differ on a backslash in a pattern. Add ESCAPE '\' or another.")
        pieces = re.findall(f"{re.escape(mark)}?.", pattern, re.DOTALL)
        if mark in pieces:
            raise self.fail(node, "the pattern ends with its escape character.")
        plain = ("\\", mark + "\\", mark + "%", mark + "_")
        return "".join("\\" * (piece in plain) + piece[-1] for piece in pieces)

    def _on_state(self, node: Syntax, negated: Token | None, state: Token) -> t.Rule:
        if state.type == "BOOLEAN":
            return t.Is(self.rule(node), state.lower() == "true", bool(negated))
        return t.IsNull(self.variable(node), bool(negated))

    def _on_distinct(self, node: Syntax, negated: Token | None, other: Syntax) -> t.Rule:
        left = self.variable(node)
        if self.node(other) == t.Literal(None):
            return t.IsNull(left, not negated)
        right = self.operand(other)
        same: t.Rule = t.Compare(left, "==", right)
        if not isinstance(right, t.Literal):
            same = t.any_of([same, t.all_of([t.IsNull(left), t.IsNull(right)])])
        return t.Is(same, True, not negated)

    def _on_arithmetic(self, left: Syntax, op: str, right: Syntax) -> t.Operand:
        if isinstance(left, Token) and (date := _DATE.match(self.text, start(left))):
            raise self.fail(left, f"a date goes in quotes, as '{date[0]}'. For arithmetic, add spaces.")
        return t.Arithmetic(self.numeric(left), str(op), self.numeric(right))

    def _on_signed(self, sign: Token, node: Syntax) -> t.Operand:
        is_number = getattr(node, "type", "") == "NUMBER"
        return self._signed(sign, self.operand(node) if is_number else self.numeric(node))

    def _signed(self, sign: Token, operand: t.Operand) -> t.Operand:
        match sign, operand:
            case "-", t.Literal(str(digits)):
                return t.Literal("-" + digits)
            case "-", t.Literal(float(number)):
                return t.Literal(0.0 - number)
        return t.Call("-", (operand,)) if sign == "-" else operand

    def _on_window(
        self, token: Token, value: Any, keys: Tree[Token], within: Any, _: Any, where: Any
    ) -> t.Window:
        function = token.lower()
        if (function in WITH_SUBJECT) != (value is not None):
            example = f"{function}({'amount ' * (value is None)}by card within 1h)"
            raise self.fail(
                token, f"{function} takes {'a' if value is None else 'no'} value, as in {example}."
            )
        if not (milliseconds(within) if within else function == "since"):
            raise self.fail(within or token, f'{function} needs a length above zero, such as "within 1h".')
        subject = None if value is None else self.variable(value)
        fields = tuple(key for key in map(self.variable, keys.children) if isinstance(key, t.Field))
        if function == "distinct" and not isinstance(subject, t.Field):
            raise self.fail(value, "distinct counts the values of a field, not of a formula.")
        condition = None if where is None else self.rule(where)
        window = t.window(function, subject, fields, within and within.replace(" ", ""), condition)
        if sum(isinstance(node, t.Window) for node in t.walk(window)) > 1:
            raise self.fail(token, "a window cannot hold another window.")
        return window

    def _on_call(self, token: Token, *arguments: Any) -> t.Node:
        name = token.lower()
        if name == "replace" and len(arguments) == 3:  # as `to_sql` writes it: of constants, to remove text
            text, old, new = map(self.quoted, arguments)
            if not new:
                return t.Literal(text.replace(old, ""))
        test = MATCHES.get(name.replace("_", ""))
        if not test and name not in FUNCTIONS:
            close = get_close_matches(name, FUNCTIONS, 1, cutoff=0.81)  # "floor" is no slip for "lower"
            known = f' Did you mean "{close[0]}"?' if close else f" There are {', '.join(FUNCTIONS)}."
            raise self.fail(token, f'there is no function "{visible(token[:40])}".{known}')
        least, most = FUNCTIONS.get(name, (2, 2))
        if not least <= len(arguments) <= most:
            count = f"{least} to {most}" if most > least else least
            raise self.fail(token, f"{name} takes {count} argument{'s' * (most > 1)}.")
        if test == "matches":
            return self.regular(*arguments)
        if name == "seconds":
            if getattr(arguments[0], "data", "") != "arithmetic" or arguments[0].children[1] != "-":
                raise self.fail(
                    token, "seconds takes a difference of times, as in seconds(paid_at - created_at)."
                )
            return self.seconds(arguments[0])
        if name in ("hour", "weekday"):
            self.variable(arguments[0])
            return t.Call(name, (self.time(arguments[0]), *map(self.zone, arguments[1:])))
        if test:
            return t.Match(self.variable(arguments[0]), test, self.quoted(arguments[1]))
        if name == "mod":
            return self._on_arithmetic(arguments[0], "%", arguments[1])
        operands = tuple(map(self.numeric if name == "abs" else self.operand, arguments))
        if isinstance(operands[0], t.Literal) and isinstance(word := operands[0].value, str):
            if name not in ("lower", "upper"):
                raise self.fail(arguments[0], "expected a field, but found a constant.")
            return t.Literal(word.lower() if name == "lower" else word.upper())
        return t.Call("coalesce" if name == "ifnull" else name, operands)
