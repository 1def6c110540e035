"""The `labels` section: how long records wait for labels, and what is assumed if none comes."""

import re
from typing import Annotated

import msgspec

from redraft.errors import RedraftError
from redraftd.config.section import Section

_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


def milliseconds(duration: str) -> int:
    """The length of a duration such as "90s" or "30d".

    >>> milliseconds("1.5h")
    5400000
    """
    found = re.fullmatch(r"(\d{1,8}(?:\.\d+)?) ?(ms|s|m|h|d|w)", duration.strip())
    if not found:
        raise RedraftError(f"{duration!r} is not a duration. Write it like 90s, 15m, 12h, 30d or 2w.")
    return round(float(found[1]) * _UNITS[found[2]])


class Labels(Section):
    wait: str = "30d"
    assume: bool | None = None  # the label of a record that waited in vain
    silence: str = "1d"  # nothing is assumed once no label has come for this long
    remember: Annotated[int, msgspec.Meta(ge=1, le=100_000_000)] = 50_000  # settled records per tenant

    def __post_init__(self) -> None:
        milliseconds(self.wait), milliseconds(self.silence)
