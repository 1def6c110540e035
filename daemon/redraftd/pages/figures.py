"""Numbers and times, as a page spells them."""

from datetime import UTC, datetime

UNKNOWN = "–"


def number(value: float | None) -> str:
    """With no more digits than a reader compares.

    >>> [number(value) for value in (1234.56, 12.34, 0.126, 3.0, -2.5, -0.001)]
    ['1,235', '12.3', '0.13', '3', '−2.5', '0']
    """
    if value is None:
        return UNKNOWN
    size = abs(value)
    digits = f"{size:,.0f}" if size >= 100 else f"{round(size, 1 if size >= 1 else 2):g}"
    return "−" * (value < 0 and digits != "0") + digits


def signed(value: float | None) -> str:
    text = number(value)
    return "+" * (text != "0" and text[0].isdigit()) + text


def share(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.1%}"


def when(time: int) -> str:
    """
    >>> when(86_400_500)
    '2 Jan 1970, 00:00 UTC'
    """
    try:
        moment = datetime.fromtimestamp(time / 1000, UTC)
    except (OverflowError, OSError, ValueError):  # a record may state any time
        return UNKNOWN
    return f"{moment.day} {moment:%b %Y, %H:%M} UTC"
