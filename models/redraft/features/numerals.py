"""The numbers of valid JSON, read eight digits at a time inside a kernel."""

import numpy as np

from redraft.compiled import Array, inlined, int64
from redraft.compiled.instructions import WORD, read_word, trailing_zeros
from redraft.parsing.chars import byte, unsigned
from redraft.parsing.numbers import EXACT_POWER, LONG, POWERS_OF_TEN, read_number, scaled

ZEROS = int.from_bytes(b"00000000")
_LOW_HALVES = 0x0F0F0F0F0F0F0F0F  # of each byte
_MOST_DIGITS = 18  # that always fit in 64 bits
TENS = 10 ** np.arange(_MOST_DIGITS + 1)
_MINUS, _PLUS, _DOT, _ZERO, _EXPONENT = b"-+.0e"


@inlined
def read_numeral(data: Array, at: int) -> tuple[float, int, bool]:
    """As `read_number`, which is left the longest. A word must follow the number in `data`."""
    is_negative = byte(data, at) == _MINUS
    digits, point = _digits(data, at + 1, 0) if is_negative else _digits(data, at, 0)
    end, exponent = point, int64(0)
    if byte(data, point) == _DOT:
        digits, end = _digits(data, point + 1, digits)
        exponent = point + 1 - end
    if byte(data, end) | 32 == _EXPONENT:
        sign, stated = byte(data, end + 1), int64(0)
        end += 2 if sign == _MINUS or sign == _PLUS else 1  # noqa: SIM109 - a tuple is slower in a kernel
        while _ZERO <= byte(data, end) <= _ZERO + 9:
            stated, end = min(stated * 10 + byte(data, end) - _ZERO, 2**40), end + 1
        exponent += -stated if sign == _MINUS else stated
    if digits < 0:
        return read_number(data, at, len(data))
    if digits <= LONG and -EXACT_POWER <= exponent <= 0:  # as `scaled` has it, but without a call
        value, is_sure = digits / POWERS_OF_TEN[unsigned(-exponent)], True
    else:
        value, is_sure = scaled(digits, exponent)
    return -value if is_negative and (digits or end > point) else value, end, is_sure  # -0 is 0


@inlined
def _digits(data: Array, at: int, value: int) -> tuple[int, int]:
    """Append a run of digits to `value`, and say where it ends. The value is -1 once it is too long."""
    while True:
        word = read_word(data, at) ^ ZEROS
        count = trailing_zeros(word & ~_LOW_HALVES) >> 3
        if not 0 <= value < TENS[unsigned(_MOST_DIGITS - count)]:
            return int64(-1), at
        half = 4 * (WORD - count)  # a shift by all 64 bits is undefined
        word = word << half << half & _LOW_HALVES
        word = word * 10 + (word >> 8) & 0x00FF00FF00FF00FF  # pairs of digits
        word = word * 100 + (word >> 16) & 0x0000FFFF0000FFFF  # fours
        value, at = value * TENS[unsigned(count)] + (word * 10_000 + (word >> 32) & 0xFFFFFFFF), at + count
        if count < WORD:
            return value, at
