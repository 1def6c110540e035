"""Building a part of a rule, and checking that it is of the sort that belongs in its place."""

import math
from collections.abc import Callable, Mapping
from json import JSONDecodeError

from lark import Token

from redraft.rules import tree as t
from redraft.rules.spelling import DERIVED, RESERVED, read_name, read_text, visible
from redraft.rules.syntax import Syntax, error, start

Handlers = Mapping[str, Callable[..., t.Node]]
DURATIONS = "a duration compares with a difference of times, as in paid_at - created_at < 10m, or with since."


class Builder:
    """`handlers` build the grammar's rules, by name. Each takes the builder and its rule's children."""

    def __init__(self, text: str, quoted_names: bool, stored: bool, handlers: Handlers) -> None:
        self.text, self.quoted_names, self.stored = text, quoted_names, stored
        self._handlers = handlers
        self.patterns: set[t.Match] = set()

    def fail(self, node: Syntax, problem: str) -> Exception:
        return error(self.text, start(node), problem)

    def node(self, node: Syntax) -> t.Node:
        if isinstance(node, Token):
            try:
                return self._token(node)
            except (UnicodeError, JSONDecodeError):
                raise self.fail(node, r"bad escape. Write \\ for a backslash and \" for a quote.") from None
        return self._handlers[node.data](self, *node.children)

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
            self.check_time(node, built.value, required=False)
        return built

    def time(self, node: Syntax) -> t.Operand:
        match built := self.operand(node):
            case t.Literal(str(text)):
                self.check_time(node, text, required=not text.isdigit())
            case t.Literal() | t.Arithmetic():
                raise self.fail(node, "expected a field that holds a time, or a time in quotes.")
        return built

    def check_time(self, node: Syntax, text: str, required: bool) -> None:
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
            raise self.fail(token, DURATIONS)
        if token.type == "NUMBER":
            number, digits = float(token), token.replace("_", "").lstrip("0") or "0"
            if math.isinf(number):
                raise self.fail(token, "this number is too long to hold.")
            is_long = digits.isdigit() and f"{number:.0f}" != digits
            return t.Literal(digits if is_long else number)
        if token.type in ("SINGLE", "DOUBLE"):
            return t.Literal(read_text(token))
        return t.Literal(None if token.type == "NULL" else token.lower() == "true")
