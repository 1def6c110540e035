"""Sharing a worker's memory among its tenants: only those that hold the most give any up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from redraft.compiled import Array
from redraftd.config.file import Limits
from redraftd.engine.engine import Engine
from redraftd.engine.ledger import ENTRY
from redraftd.engine.tenants import SETTLED, WAITING

PLENTY = 2**31 - 1
GRACE = 600_000


class Allowance(NamedTuple):
    """The most that any one tenant may hold."""

    waiting: int = PLENTY
    settled: int = PLENTY
    early: int = PLENTY


def waiting_bytes(engine: Engine) -> int:
    return engine.shelf.live_bytes() + ENTRY.itemsize * int(engine.tenants.used["queued"][:, WAITING].sum())


def allowance(engines: Sequence[Engine], limits: Limits) -> Allowance:
    if not engines:
        return Allowance()
    queued = np.concatenate([engine.tenants.used["queued"] for engine in engines])
    share = limits.waiting_bytes / max(sum(map(waiting_bytes, engines)), 1)
    return Allowance(
        _level(queued[:, WAITING], int(queued[:, WAITING].sum() * share)),
        _level(queued[:, SETTLED], limits.remembered),
        _level(np.concatenate([engine.tenants.used["early"] for engine in engines]), limits.early_labels),
    )


class Room:
    """A worker's allowance. What it takes over may pass the limit for a while, as in a node drain."""

    def __init__(self, limits: Limits) -> None:
        self._limits = self._stretched = limits
        self._tasks = self._until = 0

    def allowance(self, engines: Sequence[Engine], now: int) -> Allowance:
        if len(engines) > self._tasks:
            held, limit = sum(map(waiting_bytes, engines)), self._limits.waiting_bytes
            stretched = min(max(held + held // 10, limit), 2 * limit)
            self._stretched = replace(self._limits, waiting_bytes=stretched)
            self._until = now + GRACE
        self._tasks = len(engines)
        return allowance(engines, self._stretched if now < self._until else self._limits)


def _level(held: Array, total: int) -> int:
    """The highest cap on each holding that brings their sum within `total`.

    >>> _level(np.array([1, 50, 9]), 15)
    7
    """
    if held.sum() <= total:
        return PLENTY
    held = np.sort(held).astype(np.int64)
    below = np.cumsum(held) - held
    return int(((total - below) // np.arange(len(held), 0, -1)).max())
