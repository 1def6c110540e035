"""What is known of a record outside the model that scores it."""

import numpy as np

from redraft.compiled import Array
from redraft.pool import NO_CLASS

ADVICE = np.dtype(
    [
        ("scores", "f8", 2),  # the log odds from the tenant's own trees and from shared ones, or NaN
        ("spreads", "f8", 2),  # the deviation of a tenant's log odds from each of those
        ("positive_share", "f8"),  # of the records that the trees were fitted to
        ("unlabelled", "f8", 2),  # the tenant's earlier records with no label: unflagged, and flagged
        ("verdict", "i8"),  # of the shared rule, or NO_CLASS
    ]
)
USUAL_SPREAD = 0.45  # by trial, where nothing has measured it


def no_advice(size: int) -> Array:
    return np.array([(np.nan, USUAL_SPREAD, 0, 0, NO_CLASS)], ADVICE).repeat(size)
