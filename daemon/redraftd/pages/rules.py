"""A rule, and the difference between two, as lines for a page."""

from functools import lru_cache
from typing import NamedTuple

from redraft.rules import FALSE, Rule, diff, parse

_CHANGED = {"removed": "before", "added": "after", "note": "note"}


class Line(NamedTuple):
    status: str  # kept, added or removed; or for a changed term before, after, and a note on each edit
    pieces: list[tuple[str, bool]]  # its text, and whether each piece differs from the other rule


@lru_cache(256)
def diff_lines(old: str | None, new: str | None) -> list[Line]:
    """A page names each line's status, so a term that is wholly new or dropped needs no note."""
    return [
        Line(_CHANGED[line.status] if term.status == "changed" else line.status, line.pieces)
        for term in diff.diff(_parsed(old), _parsed(new))
        for line in diff.lines([term])
        if term.status == "changed" or line.status != "note"
    ]


def _parsed(rule: str | None) -> Rule:
    return parse(rule, stored=True) if rule else FALSE
