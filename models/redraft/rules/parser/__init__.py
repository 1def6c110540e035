"""Rule text to the syntax tree."""

from functools import lru_cache

from redraft.rules import tree as t
from redraft.rules.parser import calls, conditions, formulas, matches
from redraft.rules.parser.builder import Builder, Handlers
from redraft.rules.quotes import double_quotes_are_names
from redraft.rules.syntax import read

_HANDLERS: Handlers = {
    "any": conditions.any_of,
    "all": conditions.all_of,
    "negation": conditions.negation,
    "compare": conditions.compare,
    "member": conditions.member,
    "between": conditions.between,
    "state": conditions.state,
    "distinct": conditions.distinct,
    "match": matches.text_match,
    "arithmetic": formulas.arithmetic,
    "signed": formulas.signed,
    "cast": formulas.cast,
    "time": formulas.time_literal,
    "window": calls.window,
    "call": calls.call,
}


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
    return Builder(text, double_quotes_are_names(text, syntax), stored, _HANDLERS).rule(syntax.children[1])


_parse_short = lru_cache(8192)(_parse)  # a worker reads each tenant's rule a dozen times as it starts
