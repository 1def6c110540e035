"""The digits of a double, for a kernel that writes numbers as text."""

import numpy as np

from redraft.compiled import inlined, int64
from redraft.parsing.numbers import POWERS_OF_TEN, times_power

_PLACES = 2, 6  # after the point. Most numbers in records have no more than the first, or else the second.
_SHORT = 1e9  # a smaller number is exact as a count of those places
_LEAST, _GREATEST = 1e-250, 1e250  # within which `times_power` can be used both ways


@inlined
def as_decimal(size: float) -> tuple[int, int]:
    """Digits and a power of ten whose nearest double is `size`. The digits are -1 if it is vast or tiny."""
    for places in _PLACES:
        whole = np.rint(size * POWERS_OF_TEN[places])
        if size < _SHORT and whole / POWERS_OF_TEN[places] == size:
            return int64(whole), -places
    if not _LEAST < size < _GREATEST:
        return -1, 0
    # With 17 or 18 digits, neighbouring doubles are more than a unit apart, so the nearest digits will do.
    bits = (int64(np.float64(size).view(np.int64)) >> 52) - 1023
    exponent = (bits * 78913 >> 18) - 16  # 78913 / 2**18 is the logarithm of 2
    product, error = times_power(size, 0.0, -exponent)
    return int64(product) + int64(np.rint(error)), exponent
