"""Labels that came before their records."""

from heapq import merge
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from redraft.compiled import Array
from redraft.pool import NO_CLASS
from redraft.storage import with_columns
from redraftd.engine.join.corrections import class_bit, is_stale
from redraftd.engine.move import Move
from redraftd.engine.steps import LABEL, StepArray
from redraftd.engine.tenants.table import Counts, TenantNumbers, Tenants

EARLY_LABEL = np.dtype(
    [
        *(("tenant", "i4"), ("id", "u8")),
        *(
            ("label", "i2"),
            ("acted", "?"),
            ("time", "i8"),
            ("timed", "?"),
            ("superseded", "u1"),
            ("read_at", "i8"),
        ),
    ]
)
_CARRIED = ["label", "acted", "time", "timed", "superseded"]  # from a label's step to the one that joins it


class EarlyLabel(NamedTuple):
    label: int
    acted: bool
    time: int
    timed: bool
    superseded: int
    read_at: int


class EarlyLabels:
    def __init__(self, tenants: Tenants) -> None:
        self._tenants = tenants
        self._labels: dict[tuple[int, int], EarlyLabel] = {}
        self._erased: set[int] = set()  # tenants whose labels go in one pass, however many they are

    @property
    def labels(self) -> dict[tuple[int, int], EarlyLabel]:
        """By tenant and id, oldest first."""
        if self._erased:
            self._labels = {key: label for key, label in self._labels.items() if key[0] not in self._erased}
            self._erased.clear()
        return self._labels

    def table(self) -> Array:
        """All of them, to be stored."""
        return np.array([(*key, *label) for key, label in self.labels.items()], EARLY_LABEL)

    def place(self, table: Array) -> None:
        self._labels = {row[:2]: EarlyLabel(*row[2:]) for row in with_columns(table, EARLY_LABEL).tolist()}

    def inherit(self, old: "EarlyLabels", move: Move) -> None:
        numbers = dict(move.pairs())
        taken = {(numbers[tenant], id): one for (tenant, id), one in old.labels.items() if tenant in numbers}
        self._labels = dict(merge(self.labels.items(), taken.items(), key=lambda item: item[1].read_at))

    def hold(self, steps: StepArray, now: int) -> None:
        """Keep the labels of these steps. A later one for the same record corrects the earlier."""
        counts, labels = self._tenants.table["early"], self.labels
        for tenant, id, *carried in steps[["tenant", "id", *_CARRIED]].tolist():
            held, new = labels.pop((tenant, id), None), EarlyLabel._make((*carried, now))
            counts[tenant] += held is None
            labels[tenant, id] = _merged(held, new) if held else new

    def join(self, steps: StepArray) -> StepArray:
        """The steps of some records, each followed by a step for the label that awaited it."""
        if not (labels := self.labels):
            return steps
        keys = zip(steps["tenant"].tolist(), steps["id"].tolist(), strict=True)
        found = {place: labels.pop(key) for place, key in enumerate(keys) if key in labels}
        if not found:
            return steps
        places = np.array(list(found))
        joined = steps[places]
        np.subtract.at(self._tenants.table["early"], joined["tenant"], 1)
        joined["source"] = LABEL
        for name, column in zip(_CARRIED, zip(*found.values(), strict=True), strict=False):
            joined[name] = column
        return np.insert(steps, places + 1, joined)

    def count_before(self, read_at: int) -> Counts:
        """For each tenant, how many of its labels had been read by then."""
        old = takewhile(lambda item: item[1].read_at <= read_at, self.labels.items())
        owners = np.array([tenant for (tenant, _), _ in old], np.int64)
        return np.bincount(owners, minlength=len(self._tenants.names))

    def give_up(self, tenants: TenantNumbers, counts: Counts) -> None:
        """Drop so many of each tenant's oldest, and count them as unmatched."""
        table, tenants, counts = self._tenants.table, tenants[counts > 0], counts[counts > 0]
        table["unmatched"][tenants] += counts
        table["unsaved"][tenants] = table["unpublished"][tenants] = True
        self._drop(dict(zip(tenants.tolist(), counts.tolist(), strict=True)))

    def erase(self, tenant: int) -> None:
        if self._tenants.table["early"][tenant]:
            self._tenants.table["early"][tenant] = 0
            self._erased.add(tenant)

    def _drop(self, counts: dict[int, int]) -> None:
        self._tenants.table["early"][list(counts)] -= np.array(list(counts.values()), np.int32)
        keys = []
        for key in takewhile(lambda _: counts, self.labels):
            if left := counts.pop(key[0], 0):
                keys.append(key)
                if left > 1:
                    counts[key[0]] = left - 1
        for key in keys:
            del self.labels[key]


def _merged(held: EarlyLabel, new: EarlyLabel) -> EarlyLabel:
    new = new._replace(acted=held.acted or new.acted, superseded=held.superseded)
    if held.label == NO_CLASS:
        return new
    if new.label == NO_CLASS or is_stale(
        new.label, new.time * new.timed, held.superseded, held.time * held.timed
    ):
        return held._replace(acted=new.acted, read_at=new.read_at)
    return new._replace(superseded=held.superseded | class_bit(held.label) * (new.label != held.label))
