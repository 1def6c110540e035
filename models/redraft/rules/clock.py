"""The hour and the weekday of a time, in UTC or in a zone."""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from redraft.compiled import Array, inner
from redraft.parsing.times import DAY, MIDNIGHT, SECOND

HOUR = 3600 * SECOND
# A zone's offsets are known from 1900 until 2200, in seconds since 1970.
FIRST, LAST = -2_208_988_800, 7_258_118_400
_STRIDE = 3 * 86_400  # between looks at a zone; none has kept an offset for so short a time
_THURSDAY = 3  # 1 January 1970

OFFSET = np.dtype([("since", "i8"), ("ahead", "i8")])  # of UTC, both in microseconds


@lru_cache(64)
def offsets_of(name: str) -> list[tuple[int, int]]:
    """Each OFFSET that a zone has had or plans. `zoneinfo` does not list them, so they are searched for."""
    zone = ZoneInfo(name)

    def ahead(second: int) -> int:
        return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()) // timedelta(microseconds=1)

    found = [(FIRST * SECOND, ahead(FIRST))]
    for start in range(FIRST, LAST, _STRIDE):
        if (new := ahead(start + _STRIDE)) != found[-1][1]:
            change = start + bisect_left(range(start, start + _STRIDE), True, key=lambda at: ahead(at) == new)
            found.append((change * SECOND, new))
    return found


@inner
def in_zone(time: int, offsets: Array) -> int:
    """A time as clocks with these offsets show it, or less than MIDNIGHT if that is not known."""
    if not FIRST * SECOND <= time < LAST * SECOND:
        return MIDNIGHT - 1
    low, size = 0, len(offsets)
    while size > 1:
        half = size // 2
        low += half * (offsets[low + half].since <= time)
        size -= half
    return int(time + offsets[low].ahead)


@inner
def hour(time: int) -> float:
    """From 0 to 23. This and the next two take what `time_in` returns, and give NaN for no time."""
    if time < MIDNIGHT:
        return np.nan
    return float((time if time > MIDNIGHT + DAY else time - MIDNIGHT) % DAY // HOUR)


@inner
def weekday(time: int) -> float:
    """Monday is 0."""
    return float((time // DAY + _THURSDAY) % 7) if time > MIDNIGHT + DAY else np.nan


@inner
def seconds(later: int, earlier: int) -> float:
    return (later - earlier) / SECOND if are_alike(later, earlier) else np.nan


@inner
def are_alike(first: int, second: int) -> bool:
    """Whether both have a date, or both are times of day."""
    return min(first, second) >= MIDNIGHT and (first > MIDNIGHT + DAY) == (second > MIDNIGHT + DAY)
