"""What is derived from each kind of source."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from redraft.parsing.times import DAY
from redraft.revision.default.derived.sources import LIST, TIME
from redraft.rules import tree as t
from redraft.rules.spelling import DERIVED
from redraft.text.words import lower

Function = Literal[
    "hour", "weekday", "seconds", "length", "digits", "capitals", "punctuation", "word", "item"
]
# The span of a field's times from which each is derived. Within one turn of the clock or of the week, it
# would only name a stretch of the past.
LEAST_SPANS: dict[Function, int] = {"hour": 2 * DAY, "weekday": 14 * DAY}
_OF_TEXT: tuple[Function, ...] = "length", "digits", "capitals", "punctuation"

SCORE_NAME = DERIVED + "words"  # of the field that holds the log odds which a record's words give


class Feature(NamedTuple):
    function: Function
    field: str
    argument: str = ""  # the earlier time, the word or the item

    @property
    def is_condition(self) -> bool:
        return self.function in ("word", "item")

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.field, self.argument) if self.function == "seconds" else (self.field,)

    @property
    def node(self) -> t.Node:
        if self.function == "word":
            return t.Match(t.Call("lower", (t.Field(self.field),)), "contains", self.argument)
        if self.function == "item":
            return t.Match(t.Field(self.field), "contains", self.argument)
        return t.Call(self.function, tuple(map(t.Field, self.fields)))


@lru_cache(4096)
def name_of(feature: Feature) -> str:
    return f"{DERIVED}{feature.node}"


def word_feature(name: str, kind: int, text: str) -> Feature:
    return Feature("item", name, text) if kind == LIST else Feature("word", name, lower(text))


def first_features(name: str, kind: int, times: Sequence[str]) -> list[Feature]:
    """Those that a source has from the start. `times` are the sources of that kind before it."""
    if kind == TIME:
        return [Feature("seconds", name, other) for other in times]
    return [Feature(function, name) for function in _OF_TEXT[: 1 if kind == LIST else None]]
