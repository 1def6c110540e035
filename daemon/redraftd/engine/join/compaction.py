"""Giving back the record index's free entries, since another task may need the memory next."""

import numpy as np

from redraftd.engine.join.record_index import USED, RecordIndex

SPARE = 0.25  # free entries that a task keeps for each one in use, so that a steady flow moves none
FEW = 16_384  # free entries, under 2 MiB, are never worth a pass


def compact(index: RecordIndex) -> None:
    """Between events, fill the free entries with the last ones. No output depends on an entry's number."""
    arrays = index.arrays()
    entries, tenants = index.used, arrays.tenants
    count = 1 + int(tenants["queued"].sum())
    if len(entries) <= FEW + (1 + SPARE) * count:
        return
    last, free = (
        count + np.flatnonzero(entries["seq"][count:]),
        1 + np.flatnonzero(entries["seq"][1:count] == 0),
    )
    numbers = np.arange(len(entries), dtype=np.int32)
    numbers[last], entries[free] = free, entries[last]
    fired = index.fired_with_room()
    fired[free] = fired[last]
    for link in "older", "newer":
        entries[link][:count] = numbers[entries[link][:count]]
    for link in "first", "last", "passed":
        tenants["unsaved"] |= (tenants[link] >= count).reshape(len(tenants), -1).any(axis=1)
        tenants[link] = numbers[tenants[link]]
    arrays.heads[USED] = count
    index.entries.resize(count, refcheck=False)
    index.reopen()
