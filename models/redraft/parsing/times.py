"""Times in text. `time_in` is the one parser. A time with no zone is UTC.

Rules compare microseconds since 1970. A record's own time is in milliseconds.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from redraft.compiled import Array, inner, int64, kernel, leaf, separate
from redraft.parsing.chars import chars_of, peek, place_of, trim, word_at, word_key
from redraft.parsing.numbers import decimal_in

SECOND = 10**6
DAY = 86_400 * SECOND
LATEST = 253_402_300_800_000  # the year 10000, in milliseconds
UNITS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
# In any one unit, the years 1973 to 5138 lie between two of these powers of ten.
LEAST_COUNT = 1e8
_MAGNITUDES = np.array([1e11, 1e14, 1e17])
_LEAST_DATE, _GREATEST_DATE = 19_000_000, 21_000_000  # as numbers, such as 20260301
_SCALES = np.array(list(UNITS.values()))

# Far below every date lie the times of day, counted from MIDNIGHT, and below those the reasons for no time.
MIDNIGHT = -(2**62)
NOT_A_TIME, DAY_OR_MONTH, NAMED_ZONE, IMPOSSIBLE, UNKNOWN_UNIT = range(MIDNIGHT - 5, MIDNIGHT)
CAUSES = {
    NOT_A_TIME: "is not a time. Write it like 2026-03-01 or 2026-03-01T09:30:00Z",
    DAY_OR_MONTH: "does not say which part is the day and which the month. Write the year first: 2026-03-01",
    NAMED_ZONE: "names its time zone, and such names are ambiguous. Give the offset, as in 09:30-05:00",
    IMPOSSIBLE: "is not in the calendar or on the clock",
    UNKNOWN_UNIT: "is too small for a time since 1970, and may count days or seconds. Send it as ISO 8601",
}

_MINUS, _PLUS, _SLASH, _DOT, _COMMA, _COLON, _SPACE, _UNDERSCORE, _BRACKET, _ZERO, _T, _W = b"-+/.,: _[0tW"
_SHORTEST, _LONGEST = len("9:30"), 80  # the latter fits a long date with a long zone
_WITH_SECONDS = len("093015")


def _keys(names: str) -> Array:
    """Each name in full, and then by its first three letters."""
    return np.array([word_key(name[:letters]) for letters in (None, 3) for name in names.split()])


_MONTHS = _keys("january february march april may june july august september october november december")
_WEEKDAYS = _keys("monday tuesday wednesday thursday friday saturday sunday")
_UTC, _HALVES = _keys("z utc gmt"), _keys("am pm")
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_TO_1970 = 719_162  # from 1 January of the year 1


def time_of(text: str) -> int:
    """As `time_in`.

    >>> time_of("1970/01/01 01:00:01 +01:00"), time_of("01/02/1970") == DAY_OR_MONTH
    (1000000, True)
    """
    return int(time_in(*chars_of(text)))


def write_time(moment: datetime) -> str:
    """How a record holds a time that came with a type: ISO 8601, in UTC if it has a zone."""
    is_zoned = moment.utcoffset() is not None
    naive = moment.astimezone(UTC).replace(tzinfo=None) if is_zoned else moment
    return datetime.isoformat(naive) + "Z" * is_zoned


def from_texts(texts: Iterable[str], pattern: str | None = None) -> NDArray[np.float64]:
    """Dates or times as milliseconds, perhaps in a `strptime` pattern. Raises ValueError with the cause.

    >>> from_texts(["1970-01-01T01:00:01+01:00", "1970-01-02"]).tolist()
    [1000.0, 86400000.0]
    """
    texts = [write_time(datetime.strptime(text, pattern)) for text in texts] if pattern else list(texts)
    times = _times_in(chars_of("".join(texts))[0], np.fromiter(map(len, texts), np.int64, len(texts)))
    for place in np.flatnonzero(times < MIDNIGHT + DAY + 1)[:1]:
        raise ValueError(f"{texts[place][:80]!r} {CAUSES.get(times[place], CAUSES[NOT_A_TIME])}")
    return times / 1000


@kernel
def _times_in(chars: Array, lengths: Array) -> Array:
    """`lengths` count characters. A time is ASCII, so all is right up to the first text that is no time."""
    times, at = np.empty(len(lengths), np.int64), 0
    for place in range(len(lengths)):
        end = at + lengths[place]
        number = decimal_in(chars, at, end) if end - at == 8 else np.nan  # eight digits are a date
        times[place], at = time_in(chars, at, end) if np.isnan(number) else time_of_count(number), end
    return times


def from_numbers(numbers: NDArray[np.float64], unit: str | None) -> NDArray[np.float64]:
    """Counts since 1970 as milliseconds, in one of UNITS, or else in the unit that their size suggests.

    Without a unit, a number that spells a date is that date.

    >>> from_numbers(np.array([19700102.0, 19700132.0]), None).tolist()
    [86400000.0, 19700132000.0]
    """
    numbers = numbers.clip(-1, 1e30)
    scaled: NDArray[np.float64] = numbers * (
        UNITS[unit] if unit else _SCALES[_MAGNITUDES.searchsorted(numbers, "right")]
    )
    spelt = np.flatnonzero(
        (numbers > _LEAST_DATE) & (numbers < _GREATEST_DATE) & (numbers == numbers.round())
    )
    if len(spelt) and not unit:
        dates = _times_in(numbers[spelt].astype(np.int64).astype("S8").view(np.uint8), np.full(len(spelt), 8))
        scaled[spelt] = np.where(dates > MIDNIGHT, dates / 1000, scaled[spelt])
    return scaled


@leaf
def time_of_count(number: float) -> int:
    """What a number means beside a time: a date such as 20260301, or a count since 1970."""
    if _LEAST_DATE < number < _GREATEST_DATE and number == np.floor(number):
        return _compact_date(int64(number))
    if not LEAST_COUNT <= abs(number) < 1e20:
        return NOT_A_TIME if np.isnan(number) else UNKNOWN_UNIT
    unit = 0
    while unit < len(_MAGNITUDES) and abs(number) >= _MAGNITUDES[unit]:
        unit += 1
    return int64(np.rint(number * (1000 * _SCALES[unit])))


@separate
def time_in(chars: Array, at: int, end: int) -> int:
    """Microseconds since 1970, MIDNIGHT plus those of a bare time of day, or one of CAUSES."""
    at, end = trim(chars, at, end)
    if not _SHORTEST <= end - at <= _LONGEST:
        return NOT_A_TIME
    _, digits, after = _whole(chars, at, end)
    if 1 <= digits <= 2 and peek(chars, after, end) == _COLON:
        clock, at = _clock(chars, at, end)
        return MIDNIGHT + clock if clock >= 0 and at == end else NOT_A_TIME
    date, at = _date(chars, at, end)
    if date == NOT_A_TIME or at == end:
        return NOT_A_TIME if digits == 8 else date  # eight digits alone are a number
    at += peek(chars, at, end) == _COMMA
    mark = peek(chars, at, end)
    if mark | 32 != _T and mark not in (_SPACE, _UNDERSCORE, _COLON):
        return NOT_A_TIME
    clock, at = _clock(chars, at + 1, end)
    offset = _offset(chars, at, end)
    if clock == NOT_A_TIME or offset == NOT_A_TIME:
        return NOT_A_TIME
    worst = min(date, clock, offset)
    return worst if worst < MIDNIGHT else date + clock - offset


@inner
def _whole(chars: Array, at: int, end: int) -> tuple[int, int, int]:
    """The value of a run of digits (or of its first nine), their number, and where it ends."""
    value = count = 0
    while _ZERO <= peek(chars, at + count, end) <= _ZERO + 9:
        value = value * 10 + peek(chars, at + count, end) - _ZERO if count < 9 else value
        count += 1
    return value, count, at + count


@inner
def _date(chars: Array, at: int, end: int) -> tuple[int, int]:
    """The start of the day, or one of CAUSES, and where the date ends."""
    first, digits, after = _whole(chars, at, end)
    mark = peek(chars, after, end)
    if digits == 8:
        date = _compact_date(first)
        return date if date > MIDNIGHT else NOT_A_TIME, after
    if digits == 4 and peek(chars, after + (mark == _MINUS), end) == _W:
        return _week_date(chars, first, after + (mark == _MINUS) + 1, end)
    second, second_digits, after = _whole(chars, after + 1, end)
    if not (digits and second_digits):
        return _worded_date(chars, at, end)
    if not (_MINUS <= mark <= _SLASH and peek(chars, after, end) == mark and second_digits <= 2):
        return NOT_A_TIME, at
    third, third_digits, after = _whole(chars, after + 1, end)
    # With dots, 2026.1.5 and 1.2.26 are more likely versions.
    if digits == 4 and 1 <= third_digits <= 2 and (mark != _DOT or second_digits == third_digits == 2):
        return _midnight(first, second, third), after
    has_year = third_digits == 4 or (third_digits == 2 and mark != _DOT)
    could_be = digits <= 2 and has_year and 1 <= min(first, second) <= 12 and max(first, second) <= 31
    return DAY_OR_MONTH if could_be else NOT_A_TIME, after


@inner
def _worded_date(chars: Array, at: int, end: int) -> tuple[int, int]:
    """Such as "Sun, 1 Mar 2026", "01-MAR-2026" or "March 1, 2026"."""
    word, after = word_at(chars, at, end)
    if place_of(word, _WEEKDAYS) >= 0:
        at = _after_gap(chars, after, end)
    day, digits, at = _whole(chars, at, end)
    word, at = word_at(chars, _after_gap(chars, at, end), end)
    month = place_of(word, _MONTHS)
    if month < 0:
        return NOT_A_TIME, at
    if not digits:
        day, digits, at = _whole(chars, _after_gap(chars, at, end), end)
    year, year_digits, at = _whole(chars, _after_gap(chars, at, end), end)
    return _midnight(year, month % 12 + 1, day) if 1 <= digits <= 2 and year_digits == 4 else NOT_A_TIME, at


@inner
def _after_gap(chars: Array, at: int, end: int) -> int:
    while peek(chars, at, end) == _SPACE or _COMMA <= peek(chars, at, end) <= _SLASH:  # , - . /
        at += 1
    return at


@inner
def _week_date(chars: Array, year: int, at: int, end: int) -> tuple[int, int]:
    """ISO 8601's 2026-W09-7. The first week is the one with 4 January in it."""
    week, digits, at = _whole(chars, at, end)
    day = 1
    if digits == 3:
        week, day = week // 10, week % 10
    elif peek(chars, at, end) == _MINUS:
        day, _, at = _whole(chars, at + 1, end)
    if not (year and 2 <= digits <= 3 and 1 <= week <= 53 and 1 <= day <= 7):
        return NOT_A_TIME, at
    fourth = _midnight(year, 1, 4) // DAY
    return (fourth - (fourth + 3) % 7 + 7 * (week - 1) + day - 1) * DAY, at  # 1970 began on a Thursday


