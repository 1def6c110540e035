"""Stated times as milliseconds since 1970."""

from contextlib import suppress
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

import numpy as np

from redraft.compiled import Array
from redraftd.engine.formats.faults import Faults

LATEST = 253_402_300_800_000  # the year 10000
UNITS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
# In any one unit, the years 1973 to 5138 lie between two of these powers of ten.
_MAGNITUDES = np.array([1e11, 1e14, 1e17])
_SCALES = np.array(list(UNITS.values()))


def times_of(stated: list[Any], sent: list[int], unit: str | None, faults: Faults) -> Array:
    """A message that states no time, or 0, has the time at which it was sent."""
    times = np.fromiter(sent, np.int64, len(sent))
    if not any(stated):
        return times
    if str not in set(map(type, stated)):
        found = from_numbers(np.array(stated, np.float64), unit)
    elif (zoned := _from_zoned(stated)) is not None:
        found = zoned
    else:
        numbers, moments = np.array(list(map(_read, stated)), np.float64).T
        found = np.where(np.isnan(moments), from_numbers(numbers, unit), moments)
    for place in np.flatnonzero((found < 0) | (found >= LATEST)).tolist():
        reason = "is neither ISO 8601 nor a number, from 1970 to 9999"
        faults.refuse(place, "time", f"the time {str(stated[place])[:80]!r} {reason}")
    return np.where((found > 0) & (found < LATEST), found.round(), times).astype(np.int64)


def from_numbers(numbers: Array, unit: str | None) -> Array:
    """Counts since 1970 in one of UNITS, or else in the unit that their size suggests."""
    numbers = numbers.clip(-1, 1e30)
    scaled: Array = numbers * (UNITS[unit] if unit else _SCALES[_MAGNITUDES.searchsorted(numbers, "right")])
    return scaled


def _from_zoned(texts: list[Any]) -> Array | None:
    """All at once, if every one is ISO 8601 with a zone."""
    with suppress(TypeError, ValueError):
        moments = list(map(datetime.fromisoformat, texts))
        if all(map(attrgetter("tzinfo"), moments)):
            return np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments)) * 1000
    return None


def _read(time: Any) -> tuple[float | None, float | None]:
    """The time as a number in an unknown unit, or in milliseconds. It is negative if it is neither."""
    if not time or not isinstance(time, str):
        return time or None, None
    try:
        if len(time) > 8 and time.replace(".", "", 1).isdecimal():  # eight digits are a date
            return float(time), None
        moment = datetime.fromisoformat(time)
        return None, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000
    except ValueError:
        return None, -1
