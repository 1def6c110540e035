"""Numbers as ranks, so that no member minds their unit, skew or outliers."""

import numpy as np

from redraft.compiled import Array, Struct, inner
from redraft.revision.default.state.fields import HIGHEST, KNOTS, LOWEST, fields_of
from redraft.revision.default.state.memory import codes_of, values_of
from redraft.revision.default.state.stream import refit_due

KNOT_SAMPLE = 16 * KNOTS  # numbers from which the knots are taken


@inner
def rank(field: Struct, number: float) -> int:
    """The code of a number: its place among the knots, and the middle one of those that it equals."""
    value, knots = np.float32(number), field.knots
    below = reached = 0
    for knot in range(KNOTS):
        below += knots[knot] < value
        reached += knots[knot] <= value
    if reached > below:
        place = (below + reached - 1) / 2
    elif below == 0 or below == KNOTS:
        place = min(below, KNOTS - 1)
    else:
        low = np.float64(knots[below - 1])
        place = below - 1 + (value - low) / (knots[below] - low)
    return min(max(LOWEST + int(place * ((HIGHEST - LOWEST) / (KNOTS - 1)) + 0.5), LOWEST), HIGHEST)


@inner
def refit_ranks(tenant: Struct, record: Struct) -> None:
    fields = fields_of(tenant)
    for number in range(len(fields)):
        if LOWEST <= record.code[number] <= HIGHEST and refit_due(fields[number].numbers):
            _refit(tenant, record, number)


@inner
def _refit(tenant: Struct, record: Struct, number: int) -> None:
    """Take a field's knots from the exemplars, and code those again."""
    field, values, codes = fields_of(tenant)[number], values_of(tenant, number), codes_of(tenant, number)
    sample, size = record.sample, 0
    skipped, stride = 0, 1 + (min(field.numbers, len(values)) - 1) // KNOT_SAMPLE
    for row in range(len(values)):
        if LOWEST <= codes[row] <= HIGHEST and size < KNOT_SAMPLE:
            skipped += 1
            if skipped >= stride:
                sample[size] = values[row]
                skipped, size = 0, size + 1
    if size == 0:
        return
    _sort(sample, size)
    for knot in range(KNOTS):
        field.knots[knot] = sample[(knot * (size - 1) + KNOTS // 2) // (KNOTS - 1)]
    low, high = np.float64(field.knots[1]), np.float64(field.knots[KNOTS - 2])
    field.centre = (np.float64(field.knots[KNOTS // 2 - 1]) + field.knots[KNOTS // 2]) / 2
    field.scale = min(3 / (high - low), 1e30) if high > low else 0.0  # a normal sample gets a deviation of 1
    for row in range(len(values)):
        if LOWEST <= codes[row] <= HIGHEST:
            codes[row] = rank(field, np.float64(values[row]))


@inner
def _sort(numbers: Array, size: int) -> None:
    """Shell's method, since Numba's own sort allocates."""
    for gap in (57, 23, 10, 4, 1):
        for end in range(gap, size):
            number, place = numbers[end], end
            while place >= gap and numbers[place - gap] > number:
                numbers[place] = numbers[place - gap]
                place -= gap
            numbers[place] = number