@inner
def _compact_date(digits: int) -> int:
    return _midnight(digits // 10_000, digits // 100 % 100, digits % 100)


@inner
def _midnight(year: int, month: int, day: int) -> int:
    if not (year >= 1 and 1 <= month <= 12):
        return IMPOSSIBLE
    leap = int(year % 4 == 0 and (year % 100 != 0 or year % 400 == 0))
    if not 1 <= day <= _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + leap * (month == 2):
        return IMPOSSIBLE
    past = year - 1
    days = 365 * past + past // 4 - past // 100 + past // 400 + _DAYS_BEFORE[month - 1] + leap * (month > 2)
    return int64(days + day - 1 - _DAYS_TO_1970) * DAY


@inner
def _sexagesimal(chars: Array, at: int, end: int) -> tuple[int, int]:
    """The seconds in 9, 9:30, 09:30:15, 0930 or 093015, or one of CAUSES, and where it ends."""
    value, digits, at = _whole(chars, at, end)
    parts = (digits + 1) // 2
    if not (1 <= digits <= 2 or digits == 4 or digits == 6):
        return NOT_A_TIME, at
    while digits <= 2 and parts < 3 and peek(chars, at, end) == _COLON:
        part, digits, at = _whole(chars, at + 1, end)
        if digits != 2:
            return NOT_A_TIME, at
        value, parts = value * 100 + part, parts + 1
    value *= 10_000 if parts == 1 else 100 if parts == 2 else 1
    minutes, seconds = value // 100 % 100, value % 100
    total = value // 10_000 * 3600 + minutes * 60 + seconds
    return total if minutes < 60 and seconds <= 60 and total * SECOND <= DAY else IMPOSSIBLE, at


@inner
def _clock(chars: Array, at: int, end: int) -> tuple[int, int]:
    """Microseconds since midnight, or one of CAUSES, and where the time of day ends."""
    seconds, after = _sexagesimal(chars, at, end)
    has_seconds, at, fraction = after - at >= _WITH_SECONDS, after, 0
    if has_seconds and (peek(chars, at, end) == _DOT or peek(chars, at, end) == _COMMA):
        fraction, digits, at = _whole(chars, at + 1, end)
        fraction = fraction * 10 ** max(9 - digits, 0) // 1000
    word, after = word_at(chars, at + (peek(chars, at, end) == _SPACE), end)
    half = place_of(word, _HALVES)
    if half >= 0 and seconds >= 0:
        seconds, at = seconds % 43_200 + 43_200 * half if seconds < 46_800 else IMPOSSIBLE, after
    return seconds if seconds < 0 else seconds * SECOND + fraction, at


@inner
def _offset(chars: Array, at: int, end: int) -> int:
    """How far the rest of the text is ahead of UTC, in microseconds, or one of CAUSES."""
    word, at = word_at(chars, at + (peek(chars, at, end) == _SPACE), end)
    if (word and place_of(word, _UTC) < 0) or (not word and peek(chars, at, end) == _BRACKET):
        return NAMED_ZONE
    sign, seconds = peek(chars, at, end), 0
    if sign == _PLUS or sign == _MINUS:  # noqa: SIM109 - a tuple is slower in a kernel
        seconds, at = _sexagesimal(chars, at + 1, end)
        if peek(chars, at, end) == _SPACE:  # Go adds the zone's name, and Java adds it in brackets
            _, at = word_at(chars, at + 1, end)
    if seconds < 0 or not (at == end or peek(chars, at, end) == _BRACKET):
        return NOT_A_TIME
    return seconds * SECOND * (-1 if sign == _MINUS else 1)
