"""Whether the expert's mistakes follow the clock or the week. If not, an hour is only noise to be fitted."""

import numpy as np
import scipy

from redraft.compiled import Array

CHANCE = 0.005  # that an idle hour or weekday gets into a fit


def follows_cycle(parts: Array, errors: Array) -> bool:
    """For records in order, with their hours or weekdays, and their labels less the expert's verdicts.

    An analysis of variance. A run of records in one hour counts once, so one burst does not pass for a cycle.
    """
    parts, errors = parts[parts >= 0].astype(np.intp), errors[parts >= 0]
    starts = np.flatnonzero(np.diff(parts, prepend=-1))
    _, groups, sizes = np.unique(parts[starts], return_inverse=True, return_counts=True)
    if not 1 < len(sizes) <= len(starts) / 2:
        return False
    runs = np.add.reduceat(errors, starts) / np.diff(starts, append=len(parts))
    means = (np.bincount(groups, runs) / sizes)[groups]
    between, within = len(sizes) - 1, len(runs) - len(sizes)
    ratio = means.var() / between / max((runs - means).var() / within, 1e-12)
    return bool(scipy.special.fdtrc(between, within, ratio) < CHANCE)
