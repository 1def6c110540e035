"""A linear score of the fields, which trees get as one more column, since they are slow to learn a sum."""

import numpy as np
import scipy

from redraft.compiled import Array, leaf
from redraft.sharing.columns import MISSING

# For each field: the range that its values are clipped to, what a missing one counts as, and its weight.
TERM = np.dtype([(name, np.float32) for name in ("low", "high", "mean", "weight")])
OUTLIERS = 0.005  # the share that is clipped at each end
RIDGE, NEWTON_STEPS = 30.0, 4  # by trial. Only the direction matters, so the fit need not converge.
LEAST_DEVIATION = 1e-30  # keeps a weight within single precision


def fit_projection(fields: Array, labels: Array, weights: Array, starts: Array) -> Array:
    """A TERM for each column of `fields`, by logistic regression from the records' log odds `starts`."""
    terms, deviations = np.zeros(fields.shape[1], TERM), np.ones(fields.shape[1])
    standard = np.zeros((fields.shape[1] + 1, len(fields)))
    standard[-1] = 1
    for place, column in enumerate(fields.T):
        if (present := column != MISSING).any():
            values = column[present].astype(np.float64)
            low, high = np.quantile(values, (OUTLIERS, 1 - OUTLIERS), method="nearest")
            values = values.clip(low, high)
            terms[place], deviations[place] = (
                (low, high, values.mean(), 0),
                max(values.std(), LEAST_DEVIATION),
            )
            standard[place, present] = (values - values.mean()) / deviations[place] * (low < high)
    slopes = np.zeros(len(standard))
    for _ in range(NEWTON_STEPS):
        chances = scipy.special.expit(starts + slopes @ standard)
        hessian = standard * (weights * chances * (1 - chances)) @ standard.T + RIDGE * np.eye(len(slopes))
        slopes += np.linalg.solve(hessian, standard @ (weights * (labels - chances)) - RIDGE * slopes)
    terms["weight"] = slopes[:-1] / deviations
    return terms


@leaf
def project(terms: Array, matrix: Array) -> None:
    """Write each record's score in the column after its fields."""
    for row in range(len(matrix)):
        score = 0.0
        for place in range(len(terms)):
            term, value = terms[place], matrix[row, place]
            if value != MISSING:
                score += (np.float64(min(max(value, term.low), term.high)) - term.mean) * term.weight
        matrix[row, len(terms)] = score
