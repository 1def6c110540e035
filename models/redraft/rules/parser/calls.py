"""Functions and windows."""

from difflib import get_close_matches
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from lark import Token, Tree

from redraft.parsing.durations import milliseconds
from redraft.rules import tree as t
from redraft.rules.parser.builder import Builder
from redraft.rules.parser.formulas import arithmetic, seconds
from redraft.rules.parser.matches import MATCHES, regular
from redraft.rules.spelling import visible
from redraft.rules.syntax import Syntax

# The least and the most arguments of each function.
FUNCTIONS = {"abs": (1, 1), "length": (1, 1), "lower": (1, 1), "upper": (1, 1)}
FUNCTIONS |= {"mod": (2, 2), "nullif": (2, 2), "ifnull": (2, 2), "coalesce": (2, 100)}
FUNCTIONS |= {"digits": (1, 1), "capitals": (1, 1), "punctuation": (1, 1)}
FUNCTIONS |= {"hour": (1, 2), "weekday": (1, 2), "seconds": (1, 1)}
WITH_SUBJECT = {"sum", "mean", "min", "max", "distinct"}  # the other windows read no value


def window(
    builder: Builder, token: Token, value: Any, keys: Tree[Token], within: Any, _: Any, where: Any
) -> t.Window:
    function = token.lower()
    if (function in WITH_SUBJECT) != (value is not None):
        example = f"{function}({'amount ' * (value is None)}by card within 1h)"
        raise builder.fail(
            token, f"{function} takes {'a' if value is None else 'no'} value, as in {example}."
        )
    if not (milliseconds(within) if within else function == "since"):
        raise builder.fail(within or token, f'{function} needs a length above zero, such as "within 1h".')
    subject = None if value is None else builder.variable(value)
    fields = tuple(key for key in map(builder.variable, keys.children) if isinstance(key, t.Field))
    if function == "distinct" and not isinstance(subject, t.Field):
        raise builder.fail(value, "distinct counts the values of a field, not of a formula.")
    condition = None if where is None else builder.rule(where)
    built = t.window(function, subject, fields, within and within.replace(" ", ""), condition)
    if sum(isinstance(node, t.Window) for node in t.walk(built)) > 1:
        raise builder.fail(token, "a window cannot hold another window.")
    return built


def call(builder: Builder, token: Token, *arguments: Any) -> t.Node:
    name = token.lower()
    if name == "replace" and len(arguments) == 3:  # as `to_sql` writes it: of constants, to remove text
        text, old, new = map(builder.quoted, arguments)
        if not new:
            return t.Literal(text.replace(old, ""))
    test = MATCHES.get(name.replace("_", ""))
    if not test and name not in FUNCTIONS:
        close = get_close_matches(name, FUNCTIONS, 1, cutoff=0.81)  # "floor" is no slip for "lower"
        known = f' Did you mean "{close[0]}"?' if close else f" There are {', '.join(FUNCTIONS)}."
        raise builder.fail(token, f'there is no function "{visible(token[:40])}".{known}')
    least, most = FUNCTIONS.get(name, (2, 2))
    if not least <= len(arguments) <= most:
        count = f"{least} to {most}" if most > least else least
        raise builder.fail(token, f"{name} takes {count} argument{'s' * (most > 1)}.")
    if test == "matches":
        return regular(builder, *arguments)
    if name == "seconds":
        if getattr(arguments[0], "data", "") != "arithmetic" or arguments[0].children[1] != "-":
            raise builder.fail(
                token, "seconds takes a difference of times, as in seconds(paid_at - created_at)."
            )
        return seconds(builder, arguments[0])
    if name in ("hour", "weekday"):
        builder.variable(arguments[0])
        return t.Call(name, (builder.time(arguments[0]), *(_zone(builder, one) for one in arguments[1:])))
    if test:
        return t.Match(builder.variable(arguments[0]), test, builder.quoted(arguments[1]))
    if name == "mod":
        return arithmetic(builder, arguments[0], "%", arguments[1])
    operands = tuple(map(builder.numeric if name == "abs" else builder.operand, arguments))
    if isinstance(operands[0], t.Literal) and isinstance(word := operands[0].value, str):
        if name not in ("lower", "upper"):
            raise builder.fail(arguments[0], "expected a field, but found a constant.")
        return t.Literal(word.lower() if name == "lower" else word.upper())
    return t.Call("coalesce" if name == "ifnull" else name, operands)


def _zone(builder: Builder, node: Syntax) -> t.Operand:
    name = builder.quoted(node)
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        close = get_close_matches(name[:80], sorted(available_timezones()), 1) or ["Europe/Berlin"]
        problem = f'there is no time zone "{visible(name[:80])}". Give its IANA name, such as "{close[0]}".'
        raise builder.fail(node, problem) from None
    return t.Literal(name)
