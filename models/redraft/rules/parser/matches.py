"""Tests on text: `like`, regular expressions, and their kin."""

import re
from typing import Any

from lark import Token

from redraft.rules import tree as t
from redraft.rules.parser.builder import Builder
from redraft.rules.spelling import read_pattern
from redraft.rules.syntax import Syntax, error, start

MATCHES = {"startswith": "starts with", "endswith": "ends with", "contains": "contains"}
MATCHES |= dict.fromkeys(["matches", "regexpmatches", "regexplike"], "matches")
# Each regular expression is compiled for every batch, and its cost for a byte grows with its length.
MAX_PATTERNS, MAX_PATTERN = 64, 1000


def text_match(
    builder: Builder, node: Syntax, negated: Token | None, op: Token, text: Any, escape: Any
) -> t.Rule:
    word = re.sub(r"[\s_]", "", op.lower())
    if word.endswith("ke"):
        word = "like" if len(word) == 4 else "ilike"
        match = t.Match(builder.variable(node), word, _like_pattern(builder, text, escape))
    elif escape is not None or word not in MATCHES:
        raise builder.fail(escape or op, 'only "like" takes an escape character.')
    elif word == "matches":
        match = regular(builder, node, text)
    else:
        is_item = word == "contains" and getattr(text, "type", "") == "NUMBER"  # as in a list of numbers
        match = t.Match(builder.variable(node), MATCHES[word], str(text) if is_item else builder.quoted(text))
    return t.Not(match) if negated else match


def regular(builder: Builder, node: Syntax, token: Any) -> t.Match:
    from redraft.rules.patterns import fault_in  # most rules are read without Arrow

    if type(subject := builder.variable(node)) is not t.Field:
        raise builder.fail(
            node, 'only a field can be matched. To ignore case, start the pattern with "(?i)".'
        )
    try:
        is_quoted = getattr(token, "type", "") in ("SINGLE", "DOUBLE")
        pattern = read_pattern(token) if is_quoted else builder.quoted(token)
    except ValueError:
        raise builder.fail(token, r"bad escape. Write a character like \u00e9 or \x{e9}.") from None
    builder.patterns.add(match := t.Match(subject, "matches", pattern))
    if len(pattern) > MAX_PATTERN or len(builder.patterns) > MAX_PATTERNS:
        raise builder.fail(token, f"a rule can have {MAX_PATTERNS} patterns of {MAX_PATTERN:,} characters.")
    if fault := fault_in(pattern):
        problem, part = fault
        at = start(token) + max(str(token).find(part), 0) * is_quoted
        if re.match(r"\(\?<?[=!]|\\[1-9]", part):
            problem = "there is no look-ahead, look-behind or back-reference"
        raise error(builder.text, at, f"bad pattern: {problem}.")
    return match


def _like_pattern(builder: Builder, node: Any, escape: Syntax | None) -> str:
    """A pattern for `like`, with a backslash as its escape character."""
    pattern, mark = builder.quoted(node), "\\" if escape is None else builder.quoted(escape)
    if len(mark) != 1:
        raise builder.fail(escape or node, "the escape must be one character.")
    if escape is None and getattr(node, "type", "") != "DOUBLE" and mark in pattern:
        raise builder.fail(node, r"databases differ on a backslash in a pattern. Add ESCAPE '\' or another.")
    pieces = re.findall(f"{re.escape(mark)}?.", pattern, re.DOTALL)
    if mark in pieces:
        raise builder.fail(node, "the pattern ends with its escape character.")
    plain = ("\\", mark + "\\", mark + "%", mark + "_")
    return "".join("\\" * (piece in plain) + piece[-1] for piece in pieces)
