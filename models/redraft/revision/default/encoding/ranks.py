"""Numbers as ranks, so that no member minds their unit, skew or outliers."""

import numpy as np

from redraft.compiled import Array, Struct, inner
from redraft.revision.default.state.fields import HIGHEST, KNOTS, LOWEST, fields_of
from redraft.revision.default.state.memory import codes_of, values_of
from redraft.revision.default.state.stream import refit_due

KNOT_SAMPLE = 16 * KNOTS  # numbers from which the knots are taken
KNOTS_LOG2 = KNOTS.bit_length() - 1


@inner
def rank(field: Struct, number: float) -> int:
    """The code of a number: its place among the knots, and the middle one of those that it equals."""
    value, knots = np.float32(number), field.knots
    below = 0
    for halving in range(1, KNOTS_LOG2 + 1):  # a binary search without branches
        below += (knots[below + (KNOTS >> halving) - 1] < value) * (KNOTS >> halving)
    below += knots[below] < value
    if below < KNOTS and knots[below] == value:
        reached = 0
        for knot in range(KNOTS):
            reached += knots[knot] <= value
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
    _set_quantiles(field.knots, sample, size)
    low, high = np.float64(field.knots[1]), np.float64(field.knots[KNOTS - 2])
    field.centre = (np.float64(field.knots[KNOTS // 2 - 1]) + field.knots[KNOTS // 2]) / 2
    field.scale = min(3 / (high - low), 1e30) if high > low else 0.0  # a normal sample gets a deviation of 1
    for row in range(len(values)):
        if LOWEST <= codes[row] <= HIGHEST:
            codes[row] = rank(field, np.float64(values[row]))


@inner
def _set_quantiles(knots: Array, sample: Array, size: int) -> None:
    """Evenly spaced ones. For so few numbers, counting the smaller ones in vectors is faster than a sort."""
    for knot in range(KNOTS):
        knots[knot] = -np.inf
    for one in range(size):
        number, smaller = sample[one], np.int32(0)
        for other in range(size):
            smaller = np.int32(smaller + (sample[other] < number))
        knot = int(
            max(np.ceil((smaller * (KNOTS - 1) - KNOTS // 2) / max(size - 1, 1)), 0)
        )  # the next one up
        knots[knot] = max(knots[knot], number)
    for knot in range(1, KNOTS):
        knots[knot] = max(knots[knot], knots[knot - 1])
