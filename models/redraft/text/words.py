"""The words of a text in any script, as hashes.

A number stands only for its count of digits, and an address only for being one, so neither is ever learned.
Scripts that have no spaces are read as overlapping pairs of characters.
"""

import unicodedata
from functools import cache

import numpy as np

from redraft.compiled import Array, inner, int64
from redraft.features.rows import mix
from redraft.rules.text import CASES, LOWER

MAX_READ = 4096  # bytes of one text, which bounds the time that a record can take
# Bytes in a word that a rule may name. `contains` would find a shorter one inside too many others.
SHORTEST, LONGEST = 3, 32
MOST_DIGITS = 3  # in an item of a list that a rule may name, such as "tier2"

# `size` is 0 if no rule may name it. `source` is the caller's number for the text.
TOKEN = np.dtype([("hash", "u4"), ("source", "u1"), ("size", "u1"), ("start", "i8")], align=True)

SPACE, MARK, SYMBOL, UNSPACED, LETTER, DIGIT = range(6)
_BY_CATEGORY = {"L": LETTER, "M": LETTER, "N": DIGIT, "S": SYMBOL, "P": MARK}
# Thai and Lao, Myanmar, Khmer, kana, and Han
_UNSPACED = (0xE00, 0xF00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000)
_NUMBER, _ADDRESS = 1, 32  # in place of a word's hash. The first has its digits added, up to:
_LONG_NUMBER = 10
_AT, _DOT, _SLASH, _BLANK, _ZERO, _NINE = b"@./ 09"


@cache
def character_classes() -> Array:
    """The class of each code point below U+10000. Those above, such as emoji, are symbols."""
    categories = (unicodedata.category(chr(point))[0] for point in range(0x10000))
    classes = np.array([_BY_CATEGORY.get(category, SPACE) for category in categories], np.uint8)
    for first, end in _UNSPACED:
        classes[first:end][classes[first:end] == LETTER] = UNSPACED
    return classes


def lower(word: str) -> str:
    """As the rule language's `lower` has it."""
    return "".join(chr(CASES[LOWER, ord(char)]) if ord(char) < CASES.shape[1] else char for char in word)


@inner
def add_words(
    chars: Array, start: int, end: int, source: int, classes: Array, tokens: Array, count: int
) -> int:
    """Put the words of a text after the first `count` tokens, while there is room. Returns the new count."""
    at, end = start, min(end, start + MAX_READ)
    first, is_address = count, False  # of the run of characters since the last space
    last = 0  # the character before, if it was UNSPACED
    while at < end and count + 1 < len(tokens):
        point, kind, after = _character(chars, at, end, classes)
        if kind in (SPACE, UNSPACED) and is_address:
            count, is_address = _put(tokens, first, source, _ADDRESS, at, 0), False
        if kind >= LETTER:
            hashed, after, digits = _word(chars, at, end, classes)
            size = (after - at) * (not digits and SHORTEST <= after - at <= LONGEST)
            count = _put(tokens, count, source, hashed, at, size)
            if after + 1 < end and chars[after] == _DOT:
                is_address |= _character(chars, after + 1, end, classes)[1] == LETTER
        elif kind == UNSPACED:
            size = 2 * (after - at) * (last > 0)
            count = _put(tokens, count, source, last << 16 | point, after - size, size)
        elif kind != SPACE:
            count = _put(tokens, count, source, point << 32, at, (after - at) * (kind == SYMBOL))
            is_address |= point == _AT
        if kind in (SPACE, UNSPACED):
            first = count
        last, at = point * (kind == UNSPACED), after
    return _put(tokens, first, source, _ADDRESS, at, 0) if is_address else count


@inner
def add_item(chars: Array, start: int, end: int, hashed: int, source: int, tokens: Array, count: int) -> int:
    """Likewise for an item of a list, which is one token. No rule may name what could be somebody's."""
    digits, has_blank, is_address = 0, False, False
    for at in range(start, min(end, start + LONGEST)):
        digits += _ZERO <= chars[at] <= _NINE
        has_blank |= chars[at] == _BLANK
        is_address |= chars[at] == _AT or chars[at] == _SLASH
    is_plain = end - start <= LONGEST and digits <= MOST_DIGITS * (not has_blank) and not is_address
    return (
        _put(tokens, count, source, hashed, start, (end - start) * is_plain) if count < len(tokens) else count
    )


@inner
def _put(tokens: Array, count: int, source: int, hashed: int, start: int, size: int) -> int:
    token = tokens[count]
    token.hash = mix(mix(np.uint64(hashed)) + np.uint64(source)) >> np.uint64(32)
    token.source, token.start, token.size = source, start, size
    return count + 1


@inner
def _word(chars: Array, at: int, end: int, classes: Array) -> tuple[int, int, int]:
    """The hash of a run of letters and digits, whatever their case; where it ends; and its digits."""
    hashed = digits = letters = 0
    while at < end:
        point, kind, after = _character(chars, at, end, classes)
        if kind < LETTER:
            break
        point = CASES[LOWER, point] if point < CASES.shape[1] else point
        hashed = (hashed * 0x1F123BB5 + int64(point)) & 0xFFFFFFFF  # the product fits 63 bits
        digits, letters, at = digits + (kind == DIGIT), letters + (kind == LETTER), after
    if digits:
        hashed = _NUMBER + min(digits, _LONG_NUMBER) + _LONG_NUMBER * (letters > 0)
    return hashed, at, digits


@inner
def _character(chars: Array, at: int, end: int, classes: Array) -> tuple[int, int, int]:
    """A code point, its class, and where it ends. One that is cut short is a space."""
    point = int64(chars[at])
    if point < 0x80:
        return point, int64(classes[point]), at + 1
    size = 2 + (point >= 0xE0) + (point >= 0xF0)
    if at + size > end:
        return 0, SPACE, end
    point &= 0x7F >> size
    for offset in range(1, size):
        point = point << 6 | int64(chars[at + offset]) & 0x3F
    return point, int64(classes[point]) if point < len(classes) else SYMBOL, at + size
