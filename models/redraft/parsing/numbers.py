"""Numbers in text. `read_number` is the one parser: it gives the nearest double, as Python does."""

import numpy as np

from redraft.compiled import Array, inner, int64, leaf
from redraft.compiled.instructions import multiply_add
from redraft.parsing.chars import byte, chars_of, peek, place_of, trim, unsigned, word_at, word_key
from redraft.parsing.labels import BOOLEANS

LONG = 2**53  # from here on, a double no longer tells a whole number from the next
POWERS_OF_TEN = np.array([float(10**power) for power in range(309)])  # all that a double holds
EXACT_POWER = 22  # the greatest power of ten that a double holds exactly

_MINUS, _PLUS, _DOT, _ZERO, _EXPONENT = b"-+.0e"
_ROOM = (2**63 - 1024) // 10 - 1  # for one more digit
_FARTHEST = 280  # beyond this exponent, a product or its error could leave the range of a double
_WORDS, _MEANINGS = np.array(list(map(word_key, BOOLEANS))), np.array(list(BOOLEANS.values()), float)
_LONGEST_WORD = max(map(len, BOOLEANS))


def _power_of_ten(exponent: int) -> tuple[float, float]:
    """As the sum of two doubles."""
    above, below = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
    top, bottom = (above / below).as_integer_ratio()
    return above / below, (above * bottom - top * below) / (below * bottom)


_POWERS = np.array([_power_of_ten(exponent) for exponent in range(-_FARTHEST, _FARTHEST + 1)])


def number(text: str) -> float | None:
    """The number that text spells, if any.

    >>> number(" 1.5e3"), number("12 kg")
    (1500.0, None)
    """
    return None if np.isnan(value := decimal_in(*chars_of(text))) else float(value)


def whole(value: int) -> int | str:
    """A whole number as a record holds it: a long one is its digits, so that ids stay distinct."""
    return value if abs(value) < LONG else str(value)


@leaf
def number_in(chars: Array, at: int, end: int) -> float:
    """What text is worth beside a number: the number that it spells, 1 or 0 for a Boolean, or else NaN."""
    at, end = trim(chars, at, end)
    if peek(chars, at, end) <= _ZERO + 9:
        return decimal_in(chars, at, end)
    if end - at > _LONGEST_WORD:
        return np.nan
    word, at = word_at(chars, at, end)
    place = place_of(word, _WORDS)
    return float(_MEANINGS[place]) if place >= 0 and at == end else np.nan


@leaf
def decimal_in(chars: Array, at: int, end: int) -> float:
    """The number that text spells in digits, or NaN."""
    at, end = trim(chars, at, end)
    value, at, _ = read_number(chars, at, end)
    return value if at == end and np.isfinite(value) else np.nan


@inner
def is_whole(chars: Array, at: int, end: int) -> bool:
    """Whether text is a whole number as JSON writes it, which has no leading zero to lose."""
    at += peek(chars, at, end) == _MINUS
    _, _, stop = _digits(chars, at, end, 0)
    return at < stop == end and (end - at == 1 or byte(chars, at) != _ZERO)


@leaf
def read_number(chars: Array, at: int, end: int) -> tuple[float, int, bool]:
    """The number that starts at `at` or NaN, where it ends, and whether it is surely the nearest double.

    It may be a neighbour only when it is all but halfway between two, or beyond 10 to the power of ±280.
    """
    sign = peek(chars, at, end)
    first = at + (sign == _MINUS) + (sign == _PLUS)
    digits, dropped, point = _digits(chars, first, end, 0)
    at, exponent, count = point, dropped, point - first
    if peek(chars, at, end) == _DOT:
        digits, more, at = _digits(chars, at + 1, end, digits)
        dropped, exponent, count = dropped + more, exponent + more + point + 1 - at, at - first - 1
    if peek(chars, at, end) | 32 == _EXPONENT:
        direction = peek(chars, at + 1, end)
        first = at + 1 + (direction == _MINUS) + (direction == _PLUS)
        stated, _, at = _digits(chars, first, end, 0)
        exponent += min(stated, 2**40) * (-1 if direction == _MINUS else 1)
        count *= at > first
    if not count:
        return np.nan, at, False
    value, is_sure = scaled(digits, exponent)
    if dropped:
        is_sure &= scaled(digits + 1, exponent) == (value, True)
    return -value if sign == _MINUS and (digits or at > point) else value, at, is_sure  # -0 is 0


@inner
def _digits(chars: Array, at: int, end: int, value: int) -> tuple[int, int, int]:
    """Append a run of digits to `value`. Also returns how many did not fit, and where the run ends."""
    dropped = 0
    while at < end and _ZERO <= byte(chars, at) <= _ZERO + 9:
        if value <= _ROOM:
            value = value * 10 + byte(chars, at) - _ZERO
        else:
            dropped += 1
        at += 1
    return value, dropped, at


@inner
def scaled(digits: int, exponent: int) -> tuple[float, bool]:
    """digits × 10^exponent, and whether that is surely the nearest double."""
    if exponent == 0:
        return float(digits), True
    if digits <= LONG and -EXACT_POWER <= exponent < 0:  # both are exact, so there is one rounding
        return digits / POWERS_OF_TEN[unsigned(-exponent)], True
    near = min(max(exponent, -_FARTHEST), _FARTHEST)
    value, is_sure = _rounded_product(digits, near)
    beyond = POWERS_OF_TEN[min(abs(exponent - near), _FARTHEST)]
    return value * beyond if exponent > 0 else value / beyond, is_sure and near == exponent


@inner
def _rounded_product(digits: int, exponent: int) -> tuple[float, bool]:
    high = float(digits)
    product, error = times_power(high, float(digits - int64(high)), exponent)
    doubt = product * 2.0**-90
    return float(product + error), bool(product + (error - doubt) == product + (error + doubt))


@inner
def times_power(high: float, low: float, exponent: int) -> tuple[float, float]:
    """(high + low) × 10^exponent as the sum of two doubles, which is right to about 100 bits."""
    power, rest = _POWERS[unsigned(_FARTHEST + exponent), 0], _POWERS[unsigned(_FARTHEST + exponent), 1]
    product = high * power
    return product, multiply_add(high, power, -product) + (high * rest + low * power)
