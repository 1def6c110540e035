"""Everything that can change a task, as its journal holds it. Times are milliseconds since 1970."""

import msgspec
import numpy as np

from redraft.features.rows import Rows
from redraftd.config.labels import Labels as LabelSettings
from redraftd.config.model import Setup
from redraftd.engine.messages import Messages

Id = str | int
Label = bool | int | float | str


class Event(msgspec.Struct, tag=True, kw_only=True):
    pass


class Instances(Event, kw_only=True):
    now: int  # the clock when they were read
    tenants: list[str]
    ids: list[Id | None]
    times: np.ndarray  # int64
    labels: list[Label | None]
    acted: np.ndarray  # bool: the record was blocked or otherwise acted on, so its outcome cannot be seen
    rows: Rows
    timed: np.ndarray | None = None  # bool: the message stated its time; None if none did
    unique_ids: bool = False  # a known id is the same record, even with other values


class Labels(Event, kw_only=True):
    """Labels that come apart from their records. With none in it, it says that the label feed is alive."""

    now: int
    tenants: list[str]
    ids: list[Id]
    times: np.ndarray
    labels: list[Label | None]
    acted: np.ndarray
    timed: np.ndarray | None = None

    @staticmethod
    def none(now: int) -> "Labels":
        return Labels(
            now=now, tenants=[], ids=[], times=np.zeros(0, np.int64), labels=[], acted=np.zeros(0, bool)
        )


class Tick(Event, kw_only=True):
    """Takes tenants' oldest records out of the queues. `Expiry.due` makes it from the clock."""

    now: int
    tenants: np.ndarray  # int64, as are the next four, which count for each of these tenants
    mature: np.ndarray  # have waited long enough
    overflowing: np.ndarray  # are too many, so a smaller sample is kept
    forgotten: np.ndarray  # were settled, and must make room
    unmatched: np.ndarray  # early labels to give up
    history_bytes: int | None = None  # to which the task's history must come down


class Configure(Event, kw_only=True):
    default: Setup
    overrides: dict[str, Setup]
    labels: LabelSettings
    max_tenants: int
    restart: bool  # whether a changed main model replaces one that has learned
    now: int = 0
    # Set only in a migrated journal, which must replay as it ran: each label is learned as it comes, the last
    # one stands, nothing is inferred or guarded, and the oldest records overflow.
    on_arrival: bool = False
    times: tuple[str, ...] = ()  # as `Config.unread_times`


class SetAside(Event, kw_only=True):
    """A model raised an error, and is not run until a command replaces it or tries it again."""

    tenant: str
    model: str
    reason: str
    saved: bytes  # empty if it could not be saved


class Paused(Event, kw_only=True):
    """Tenants stop learning for lack of memory, or go on again."""

    tenants: np.ndarray  # int64
    paused: bool


class HeldLabel(msgspec.Struct):
    id: str
    read_at: int
    message: Messages  # just the one


class TenantlessLabels(Event, kw_only=True):
    """A change to the labels that name no tenant and are still looking for one."""

    added: list[HeldLabel] = []
    found: list[str] = []  # ids, as are the next
    unmatched: list[str] = []
