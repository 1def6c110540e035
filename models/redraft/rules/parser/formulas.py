"""Arithmetic, casts, times and durations."""

import re
from typing import Any

from lark import Token, Tree

from redraft.parsing.durations import milliseconds
from redraft.rules import tree as t
from redraft.rules.parser.builder import DURATIONS, Builder
from redraft.rules.syntax import NO_CASTS, Syntax, start

_DATE = re.compile(r"(?:19|20)\d\d([-/])\d\d?\1\d\d?\b|\d\d?([-/])\d\d?\2(?:19|20)\d\d\b")


def arithmetic(builder: Builder, left: Syntax, op: str, right: Syntax) -> t.Operand:
    if isinstance(left, Token) and (date := _DATE.match(builder.text, start(left))):
        raise builder.fail(left, f"a date goes in quotes, as '{date[0]}'. For arithmetic, add spaces.")
    return t.Arithmetic(builder.numeric(left), str(op), builder.numeric(right))


def signed(builder: Builder, sign: Token, node: Syntax) -> t.Operand:
    is_number = getattr(node, "type", "") == "NUMBER"
    return with_sign(sign, builder.operand(node) if is_number else builder.numeric(node))


def with_sign(sign: Token, operand: t.Operand) -> t.Operand:
    match sign, operand:
        case "-", t.Literal(str(digits)):
            return t.Literal("-" + digits)
        case "-", t.Literal(float(number)):
            return t.Literal(0.0 - number)
    return t.Call("-", (operand,)) if sign == "-" else operand


def cast(builder: Builder, word: Token, node: Syntax, as_type: Token) -> t.Operand:
    if word.lower() != "cast" or as_type.lower().endswith("integer"):
        raise builder.fail(word, NO_CASTS)
    return builder.numeric(node)


def time_literal(builder: Builder, token: Token) -> t.Operand:
    if not (text := builder.quoted(token)).isdigit():  # as in 20260301
        builder.check_time(token, text, required=True)
    return t.Literal(text)


def seconds(builder: Builder, node: Any) -> t.Operand:
    if isinstance(node, Token) and node.type == "DURATION":
        return t.Literal(milliseconds(node) / 1000)
    if is_duration(node):
        return with_sign(node.children[0], seconds(builder, node.children[1]))
    if _is_call(node, "abs") and len(node.children) == 2:
        return t.Call("abs", (seconds(builder, node.children[1]),))
    if isinstance(node, Tree) and node.data == "arithmetic" and node.children[1] == "-":
        return t.Call("seconds", (builder.time(node.children[0]), builder.time(node.children[2])))
    built = builder.operand(node)
    if getattr(built, "function", "") in ("seconds", "since") or built == t.Literal(0):
        return built
    raise builder.fail(node, DURATIONS)


def is_duration(node: Syntax) -> bool:
    if isinstance(node, Tree):
        return node.data == "signed" and is_duration(node.children[1])
    return node.type == "DURATION"


def _is_call(node: Syntax, function: str) -> bool:
    return isinstance(node, Tree) and node.data == "call" and str(node.children[0]).lower() == function
