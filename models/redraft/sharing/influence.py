"""How much each record counts in a fit, so that no tenant steers the rest."""

import numpy as np

from redraft.compiled import Array

HALF_LIFE = 100_000  # records: long enough that fading costs a stable stream nothing that can be measured
LARGEST_SHARE = 0.2  # of the weight, for one tenant. Among fewer than five, all may have the same.
ALWAYS_HEARD = 200.0  # records' worth, or a few tenants with a label each would silence the only large one
CONTRARY = 3.0  # standard deviations; a sound tenant is taken for a mislabelled one less than once in 700


def influence(records: Array) -> Array:
    """For each RECORD, what its weight is multiplied by: 0 if its tenant is left out."""
    owners = np.unique(records["tenant"], return_inverse=True)[1]
    recency = 0.5 ** np.minimum((records["arrived"].max() - records["arrived"]) / HALF_LIFE, 60)
    totals = np.bincount(owners, records["weight"] * recency)
    if len(totals) == 1:
        return recency  # type: ignore[no-any-return]
    heard = ~_contrary(records, owners)
    factors: Array = np.minimum(1, _most_weight(totals[heard]) / totals) * heard
    return factors[owners] * recency  # type: ignore[no-any-return]


def _most_weight(totals: Array) -> float:
    """The weight at which cutting every larger tenant leaves none over its share."""
    share, ordered = max(LARGEST_SHARE, 1 / len(totals)), np.sort(totals)[::-1]
    for cut, largest in enumerate(ordered):
        if (most := share * ordered[cut:].sum() / (1 - share * cut)) >= largest * (1 - 1e-9):
            break
    return max(float(most), ALWAYS_HEARD)


def _contrary(records: Array, owners: Array) -> Array:
    """The tenants whose labels clearly go against the expert's rule, unless most tenants' do."""
    cells = 4 * owners + 2 * records["flagged"] + records["label"]
    counts = np.bincount(cells, records["weight"], 4 * (owners.max() + 1)).reshape(-1, 2, 2)
    squares = np.bincount(owners, records["weight"] ** 2)
    margins = counts.sum(axis=1).prod(axis=1) * counts.sum(axis=2).prod(axis=1)
    correlation = (counts[:, 0, 0] * counts[:, 1, 1] - counts[:, 0, 1] * counts[:, 1, 0]) / np.sqrt(
        margins + 1
    )
    scores = correlation * counts.sum(axis=(1, 2)) / np.sqrt(squares)
    against: Array = scores < -CONTRARY
    against &= against.sum() < (scores > 0).sum()
    return against
