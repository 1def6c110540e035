"""Sharing a worker's memory among its tenants: only those that hold the most give any up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from redraft.history.store import TRIMMED
from redraftd.config.limits import Limits
from redraftd.engine.join.label_join import LabelJoin
from redraftd.engine.join.pending import GAPS
from redraftd.engine.join.record_index import ENTRY
from redraftd.engine.memory import Share
from redraftd.engine.tenants.table import SETTLED, WAITING, Counts

UNLIMITED = 2**31 - 1
GRACE = 600_000  # about as long as a pod takes to be placed again


class Quota(NamedTuple):
    """The most that any one tenant may hold."""

    waiting: int = UNLIMITED
    settled: int = UNLIMITED
    early: int = UNLIMITED
    history: float = 1.0  # the share of its history's bytes that each task may keep


def waiting_bytes(join: LabelJoin) -> int:
    """With the gaps that the pages may have before they are repacked."""
    pages = int(join.features.live_bytes() / (1 - GAPS))
    entry = ENTRY.itemsize + join.index.fired.shape[1]
    return pages + entry * int(join.tenants.used["queued"][:, WAITING].sum())


def quota(joins: Sequence[LabelJoin], limits: Limits) -> Quota:
    if not joins:
        return Quota()
    budget = limits.budget
    queued = np.concatenate([join.tenants.used["queued"] for join in joins])
    history = sum(join.history.size for join in joins)
    room = budget.waiting_bytes - (0 if limits.waiting_bytes else min(history, budget.waiting_bytes // 2))
    share = room / max(sum(map(waiting_bytes, joins)), 1)
    return Quota(
        _level(queued[:, WAITING], int(queued[:, WAITING].sum() * share)),
        _level(queued[:, SETTLED], budget.remembered),
        _level(np.concatenate([join.tenants.used["early"] for join in joins]), budget.early_labels),
        TRIMMED * budget.history / history if history > budget.history else 1.0,
    )


class WorkerQuota:
    """A worker's quota. What it takes over may for a while use memory that the models leave free."""

    def __init__(self, limits: Limits, models: Share) -> None:
        self._limits = self._stretched = limits
        self._models = models
        self._tasks = self._until = 0

    def quota(self, joins: Sequence[LabelJoin], now: int) -> Quota:
        if len(joins) > self._tasks:
            held, limit = sum(map(waiting_bytes, joins)), self._limits.budget.waiting_bytes
            free = max(self._models.limit - self._models.held, 0)
            stretched = min(max(held + held // 10, limit), limit + min(limit, free))
            self._stretched = replace(self._limits, waiting_bytes=stretched)
            self._until = now + GRACE
        self._tasks = len(joins)
        return quota(joins, self._stretched if now < self._until else self._limits)


def _level(held: Counts, total: int) -> int:
    """The highest cap on each holding that brings their sum within `total`.

    >>> _level(np.array([1, 50, 9]), 15)
    7
    """
    if held.sum() <= total:
        return UNLIMITED
    held = np.sort(held).astype(np.int64)
    below = np.cumsum(held) - held
    return int(((total - below) // np.arange(len(held), 0, -1)).max())
