"""Rules, records and pools for the tests of the paper's revisers."""

import numpy as np

from redraft import kinds
from redraft.features.records import from_records
from redraft.pool import Steps
from redraft.rules import parse


def text(terms):
    return " or ".join(" and ".join(f"x{i}" if i > 0 else f"not x{-i}" for i in term) for term in terms)


def records(points):
    return [{f"x{i}": bit for i, bit in enumerate(point, 1)} for point in points]


def holds(terms, point):
    return any(all(point[abs(i) - 1] == (i > 0) for i in term) for term in terms)


def pool_of(kind, rule=None, **options):
    found = kinds.find(kind)
    return found.pool(parse(rule) if rule else None, found.options(**options))


def run(pool, slots, batch, labels, learn=True):
    size = len(batch)
    steps = Steps(
        np.broadcast_to(slots, size).astype(np.int64),
        np.array(labels, np.int64),
        np.broadcast_to(learn, size).astype(bool),
        np.arange(size),
        np.zeros(size, bool),
        np.full((size, 2), np.nan),
    )
    return pool.run(from_records(batch), steps).prediction.tolist()
