"""Kernels that read the text of a value, wherever it is kept, without copying it."""

import string
from typing import Any

import numpy as np

from redraft.compiled import Array, accessor, leaf
from redraft.parsing.numbers import POWERS_OF_TEN

# Where a register's value is: text is `chars[start:end]` of the rows or of the program. A list or an object
# is NESTED in the record's cells, and its register holds its name, from the program.
MISSING, NUMERIC, IN_ROWS, IN_PROGRAM, NESTED = range(5)
AS_IS, LOWER, UPPER = range(3)
COUNTED = "digits", "capitals", "punctuation"  # the functions that count characters of one sort

Register = Any
Chars = tuple[Array, Array]  # the rows' and the program's

_PERCENT, _UNDERSCORE, _BACKSLASH, _MINUS, _ZERO = b"%_\\-0"
SETBACKS = 8  # bytes read again for each byte of text, after which the automaton is the quicker


def _cases() -> Array:
    """Each code point of one or two bytes in each case, where that keeps its length."""
    cases = np.tile(np.arange(0x800, dtype=np.int32), (3, 1))
    for point in range(0x800):
        for case, other in (LOWER, chr(point).lower()), (UPPER, chr(point).upper()):
            if len(other) == 1 and len(other.encode()) == len(chr(point).encode()):
                cases[case, point] = ord(other)
    return cases


CASES = _cases()
# For each of COUNTED and each code point of one or two bytes, whether it counts
SORTS = np.zeros((len(COUNTED), 0x800), np.uint8)
SORTS[0, list(string.digits.encode())] = SORTS[2, list(string.punctuation.encode())] = 1
SORTS[1] = [chr(point).isupper() for point in range(0x800)]


@leaf
def size(value: Register) -> int:
    """The bytes in a value's text, or -1 if it has none. A whole number's text is its digits."""
    if value.source >= IN_ROWS:
        return int(value.end - value.start)
    if not abs(value.number) <= 2.0**53 or value.number != np.floor(value.number):
        return -1
    digits = 1
    while abs(value.number) >= POWERS_OF_TEN[digits]:
        digits += 1
    return int(digits + (value.number < 0))


@leaf
def byte(chars: Chars, value: Register, at: int) -> int:
    if value.source == NUMERIC:
        if at == 0 and value.number < 0:
            return _MINUS
        return _ZERO + int(abs(value.number)) // int(POWERS_OF_TEN[size(value) - 1 - at]) % 10
    text = chars[value.source - IN_ROWS]
    at += value.start
    found = int(text[at])
    if value.case == AS_IS or found >= 0xE0:
        return found
    if found < 0x80:
        return int(CASES[value.case, found])
    first = at - (found < 0xC0)
    if first < value.start or first + 1 >= value.end or text[first] < 0xC0 or text[first] >= 0xE0:
        return found
    point = int(CASES[value.case, (text[first] & 0x1F) << 6 | text[first + 1] & 0x3F])
    return 0xC0 | point >> 6 if at == first else 0x80 | point & 0x3F


@leaf
def length(chars: Chars, value: Register) -> float:
    """The number of characters."""
    count, end = 0, size(value)
    for at in range(end):
        count += byte(chars, value, at) & 0xC0 != 0x80
    return count if end >= 0 else np.nan


@leaf
def count(chars: Chars, value: Register, sort: int) -> float:
    """The number of characters of one of the SORTS."""
    found, end = 0, size(value)
    for at in range(end):
        first = byte(chars, value, at)
        if first < 0x80:
            found += SORTS[sort, first]
        elif 0xC0 <= first < 0xE0 and at + 1 < end:
            found += SORTS[sort, (first & 0x1F) << 6 | byte(chars, value, at + 1) & 0x3F]
    return found if end >= 0 else np.nan


@leaf
def order(chars: Chars, a: Register, b: Register) -> int:
    """Negative, zero or positive as text `a` comes before `b`, equals it or comes after."""
    for at in range(min(size(a), size(b))):
        difference = byte(chars, a, at) - byte(chars, b, at)
        if difference:
            return difference
    return size(a) - size(b)


