"""What an event led to."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from redraft.compiled import Array
from redraftd.engine.events import Id
from redraftd.engine.group import Group, Judged
from redraftd.engine.tenants import Tenants


class Reject(NamedTuple):
    row: int
    cause: str  # one of a few words, for metrics
    reason: str


@dataclass
class Scored:
    """One group's steps, in order. One that `predicts` is a prediction; another that `counts`, an outcome."""

    tenants: Tenants
    group: Group
    steps: Array  # steps.STEP
    ids: list[Id]  # one per step
    verdicts: Array  # uint8 (steps, tenants.VERDICTS): as published with the record
    costs: Array  # float64 (steps, 2)
    judged: Judged | None  # one row per step, if any of them predicts


@dataclass
class Results:
    scored: list[Scored] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    revisions: list[dict[str, Any]] = field(default_factory=list)  # messages for the rules topic
    heard: bool = False  # it brought a label that could be used
