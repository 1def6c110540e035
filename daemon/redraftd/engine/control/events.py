"""What commands leave in the journal. A refused command leaves nothing."""

from redraftd.engine.control.checkpoints import Checkpoint
from redraftd.engine.control.commands import AnyTenantCommand, Part
from redraftd.engine.control.spans import Span
from redraftd.engine.events import Event


class CommandApplied(Event, kw_only=True):
    now: int
    command: AnyTenantCommand
    # Of a rollback. It is journalled whole, since other limits at a replay may keep other checkpoints.
    target: Checkpoint | None = None
    keeps_numbering: bool = False  # of revisions. An earlier release's new model began again at 1.


class Checkpointed(Event, kw_only=True):
    now: int
    tenants: list[int]


class Uploaded(Event, kw_only=True):
    now: int
    part: Part


class UploadsEnded(Event, kw_only=True):
    uploads: list[tuple[str, str]]


class Replayed(Event, kw_only=True):
    log: str
    spans: list[Span]


class Purge(Event):
    """A tenant was deleted somewhere, and this task's journal may hold values that passed through it."""


ControlEvent = CommandApplied | Checkpointed | Uploaded | UploadsEnded | Replayed | Purge
