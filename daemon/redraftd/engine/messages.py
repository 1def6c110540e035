"""What a task reads and writes, as bytes."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

Source = Literal["instances", "labels", "control", "inbox"]
Sink = Literal["predictions", "outcomes", "mistakes", "rules", "dead-letters"]
Headers = list[tuple[str, bytes]]


class Messages(msgspec.Struct, array_like=True):
    """Consecutive messages of one partition, as columns."""

    source: Source
    topic: str
    partition: int
    offsets: list[int]
    times: list[int]  # milliseconds since 1970
    keys: list[bytes | None]
    values: list[bytes | None]


@dataclass
class Outgoing:
    """Messages for one topic, in order. The key is the tenant, but a dead letter keeps its own."""

    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    headers: list[Headers] = field(default_factory=list)  # empty, or one list per message


@dataclass
class Commit:
    """Everything that must be written together with the next offsets."""

    outputs: dict[Sink, Outgoing]
    forwards: dict[int, list[bytes]]  # for other tasks' inboxes, in order
    journal: bytes  # what `Task.replay` needs to repeat this change of state; empty if there was none
