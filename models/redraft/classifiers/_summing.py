"""Pairwise summation, for kernels. It rounds as NumPy's `sum` does, and Numba's own does not."""

import numpy as np

from redraft.compiled import Array, inner, kernel

_BLOCK, _SUMS = 128, 8  # values that are not halved, and the running sums that they are dealt out to
_ADD = -1  # in place of a length: add the latest two sums


@kernel
def pairwise_sum(values: Array) -> float:
    if len(values) <= _BLOCK:
        return _block_sum(values)
    lengths, sums = np.empty(128, np.int64), np.empty(64)  # stacks, for up to 64 halvings
    lengths[0], pending, done, at = len(values), 1, 0, 0
    while pending:
        pending -= 1
        length = lengths[pending]
        if length == _ADD:
            sums[done - 2], done = sums[done - 2] + sums[done - 1], done - 1
        elif length <= _BLOCK:
            sums[done], done, at = _block_sum(values[at : at + length]), done + 1, at + length
        else:
            half = length // 2 // _SUMS * _SUMS
            lengths[pending], lengths[pending + 1], lengths[pending + 2] = _ADD, length - half, half
            pending += 3
    return float(sums[0])


@inner
def _block_sum(values: Array) -> float:
    dealt = len(values) // _SUMS * _SUMS
    total = _four_sums(values[:dealt], 0) + _four_sums(values[:dealt], 4)
    for value in values[dealt:]:
        total += value
    return total


@inner
def _four_sums(values: Array, first: int) -> float:
    a = b = c = d = 0.0
    for at in range(first, len(values), _SUMS):
        a, b, c, d = a + values[at], b + values[at + 1], c + values[at + 2], d + values[at + 3]
    return (a + b) + (c + d)
