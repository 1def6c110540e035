"""Whether a rule fits the records: its fields arrive, and their values can mean something to its conditions.

Such a fault raises no error by itself. The condition is merely never true, or always.
"""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from typing import Literal, NamedTuple

import numpy as np

from redraft.compiled import Array, inner, leaf
from redraft.features.rows import BOOLEAN, EMPTY_LIST_HASH, Rows, symbol_table
from redraft.parsing import times
from redraft.parsing.labels import BOOLEANS
from redraft.parsing.missing import is_missing
from redraft.parsing.numbers import decimal_in, number, number_in
from redraft.parsing.times import DAY, MIDNIGHT, NOT_A_TIME, time_in, time_of_count
from redraft.rules import tree as t
from redraft.rules.names import NUMERIC, fields
from redraft.rules.spelling import visible, write_text
from redraft.rules.text import COUNTED

# What a value can serve as. WORD is text that is no time, and UNCLEAR is a time that is never guessed.
PRESENT, NUMBER, WHOLE, FLAG, TEXT, WORD, DATE, CLOCK, UNCLEAR, LIST, OBJECT = (1 << bit for bit in range(11))
_ORDERED = NUMBER | FLAG | WORD | DATE | CLOCK
_NOUNS = {
    LIST: "lists",
    OBJECT: "objects",
    CLOCK: "times of day",
    NUMBER: "numbers",
    DATE: "times",
    TEXT: "text",
}

RECHECK = 10_000  # records after which a field that fits is looked at again
VALUES = 100  # that must all misfit
# Records without a field before it is reported. One that 1 in 1,000 has is missed once in 22,000 tries.
# A field with a name like it is evidence enough to say so sooner.
ABSENT, MISSPELT = 10_000, 1000
PATIENCE = 100  # times the longest wait so far, for a field that has shown itself to be rare

# `example` is a cell of the last batch.
_SEEN = np.dtype([("is_open", "?"), ("uses", "i8"), ("values", "i8"), ("example", "i8")], align=True)
_DOT, _ZERO = b".0"


class Misfit(NamedTuple):
    field: str
    problem: Literal["absent", "type"]
    message: str


class _Demand(NamedTuple):
    condition: t.Node
    uses: int  # of which a value must have one
    other: str | None = None  # a field that must have the same one


