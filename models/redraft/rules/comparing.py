"""How two values compare: as numbers if both spell one, as times if either does, and otherwise as text."""

import numpy as np

from redraft.compiled import inner, leaf
from redraft.parsing.numbers import LONG, decimal_in, is_whole
from redraft.parsing.times import MIDNIGHT, NOT_A_TIME, time_in, time_of_count
from redraft.rules import text
from redraft.rules.clock import are_alike
from redraft.rules.text import AS_IS, IN_PROGRAM, IN_ROWS, MISSING, NUMERIC, Chars, Register

# In this order "and" is the minimum, "or" the maximum, and "not" takes from TRUE.
FALSE, UNKNOWN, TRUE = range(3)

UNREAD = NOT_A_TIME - 1  # a register's `time`, until it is needed
_YEAR, _MONTH = len("2026"), len("2026-03")


@leaf
def equal(chars: Chars, a: Register, b: Register) -> int:
    """The usual cases, which are few enough to be inlined."""
    if a.source == NUMERIC and b.source == NUMERIC:
        return int(TRUE * (a.number == b.number))
    if a.source == IN_ROWS and b.time == NOT_A_TIME and b.source == IN_PROGRAM and a.case == b.case == AS_IS:
        return int(TRUE * (a.hash == b.hash))
    return UNKNOWN if a.source == MISSING else _equal(chars, a, b)


@leaf
def _equal(chars: Chars, a: Register, b: Register) -> int:
    if b.source == MISSING:
        return UNKNOWN
    if a.source < IN_ROWS or b.source < IN_ROWS:
        if not (np.isnan(a.number) or np.isnan(b.number)):
            return int(TRUE * (a.number == b.number))
    elif a.hash == b.hash if a.case == AS_IS and b.case == AS_IS else text.order(chars, a, b) == 0:
        return TRUE
    return _same_time(chars, a, b)


@inner
def _same_time(chars: Chars, a: Register, b: Register) -> int:
    if max(_time(chars, a), _time(chars, b)) < MIDNIGHT:
        return FALSE
    first, second = as_time(chars, a), as_time(chars, b)
    if are_alike(first, second):
        return TRUE * (first == second)
    return FALSE if min(first, second) == NOT_A_TIME else UNKNOWN


@leaf
def less(chars: Chars, a: Register, b: Register) -> int:
    if a.source == MISSING or b.source == MISSING:
        return UNKNOWN
    are_text = a.source >= IN_ROWS and b.source >= IN_ROWS
    are_numbers = not (np.isnan(a.number) or np.isnan(b.number))
    if are_numbers and not are_text:
        return int(TRUE * (a.number < b.number))
    if are_numbers and _is_decimal(chars, a) and _is_decimal(chars, b):  # but "no" and "f" are only words
        if a.number == b.number and is_long(chars, a) and is_long(chars, b):
            order = text.size(a) - text.size(b) or text.order(chars, a, b)
            return int(TRUE * (order * a.number < 0))
        return int(TRUE * (a.number < b.number))
    if are_text and (is_long(chars, a) or is_long(chars, b)):  # which is a number, though held as text
        if are_numbers:
            return int(TRUE * (a.number < b.number))
        are_text = False
    if _time(chars, a) != NOT_A_TIME or _time(chars, b) != NOT_A_TIME:
        first, second = as_time(chars, a), as_time(chars, b)
        if are_alike(first, second):
            return TRUE * (first < second)
        if not (_starts_a_date(chars, a) or _starts_a_date(chars, b)):
            return UNKNOWN
    return TRUE * (text.order(chars, a, b) < 0) if are_text else UNKNOWN


@inner
def is_long(chars: Chars, value: Register) -> bool:
    """Whether it is the digits of a whole number that `number` may hold only roughly."""
    is_large = value.source >= IN_ROWS and abs(value.number) >= LONG
    return bool(is_large and is_whole(chars[value.source - IN_ROWS], value.start, value.end))


@inner
def _is_decimal(chars: Chars, value: Register) -> bool:
    return not np.isnan(decimal_in(chars[value.source - IN_ROWS], value.start, value.end))


@inner
def _time(chars: Chars, value: Register) -> int:
    """The time that a value spells."""
    if value.source < IN_ROWS:
        return NOT_A_TIME
    if value.time == UNREAD:
        value.time = time_in(chars[value.source - IN_ROWS], value.start, value.end)
    return int(value.time)


@inner
def as_time(chars: Chars, value: Register) -> int:
    """What a value means beside a time."""
    return _time(chars, value) if np.isnan(value.number) else time_of_count(value.number)


@inner
def _starts_a_date(chars: Chars, value: Register) -> bool:
    """Text such as "2026" or "2026-03", which sorts as text among ISO 8601 dates."""
    size = text.size(value) if value.source >= IN_ROWS else 0
    is_month = size == _MONTH and text.byte(chars, value, _YEAR) == ord("-")
    source = chars[max(value.source - IN_ROWS, 0)]
    return (size == _YEAR or is_month) and is_whole(source, value.start, value.start + _YEAR)
