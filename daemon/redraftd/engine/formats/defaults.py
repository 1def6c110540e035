"""A label that is only its field's default says "not yet", whatever it would mean if somebody had set it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress, repeat
from operator import eq
from typing import Any, Protocol

from redraftd.config.input import Path
from redraftd.engine.formats.paths import MISSING


class Described(Protocol):
    """A message's schema."""

    def default_at(self, path: Path) -> Any:
        """What that field holds if nobody sets it, or None if it is then missing."""


def at_default(
    labels: list[Any],
    schemas: list[Described | None],
    path: Path,
    may_be_default: Callable[[Any], bool] | None,
) -> list[int]:
    """The places of such labels. `may_be_default` judges those of messages with no schema."""
    found: list[int] = []
    for schema, places in _by_schema(schemas):
        own = labels if len(places) == len(labels) else [labels[place] for place in places]
        if schema is None and may_be_default:
            suspect = set(filter(may_be_default, set(own) - set(MISSING)))
            found += compress(places, map(suspect.__contains__, own))
        elif schema is not None and (default := schema.default_at(path)) is not None:
            found += compress(places, map(eq, own, repeat(default)))
    return found


def _by_schema(schemas: list[Described | None]) -> list[tuple[Described | None, Sequence[int]]]:
    if schemas and schemas.count(schemas[0]) == len(schemas):
        return [(schemas[0], range(len(schemas)))]
    groups = defaultdict(list)
    for place, schema in enumerate(schemas):
        groups[id(schema)].append(place)
    return [(schemas[places[0]], places) for places in groups.values()]
