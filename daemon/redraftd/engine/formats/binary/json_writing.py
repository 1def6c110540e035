"""Writing JSON inside a kernel. Each function writes into `out` at `to`, and returns where it ended.

Whoever calls them has made room: NUMBER_ROOM bytes for a number, and ESCAPE_ROOM for each byte of text.
They write whole words, so some of that room is spoilt beyond where they end.
"""

import numpy as np

from redraft.compiled import Array, inlined, inner, int64
from redraft.compiled.instructions import WORD, read_word, trailing_zeros, write_word
from redraft.features.numerals import TENS, ZEROS
from redraft.parsing.chars import byte, unsigned
from redraft.parsing.digits import as_decimal

NUMBER_ROOM, ESCAPE_ROOM = 48, 6
MARK = b"\1"  # around a value that Python is to convert. JSON has no other use for this byte.
MOST_PLACES = len(TENS) - 1  # of a decimal that is written here


def _short(text: bytes) -> tuple[int, int]:
    """Text that fits a word, and its length."""
    return int.from_bytes(text, "little"), len(text)


_QUOTE, _BACKSLASH, _SPACE, _MINUS, _COMMA = b'"\\ -,'
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_NULL, _TRUE, _FALSE, _ESCAPE, _BEFORE_BITS, _BEFORE_DECIMAL, _AFTER_MARKED = (
    _short(text) for text in (b"null", b"true", b"false", b"\\u00", MARK + b"[0,", MARK + b"[1,", b"]" + MARK)
)
_FARTHEST = 324  # exponent of any double
_EXPONENTS = np.array([_short(b"e%d" % exponent) for exponent in range(-_FARTHEST, _FARTHEST)])
_EIGHT_DIGITS = np.uint64(10**8)


@inlined
def write_span(out: Array, to: int, text: Array, start: int, end: int) -> int:
    """A word must follow the span in `text`."""
    offset = 0
    while offset < end - start:
        offset = write_word(out, to + offset, read_word(text, start + offset)) - to
    return to + end - start


@inner
def _write_short(out: Array, to: int, short: tuple[int, int]) -> int:
    write_word(out, to, short[0])
    return to + short[1]


@inner
def write_byte(out: Array, to: int, value: int) -> int:
    out[unsigned(to)] = value
    return to + 1


@inner
def write_boolean(out: Array, to: int, bits: int) -> int:
    return _write_short(out, to, _TRUE if bits else _FALSE)


@inner
def _spelt(number: int) -> int:
    """A word with one of the number's eight digits in each byte. Products and shifts stand for divisions."""
    fours = number * 109_951_163 >> 40
    word = fours | number - 10_000 * fours << 32
    pairs = word * 10_486 >> 20 & 0x7F_0000007F
    word = pairs | word - 100 * pairs << 16
    tens = word * 103 >> 10 & 0x000F_000F_000F_000F
    return tens | word - 10 * tens << 8


@inner
def write_padded(out: Array, to: int, number: int, digits: int) -> int:
    """With leading zeros, in up to eight digits."""
    return _write_short(out, to, ((_spelt(number) | ZEROS) >> 8 * (WORD - digits), digits))


@inlined
def _write_digits(out: Array, to: int, bits: int) -> int:
    first, more = np.uint64(bits), 0
    middle = last = np.uint64(0)
    while first >= _EIGHT_DIGITS:
        first, middle, last, more = first // _EIGHT_DIGITS, first % _EIGHT_DIGITS, middle, more + 1
    word = _spelt(int64(first))
    zeros = trailing_zeros(word | 1 << 56) >> 3  # that lead. The last digit stays.
    to = _write_short(out, to, ((word | ZEROS) >> 8 * zeros, WORD - zeros))
    if more:
        to = write_padded(out, to, int64(middle), WORD)
    return write_padded(out, to, int64(last), WORD) if more > 1 else to


@inner
def write_unsigned(out: Array, to: int, bits: int) -> int:
    """One copy of `_write_digits` for all but doubles."""
    return _write_digits(out, to, bits)


@inner
def write_signed(out: Array, to: int, number: int) -> int:
    out[unsigned(to)] = _MINUS
    return write_unsigned(out, to + (number < 0), abs(number))


@inlined
def write_double(out: Array, to: int, number: float) -> int:
    """Digits and an exponent that read back as this double. A vast or tiny one is marked, as its bits."""
    if not np.isfinite(number):
        return _write_short(out, to, _NULL)
    bits = int64(np.float64(number).view(np.int64))
    digits, exponent = as_decimal(abs(number))
    if digits < 0:
        return _write_short(out, write_signed(out, _write_short(out, to, _BEFORE_BITS), bits), _AFTER_MARKED)
    out[unsigned(to)] = _MINUS
    return _write_exponent(out, _write_digits(out, to + (bits < 0), digits), exponent)


@inlined
def _write_exponent(out: Array, to: int, exponent: int) -> int:
    place = unsigned(exponent + _FARTHEST)
    return _write_short(out, to, (_EXPONENTS[place, 0], _EXPONENTS[place, 1]))


@inner
def write_decimal(out: Array, to: int, data: Array, start: int, end: int, scale: int) -> int:
    """As `logical.decimal`, with a scale up to MOST_PLACES. One that is longer than 64 bits is marked."""
    if not 0 < end - start <= WORD:
        to = write_byte(out, write_signed(out, _write_short(out, to, _BEFORE_DECIMAL), scale), _COMMA)
        return _write_short(out, write_hex(out, to, data, start, end), _AFTER_MARKED)
    digits = int64(np.int8(data[start]))
    for at in range(start + 1, end):
        digits = digits << 8 | byte(data, at)
    if digits % TENS[scale]:
        return _write_exponent(out, write_signed(out, to, digits), -scale)
    return write_signed(out, to, digits // TENS[scale])


@inner
def write_text(out: Array, to: int, data: Array, start: int, end: int) -> int:
    """Whether it is UTF-8 is left to whoever reads the JSON."""
    to = write_byte(out, to, _QUOTE)
    for at in range(start, end):
        char = byte(data, at)
        if char < _SPACE or char == _QUOTE or char == _BACKSLASH:  # noqa: SIM109 - a tuple is slower
            to = _write_hex_digits(out, _write_short(out, to, _ESCAPE), char)
        else:
            to = write_byte(out, to, char)
    return write_byte(out, to, _QUOTE)


@inner
def write_hex(out: Array, to: int, data: Array, start: int, end: int) -> int:
    to = write_byte(out, to, _QUOTE)
    for at in range(start, end):
        to = _write_hex_digits(out, to, byte(data, at))
    return write_byte(out, to, _QUOTE)


@inner
def _write_hex_digits(out: Array, to: int, value: int) -> int:
    return write_byte(out, write_byte(out, to, _HEX[value >> 4]), _HEX[value & 15])
