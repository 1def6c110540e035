"""The numbers and strings of valid JSON, read inside a kernel just as Python reads them."""

from typing import Any

import numpy as np

from redraft.compiled import Array, int64, leaf

GAVE_UP = -1
_MINUS, _PLUS, _DOT, _ZERO, _EXPONENT, _QUOTE, _BACKSLASH, _UNICODE = b'-+.0e"\\u'
_ESCAPES = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_HIGH_SURROGATE = 0xD800 >> 10
_ROOM = (2**63 - 1024) // 10 - 1  # for one more digit
_FARTHEST = 64


def _power_of_ten(exponent: int) -> tuple[float, float]:
    """As the sum of two doubles."""
    above, below = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
    top, bottom = (above / below).as_integer_ratio()
    return above / below, (above * bottom - top * below) / (below * bottom)


_POWERS = np.array([_power_of_ten(exponent) for exponent in range(-_FARTHEST, _FARTHEST + 1)])


@leaf
def unsigned(index: int) -> Any:
    """An index that Numba need not test for counting from the end."""
    return np.uint64(index)


@leaf
def byte(data: Array, at: int) -> int:
    return int64(data[unsigned(at)])


@leaf
def read_number(data: Array, at: int) -> tuple[float, int]:
    """The number that starts at `at`, and where it ends, or GAVE_UP."""
    negative = byte(data, at) == _MINUS
    digits, point = _digits(data, at + negative, int64(0))
    at, exponent = point, 0
    if byte(data, at) == _DOT:
        digits, at = _digits(data, at + 1, digits)
        exponent = point + 1 - at
    if byte(data, at) | 32 == _EXPONENT:
        sign = byte(data, at + 1)
        stated, at = _digits(data, at + 1 + (sign == _MINUS) + (sign == _PLUS), int64(0))
        if not 0 <= stated < 1000:
            return 0.0, GAVE_UP
        exponent += -stated if sign == _MINUS else stated
    if digits < 0 or abs(exponent) > _FARTHEST:
        return 0.0, GAVE_UP
    if exponent == 0:
        number = float(digits)
    elif digits <= 2**53 and -22 <= exponent < 0:  # both are exact, so there is one rounding
        number = digits / _POWERS[unsigned(_FARTHEST - exponent), 0]
    else:
        number = _scaled(digits, exponent)
        if number < 0:
            return 0.0, GAVE_UP
    return -number if negative and (digits or at > point) else number, at  # the whole number -0 is 0


@leaf
def _digits(data: Array, at: int, value: int) -> tuple[int, int]:
    """Append a run of digits to `value`, which is negative from the moment that they do not fit."""
    while unsigned(byte(data, at) - _ZERO) < unsigned(10):
        value = value * 10 + byte(data, at) - _ZERO if unsigned(value) <= unsigned(_ROOM) else -1
        at += 1
    return value, at


@leaf
def _scaled(digits: int, exponent: int) -> float:
    """digits × 10^exponent, worked out to about 100 bits by Dekker's product; -1 if that is too few."""
    high, power, rest = float(digits), _POWERS[_FARTHEST + exponent, 0], _POWERS[_FARTHEST + exponent, 1]
    (a, b), (c, d), product = _halves(high), _halves(power), high * power
    error = a * c - product + a * d + b * c + b * d + (high * rest + (digits - int64(high)) * power)
    doubt = product * 2.0**-90
    least, most = product + (error - doubt), product + (error + doubt)
    return float(least) if least == most else -1.0


@leaf
def _halves(number: float) -> tuple[float, float]:
    spread = number * (2.0**27 + 1)
    high = spread - (spread - number)
    return high, number - high


@leaf
def read_text(data: Array, at: int, text: Array, length: int) -> tuple[int, int]:
    """Append the string whose content starts at `at`. Returns the new length, and its end or GAVE_UP."""
    while byte(data, at) != _QUOTE:
        char = byte(data, at)
        if not char:
            return int64(0), GAVE_UP
        if char == _BACKSLASH and byte(data, at + 1) == _UNICODE:
            code, at = _hexadecimal(data, at + 2), at + 6
            if code >> 10 == _HIGH_SURROGATE and byte(data, at) == _BACKSLASH:
                code, at = 0x10000 + (code % 1024 << 10) + _hexadecimal(data, at + 2) % 1024, at + 6
            if code >> 11 == _HIGH_SURROGATE >> 1:  # half of a pair
                return int64(0), GAVE_UP
            length = _write_utf8(text, length, code)
            continue
        if char == _BACKSLASH:
            char, at = _ESCAPES[byte(data, at + 1)], at + 1
        text[unsigned(length)] = char
        at, length = at + 1, length + 1
    return length, at + 1


@leaf
def _hexadecimal(data: Array, at: int) -> int:
    code = 0
    for offset in range(4):
        code = code << 4 | byte(data, at + offset) % 16 + 9 * (byte(data, at + offset) >> 6)
    return code


@leaf
def _write_utf8(text: Array, at: int, code: int) -> int:
    more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    text[at] = code >> 6 * more | (0xFF80 >> more & 0xFF if more else 0)
    for offset in range(1, more + 1):
        text[at + offset] = 0x80 | code >> 6 * (more - offset) & 0x3F
    return at + more + 1