class RuleFit:
    """Looks at a field only until it fits, and then rests. If `thorough`, it looks at every value.

    A field is optional if it is `declared`, or if a rule provides for its absence, as with `is null`.
    """

    def __init__(
        self, rules: Sequence[t.Rule], declared: Collection[str] = (), thorough: bool = False
    ) -> None:
        self._places = {name: at for at, name in enumerate(fields(t.all_of(rules)))}
        self._demands: dict[str, list[_Demand]] = {name: [] for name in self._places}
        self._optional, self._thorough = set(declared), thorough
        for node in t.walk(t.all_of(rules)):
            for subject, uses, other in _demands(node):
                if (name := _name(subject)) in self._demands:
                    self._demands[name].append(_Demand(node, uses, other))
            if isinstance(node, t.IsNull | t.Is) or getattr(node, "function", "") == "coalesce":
                self._optional.update(fields(node))
        _, self._bounds, self._chars = symbol_table(list(self._places))
        self._seen = np.zeros(len(self._places), _SEEN)
        self._seen["is_open"] = True
        self._open = set(self._places)
        self._records, self._recheck_at, self._name_at = 0, RECHECK, MISSPELT
        self._opened_at, self._longest_wait = dict.fromkeys(self._places, 0), dict.fromkeys(self._places, 0)
        self._examples: dict[str, str] = {}
        self._hints: dict[str, str] = {}

    def skips(self, records: int) -> bool:
        """Count so many records instead of watching them, if there is nothing to look for."""
        if self._open or self._records >= self._recheck_at:
            return False
        self._records += records
        return True

    def watch(self, rows: Rows) -> None:
        if self._records >= self._recheck_at and not self._thorough:
            self._reopen()
        if self._open and _look(
            rows, self._bounds, self._chars, self._seen, np.empty(len(rows.hashes), np.int32)
        ):
            self._settle(rows)
        self._records += rows.size
        if self._open and self._records >= self._name_at:
            self._name_at = self._records + RECHECK
            symbols = np.flatnonzero(np.bincount(rows.cells["name"])).tolist()
            names = set(map(rows.symbol, symbols)) - self._places.keys()
            self._hints = {name: _hint(name, names) for name in self._open if not self._uses(name)}

    def arrived(self) -> list[str]:
        """The fields that have had a value of late."""
        return [name for name in self._places if self._uses(name)]

    def misfits(self) -> Iterator[Misfit]:
        """If thorough, the records are taken to be all that there are."""
        for name in filter(self._open.__contains__, self._places):
            waited = self._records - self._opened_at[name] - PATIENCE * self._longest_wait[name]
            values, hint = int(self._seen["values"][self._places[name]]), self._hints.get(name, "")
            if not self._uses(name):
                if name not in self._optional and waited >= (MISSPELT if hint else ABSENT):
                    count = self._records - self._opened_at[name]
                    message = (
                        f"The rule uses the field {write_text(name)}, which the last {count:,} records lack."
                    )
                    yield Misfit(name, "absent", visible(message + hint))
            elif (unmet := self._unmet(name)) and (self._thorough or (values >= VALUES and waited >= 0)):
                yield Misfit(name, "type", self._explain(name, unmet))

    def _uses(self, name: str) -> int:
        return int(self._seen["uses"][self._places[name]])

    def _unmet(self, name: str) -> _Demand | None:
        uses = self._uses(name)
        for demand in self._demands[name] if uses > PRESENT else ():
            wanted = demand.uses
            if demand.other and self._uses(demand.other) & wanted:
                wanted &= self._uses(demand.other)
            if not uses & wanted or (uses & UNCLEAR and wanted & DATE and not wanted & TEXT):
                return demand
        return None

    def _settle(self, rows: Rows) -> None:
        for name in list(self._open):
            seen = self._seen[self._places[name]]
            if self._thorough and seen["example"] > 0:  # a log holds no values
                _, text, value = rows.cells[seen["example"] - 1].tolist()
                self._examples[name] = rows.symbol(text)[:80] if text >= 0 else f"{value:g}"
            elif not self._thorough and seen["uses"] and not self._unmet(name):
                self._longest_wait[name] = max(
                    self._longest_wait[name], self._records - self._opened_at[name]
                )
                seen["is_open"] = False
                self._open.remove(name)
        self._seen["example"] = 0

    def _reopen(self) -> None:
        self._recheck_at, self._name_at = self._records + RECHECK, self._records + MISSPELT
        for name, place in self._places.items():
            uses = self._uses(name)
            if name not in self._open:
                self._seen[place], self._opened_at[name] = (True, 0, 0, 0), self._records
                self._hints.pop(name, None)
            elif uses & UNCLEAR and uses & DATE:  # the producer may have been mended
                self._seen["uses"][place] = uses & ~UNCLEAR
        self._open = set(self._places)

    def _explain(self, name: str, demand: _Demand) -> str:
        uses, example = self._uses(name), self._examples.get(name)
        noun = next((noun for use, noun in _NOUNS.items() if uses & use), "Booleans")
        holds = f"holds {noun}" + (
            f", such as {write_text(example)}" if example and not uses & (LIST | OBJECT) else ""
        )
        if uses & UNCLEAR and demand.uses & DATE:
            holds = "holds times that are never guessed, such as 01/02/2026 or 09:30 CST. Send ISO 8601"
            if example:
                holds = f"holds {write_text(example)}, which {times.CAUSES[times.time_of(example)]}"
        elif uses & NUMBER and demand.uses & ~CLOCK == DATE:
            holds += f". Each {times.CAUSES[times.UNKNOWN_UNIT]}"
        elif uses & (DATE | CLOCK) and getattr(demand.condition, "op", "") == "-":
            holds += ". Compare a difference of times with a duration, as in paid_at - created_at < 10m"
        return visible(
            f"«{str(demand.condition)[:200]}» cannot be worked out: the field {write_text(name)} {holds}."
        )


def _hint(name: str, names: set[str]) -> str:
    """A name that is all but the same, in any case and however it is nested."""
    own = {other.casefold().rpartition(".")[2]: other for other in sorted(names)}
    close = get_close_matches(name.casefold().rpartition(".")[2], own, 1, cutoff=0.8)
    return f" Did you mean {write_text(own[close[0]])}?" if close else ""


def _name(node: t.Node) -> str | None:
    match node:
        case t.Field(name):
            return name
        case t.Call("lower" | "upper", (operand,)):
            return _name(operand)
    return None


def _demands(node: t.Node) -> Iterator[tuple[t.Node, int, str | None]]:
    """Each operand of a node, what it must serve as, and the field that it is compared with."""
    match node:
        case t.Flag(subject):
            yield subject, FLAG, None
        case t.Compare(subject, op, other):
            yield subject, _beside(other, op not in ("==", "!=")), _name(other)
            yield other, _beside(subject, op not in ("==", "!=")), _name(subject)
        case t.Between(subject, low, high):
            for end in low, high:
                yield from _demands(t.Compare(subject, "<", end))
        case t.In(subject, values) if values:
            yield subject, int(np.bitwise_or.reduce([_beside(t.Literal(one), False) for one in values])), None
        case t.Match(subject, op):
            yield subject, TEXT | WHOLE | LIST * (op == "contains"), None
        case t.Call("length", (subject,)):
            yield subject, TEXT | WHOLE | LIST, None
        case t.Call(function, (subject,)) if function in COUNTED:
            yield subject, TEXT | WHOLE, None
        case t.Call("hour", (subject,)):
            yield subject, DATE | CLOCK, None
        case t.Call("hour" | "weekday", (subject, *_)):
            yield subject, DATE, None
        case t.Call("seconds", (later, earlier)):
            yield later, DATE | CLOCK, _name(earlier)
            yield earlier, DATE | CLOCK, _name(later)
        case t.Arithmetic() | t.Call("abs" | "-"):
            yield from ((part, NUMBER | FLAG, None) for part in t.children(node))


