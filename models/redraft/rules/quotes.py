"""What double quotes mean. They hold text in Redraft's spelling and in MySQL, but a name in standard SQL.

A rule uses them one way throughout. Each use is a clue to which, and a rule whose clues conflict is refused.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from redraft.rules.syntax import error, start

NAME, TEXT, LIKELY_TEXT, UNCLEAR = range(4)
_BESIDE_SUBJECT = {"list": TEXT, "match": TEXT} | dict.fromkeys(["between", "distinct", "call"], LIKELY_TEXT)
_TIME = re.compile(r"\d{4}|\d:\d\d")  # a year or a time of day
_FIX = "Put a name in `backticks`, and text in 'single quotes'."


def double_quotes_are_names(text: str, tree: Tree[Token]) -> bool:
    if '"' not in text:
        return False
    clues: dict[int, Token] = {}
    is_timed = any(tree.scan_values(lambda token: _is(token, "DURATION"))) or "seconds(" in text.lower()
    for node in tree.iter_subtrees():
        for child, clue in _clues(node.data, node.children, sql=tree.children[0] is not None):
            if _is(child, "DOUBLE"):
                is_time = is_timed and node.data == "arithmetic" and _TIME.search(child)
                clues.setdefault(LIKELY_TEXT if is_time else clue, child)
    if NAME in clues:
        if TEXT in clues:
            raise error(
                text, start(clues[NAME]), f"double quotes hold a name here, but text elsewhere. {_FIX}"
            )
        return True
    if TEXT not in clues:
        doubt = clues.get(UNCLEAR)
        if doubt is None and any(tree.scan_values(lambda token: _is(token, "SINGLE"))):
            doubt = clues.get(LIKELY_TEXT)
        if doubt is not None:
            raise error(text, start(doubt), f"this could be a name or text. {_FIX}")
    return False


def _clues(kind: str, children: list[Any], sql: bool) -> Iterator[tuple[Any, int]]:
    if kind == "compare":
        for (left, right), op in zip(pairwise(children[::2]), children[1::2], strict=True):
            yield left, _side(left, op, right, UNCLEAR, NAME)
            unclear = sql and op in ("<", "<=", ">", ">=")
            yield right, _side(right, op, left, UNCLEAR if unclear else LIKELY_TEXT, LIKELY_TEXT)
        return
    subject = {"list": None, "call": 1}.get(kind, 0)
    for place, child in enumerate(children):
        yield child, NAME if place == subject else _BESIDE_SUBJECT.get(kind, NAME)


def _side(side: Any, op: str, other: Any, beside_field: int, beside_double: int) -> int:
    """The clue in one side of a comparison. The last two say what it is beside a field and double quotes."""
    if _is(other, "NUMBER", "SINGLE", "BOOLEAN", "NULL") or getattr(other, "data", "") == "signed":
        return NAME
    if _is(other, "DOUBLE") and beside_double == NAME:
        return NAME
    if op == "==":
        return TEXT
    dated = _is(side, "DOUBLE") and side[1].isdigit()
    if not dated and isinstance(other, Tree) and beside_double == NAME:
        return NAME
    return LIKELY_TEXT if dated else beside_field


def _is(node: Any, *types: str) -> bool:
    return isinstance(node, Token) and node.type in types
