"""`redraft tail`."""

import os
import sys
from base64 import b64encode
from contextlib import suppress
from itertools import chain, islice
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from redraft.rules.spelling import visible
from redraftd.cli.moments import parse_moment
from redraftd.cli.orders import ConfigFile, Flag
from redraftd.cli.rule.shared import to_json
from redraftd.config import load
from redraftd.kafka import browse

Topic = Literal["predictions", "outcomes", "mistakes", "rules", "dead-letters", "control"]


def tail(
    topic: Topic = "predictions",
    /,
    *,
    config: ConfigFile = None,
    tenant: str | None = None,
    since: str | None = None,
    from_start: Flag = False,
    follow: bool = True,
    limit: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
) -> None:
    """Print a topic's committed messages as JSON Lines, from now on.

    Parameters
    ----------
    topic
        Which of the deployment's topics.
    tenant
        Only messages with this key.
    since
        Start at a time, such as 2026-03-01T09:00Z, or an age, such as 15m.
    from_start
        Start at the oldest message.
    follow
        Wait for more. With --no-follow, print what is there and stop.
    limit
        Stop after this many.
    """
    start = None if since is None else parse_moment(since)
    key = None if tenant is None else os.fsencode(tenant)
    with suppress(KeyboardInterrupt, BrokenPipeError), browse.reader(load(config), topic) as reader:
        ends = reader.ends()
        starts = reader.starts(start) if from_start or since or not follow else ends
        records = chain.from_iterable(map(_flushed, reader.batches(starts, None if follow else ends)))
        for record in islice((record for record in records if key in (None, record.key)), limit):
            print(_line(record, topic))


def _flushed(batch: list[Any]) -> Any:
    yield from batch
    sys.stdout.flush()


def _line(record: Any, topic: Topic) -> str:
    if topic == "dead-letters":
        headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        return to_json(headers | _field("key", record.key) | _field("value", record.value))
    if record.value is None:
        return to_json(_field("tenant", record.key) | {"deleted": True})
    return visible(" ".join(record.value.decode(errors="replace").split("\n")))


def _field(name: str, data: bytes | None) -> dict[str, str | None]:
    try:
        return {name: None if data is None else data.decode()}
    except UnicodeError:
        return {f"{name}_base64": b64encode(data or b"").decode()}
