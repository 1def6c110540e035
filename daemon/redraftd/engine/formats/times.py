"""Stated times as milliseconds since 1970."""

from contextlib import suppress
from itertools import repeat
from operator import contains
from typing import Any

import numpy as np

from redraft.compiled import Array
from redraft.parsing.times import LATEST, from_numbers, from_texts
from redraftd.engine.formats.faults import Faults


def times_of(stated: list[Any], sent: list[int], unit: str | None, faults: Faults) -> Array:
    """A message that states no time, or 0, has the time at which it was sent."""
    times = np.fromiter(sent, np.int64, len(sent))
    if not any(stated):
        return times
    found = _stated(stated, unit)
    for place in np.flatnonzero((found < 0) | (found >= LATEST)).tolist():
        reason = "is neither ISO 8601 nor a number, from 1970 to 9999"
        faults.refuse(place, "time", f"the time {str(stated[place])[:80]!r} {reason}")
    return np.where((found > 0) & (found < LATEST), found.round(), times).astype(np.int64)


def _stated(stated: list[Any], unit: str | None) -> Array:
    if str not in set(map(type, stated)):
        return from_numbers(np.array(stated, np.float64), unit)
    with suppress(TypeError, ValueError):  # the usual batch is all ISO 8601, and no text could be a number
        if all(map(contains, stated, repeat(":"))):
            return from_texts(stated)
    numbers, moments = np.array(list(map(_read, stated)), np.float64).T
    return np.where(np.isnan(moments), from_numbers(numbers, unit), moments)


def _read(time: Any) -> tuple[float | None, float | None]:
    """The time as a number in an unknown unit, or in milliseconds. It is negative if it is neither."""
    if not time or not isinstance(time, str):
        return time or None, None
    try:
        if len(time) > 8 and time.replace(".", "", 1).isdecimal():  # eight digits are a date
            return float(time), None
        return None, from_texts([time])[0]
    except ValueError:
        return None, -1
