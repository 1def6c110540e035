"""Logical types: the dates, times and decimals that Avro, Protobuf and Connect send as numbers or bytes.

Each becomes a value that msgspec writes as ISO 8601 text or as a number.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any

from redraft.parsing.decimals import as_printed
from redraftd.engine.formats.faults import Refusal

Convert = Callable[[Any], Any]
MAX_BYTES, MAX_SCALE = 64, 150
MILLIS, MICROS, NANOS = 10**3, 10**6, 10**9  # in a second
DAY = 86_400  # seconds
_EPOCH, _EPOCH_IN_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)


def decimal(unscaled: bytes, scale: int) -> int | float:
    """The nearest double, or a whole number exactly, since it may be an id.

    >>> decimal(bytes([0x01, 0x64, 0x72]), 2)
    912.5
    """
    if len(unscaled) > MAX_BYTES or abs(scale) > MAX_SCALE:
        raise Refusal("limit", f"a decimal has more than {MAX_BYTES} bytes, or a scale beyond {MAX_SCALE}")
    digits, power = int.from_bytes(unscaled, signed=True), int(10 ** abs(scale))
    if scale <= 0:
        return digits * power
    return digits / power if digits % power else digits // power


def single(number: float) -> float:
    """A 32-bit float as it prints."""
    return float(as_printed(number))


def local(per_second: int, count: int, epoch: datetime = _EPOCH) -> datetime:
    """To the microsecond. A time beyond the calendar, such as PostgreSQL's infinity, is its nearest end."""
    try:
        return epoch + timedelta(0, 0, count * MICROS // per_second)
    except OverflowError:
        return (datetime.max if count > 0 else datetime.min).replace(tzinfo=epoch.tzinfo)


def instant(per_second: int, count: int) -> datetime:
    return local(per_second, count, _EPOCH_IN_UTC)


def day(days: int) -> date:
    return local(1, days * DAY).date()


def clock(per_second: int, count: int) -> time | None:
    """24:00, which PostgreSQL allows, is the day's last moment. Anything later is missing."""
    if count == DAY * per_second:
        return time.max
    return local(per_second, count).time() if 0 <= count < DAY * per_second else None


_UNITS = {"millis": MILLIS, "micros": MICROS, "nanos": NANOS}
_PREFIXES = {"": MILLIS, "Micro": MICROS, "Nano": NANOS}
# What a whole number stands for, by the name of its type in Avro, in Connect or in Debezium.
COUNTS: dict[str, Convert] = {
    "date": day,
    **{f"time-{unit}": partial(clock, size) for unit, size in _UNITS.items()},
    **{f"timestamp-{unit}": partial(instant, size) for unit, size in _UNITS.items()},
    **{f"local-timestamp-{unit}": partial(local, size) for unit, size in _UNITS.items()},
    "org.apache.kafka.connect.data.Date": day,
    "org.apache.kafka.connect.data.Time": partial(clock, MILLIS),
    "org.apache.kafka.connect.data.Timestamp": partial(instant, MILLIS),
    "io.debezium.time.Date": day,
    **{f"io.debezium.time.{prefix}Time": partial(clock, size) for prefix, size in _PREFIXES.items()},
    **{f"io.debezium.time.{prefix}Timestamp": partial(local, size) for prefix, size in _PREFIXES.items()},
    "io.debezium.time.MicroDuration": lambda count: count / MICROS,
    "io.debezium.time.NanoDuration": lambda count: count / NANOS,
}
VARIABLE_DECIMAL, ZONED = "io.debezium.data.VariableScaleDecimal", "io.debezium.time.ZonedTimestamp"
_ENDS = {"infinity": datetime.max.replace(tzinfo=UTC), "-infinity": datetime.min.replace(tzinfo=UTC)}


def zoned(text: str) -> datetime | str:
    return _ENDS.get(text, text)
