"""Find a record on which one rule fires and another does not."""

import random
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from redraft.rules import tree as t
from redraft.rules.logic import Logic, OutOfTimeError
from redraft.rules.names import numeric_fields, variables

Record = dict[str, t.Scalar]

_GUESSES = 20_000  # values in a round of guessing
_MONDAY = datetime(2026, 1, 5)
_SAMPLES = {"length": "x", "digits": "1", "capitals": "X", "punctuation": "!"}


class Witness(NamedTuple):
    """With neither a record nor a limit, there is no such record."""

    record: Record | None = None
    limit: str | None = None


def only_in(rule: t.Rule, other: t.Rule, seconds: float = 1.0) -> Witness:
    """A record on which `rule` fires and `other` does not, with no missing value if that can be done.

    The solver proposes records, and the evaluator has the last word.

    >>> from redraft.rules import parse
    >>> only_in(parse("power > 8500"), parse("power >= 9000")).record
    {'power': 8750.0}
    """
    logic = Logic([rule, other], seconds)
    differ = [logic.truth(rule).true, -logic.truth(other).true]
    proposals = []
    try:
        for wanted in [*differ, logic.complete], differ:
            if logic.possible(wanted):
                proposals.append(logic.record())
    except OutOfTimeError as limit:
        if not proposals:
            return Witness(limit=str(limit))
    if not proposals:
        return Witness()

    from redraft.features.records import from_records
    from redraft.rules.evaluate import Program

    both, program = t.Or((rule, other)), Program([rule, other])
    for proposal in proposals:
        for records in _guesses(
            both, {name: proposal[name] for name in variables(both)}, logic.loose_fields()
        ):
            fired = program.holds(from_records(records))
            if (found := fired[:, 0] & ~fired[:, 1]).any():
                return Witness(records[found.argmax()])
    return Witness(limit="conditions that the solver does not understand, such as arithmetic or patterns")


def _guesses(rule: t.Rule, proposal: Record, loose: set[str]) -> Iterator[list[Record]]:
    """The proposal, then variations of its loose fields, then variations of all its fields."""
    yield [proposal]
    chance, values = random.Random(0), _values(rule)

    def guess(name: str, spread: float) -> t.Scalar:
        value = chance.choice(values[name])
        if spread and isinstance(value, float):
            return float(f"{value * 2 ** chance.uniform(-spread, spread):.3g}")
        return value

    for free in loose, loose and proposal:
        varied = [name for name in proposal if name in free and proposal[name] is not None]
        count = min(5000, _GUESSES // len(proposal)) if varied else 0
        for spread in 0, 2:
            yield [proposal | {name: guess(name, spread) for name in varied} for _ in range(count)]


def _values(rule: t.Rule) -> dict[str, list[t.Scalar]]:
    """For each field, values near the constants of the conditions that read it."""
    near: dict[str, list[t.Scalar]] = {name: [] for name in variables(rule)}
    for node in t.walk(rule):
        if hasattr(node, "subject"):
            values = [value for part in t.walk(node) for value in _near(part)]
            measured = [text for part in t.walk(node) for text in _measuring(part, values)]
            for name in variables(node):
                near[name] += measured or values
    numeric = numeric_fields(rule)
    for name, values in near.items():
        texts = [value for value in values if isinstance(value, str)]
        if texts and name not in numeric:
            few = [text for text in texts if not text.startswith(str(_MONDAY.year))][:12]
            values += [a + b for a in few for b in few]
        else:
            values += [0.0, 1.0, -1.0, 2.0, 3.0, 10.0, 100.0, 1000.0, 1e6]
    return near


def _measuring(node: t.Node, numbers: list[t.Scalar]) -> list[t.Scalar]:
    """Times or texts of which a function makes about these numbers."""
    sizes = [0.0, *(number for number in numbers if isinstance(number, float) and abs(number) < 1e10)]
    match node:
        case t.Call("hour" | "weekday"):
            return [(_MONDAY + timedelta(hours=hour)).isoformat() for hour in range(7 * 24)]
        case t.Call("seconds"):
            return [(_MONDAY + timedelta(seconds=size)).isoformat() for size in sizes]
        case t.Call(function) if function in _SAMPLES:
            return [_SAMPLES[function] * int(size) for size in sizes if size < 1e4]
    return []


def _near(node: t.Node) -> list[t.Scalar]:
    match node:
        case t.Flag() | t.Literal(bool()):
            return [True, False]
        case t.Literal(float(x)):
            return [x, x + 1, x - 1, x + 0.5, x - 0.5, 2 * x, x / 2]
        case t.Literal(str(text)):
            return [text, text.upper(), "other"]
        case t.In(_, values):
            return [near for value in values for near in _near(t.Literal(value))]
        case t.Match(_, "matches", pattern):
            # Enough for a choice of words, with classes that are repeated a number of times
            plain = re.sub(r"\(\?\w*[:)]|\\[bAz]|[()^$+*?]", "", pattern)
            plain = re.sub(r"\\[dws]|\[\\?(.)[^]]*]", lambda x: x[1] or {"s": " "}.get(x[0][1], "1"), plain)
            plain = re.sub(r"(.)\{(\d+)[^}]*}", lambda x: x[1] * int(x[2]), plain).replace("\\", "")
            return [*plain.split("|"), "other"]
        case t.Match():
            pieces = re.findall(r"\\?.", node.like(), re.DOTALL)
            filled = ("".join(gap if piece == "%" else piece[-1] for piece in pieces) for gap in ("", "x"))
            return [near for text in filled for near in _near(t.Literal(text))]
    return []
