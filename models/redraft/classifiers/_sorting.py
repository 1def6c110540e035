"""A stable sort of floats, for kernels. Numba's own is a quicksort, whose branches are mispredicted.

Each value is scaled to a whole number of two digits, and those are radix sorted. The few values that share
a number and are out of order are then sorted in the same way, by their own range.
"""

import numpy as np

from redraft.compiled import Array, inner, int64, kernel
from redraft.parsing.chars import unsigned

_FEW = 12  # values that are sorted by insertion
_MOST_BITS = 10  # of a digit, so that its counts stay in the nearest cache
_PLACE_BITS = 40  # a key is a value's two digits, and then its place


@kernel
def sort_runs(values: Array, items: Array, edges: Array) -> None:
    """Sort the finite `values` between each two `edges` in place, and their int32 `items` with them."""
    longest = 0
    for run in range(len(edges) - 1):
        longest = max(longest, edges[run + 1] - edges[run])
    keys, counts = np.empty((2, longest), np.int64), np.empty((2, 1 << _MOST_BITS), np.int32)
    old_values, old_items = np.empty(longest), np.empty(longest, np.int32)
    pending = np.empty((longest // 2 + 1, 2), np.int64)
    _sort_runs(values, items, edges, keys, counts, old_values, old_items, pending)


@kernel
def sort(values: Array, items: Array) -> None:
    edges = np.zeros(2, np.int64)
    edges[1] = len(values)
    sort_runs(values, items, edges)


@inner
def _sort_runs(
    values: Array,
    items: Array,
    edges: Array,
    keys: Array,
    counts: Array,
    old_values: Array,
    old_items: Array,
    pending: Array,
) -> None:
    for run in range(len(edges) - 1):
        pending[0, 0], pending[0, 1], count = edges[run], edges[run + 1], 1
        while count:
            count -= 1
            begin, end = pending[count, 0], pending[count, 1]
            part, own_items = values[begin:end], items[begin:end]
            if len(part) <= _FEW:
                _insert_each(part, own_items)
                continue
            low, factor, scale, bits = _scaling(part)
            if not scale:
                continue
            for i in range(len(part)):
                keys[0, i] = _digits(part[i], low, factor, scale) << _PLACE_BITS | i
                old_values[i], old_items[i] = part[i], own_items[i]
            _distribute(part, own_items, old_values, old_items, keys, counts, bits)
            after = 1
            while after < len(part):
                first = after - 1
                if part[unsigned(first)] > part[unsigned(after)]:
                    shared = _digits(part[first], low, factor, scale)
                    while first and _digits(part[first - 1], low, factor, scale) == shared:
                        first -= 1
                    while after < len(part) and _digits(part[after], low, factor, scale) == shared:
                        after += 1
                    pending[count, 0], pending[count, 1] = begin + first, begin + after
                    count += 1
                after += 1


@inner
def _insert_each(values: Array, items: Array) -> None:
    for i in range(1, len(values)):
        value, item, to = values[i], items[i], i
        while to and values[to - 1] > value:
            values[to], items[to] = values[to - 1], items[to - 1]
            to -= 1
        values[to], items[to] = value, item


@inner
def _scaling(values: Array) -> tuple[float, float, float, int]:
    """The arguments of `_digits`, whose scale is 0 if the values are all equal, and the bits in a digit."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = values[i] if values[i] < low else low, values[i] if values[i] > high else high
    bits = 4
    while bits < _MOST_BITS and 2 << bits < len(values):
        bits += 1
    factor = 2.0**-500 if max(-low, high) > 1 else 2.0**500  # keeps the range and its inverse finite
    scale = ((1 << 2 * bits) - 1) / (high * factor - low * factor) if low < high else 0.0
    return low, factor, scale, bits


@inner
def _digits(value: float, low: float, factor: float, scale: float) -> int:
    return int64((value * factor - low * factor) * scale)


@inner
def _distribute(
    values: Array, items: Array, old_values: Array, old_items: Array, keys: Array, counts: Array, bits: int
) -> None:
    """Write the old values and items in the order of their keys, which are the first row of `keys`."""
    mask, upper_shift = (1 << bits) - 1, _PLACE_BITS + bits
    for digit in range(mask + 1):
        counts[0, digit] = counts[1, digit] = 0
    for i in range(len(values)):
        key = keys[0, i]
        counts[0, unsigned(key >> _PLACE_BITS & mask)] += 1
        counts[1, unsigned(key >> upper_shift)] += 1
    lower = upper = 0
    for digit in range(mask + 1):
        counts[0, digit], lower = lower, lower + counts[0, digit]
        counts[1, digit], upper = upper, upper + counts[1, digit]
    for i in range(len(values)):
        key = keys[0, i]
        at = unsigned(key >> _PLACE_BITS & mask)
        to = counts[0, at]
        counts[0, at], keys[1, unsigned(to)] = to + 1, key
    for i in range(len(values)):
        key = keys[1, i]
        at, place = unsigned(key >> upper_shift), unsigned(key & (1 << _PLACE_BITS) - 1)
        to = counts[1, at]
        counts[1, at] = to + 1
        values[unsigned(to)], items[unsigned(to)] = old_values[place], old_items[place]
