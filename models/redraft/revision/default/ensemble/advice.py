"""Weighing the scores of boosted trees, which come from outside the model, against the model's own.

A tenant begins by following them, and departs from them as far as its own labels justify.
"""

import numpy as np

from redraft.compiled import Struct, inner
from redraft.revision.default.ensemble.logistic import MAX_WEIGHT, clipped, moments, sigmoid, update
from redraft.revision.default.state.schema import Component, column, struct

OWN_TREES, SHARED_TREES = range(2)

# Set by trial. The prior of what is added to the trees' score: the weights of that score, of the model's
# difference from it, and of the spread of tenants' offsets.
_MEANS, _VARIANCES = (0, 0.4, 0), np.square((0.1, 0.2, 1))
PROCESS_NOISE = 0.000003
HALF_GROWN = 400.0  # labels at which the model's difference counts half
# The log odds that the blend is better than the model alone: at first, and at most either way. A tenant that
# is unlike the others pays about the first in log loss, and one that changes pays the second.
FIRST_TRUST, MOST_TRUST = 4.0, 10.0
BRIER_TO_LOG = 2.0  # a difference in squared error is about half of that in log loss

ADVICE = Component(
    name="advice",
    state=struct(
        mean=(column("f8", -MAX_WEIGHT, MAX_WEIGHT, _MEANS), (2, 3)),  # these three: for each source of trees
        covariance=(column("f8", -MAX_WEIGHT, MAX_WEIGHT, np.diag(_VARIANCES)), (2, 3, 3)),
        trust=(column("f8", -MOST_TRUST, MOST_TRUST, FIRST_TRUST), 2),
    ),
    scratch=struct(
        inputs=("f8", (2, 3)),
        gains=("f8", 3),
        alone=("f8", 2),
        blended=("f8", 2),
        followed="?",  # the score is mostly that of a blend
        positive_share="f8",  # of the records that those trees were fitted to
    ),
)


@inner
def blend(tenant: Struct, record: Struct, advice: Struct, score: float) -> float:
    state, work = tenant.advice, record.advice
    work.followed = False
    for source in range(2):
        if not np.isnan(advice.scores[source]):
            trees, inputs = clipped(advice.scores[source]), work.inputs[source]
            grown = tenant.stream.learned / (tenant.stream.learned + HALF_GROWN)
            inputs[0], inputs[1], inputs[2] = trees, grown * (score - trees), advice.spreads[source]
            added = moments(state.mean[source], state.covariance[source], inputs, work.gains)[0]
            blended = clipped(trees + added)
            work.alone[source], work.blended[source] = score, blended
            score += sigmoid(state.trust[source]) * (blended - score)
            if state.trust[source] > 0:
                work.followed, work.positive_share = True, advice.positive_share
    return score


@inner
def learn(tenant: Struct, record: Struct, advice: Struct) -> None:
    state, work, shift = tenant.advice, record.advice, record.shift
    for source in range(2):
        if not np.isnan(advice.scores[source]):
            inputs = work.inputs[source]
            record.shift = shift + inputs[0]
            update(state.mean[source], state.covariance[source], inputs, work.gains, record, PROCESS_NOISE)
            record.shift = shift
            alone, blended = (
                record.label - sigmoid(work.alone[source]),
                record.label - sigmoid(work.blended[source]),
            )
            trust = state.trust[source] + BRIER_TO_LOG * (alone * alone - blended * blended)
            state.trust[source] = min(max(trust, -MOST_TRUST), MOST_TRUST)
