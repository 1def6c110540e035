"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class RedraftError(ValueError):
    """Bad input. The message names the cause and, where there is one, the fix."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about `name`, or nothing if no known name is close.

    >>> suggestion("amuont", ["amount", "country"])
    ' Did you mean "amount"?'
    """
    close = get_close_matches(name, list(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""
