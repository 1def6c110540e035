"""Bayesian logistic regression over the fields and the rule, with an independent normal belief per weight.

A category has one weight. A number has a slope and a piecewise linear curve over its rank. Each label
updates the beliefs by matching moments (assumed density filtering), so rare features learn in large steps.
"""

import numpy as np

from redraft.compiled import Array, Struct, accessor, array_at, inner
from redraft.revision.default.ensemble.logistic import MAX_WEIGHT, clipped, moderation, repeats, sigmoid
from redraft.revision.default.ensemble.member import Member
from redraft.revision.default.state.fields import HIGHEST, LOWEST, MAX_FIELDS, MISSING, fields_of
from redraft.revision.default.state.rule import MAX_CONDITIONS
from redraft.revision.default.state.schema import TableSpec, column, line_at, struct

BIAS, BASELINE, DRAFT, FIRST_ATOM = range(4)  # the rule's weights; those of the terms follow the atoms'
ABSENT, UNKNOWN, SLOPE, RANK, CURVE = range(5)  # a field's
SEGMENTS = 8  # of the curve: about one for every two knots
FIELD_WEIGHTS = CURVE + SEGMENTS + 1
MAX_ACTIVE = FIRST_ATOM + 2 * MAX_CONDITIONS + 4 * MAX_FIELDS

# Every weight starts with a variance of 1, so the size of a feature is the prior deviation of its effect.
# Set by trial: a larger feature is learned from fewer labels, and is misled by fewer too.
BIAS_SIZE, VERDICT_SIZE, ATOM_SIZE, TERM_SIZE = 1.0, 0.7, 0.9, 0.7
LEVEL_SIZE, ABSENT_SIZE, SLOPE_SIZE, RANK_SIZE, CURVE_SIZE = 0.7, 0.4, 0.3, 1.0, 0.4
PROCESS_NOISE = 0.0001  # the variance that a weight regains at each use, so that it never stops learning
DRIFT_NOISE = 0.2  # and at a drift alarm
FURTHEST = 4.0  # deviations from the centre, so that an outlier cannot swamp the other fields
CONTRIBUTION_SPAN = 200.0  # records: enough for a steady variance, few enough to follow the weights

WEIGHT = struct(mean=column("f4", -MAX_WEIGHT, MAX_WEIGHT), variance=column("f4", 0, 1, default=1))
WEIGHT_BYTES = WEIGHT.itemsize
CONTRIBUTION = struct(mean=column("f4", -1e12, 1e12), variance=column("f4", 0))  # of a field, to the score


@accessor
def contributions_of(tenant: Struct) -> Array:
    return array_at(
        line_at(tenant, tenant.extents.contributions, 0), (tenant.vocabulary.fields,), CONTRIBUTION
    )


@accessor
def _weights_of(tenant: Struct) -> Array:
    """All three tables of weights, which lie side by side."""
    count = _first(tenant, tenant.extents.level_weights) + tenant.vocabulary.levels
    return array_at(line_at(tenant, tenant.extents.rule_weights, 0), (count,), WEIGHT)


@inner
def _first(tenant: Struct, extent: Struct) -> int:
    return int(extent.at - tenant.extents.rule_weights.at) // WEIGHT_BYTES


@inner
def _touch(weights: Array, work: Struct, place: int, weight: int, amount: float) -> float:
    """Put a feature in a place among the record's, and return what it adds to the score."""
    belief = weights[np.uint64(weight)]
    work.active[np.uint64(place)], work.amount[np.uint64(place)] = weight, amount
    return float(belief.mean * amount)


@inner
def _add(weights: Array, work: Struct, weight: int, amount: float) -> float:
    """Likewise, in the next place."""
    work.count += 1
    return _touch(weights, work, work.count - 1, weight, amount)


@inner
def _contribution(tenant: Struct, record: Struct, weights: Array, number: int) -> float:
    work, code, level = record.linear, record.code[number], record.level[number]
    if level >= 0:
        return _add(weights, work, _first(tenant, tenant.extents.level_weights) + level, LEVEL_SIZE)
    first = _first(tenant, tenant.extents.field_weights) + number * FIELD_WEIGHTS
    if code == MISSING or code > HIGHEST:
        return _add(weights, work, first + (ABSENT if code == MISSING else UNKNOWN), ABSENT_SIZE)
    field, place = fields_of(tenant)[number], work.count
    deviations = min(max((record.value[number] - field.centre) * field.scale, -FURTHEST), FURTHEST)
    rank = (code - LOWEST) * (1 / (HIGHEST - LOWEST + 1))
    segment = int(rank * SEGMENTS)
    along = rank * SEGMENTS - segment
    work.count = place + 4
    return (
        _touch(weights, work, place, first + SLOPE, SLOPE_SIZE * deviations)
        + _touch(weights, work, place + 1, first + RANK, RANK_SIZE * (2 * rank - 1))
        + _touch(weights, work, place + 2, first + CURVE + segment, CURVE_SIZE * (1 - along))
        + _touch(weights, work, place + 3, first + CURVE + segment + 1, CURVE_SIZE * along)
    )


