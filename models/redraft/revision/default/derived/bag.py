"""A bag-of-words model: Bayesian logistic regression over hashed words, learned as the linear member is."""

import numpy as np

from redraft.compiled import Array, inner
from redraft.revision.default.ensemble.linear import PROCESS_NOISE
from redraft.revision.default.ensemble.logistic import moderation, sigmoid

# The first is the intercept, and a power of two follow.
WEIGHT = np.dtype([("mean", "f4"), ("variance", "f4")])
FEWEST_WEIGHTS, MOST_WEIGHTS = 1 << 9, 1 << 14  # the latter take 128 KB, and twice as many gain little
ROOM = 16  # weights for each word that is known to be in use

# Prior deviations. A word's is 1, but those of a long text repeat each other, and add up to no more than:
BIAS_SIZE, TEXT_SIZE = 2.0, 4.0


def grown(weights: Array, words: int) -> Array:
    """With room for so many words. Each keeps its weight, which the low bits of its hash lead to."""
    size = min(max(1 << (ROOM * words).bit_length(), FEWEST_WEIGHTS), MOST_WEIGHTS)
    if not len(weights):
        weights = np.array([(0, 1)] * 2, WEIGHT)
    if size < len(weights):
        return weights
    return np.concatenate((weights[:1], np.tile(weights[1:], size // (len(weights) - 1))))


@inner
def _place(weights: Array, hashed: int) -> int:
    return 1 + (hashed & (len(weights) - 2))


@inner
def distinct(tokens: Array, count: int, marks: Array) -> int:
    """Keep the first of each word, and return their number. `marks` is MOST_WEIGHTS zeros, and stays so."""
    kept = 0
    for at in range(count):
        place = tokens[at].hash & (MOST_WEIGHTS - 1)
        if not marks[place]:
            tokens[kept], marks[place] = tokens[at], True
            kept += 1
    for at in range(kept):
        marks[tokens[at].hash & (MOST_WEIGHTS - 1)] = False
    return kept


@inner
def score(weights: Array, tokens: Array, count: int, learns: bool, label: bool) -> float:
    """The log odds that the first `count` tokens give. If it `learns`, it then does so."""
    size = min(TEXT_SIZE / np.sqrt(max(count, 1)), 1.0)
    total, variance = weights[0].mean * BIAS_SIZE, weights[0].variance * BIAS_SIZE * BIAS_SIZE
    for at in range(count):
        belief = weights[_place(weights, tokens[at].hash)]
        total, variance = total + belief.mean * size, variance + belief.variance * size * size
    shrink = moderation(variance)
    probability = sigmoid(total * shrink)
    slope, curvature = shrink * (label - probability), shrink * shrink * probability * (1 - probability)
    for at in range(-1, count if learns else -1):
        belief = weights[_place(weights, tokens[at].hash) if at >= 0 else 0]
        gain = belief.variance * (size if at >= 0 else BIAS_SIZE)
        belief.mean += gain * slope
        belief.variance += PROCESS_NOISE * (1 - belief.variance) - gain * gain * curvature
    return float(total * shrink)
