"""A rule, and the difference between two, as lines for a page."""

from functools import lru_cache
from typing import NamedTuple

from redraft.rules import FALSE, Rule, parse, terms
from redraft.rules.diff import diff
from redraft.rules.tree import Or


class Condition(NamedTuple):
    text: str
    differs: bool = False


class Line(NamedTuple):
    """One term. It fires when all of its conditions hold."""

    status: str  # in a diff: kept, added, removed, or "was" and then "now"
    conditions: list[Condition]


@lru_cache(256)
def lines(rule: str | None) -> list[Line]:
    return [Line("kept", [Condition(_text(one)) for one in term]) for term in terms(_parsed(rule))]


@lru_cache(256)
def diff_lines(old: str | None, new: str | None) -> list[Line]:
    """A changed term is given whole, before and after, so that it reads without colour."""
    found = []
    for term in diff(_parsed(old), _parsed(new)):
        before = [Condition(_text(one.old), one.status != "kept") for one in term.conditions if one.old]
        after = [Condition(_text(one.new), one.status != "kept") for one in term.conditions if one.new]
        if term.status == "changed":
            found += [Line("was", before), Line("now", after)]
        else:
            found.append(Line(term.status, before or after))
    return found


def _parsed(rule: str | None) -> Rule:
    return parse(rule, stored=True) if rule else FALSE


def _text(condition: Rule) -> str:
    return f"({condition})" if isinstance(condition, Or) else str(condition)
