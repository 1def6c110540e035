"""Joins labels to their records, whichever comes first, and hands them on in the records' order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from redraft.features.jsons import join
from redraft.features.rows import Rows
from redraft.history.store import Store
from redraftd.engine.columns import Places, pick, take
from redraftd.engine.events import Id
from redraftd.engine.join import frontier, planning, sampling, windows
from redraftd.engine.join.early_labels import EarlyLabels
from redraftd.engine.join.feature_store import FeatureStore
from redraftd.engine.join.ids import MADE_UP, ids_of
from redraftd.engine.join.label_liveness import LabelLiveness
from redraftd.engine.join.pending import Pending
from redraftd.engine.join.record_index import Index, JoinSettings, RecordIndex
from redraftd.engine.move import Move
from redraftd.engine.steps import CATCH_UP, DUE, LABEL, RECORD, STEP, StepArray, new_steps
from redraftd.engine.tenants.group import Group
from redraftd.engine.tenants.table import WAITING, Counts, TenantNumbers, Tenants


class Joined(NamedTuple):
    """Planned steps, with what the models need to take them."""

    arrays: Index  # in which the steps' entries stand until the next event
    steps: StepArray
    ids: list[Id]  # one for each step
    modelled: Places  # the steps that go to the models
    features: Rows | None  # one row for each of those


class LabelJoin:
    def __init__(self, tenants: Tenants, needs_ids: bool) -> None:
        """Without `needs_ids`, an id is made up only for a record that waits."""
        self.tenants, self._needs_ids = tenants, needs_ids
        self.index = RecordIndex(tenants)
        self.features = FeatureStore()
        self.pending = Pending(self.index, self.features)
        self.early = EarlyLabels(tenants)
        self.liveness = LabelLiveness()
        self.history = Store()

    def records(
        self, steps: StepArray, features: Rows, ids: list[Id], group: Group, settings: JoinSettings, now: int
    ) -> Joined:
        """New records are predicted, and wait unless they can be learned. `row` is a step's place in both."""
        self.liveness.expect(now)
        steps["source"] = RECORD
        planning.digest(steps, group.without_time(features))
        steps = self.early.join(steps)
        if group.windows:
            index = self.index.arrays(room=len(steps))
            steps, features = windows.plan_records(self.history, group, index, steps, features, settings, now)
        else:
            steps["flagged"] = group.flags(take(features, steps["row"]), steps["tenant"])
            index, steps = self._plan(steps, settings, now)
            features = take(features, steps["row"])
        ids = pick(ids, steps["row"])
        self._make_up_ids(index, steps, ids)
        features = self._as_scored(steps, features, ids)
        self.pending.release(steps["address"][steps["settles"]])
        self.pending.keep(index, steps, features, ids)
        return Joined(index, steps, ids, np.arange(len(steps)), features)

    def labels(
        self, steps: StepArray, ids: list[Id], group: Group, settings: JoinSettings, now: int
    ) -> Joined:
        """A late label finds its record in the index, or else waits for it."""
        index, steps = self._plan(steps, settings, now)
        if group.windows:
            windows.relabel(self.history.arena(len(index.tenants)), group.windows.tables, index, steps)
        self.early.hold(steps[(steps["entry"] == 0) & (steps["source"] == LABEL)], now)
        return self._with_features(index, steps, pick(ids, steps["row"]))

    def expire(self, tenants: TenantNumbers, counts: Counts, settings: JoinSettings, now: int) -> Joined:
        """End the wait of so many of each tenant's oldest records, and learn whatever that lets through."""
        sources = np.repeat([DUE, CATCH_UP], [counts.sum(), len(tenants)])
        steps = new_steps(tenant=np.append(np.repeat(tenants, counts), tenants), source=sources, time=now)
        index, steps = self._plan(steps, settings, now)
        return self._with_features(index, steps, [""] * len(steps))

    def thin(self, tenants: TenantNumbers, rooms: Counts, settings: JoinSettings) -> None:
        """Keep a sample of these tenants' waiting records that fits their room."""
        freed = np.empty(self.tenants.table["queued"][tenants, WAITING].sum(), np.int64)
        self.pending.release(freed[: sampling.thin(self.index.arrays(), tenants, rooms, settings, freed)])

    def reflag(self, tenant: int, flags: Callable[[Rows], NDArray[np.bool_]]) -> None:
        """Follow a change of the tenant's frozen rule."""
        entries, numbers = self.index.entries, self.index.of(tenant)
        numbers = numbers[entries["address"][numbers] > 0]
        for start in range(0, len(numbers), frontier.BURST):
            part = numbers[start : start + frontier.BURST]
            entries["flagged"][part] = flags(self.features.get(entries["address"][part]))

    def erase(self, tenant: int) -> None:
        """Forget a tenant's records and early labels."""
        self.pending.give_up(tenant)
        self.index.erase(tenant)
        self.early.erase(tenant)

    def inherit(self, old: "LabelJoin", move: Move) -> None:
        self.pending.inherit(old.pending, move)
        self.early.inherit(old.early, move)
        self.history.inherit(old.history, move.numbers)
        self.liveness.heard_at = max(self.liveness.heard_at, old.liveness.heard_at)
        self.liveness.trusted_at = max(self.liveness.trusted_at, old.liveness.trusted_at)

    def _plan(self, steps: StepArray, settings: JoinSettings, now: int) -> tuple[Index, StepArray]:
        index, parts = self.index.arrays(room=len(steps)), [steps[:0]]
        while len(steps):
            planned = np.empty(2 * len(steps) + planning.ROOM, STEP)
            taken, count = planning.plan(index, steps, planned, settings, now)
            steps, parts = steps[taken:], [*parts, planned[:count]]
        return index, np.concatenate(parts, dtype=STEP) if len(parts) > 2 else parts[-1]

    def _as_scored(self, steps: StepArray, features: Rows, ids: list[Id]) -> Rows:
        """`features`, but a step that learns an earlier record gets its values, and its id in `ids`."""
        lessons = np.flatnonzero(steps["learns"] & ~steps["predicts"])
        if not len(lessons):
            return features
        is_stored = steps["address"][lessons] > 0
        stored, recent = lessons[is_stored], lessons[~is_stored]  # which came in this event
        order, new = np.arange(len(steps)), np.flatnonzero(steps["predicts"])
        new = new[np.argsort(steps["entry"][new])]
        order[recent] = new[np.searchsorted(steps["entry"][new], steps["entry"][recent])]
        known = pick(ids, order[recent]) + self.features.ids(steps["address"][stored])
        for place, id in zip([*recent.tolist(), *stored.tolist()], known, strict=True):
            ids[place] = id
        order[stored] = len(steps) + np.arange(len(stored))
        return join(features, self.features.get(steps["address"][stored])).take(order)

    def _with_features(self, index: Index, steps: StepArray, ids: list[Id]) -> Joined:
        """Fetch the values of the records that are learned. A correction goes to the models with none."""
        counted = np.flatnonzero((steps["counts"] | steps["learns"]) & (steps["address"] > 0))
        for place, id in zip(counted.tolist(), self.features.ids(steps["address"][counted]), strict=True):
            ids[place] = id
        modelled, features = np.flatnonzero(steps["learns"] | steps["corrects"]), None
        if len(modelled):
            learns = steps["learns"][modelled]
            features = self.features.get(steps["address"][modelled[learns]])
            features = features._replace(start=features.start[np.append(0, np.cumsum(learns))])
        self.pending.release(steps["address"][steps["settles"]])
        return Joined(index, steps, ids, modelled, features)

    def _make_up_ids(self, index: Index, steps: StepArray, ids: list[Id]) -> None:
        needed = steps["predicts"] & (self._needs_ids | (steps["entry"] > 0))
        if not len(nameless := np.flatnonzero(needed & (steps["id"] == 0))):
            return
        owners, seqs, entries = (steps[column][nameless] for column in ("tenant", "seq", "entry"))
        made = list(map(MADE_UP.format, pick(self.tenants.names, owners), seqs.tolist()))
        for place, id in zip(nameless.tolist(), made, strict=True):
            ids[place] = id
        if entries.any():
            planning.name(index, entries[entries > 0], ids_of(made).hashes[entries > 0])
