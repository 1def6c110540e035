"""Winnow in exact arithmetic (Algorithm 1 of Sloan, Szörényi and Turán), on which all three revisers stand.

With m inputs, a weight starts at 1 or 1/(2m) and is only ever doubled or halved. So it is stored as a code:
twice the number of net doublings, plus one if it started at 1. Zeroed memory is a learner with no formula.
Floating point would lose ties, absorb small weights and underflow.

A round's inputs are given as `on[:count]`, the numbers of those that are 1.
"""

import numpy as np

from redraft.compiled import Array, leaf

ONE = 1  # the code of the weight 1
FLOOR = -(2**31) + 4  # a weight stops halving here, after a billion more demotions than promotions
_BITS = 30  # of one digit. A learner has fewer than 2**29 inputs, so no sum below overflows.


@leaf
def fires(weights: Array, on: Array, count: int) -> bool:
    """Whether the weights that are on add up to 1/2 or more.

    They are added one long digit at a time, most significant first. All later digits together add less than
    `count` to the current one, so the first nearly always decides.
    """
    inputs = len(weights)
    shortfall, shift = max(inputs, 1) << _BITS, _BITS
    mask = -1
    while True:
        for i in range(count):
            shortfall -= scaled(weights[np.uint32(on[i])], inputs, shift) & mask
            if shortfall <= 0:
                return True
        if shortfall >= count:
            return False
        shortfall, shift, mask = shortfall << _BITS, shift + _BITS, (1 << _BITS) - 1


@leaf
def update(weights: Array, on: Array, count: int, label: bool) -> None:
    """After a mistake, double the weights that are on if the label is 1, and halve them if it is 0."""
    for i in range(count):
        weights[np.uint32(on[i])] = max(weights[np.uint32(on[i])] + (2 if label else -2), FLOOR)


@leaf
def scaled(code: int, inputs: int, shift: int) -> int:
    """A weight times 2m times 2**shift, rounded down. Bits beyond 64 are lost."""
    start = 1 + (code & 1) * (2 * inputs - 1)
    power = (code >> 1) + shift
    return start << min(max(power, 0), 63) >> min(max(-power, 0), 63)


@leaf
def valid(learners: Array) -> bool:
    """Whether every code stands for a weight of at most 1. Each row is one learner."""
    inputs = learners.shape[1]
    for code in learners.flat:
        if code < FLOOR or code > 60 or scaled(code, inputs, 0) > 2 * inputs:
            return False
    return True


def heavy(learners: Array) -> Array:
    """Which weights reach 1/2 alone. The last axis is one learner."""
    halves: Array = learners >= np.where(learners & 1, ONE - 2, 2 * (learners.shape[-1] - 1).bit_length())
    return halves


def fire_together(weights: Array, on: Array) -> bool:
    """`fires`, for a mask."""
    inputs = np.flatnonzero(on).astype(np.int32)
    return fires(weights, inputs, len(inputs))
