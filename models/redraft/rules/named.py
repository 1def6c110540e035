"""A rule given as a map from names to conditions. It fires if any of them does."""

from collections.abc import Mapping
from typing import Any

from redraft.errors import RedraftError
from redraft.rules.parser import parse
from redraft.rules.spelling import write_text
from redraft.rules.tree import any_of

MAX_RULES = 256  # each takes a bit of every remembered record
MAX_NAME = 128  # characters, since each prediction repeats the names that fired


def read_named(rules: Mapping[Any, Any]) -> dict[str, str]:
    """Check the names and conditions, and spell the conditions as Redraft prints them.

    >>> read_named({"large": "WHERE amount > 500.0", "retired": False})
    {'large': 'amount > 500', 'retired': 'false'}
    """
    if not 0 < len(rules) <= MAX_RULES:
        raise RedraftError(f"There are {len(rules):,} named rules, and there must be 1 to {MAX_RULES}.")
    return {name: _condition(name, text) for name, text in rules.items()}


def joined(rules: Mapping[str, str]) -> str:
    """The one rule that they make together."""
    return str(any_of(parse(text, stored=True) for text in rules.values()))


def _condition(name: Any, text: Any) -> str:
    which = f"The rule {write_text(str(name)[:MAX_NAME])}"
    is_text = isinstance(name, str) and name.encode(errors="replace").decode() == name
    if not (is_text and name.strip() and len(name) <= MAX_NAME):
        raise RedraftError(f"{which} needs a name of 1 to {MAX_NAME} characters of text.")
    if not isinstance(text, str | bool):
        raise RedraftError(f"{which} must be one condition, written as text.")
    try:
        return str(parse(str(text)))
    except RedraftError as error:
        raise RedraftError(f"{which}: {error}") from None
