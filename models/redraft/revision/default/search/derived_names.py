"""Wording a condition on a derived field, whose name is its expression."""

from functools import lru_cache

from redraft.rules import parse
from redraft.rules import tree as t
from redraft.rules.spelling import DERIVED


def worded(condition: t.Rule) -> t.Rule:
    """A condition that may be on a derived field, in terms of the record's own."""
    match condition:
        case t.Flag(t.Field(name)) if name.startswith(DERIVED):
            node = _node_named(name)
            if not isinstance(node, t.Field):
                return t.Compare(node, "==", t.Literal(1.0)) if isinstance(node, t.Operand) else node
        case t.IsNull(t.Field(name)) if name.startswith(DERIVED):
            node = _node_named(name)
            if isinstance(node, t.Rule):  # `contains` is unknown just where there is no length
                node = t.Call("length", tuple(one for one in t.walk(node) if isinstance(one, t.Field)))
            return t.IsNull(node)
        case t.Compare(t.Field(name), op, t.Literal(float(value))) if name.startswith(DERIVED):
            match _node_named(name):
                case t.Call("seconds", times) if value < 0:
                    return t.Compare(t.Call("seconds", times[::-1]), t.MIRRORED[op], t.Literal(-value))
                case t.Operand() as node:
                    return t.Compare(node, op, condition.other)
    return condition


@lru_cache(4096)
def _node_named(name: str) -> t.Operand | t.Rule:
    """A window stays a field, since it prints as it should."""
    text = name.removeprefix(DERIVED)
    if text.endswith('"'):
        return parse(text, stored=True)
    match parse(f"{text} is null", stored=True):
        case t.IsNull(t.Call() as call):
            return call
    return t.Field(name)
