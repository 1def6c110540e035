"""The digits of a double, for a kernel that writes numbers as text."""

import numpy as np

from redraft.compiled import inner, int64
from redraft.parsing.numbers import POWERS_OF_TEN, scaled

_SHORT = 4  # decimal places. Most numbers in records have no more.
_LEAST, _GREATEST = 1e-250, 1e250  # within which `scaled` is exact


@inner
def as_decimal(size: float) -> tuple[int, int]:
    """Digits and a power of ten whose nearest double is `size`. The digits are -1 if none are found."""
    if size < 1e11:
        whole = np.rint(size * POWERS_OF_TEN[_SHORT])
        if whole / POWERS_OF_TEN[_SHORT] == size:
            return int64(whole), -_SHORT
    if not _LEAST < size < _GREATEST:
        return -1, 0
    # With 17 or 18 digits, neighbouring doubles are more than a unit apart.
    bits = (int64(np.float64(size).view(np.int64)) >> 52) - 1023
    exponent = (bits * 78913 >> 18) - 16  # 78913 / 2**18 is the logarithm of 2
    power = POWERS_OF_TEN[-exponent] if exponent < 0 else 1 / POWERS_OF_TEN[exponent]
    digits = int64(size * power)
    for _ in range(3):
        value, is_sure = scaled(digits, exponent)
        if value == size and is_sure:
            return digits, exponent
        step = int64(0.75 * (size - value) * power)  # short of a whole step, to end clear of a tie
        digits += step if step else 1 if size > value else -1
    return -1, 0