def _beside(other: t.Node, is_ordered: bool) -> int:
    """What a value must serve as to be compared with `other`."""
    match other:
        case t.Literal(bool()):
            return FLAG
        case t.Literal(float(value) | int(value)):
            return NUMBER | FLAG * (0 <= value <= 1) | DATE * (time_of_count(float(value)) > MIDNIGHT)
        case t.Literal(str(text)) if not is_missing(text):
            if (time := times.time_of(text)) != NOT_A_TIME:
                return (
                    DATE if time > MIDNIGHT + DAY else CLOCK if time >= MIDNIGHT else TEXT * (not is_ordered)
                )
            spelt = (NUMBER | FLAG) * (number(text) is not None) | FLAG * (text.lower() in BOOLEANS)
            return spelt | (WORD | DATE * text[:4].isdigit() if is_ordered else TEXT)
        case t.Arithmetic() | t.Call() if getattr(other, "function", "-") in NUMERIC:
            return NUMBER | FLAG
    return _ORDERED | TEXT * (not is_ordered)


@leaf
def _look(rows: Rows, bounds: Array, chars: Array, seen: Array, field_of: Array) -> bool:
    """Note what the open fields' values can serve as, and return whether any of that is new."""
    is_new, unknown = False, -2
    for symbol in range(len(field_of)):
        field_of[symbol] = unknown
    for at in range(len(rows.cells)):
        name = rows.cells[at].name
        if field_of[name] == unknown:
            field_of[name] = _next_field(rows, name, bounds, chars, seen, 0)
        field = field_of[name]
        while field >= 0:  # a cell may be part of several, as `tags.0` is of `tags`
            inside = rows.bounds[name] + bounds[field + 1] - bounds[field] + 1
            if inside > rows.bounds[name + 1]:
                uses = _uses(rows, at)
            else:
                is_item = inside < rows.bounds[name + 1] and _ZERO <= rows.chars[inside] <= _ZERO + 9
                uses = PRESENT | (LIST if is_item else OBJECT)
            one = seen[field]
            if uses & ~one.uses:
                is_new = True
                if one.uses <= PRESENT or uses & ~one.uses & UNCLEAR:
                    one.example = at + 1
            one.uses, one.values = one.uses | uses, one.values + (uses > PRESENT)
            field = _next_field(rows, name, bounds, chars, seen, field + 1)
    return is_new


@inner
def _next_field(rows: Rows, name: int, bounds: Array, chars: Array, seen: Array, first: int) -> int:
    """The next open field that has this name or contains it, or -1."""
    start, end = rows.bounds[name], rows.bounds[name + 1]
    for field in range(first, len(seen)):
        size, same = bounds[field + 1] - bounds[field], 0
        if seen[field].is_open and (
            start + size == end or (start + size < end and rows.chars[start + size] == _DOT)
        ):
            while same < size and rows.chars[start + same] == chars[bounds[field] + same]:
                same += 1
            if same == size:
                return field
    return -1


@inner
def _uses(rows: Rows, at: int) -> int:
    cell, uses = rows.cells[at], PRESENT
    value = cell.number
    if cell.text == BOOLEAN:
        return PRESENT | FLAG
    if cell.text >= 0:
        start, end = rows.bounds[cell.text], rows.bounds[cell.text + 1]
        if start == end:
            return PRESENT
        if rows.hashes[cell.text] == EMPTY_LIST_HASH:
            return PRESENT | LIST
        time, value = time_in(rows.chars, start, end), decimal_in(rows.chars, start, end)
        uses |= TEXT | (DATE if time > MIDNIGHT + DAY else CLOCK if time >= MIDNIGHT else 0)
        if time < MIDNIGHT:
            uses |= WORD if time == NOT_A_TIME else UNCLEAR
        if np.isnan(value):
            return uses | (0 if np.isnan(number_in(rows.chars, start, end)) else FLAG)
    uses |= NUMBER | WHOLE * (value == np.floor(value)) | FLAG * (value * value == value)
    return int(uses | DATE * (time_of_count(value) > MIDNIGHT))
