"""Writing dates and times inside a kernel, just as msgspec writes those of `logical`."""

from datetime import date

from redraft.compiled import Array, inner
from redraftd.engine.formats.binary.json_writing import write_byte, write_padded
from redraftd.engine.formats.logical import DAY, MICROS

_QUOTE, _DASH, _T, _COLON, _DOT, _Z = b'"-T:.Z'
_FIRST, _LAST = ((end - date(1970, 1, 1)).days for end in (date.min, date.max))
_MARCH = (
    306  # days from 1 March of the year 0 to the first day. A year that starts in March ends in its leap day.
)
_FOUR_YEARS, _FOUR_CENTURIES = 1461, 146_097  # days


@inner
def write_date(out: Array, to: int, days: int) -> int:
    """Days since 1970. One beyond the calendar is its nearest end."""
    return write_byte(out, _write_day(out, write_byte(out, to, _QUOTE), days), _QUOTE)


@inner
def write_time(out: Array, to: int, count: int, per_second: int, is_utc: bool) -> int:
    """A count since 1970, to the microsecond. One beyond the calendar is its nearest end."""
    seconds, micros = count // per_second, count % per_second * MICROS // per_second
    if seconds < _FIRST * DAY:
        seconds, micros = _FIRST * DAY, 0
    elif seconds >= (_LAST + 1) * DAY:
        seconds, micros = (_LAST + 1) * DAY - 1, MICROS - 1
    to, clock = _write_day(out, write_byte(out, to, _QUOTE), seconds // DAY), seconds % DAY
    to = write_padded(out, write_byte(out, to, _T), clock // 3600, 2)
    to = write_padded(out, write_byte(out, to, _COLON), clock // 60 % 60, 2)
    to = write_padded(out, write_byte(out, to, _COLON), clock % 60, 2)
    if micros:
        to = write_padded(out, write_byte(out, to, _DOT), micros, 6)
    return write_byte(out, write_byte(out, to, _Z) if is_utc else to, _QUOTE)


@inner
def _write_day(out: Array, to: int, days: int) -> int:
    # In quarters of a day, every century has one length, and so has every year within it.
    quarters = 4 * (min(max(days, _FIRST), _LAST) - _FIRST + _MARCH) + 3
    century, quarters = quarters // _FOUR_CENTURIES, quarters % _FOUR_CENTURIES | 3
    year, day = 100 * century + quarters // _FOUR_YEARS, quarters % _FOUR_YEARS // 4
    fifths = 5 * day + 2  # from March on, five months have 153 days
    month = fifths // 153 + 2  # counted from 0, and on into the next year
    to = write_padded(out, to, year + month // 12, 4)
    to = write_padded(out, write_byte(out, to, _DASH), month % 12 + 1, 2)
    return write_padded(out, write_byte(out, to, _DASH), fifths % 153 // 5 + 1, 2)
