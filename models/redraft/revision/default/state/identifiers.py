"""Telling ids and timestamps from the fields that a rule may use.

An id or a time never comes back, so a condition on it fits the past and says nothing about the future.
"""

import numpy as np

from redraft.compiled import Array, Struct, inner, leaf
from redraft.parsing.chars import place_of, word_key
from redraft.revision.default.state.fields import HIGHEST, KNOTS, MISSING, Utf8, fields_of, levels_of

# Low bars, which an id or a counter still misses: a field that is wrongly barred can make no condition.
LEAST_RETURNS = 0.2  # the share of a category's changes that lead to a known value
LEAST_SWING = 0.02  # the share of a number's changes that lead to each side of its mean
EPOCH_FROM, EPOCH_TO = 0.9e9, 2.5e9  # Unix seconds, from 1998 to 2049
# Digits from which text may be a telephone, card or account number. Eight alone may be a code, such as a BIN.
PERSONAL_DIGITS, PERSONAL_CODE = 7, 9
LEAST_CODE = 100  # smaller whole numbers are more often counts

_LAST_WORDS = np.array(
    [int.from_bytes(word) for word in (b"id", b"uuid", b"guid", b"timestamp"[:7], b"ts", b"at", b"date")]
)
_CODES = "code mcc zip zipcode postcode bin iin sku type category status class group no sic naics"
_CODE_WORDS = np.array(list(map(word_key, _CODES.split())))


@inner
def names_an_identifier(chars: Utf8, start: int, end: int) -> bool:
    """Whether the last word of a name is one such as `id` or `timestamp`."""
    return place_of(_last_word(chars, start, end), _LAST_WORDS) >= 0


@inner
def names_a_code(chars: Utf8, start: int, end: int) -> bool:
    """Whether the last word of a name is one such as `code` or `zip`."""
    return place_of(_last_word(chars, start, end), _CODE_WORDS) >= 0


@inner
def _last_word(chars: Utf8, start: int, end: int) -> int:
    """Of a name in snake or camel case, as its `word_key`."""
    word = letters = 0
    for at in range(start, end):
        letter = 97 <= chars[at] | 32 <= 122
        if not letter or (chars[at] < 97 and at > start and chars[at - 1] >= 97):
            word = letters = 0
        if letter and letters < 7:
            word, letters = word << 8 | chars[at] | 32, letters + 1
    return word


@inner
def spells_a_time(chars: Utf8, start: int, end: int) -> bool:
    """Whether text starts like 2027-01-02, 02/01/2027 or 09:18:32."""
    groups = digits = 0
    for at in range(start, min(end, start + 10)):
        if 48 <= chars[at] <= 57:
            groups += digits == 0
            digits += 1
        elif digits and (chars[at] == 45 or chars[at] == 47 or chars[at] == 58):  # - / :
            digits = 0
        else:
            break
    return groups >= 3


@leaf
def is_personal(chars: Utf8, start: int, end: int) -> bool:
    """Whether text may hold somebody's number or e-mail address."""
    digits, has_at = 0, False
    for at in range(start, end):
        digits += 48 <= chars[at] <= 57
        has_at |= chars[at] == 64
    return has_at or digits >= (PERSONAL_CODE if digits == end - start else PERSONAL_DIGITS)


@inner
def could_be_unix_time(number: float) -> bool:
    """In seconds, milliseconds, microseconds or nanoseconds."""
    while number > EPOCH_TO and number < EPOCH_TO * 1e9:
        number /= 1000
    return EPOCH_FROM <= number <= EPOCH_TO


@inner
def track_fields(tenant: Struct, record: Struct, unnamed: Array) -> None:
    """Note how each field of a labelled record has moved, and whether its key is among the `unnamed`."""
    fields = fields_of(tenant)
    for number in range(len(fields)):
        field, code, value = fields[number], record.code[number], record.value[number]
        if record.level[number] >= 0:
            levels_of(tenant)[record.level[number]].last_seen = tenant.stream.learned
        if code == MISSING:
            continue
        field.unnamed = False
        for place in range(len(unnamed)):
            field.unnamed |= unnamed[place] == field.key
        was_away = field.last_seen < tenant.stream.learned - 1
        field.last_seen = tenant.stream.learned
        if code > HIGHEST:
            level = record.level[number]
            switched = (level != field.previous_level) | (level < 0) | was_away
            field.switches += switched
            field.returns += switched & record.known[number]
            field.previous_level = level
            continue
        moved = (field.numbers > 0) & ((np.float32(value) != field.previous) | was_away)
        field.rises += moved & (value >= field.mean)
        field.falls += moved & (value <= field.mean)
        field.numbers += 1
        field.mean += (value - field.mean) / field.numbers
        field.previous = value
        field.binary &= (value == 0) | (value == 1)
        field.uncoded |= not (value >= LEAST_CODE and is_whole(value))
        field.clock = field.clock and could_be_unix_time(value)


@inner
def numbers_recur(field: Struct) -> bool:
    swing = min(field.rises, field.falls)
    steady = swing > LEAST_SWING * (field.rises + field.falls)
    return not field.clock and (steady or (field.binary and field.numbers > 0))


@inner
def is_whole(number: float) -> bool:
    """Whether a number is whole, and small enough to be remembered exactly."""
    return bool(abs(number) < 2**24 and number == np.rint(number))


@inner
def holds_codes(field: Struct) -> bool:
    """Whether its numbers name things: the expert lists them, or a few long whole ones keep coming back."""
    repeats = 0
    for knot in range(1, KNOTS):
        repeats += field.knots[knot] == field.knots[knot - 1]
    few = field.numbers >= 2 * KNOTS and repeats >= KNOTS // 4
    return bool(field.listed or (few and not (field.uncoded or field.suspect)))


@inner
def categories_recur(field: Struct) -> bool:
    return bool(field.returns > LEAST_RETURNS * field.switches)
