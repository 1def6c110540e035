"""Everything that can change an engine. Times are milliseconds since 1970."""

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
    unique_ids: bool = False  # a known id is the same record, even with other values


class Labels(Event, kw_only=True):
    """Labels that come apart from their records. With none in it, it says that the label feed is alive."""

    now: int
    tenants: list[str]
    ids: list[Id]
    times: np.ndarray
    labels: list[Label | None]
    acted: np.ndarray


class Tick(Event, kw_only=True):
    """Takes tenants' oldest records out of the queues. `Expiry.due` makes it from the clock."""

    now: int
    tenants: np.ndarray  # int64, as are the next four, which count for each of these tenants
    mature: np.ndarray  # have waited long enough
    overflowing: np.ndarray  # must make room
    forgotten: np.ndarray  # were settled, and must make room
    unmatched: np.ndarray  # early labels to give up


class Configure(Event, kw_only=True):
    default: Setup
    overrides: dict[str, Setup]
    labels: LabelSettings
    max_tenants: int
    restart: bool  # whether a changed main model replaces one that has learned
    now: int = 0


class Strays(Event, kw_only=True):
    """A change to the labels that name no tenant and are still looking for one."""

    added: list["Stray"] = []
    found: list[str] = []
    unmatched: list[str] = []


class Stray(msgspec.Struct, array_like=True):
    id: str
    read_at: int
    message: Messages  # just the one