@leaf
def contains(chars: Chars, value: Register, part: Register) -> bool:
    wanted, patience = size(part), SETBACKS * size(value)
    # Most places are passed over at a glance, if the part starts with a character of one byte.
    first = byte(chars, part, 0) if wanted and value.source >= IN_ROWS else 0x80
    text, case = chars[max(value.source - IN_ROWS, 0)], CASES[value.case]
    for start in range(size(value) - wanted + 1):
        if first < 0x80 and case[text[np.uint64(value.start + start)]] != first:
            continue
        at = 0
        while at < wanted and byte(chars, value, start + at) == byte(chars, part, at):
            at += 1
        if at == wanted:
            return True
        patience -= at
        if patience < 0:
            return _shift_and(chars, value, part, True)
    return False


@leaf
def like(chars: Chars, value: Register, pattern: Register) -> bool:
    """On a mismatch, the last % takes one more byte. Earlier ones never need to."""
    at = place = 0
    end, last = size(value), size(pattern)
    retry_at = retry_place = -1
    patience = SETBACKS * end
    while at < end:
        wanted = byte(chars, pattern, place) if place < last else -1
        escaped = wanted == _BACKSLASH
        if wanted == _PERCENT:
            place += 1
            if place == last:
                return True
            retry_at, retry_place = at, place
        elif wanted == _UNDERSCORE:
            at, place = at + 1, place + 1
            while at < end and byte(chars, value, at) & 0xC0 == 0x80:
                at += 1
        elif byte(chars, value, at) == (byte(chars, pattern, place + 1) if escaped else wanted):
            at, place = at + 1, place + 1 + escaped
        elif retry_at < 0:
            return False
        elif patience < 0:
            return _shift_and(chars, value, pattern, False)
        else:
            patience -= at - retry_at
            retry_at += 1
            at, place = retry_at, retry_place
    while place < last and byte(chars, pattern, place) == _PERCENT:
        place += 1
    return place == last


@accessor
def _shift_and(chars: Chars, value: Register, pattern: Register, is_part: bool) -> bool:
    """`like`, or `contains` if the pattern `is_part`, in one pass (Baeza-Yates and Gonnet, 1992).

    Bit j of the state says that the text so far fits the first j bytes or _ of the pattern.
    """
    one, last = np.uint64(1), size(pattern)
    words = last // 64 + 1
    enters, stays = np.zeros((256, words), np.uint64), np.zeros((2, words), np.uint64)
    stays[0, 0] = stays[1, 0] = is_part  # row 0 for the first byte of a character, and row 1 for the others
    place = steps = 0
    while place < last:
        wanted, special = byte(chars, pattern, place), not is_part
        if special and wanted == _BACKSLASH:
            place += 1
            wanted, special = byte(chars, pattern, place), False
        place += 1
        steps += not (special and wanted == _PERCENT)
        word, bit = steps // 64, one << np.uint64(steps % 64)
        if special and wanted == _PERCENT:
            stays[0, word] |= bit
            stays[1, word] |= bit
        elif special and wanted == _UNDERSCORE:
            stays[1, word] |= bit
            for first in range(256):
                if first & 0xC0 != 0x80:
                    enters[first, word] |= bit
        else:
            enters[wanted, word] |= bit
    state, goal = np.zeros(words, np.uint64), one << np.uint64(steps % 64)
    state[0] = one
    for at in range(size(value)):
        found, carry = byte(chars, value, at), np.uint64(0)
        inside = int(found & 0xC0 == 0x80)
        for word in range(words):
            old = state[word]
            state[word] = (old << one | carry) & enters[found, word] | old & stays[inside, word]
            carry = old >> np.uint64(63)
        if is_part and state[steps // 64] & goal:
            return True
    return bool(state[steps // 64] & goal)
