"""Holding fields to the types that a rule or a schema gives them."""

from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np

from redraft.compiled import Array, kernel
from redraft.features.rows import BOOLEAN, DECLARED, NUMBER, Rows, hash_texts, symbol_table
from redraft.parsing.labels import truth
from redraft.parsing.missing import is_missing
from redraft.parsing.numbers import LONG, decimal_in, is_whole
from redraft.parsing.times import MIDNIGHT, time_in

FieldType = Literal["number", "category", "boolean"]
_NUMBER, _CATEGORY, _BOOLEAN, _ORDERED, _UNTYPED = range(5)
_CODES = {"number": _NUMBER, "category": _CATEGORY, "boolean": _BOOLEAN}
_NO_CELLS = np.zeros(0, np.int64)


class Schema:
    """`ordered` are the fields that a rule treats as numbers. They may also hold long integers and times."""

    def __init__(self, types: Mapping[str, FieldType], ordered: Iterable[str] = ()) -> None:
        codes = dict.fromkeys(ordered, _ORDERED) | {name: _CODES[kind] for name, kind in types.items()}
        self.types = dict(types)
        self._fields, self._codes = hash_texts(list(codes)), np.array(list(codes.values()), np.int8)

    def conform(self, rows: Rows, free: Array = _NO_CELLS) -> tuple[Rows, dict[int, str]]:
        """Convert values such as "12.5" in a numeric field, and say which rows cannot be converted.

        The cells at the `free` places, which rise, are left as they are.
        """
        if not len(self._fields):
            return rows, {}
        cells, misfits = _convert(rows, self._fields, self._codes, free)
        if not len(misfits):
            return rows._replace(cells=cells), {}
        faults, symbols = {}, rows.symbols()
        added: dict[str, int] = {}
        for at, (name, text, number) in zip(misfits, cells[misfits].tolist(), strict=True):
            field, kind = symbols[name], self.types.get(symbols[name], "number")
            if kind == "category":
                spelt = str(bool(number)).lower() if text == BOOLEAN else repr(number).removesuffix(".0")
                cells[at] = name, added.setdefault(spelt, len(symbols) + len(added)), DECLARED
            elif is_missing(symbols[text]):
                cells[at] = name, NUMBER, np.nan
            elif kind == "boolean" and (value := truth(symbols[text])) is not None:
                cells[at] = name, BOOLEAN, value
            else:
                faults[int(rows.owners(at))] = (
                    f"the field {field!r} must be a {kind}, not {symbols[text][:80]!r}"
                )
        conformed = Rows(rows.start, cells, *symbol_table([*symbols, *added]))
        return conformed.keep(np.isfinite(cells["number"])), faults


@kernel
def _convert(rows: Rows, fields: Array, codes: Array, free: Array) -> tuple[Array, Array]:
    """The cells, with numbers for the text that should be one, and the places of those that still misfit."""
    wanted = np.full(len(rows.hashes), _UNTYPED, np.int8)
    for symbol in range(len(rows.hashes)):
        for field in range(len(fields)):
            if rows.hashes[symbol] == fields[field]:
                wanted[symbol] = codes[field]
    cells, is_copy, passed = rows.cells, False, 0
    misfits, count = np.empty(len(cells), np.int64), 0
    for at in range(len(rows.cells)):
        code, text = wanted[rows.cells[at].name], rows.cells[at].text
        if code == _UNTYPED or (code != _CATEGORY and text < 0):
            continue
        if passed < len(free) and free[passed] == at:
            passed += 1
            continue
        if not is_copy:
            cells, is_copy = cells.copy(), True
        if code == _CATEGORY and text >= 0:
            cells[at].number = DECLARED
            continue
        if code == _NUMBER or code == _ORDERED:  # noqa: SIM109 - a tuple is slower in a kernel
            start, end = rows.bounds[text], rows.bounds[text + 1]
            number = decimal_in(rows.chars, start, end)
            is_long = abs(number) >= LONG and is_whole(rows.chars, start, end)
            if code == _ORDERED and (
                is_long or (np.isnan(number) and time_in(rows.chars, start, end) > MIDNIGHT)
            ):
                continue
            if not np.isnan(number):
                cells[at].text, cells[at].number = NUMBER, number
                continue
        misfits[count], count = at, count + 1
    return cells, misfits[:count]