@inner
def _predict(tenant: Struct, record: Struct) -> None:
    work, atoms, weights = record.linear, tenant.capacity.atoms, _weights_of(tenant)
    work.count = 0
    score = _add(weights, work, BIAS, BIAS_SIZE)
    score += _add(weights, work, BASELINE, VERDICT_SIZE * (2 * record.baseline - 1))
    score += _add(weights, work, DRAFT, VERDICT_SIZE * (2 * record.drafted - 1))
    for atom in range(atoms):
        if record.atoms[atom]:
            score += _add(weights, work, FIRST_ATOM + atom, ATOM_SIZE)
    for place in range(record.fired_count):
        score += _add(weights, work, FIRST_ATOM + atoms + record.fired[place], TERM_SIZE)
    for number in range(tenant.vocabulary.fields):
        work.contribution[number] = _contribution(tenant, record, weights, number)
        score += work.contribution[number]
    variance = 0.0
    for place in range(work.count):
        variance += weights[work.active[place]].variance * work.amount[place] * work.amount[place]
    work.variance, work.score = variance, score * moderation(variance)
    record.inputs.linear = clipped(work.score)


@inner
def _learn(tenant: Struct, record: Struct) -> None:
    if record.reencoded:
        _predict(tenant, record)
    work, weights, contributions = record.linear, _weights_of(tenant), contributions_of(tenant)
    shrink, probability = moderation(work.variance), sigmoid(work.score + record.shift)
    noise = PROCESS_NOISE / tenant.dispersion.factor
    step = shrink * repeats(record.weight, record.label - probability, shrink)
    slope, curvature = step * (record.label - probability), step * shrink * probability * (1 - probability)
    for place in range(work.count):
        belief = weights[work.active[place]]
        gain = belief.variance * work.amount[place]
        belief.mean += gain * slope
        belief.variance += noise * (1 - belief.variance) - gain * gain * curvature
    rate = 1 / min(tenant.stream.learned + 1, CONTRIBUTION_SPAN)
    for number in range(len(contributions)):
        usual = contributions[number]
        surprise = work.contribution[number] - usual.mean
        usual.mean += rate * surprise
        usual.variance += rate * (surprise * surprise - usual.variance)


@inner
def explain(tenant: Struct, record: Struct, reasons: Array) -> None:
    """Fill `reasons` with the fields that pushed the score furthest towards the prediction."""
    fields, sign, ceiling = fields_of(tenant), 2 * record.prediction - 1, np.inf
    for place in range(len(reasons)):
        strongest = 0.0
        for number in range(len(fields)):
            push = sign * (record.linear.contribution[number] - contributions_of(tenant)[number].mean)
            if strongest < push < ceiling and fields[number].length:
                strongest, reasons[place] = push, number
        ceiling = strongest


@inner
def _on_drift(tenant: Struct, record: Struct) -> None:
    weights = _weights_of(tenant)
    for weight in range(len(weights)):
        weights[weight].variance += DRIFT_NOISE * (1 - weights[weight].variance)


@inner
def _reset(tenant: Struct, record: Struct) -> None:
    weights = _weights_of(tenant)
    for weight in range(len(weights)):
        weights[weight].mean, weights[weight].variance = 0, 1


@inner
def _forget_level(tenant: Struct, level: int) -> None:
    belief = _weights_of(tenant)[_first(tenant, tenant.extents.level_weights) + level]
    belief.mean, belief.variance = 0, 1


@inner
def _forget_term(tenant: Struct, term: int) -> None:
    belief = _weights_of(tenant)[FIRST_ATOM + tenant.capacity.atoms + term]
    belief.mean, belief.variance = 0, 1


LINEAR = Member(
    name="linear",
    inputs={"linear": (0.6, 0.3)},
    tables={
        "rule_weights": TableSpec(WEIGHT, lambda capacity: FIRST_ATOM + capacity.atoms + capacity.conditions),
        "field_weights": TableSpec(WEIGHT, lambda capacity: capacity.fields * FIELD_WEIGHTS),
        "level_weights": TableSpec(WEIGHT, lambda capacity: capacity.levels),
        "contributions": TableSpec(CONTRIBUTION, lambda capacity: capacity.fields),
    },
    scratch=struct(
        count="i8",
        active=("u4", MAX_ACTIVE),  # the weights that the record touches,
        amount=("f8", MAX_ACTIVE),  # and how much
        contribution=("f8", MAX_FIELDS),
        score="f8",
        variance="f8",
    ),
    predict=_predict,
    learn=_learn,
    on_drift=_on_drift,
    reset=_reset,
    forget_level=_forget_level,
    forget_term=_forget_term,
)
