"""What some windows need kept, and what each record of a batch gives to that.

Windows with the same keys, value and condition read one *series* of events, whatever their lengths.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, cast

import numpy as np

from redraft.compiled import Array, inner, leaf
from redraft.errors import RedraftError
from redraft.features.rows import Rows, hash_texts, mix, symbol_table
from redraft.history.amounts import NONE, Amounts, amounts_in
from redraft.history.blocks import HEADER, NEVER
from redraft.history.panes import REGISTERS, SKETCHES_WORDS
from redraft.parsing.durations import milliseconds
from redraft.rules import text
from redraft.rules import tree as t
from redraft.rules.evaluate import TRUE, Code, Program, evaluate
from redraft.rules.spelling import DERIVED

MAX_WINDOWS = 128  # each takes one of the 256 fields that a tenant's model can have
EXACT = 1024  # events of a key within its longest window
MAX_EVENTS = 2 * EXACT  # with those that are kept for late records
LATENESS = 86_400_000  # how long events outlast their longest window, for records that are out of order

FUNCTIONS = (
    "count",
    "since",
    "positives",
    "positive_rate",
    "positive_streak",
    "positive_streak_age",
    "sum",
    "mean",
    "min",
    "max",
    "distinct",
)
COUNT, SINCE, POSITIVES, POSITIVE_RATE, STREAK, STREAK_AGE, SUM, MEAN, MIN, MAX, DISTINCT, RATIO = range(12)
LABELS, NUMBERS, HASHES = range(3)  # what a series' events hold

SERIES = np.dtype(
    [
        *[("key", "u8"), ("holds", "i8"), ("longest", "i8"), ("keep", "i8"), ("reads_labels", "?")],
        *[("first", "i8"), ("end", "i8")],  # its windows
        *[("where", "i8"), ("keys", "i8")],  # outputs of the code: `where`, then its value, then so many keys
    ],
    align=True,
)
# The windows of a series are in order of length, and the first of each length `folds` events into its panes.
# A RATIO divides an earlier window, or else the record's OWN value, by its mean.
WINDOW = np.dtype([("function", "i8"), ("within", "i8"), ("folds", "?"), ("numerator", "i8")], align=True)
OWN = -1
# `key` is 0 if the record lacks one. It joins the series if it `counts`.
INPUT = np.dtype([("key", "u8"), ("value", "f8"), ("counts", "?")], align=True)


class Tables(NamedTuple):
    """A plan as kernels see it."""

    series: Array  # of SERIES
    windows: Array  # of WINDOW
    lengths: Array  # int64: each length of a window once
    most_words: int  # that one record can add to an arena
    seen: Array  # int64, scratch: a hash set for `distinct`
    registers: Array  # uint8, scratch: a HyperLogLog
    total: Array  # int64, scratch: room for one PANE


class _Wanted(NamedTuple):
    series: str
    within: int
    function: int
    name: str
    window: t.Window
    numerator: t.Operand | None = None


def placeholder(place: int) -> t.Field:
    """Stands for the amount that each record has in that place. No record has a field of this name."""
    return t.Field(f"{DERIVED}{DERIVED}{place}")


class Plan:
    """Each of the `ratios` divides a mean's subject, or a shorter window of the same series, by that mean.

    Windows may be over so many `placeholders`, which stand for a record's amounts other than the `skipped`.
    """

    def __init__(
        self,
        windows: Sequence[t.Window],
        ratios: Sequence[tuple[t.Operand, t.Window]] = (),
        placeholders: int = 0,
        skipped: Sequence[str] = (),
    ) -> None:
        wanted = [_wanted(one, FUNCTIONS.index(one.function), one.name) for one in dict.fromkeys(windows)]
        for numerator, mean in ratios:
            name = f"{DERIVED}{t.Arithmetic(numerator, '/', mean)}"
            wanted.append(_wanted(mean, RATIO, name)._replace(numerator=numerator))
        if len(wanted) > MAX_WINDOWS:
            raise RedraftError(
                f"The rules and entities need {len(wanted)} windows, and the limit is {MAX_WINDOWS}."
            )
        wanted.sort(key=lambda one: one[:4])
        self.names = [one.name for one in wanted]
        self.symbols = symbol_table(self.names)
        self._series = list(dict.fromkeys(one.series for one in wanted))
        self._stand_ins = [str(placeholder(place)) for place in range(placeholders)]
        self._skipped = tuple(skipped)
        places = {one.window: place for place, one in enumerate(wanted) if one.function != RATIO}
        series, table, outputs = [], list[tuple[int, int, bool, int]](), list[t.Node]()
        for name, group in groupby(wanted, lambda one: one.series):
            own = list(group)
            window, lengths = own[0].window, [one.within for one in own if one.within < NEVER]
            holds = HASHES if window.function == "distinct" else NUMBERS if window.subject else LABELS
            longest = max(lengths, default=0)
            keep = longest + LATENESS if len(lengths) == len(own) else NEVER
            labels = any(one.function in (POSITIVES, POSITIVE_RATE, STREAK, STREAK_AGE) for one in own)
            spans = len(table), len(table) + len(own), len(outputs), len(window.keys)
            series.append((hash_texts([name])[0], holds, longest, keep, labels, *spans))
            for place, one in enumerate(own):
                folds = one.within in lengths and lengths.index(one.within) == place
                divided = places[one.numerator] if isinstance(one.numerator, t.Window) else OWN
                table.append((one.function, one.within, folds, divided))
            outputs += [window.where or t.TRUE, window.subject or t.Literal(0.0), *window.keys]
        self._program = Program(cast(Sequence[t.Rule], outputs))
        self.tables = Tables(
            np.array(series, SERIES),
            np.array(table, WINDOW),
            np.unique(np.array([one.within for one in wanted], np.int64)),
            len(wanted) * (HEADER + SKETCHES_WORDS) + len(series) * (2 * HEADER + 4 * MAX_EVENTS + 3),
            np.zeros(2 * MAX_EVENTS, np.int64),
            np.zeros(REGISTERS, np.uint8),
            np.zeros(8, np.int64),
        )

    def amounts(self, rows: Rows) -> Amounts:
        return amounts_in(rows, len(self._stand_ins), self._skipped)

    def inputs(self, rows: Rows, amounts: Amounts) -> Array:
        """An INPUT for each record and series."""
        inputs = np.empty((rows.size, len(self._series)), INPUT)
        inputs["key"], filled_in = self.tables.series["key"], list(self._filled_in(self._series, amounts))
        for number, place, names in filled_in:
            inputs["key"][:, number] = np.append(hash_texts(names), np.uint64(0))[amounts.chosen[:, place]]
        code = self._program.code_for(rows)
        _read(code, code.registers.copy(), self.tables.series, rows, inputs)
        for number, place, _ in filled_in:
            inputs["value"][:, number], inputs["counts"][:, number] = amounts.numbers[:, place], True
        return inputs

    def named(self, extended: Rows, amounts: Amounts) -> Rows:
        """Name the windows over placeholders after the amounts that they were over. Cells change in place."""
        if not amounts.fields:
            return extended
        symbols, places, firsts = list[str](), np.full(len(self.names), NONE), np.zeros(len(self.names), int)
        for window, place, names in self._filled_in(self.names, amounts):
            places[window], firsts[window] = place, len(extended.hashes) + len(symbols)
            symbols += names
        _rename(extended, places, firsts, amounts.chosen)
        hashes, bounds, chars = symbol_table(symbols)
        return extended._replace(
            hashes=np.concatenate((extended.hashes, hashes)),
            bounds=np.concatenate((extended.bounds[:-1], bounds + len(extended.chars))),
            chars=np.concatenate((extended.chars, chars)),
        )

    def _filled_in(self, names: list[str], amounts: Amounts) -> Iterator[tuple[int, int, list[str]]]:
        """For each name with a placeholder: its number, that place, and the name for each of the fields."""
        written = [str(t.Field(field)) for field in amounts.fields]
        for place, stand_in in enumerate(self._stand_ins):
            for number, name in enumerate(names):
                if stand_in in name:
                    yield number, place, [name.replace(stand_in, field) for field in written]


def _wanted(window: t.Window, function: int, name: str) -> _Wanted:
    series = t.window("distinct" * (function == DISTINCT), window.subject, window.keys, None, window.where)
    return _Wanted(
        series.name, milliseconds(window.within) if window.within else NEVER, function, name, window
    )


@leaf
def _rename(rows: Rows, places: Array, firsts: Array, chosen: Array) -> None:
    """For each window, `places` has that of its placeholder or NONE, and `firsts` its first new symbol."""
    for row in range(len(chosen)):
        for at in range(rows.start[row], rows.start[row + 1]):
            cell = rows.cells[at]
            if cell.name < len(places) and places[cell.name] != NONE:
                cell.name = firsts[cell.name] + chosen[row, places[cell.name]]


@leaf
def _read(code: Code, registers: Array, table: Array, rows: Rows, inputs: Array) -> None:
    """Fill the `inputs`, whose keys begin as those of their series."""
    for row in range(len(inputs)):
        evaluate(code, registers, rows, row)
        for number in range(len(table)):
            series, given = table[number], inputs[row, number]
            for output in range(series.where + 2, series.where + 2 + series.keys):
                hashed = _hash(rows, registers[code.outputs[output]])
                given.key = mix(given.key * np.uint64(3) + hashed) if hashed and given.key else np.uint64(0)
            value = registers[code.outputs[series.where + 1]]
            given.value = value.number
            if series.holds == HASHES:
                given.value = np.nan if value.source == text.MISSING else _hash(rows, value) >> np.uint64(12)
            given.counts = registers[code.outputs[series.where]].truth == TRUE and np.isfinite(given.value)


@inner
def _hash(rows: Rows, value: text.Register) -> np.uint64:
    """Of a field's text, so that the number 17 and the text "17" are one. 0 if it is missing."""
    if value.source != text.NUMERIC:
        return np.uint64(0) if value.source == text.MISSING else np.uint64(value.hash)
    size = text.size(value)
    if size < 0:
        return mix(np.float64(value.number).view(np.uint64))
    state = np.uint64(0xCBF29CE484222325)  # as in `hash_chars`
    for at in range(size):
        state = (state ^ np.uint64(text.byte((rows.chars, rows.chars), value, at))) * np.uint64(0x100000001B3)
    return max(mix(state), np.uint64(1))
