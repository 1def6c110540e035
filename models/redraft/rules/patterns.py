"""Regular expressions. Arrow runs them on RE2, whose time is linear in the length of the text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.parsing.numbers import LONG


def fault_in(pattern: str) -> tuple[str, str] | None:
    """Why RE2 refuses a pattern, and the part of it that is at fault."""
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        problem, _, part = str(error).removeprefix("Invalid regular expression: ").partition(": ")
        return problem.removesuffix(" - compile failed"), part
    return None


def matching(rows: Rows, field: np.uint64, pattern: str) -> tuple[Array, Array]:
    """The values of a field in which the pattern is found: the hashes of texts, and whole numbers."""
    cells = rows.cells[(rows.hashes == field).take(rows.cells["name"])]
    symbols, numbers = np.unique(cells["text"][cells["text"] >= 0]), cells["number"][cells["text"] < 0]
    numbers = np.unique(numbers[(numbers == np.floor(numbers)) & (abs(numbers) <= LONG)])
    every = pa.LargeStringArray.from_buffers(len(rows.hashes), *map(pa.py_buffer, (rows.bounds, rows.chars)))
    digits = pa.array(numbers.astype(np.int64)).cast(pa.large_string())
    found = pc.match_substring_regex(pa.concat_arrays([every.take(symbols), digits]), pattern).to_numpy(False)
    return rows.hashes[symbols[found[: len(symbols)]]], numbers[found[len(symbols) :]]
