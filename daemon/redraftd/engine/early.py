"""Labels that came before their records."""

from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from redraft.compiled import Array
from redraft.pool import NO_CLASS


class EarlyLabel(NamedTuple):
    label: int
    acted: bool
    time: int
    read_at: int


class Early:
    def __init__(self) -> None:
        self.labels: dict[tuple[int, int], EarlyLabel] = {}  # by tenant and id, oldest first

    def hold(self, steps: Array, now: int) -> None:
        """Keep the labels of these steps. A later one for the same record corrects the earlier."""
        for tenant, id, label, acted, time in steps[["tenant", "id", "label", "acted", "time"]].tolist():
            if held := self.labels.pop((tenant, id), None):
                label, acted = held.label if label == NO_CLASS else label, acted or held.acted
            self.labels[tenant, id] = EarlyLabel(label, acted, time, now)

    def join(self, steps: Array) -> Array:
        """The steps of some records, each followed by a step for the label that awaited it."""
        if not self.labels:
            return steps
        keys = zip(steps["tenant"].tolist(), steps["id"].tolist(), strict=True)
        found = {place: self.labels.pop(key) for place, key in enumerate(keys) if key in self.labels}
        if not found:
            return steps
        places = np.array(list(found))
        joined = steps[places]
        joined["is_record"] = False
        joined["label"], joined["acted"], joined["time"], _ = zip(*found.values(), strict=True)
        return np.insert(steps, places + 1, joined)

    def count_before(self, read_at: int) -> int:
        return sum(1 for _ in takewhile(lambda held: held.read_at <= read_at, self.labels.values()))

    def give_up(self, count: int) -> list[int]:
        """Drop the oldest, and return their tenants."""
        keys = list(islice(self.labels, count))
        for key in keys:
            del self.labels[key]
        return [tenant for tenant, _ in keys]

    def erase(self, tenant: int) -> None:
        self.labels = {key: held for key, held in self.labels.items() if key[0] != tenant}
