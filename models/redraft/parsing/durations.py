"""Lengths of time, as configurations and rules write them."""

import re

from redraft.errors import RedraftError

UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


def milliseconds(duration: str) -> int:
    """The length of a duration such as "90s" or "30d".

    >>> milliseconds("1.5h")
    5400000
    """
    found = re.fullmatch(r"(\d{1,8}(?:\.\d+)?) ?(ms|s|m|h|d|w)", duration.strip())
    if not found:
        raise RedraftError(f"{duration!r} is not a duration. Write it like 90s, 15m, 12h, 30d or 2w.")
    return round(float(found[1]) * UNITS[found[2]])
