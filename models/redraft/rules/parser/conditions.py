"""Comparisons, and the words that join them."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from redraft.rules import tree as t
from redraft.rules.parser.builder import Builder
from redraft.rules.parser.formulas import is_duration, seconds, with_sign
from redraft.rules.syntax import Syntax

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {"==": operator.eq, "!=": operator.ne, "<": operator.lt}
_ORDERS |= {"<=": operator.le, ">": operator.gt, ">=": operator.ge}


def any_of(builder: Builder, *parts: Syntax) -> t.Rule:
    return t.any_of([builder.rule(part) for part in parts])


def all_of(builder: Builder, *parts: Syntax) -> t.Rule:
    return t.all_of([builder.rule(part) for part in parts])


def negation(builder: Builder, _: Token, part: Syntax) -> t.Rule:
    return t.Not(builder.rule(part))


def compare(builder: Builder, *chain: Any) -> t.Rule:
    ops = [{"=": "==", "<>": "!="}.get(op, str(op)) for op in chain[1::2]]
    if len(ops) > 1 and {op[0] for op in ops} not in ({"<"}, {">"}):
        raise builder.fail(chain[3], 'a chain must run one way, as in 1 < x <= 5. Join these with "and".')
    if _is_integer_cast(chain[0]) and ops in (["=="], ["!="]) and chain[2] in ("0", "1"):
        chain = (chain[0].children[1], chain[1], Token("BOOLEAN", str(chain[2] == "1")))
    if len(ops) == 1 and _is_shifted(chain[0]):
        chain, ops = chain[::-1], [t.MIRRORED[ops[0]]]
    if len(ops) == 1 and _is_shifted(chain[2]):
        time, sign, duration = chain[2].children
        apart = t.Call("seconds", (builder.time(chain[0]), builder.time(time)))
        return t.Compare(apart, ops[0], with_sign(sign, seconds(builder, duration)))
    sides = pairwise(
        _sides(builder, chain[::2], builder.operand if ops[0] in ("==", "!=") else builder.ordered)
    )
    return t.all_of(_comparison(builder, chain[0], a, op, b) for (a, b), op in zip(sides, ops, strict=True))


def member(builder: Builder, node: Syntax, negated: Token | None, listed: Tree[Token]) -> t.Rule:
    subject, items = builder.operand(node), [builder.node(item) for item in listed.children]
    values = tuple(item.value for item in items if isinstance(item, t.Literal))
    if len(values) == len(items) and not isinstance(subject, t.Literal):
        return t.In(subject, values, bool(negated))
    join, op = (t.all_of, "!=") if negated else (t.any_of, "==")
    return join(_comparison(builder, node, subject, op, builder.operand(item)) for item in listed.children)


def between(builder: Builder, node: Syntax, negated: Token | None, *ends: Syntax) -> t.Rule:
    subject, low, high = _sides(builder, (node, *ends), builder.ordered)
    if not isinstance(subject, t.Literal):
        return t.Between(subject, low, high, bool(negated))
    within = t.all_of(
        [_comparison(builder, node, subject, ">=", low), _comparison(builder, node, subject, "<=", high)]
    )
    return t.Not(within) if negated else within


def state(builder: Builder, node: Syntax, negated: Token | None, word: Token) -> t.Rule:
    if word.type == "BOOLEAN":
        return t.Is(builder.rule(node), word.lower() == "true", bool(negated))
    return t.IsNull(builder.variable(node), bool(negated))


def distinct(builder: Builder, node: Syntax, negated: Token | None, other: Syntax) -> t.Rule:
    left = builder.variable(node)
    if builder.node(other) == t.Literal(None):
        return t.IsNull(left, not negated)
    right = builder.operand(other)
    same: t.Rule = t.Compare(left, "==", right)
    if not isinstance(right, t.Literal):
        same = t.any_of([same, t.all_of([t.IsNull(left), t.IsNull(right)])])
    return t.Is(same, True, not negated)


def _comparison(builder: Builder, node: Syntax, left: t.Operand, op: str, right: t.Operand) -> t.Rule:
    if not isinstance(left, t.Literal):
        return t.Compare(left, op, right)
    if not isinstance(right, t.Literal):
        return t.Compare(right, t.MIRRORED[op], left)
    if isinstance(left.value, str) != isinstance(right.value, str):
        raise builder.fail(node, "this compares two constants. A field's name goes bare or in `backticks`.")
    return t.Constant(_ORDERS[op](left.value, right.value))


def _sides(
    builder: Builder, nodes: Sequence[Syntax], plain: Callable[[Syntax], t.Operand]
) -> list[t.Operand]:
    """What is compared. Beside a duration, everything is a number of seconds."""
    return list(map(partial(seconds, builder) if any(map(is_duration, nodes)) else plain, nodes))


def _is_integer_cast(node: Syntax) -> bool:
    """As `to_sql` writes the test of a Boolean."""
    if not isinstance(node, Tree) or node.data != "cast":
        return False
    return str(node.children[0]).lower() == "cast" and str(node.children[2]).lower().endswith("integer")


def _is_shifted(node: Syntax) -> bool:
    """As in `created_at + 10m`."""
    if not isinstance(node, Tree) or node.data != "arithmetic":
        return False
    return node.children[1] in ("+", "-") and is_duration(node.children[2])
