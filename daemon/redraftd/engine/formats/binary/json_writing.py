"""Writing JSON inside a kernel. Each function writes into `out` at `to`, and returns where it ended.

Whoever calls them has made room: NUMBER_ROOM bytes for a number, and ESCAPE_ROOM for each byte of text.
"""

import numpy as np

from redraft.compiled import Array, inner, int64
from redraft.features.records import write_number
from redraft.parsing.chars import byte, unsigned
from redraft.parsing.digits import as_decimal

NUMBER_ROOM, ESCAPE_ROOM = 32, 6
MARK = b"\1"  # around a value that Python is to convert. JSON has no other use for this byte.

_QUOTE, _BACKSLASH, _SPACE, _MINUS, _EXPONENT = b'"\\ -e'
_NULL, _TRUE, _FALSE, _ESCAPE, _HEX, _BEFORE_BITS, _AFTER_BITS = (
    np.frombuffer(text, np.uint8)
    for text in (b"null", b"true", b"false", b"\\u00", b"0123456789abcdef", MARK + b"[0,", b"]" + MARK)
)


@inner
def write_span(out: Array, to: int, text: Array, start: int, end: int) -> int:
    for offset in range(end - start):
        out[unsigned(to + offset)] = text[unsigned(start + offset)]
    return to + end - start


@inner
def _write_word(out: Array, to: int, word: Array) -> int:
    return write_span(out, to, word, 0, len(word))


@inner
def write_byte(out: Array, to: int, value: int) -> int:
    out[unsigned(to)] = value
    return to + 1


@inner
def write_boolean(out: Array, to: int, bits: int) -> int:
    return _write_word(out, to, _TRUE if bits else _FALSE)


@inner
def write_signed(out: Array, to: int, number: int) -> int:
    return write_number(out, write_byte(out, to, _MINUS) if number < 0 else to, abs(number))


@inner
def write_double(out: Array, to: int, number: float) -> int:
    """Digits and an exponent that read back as this double. A vast or tiny one is marked, as its bits."""
    if not np.isfinite(number):
        return _write_word(out, to, _NULL)
    bits = int64(np.float64(number).view(np.int64))
    digits, exponent = as_decimal(abs(number))
    if digits < 0:
        return _write_word(out, write_signed(out, _write_word(out, to, _BEFORE_BITS), bits), _AFTER_BITS)
    to = write_number(out, write_byte(out, to, _MINUS) if bits < 0 else to, digits)
    return write_signed(out, write_byte(out, to, _EXPONENT), exponent)


@inner
def write_text(out: Array, to: int, data: Array, start: int, end: int) -> int:
    """Whether it is UTF-8 is left to whoever reads the JSON."""
    to = write_byte(out, to, _QUOTE)
    for at in range(start, end):
        char = byte(data, at)
        if char < _SPACE or char == _QUOTE or char == _BACKSLASH:  # noqa: SIM109 - a tuple is slower
            to = _write_hex_digits(out, _write_word(out, to, _ESCAPE), char)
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
