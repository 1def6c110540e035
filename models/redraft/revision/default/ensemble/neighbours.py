"""What similar exemplars say that the linear member does not.

This is kernel logistic regression on top of the linear score, fitted by dual coordinate ascent. Similarity
halves with each unit of a weighted L1 distance between codes. Sums are in integers: they vectorise, and come
out the same in any order.
"""

from typing import Any

import numpy as np

from redraft.compiled import Array, Struct, accessor, address_of, array_at, inner
from redraft.compiled.distances import AXIS, BLOCK, block_distances
from redraft.revision.default.ensemble.linear import contributions_of
from redraft.revision.default.ensemble.logistic import clipped, sigmoid
from redraft.revision.default.ensemble.member import Member
from redraft.revision.default.state.fields import HIGHEST, LOWEST, MAX_FIELDS, fields_of
from redraft.revision.default.state.identifiers import categories_recur, numbers_recur
from redraft.revision.default.state.memory import MAX_EXEMPLARS, codes_of, exemplars_of
from redraft.revision.default.state.rule import draft_of
from redraft.revision.default.state.schema import TableSpec, line_at, struct
from redraft.revision.default.state.stream import chance, refit_due

UNIT = 1024  # of a dual coefficient, and of distance, in fixed point
RELEVANCE_UNIT = 64  # the relevance at which a wholly different value is one unit away
MOST_RELEVANCE, ALL_RELEVANCE = 511, 4000  # of one field, and of all: distances must fit 16 bits

# Set by trial. Larger values of the first two fit finer detail, and more of the noise.
MAX_DUAL_COEF = 12.0  # the inverse of the regularisation, scikit-learn's C
REACH = 4.5  # the average distance between two records
EVEN_SHARE = 0.3  # of relevance, which a field has even if it matters only together with another
RULE_SHARE = 0.5  # and which it gains by being in the rule
LINEAR_SHARE = 0.5  # of its linear score, which an exemplar starts from; the rest is left to this member
HARD_DUAL_COEF = 8.0  # of an exemplar that is still clearly on the wrong side

# These save time, at the price of a staler fit.
WEIGH_EVERY = 64  # records
PAIRS = 64  # of exemplars, from which a field's spread is estimated
SLIGHT_DUAL_COEF = 0.1  # an exemplar with less unsettles no other


@accessor
def _dual_coefs_of(tenant: Struct) -> Array:
    return array_at(line_at(tenant, tenant.extents.dual_coef, 0), (tenant.memory.size,), np.int16)


@accessor
def _offsets_of(tenant: Struct) -> Array:
    """Each exemplar's linear score on arrival."""
    return array_at(line_at(tenant, tenant.extents.offsets, 0), (tenant.memory.size,), np.float32)


@accessor
def _relevance_of(tenant: Struct) -> Array:
    """Each field's weight in the distance."""
    return array_at(line_at(tenant, tenant.extents.relevance, 0), (tenant.vocabulary.fields,), np.uint16)


@inner
def difficulty(tenant: Struct, row: int) -> float:
    """In proportion to the error that is left on an exemplar: 1 for a hard one."""
    return float(abs(_dual_coefs_of(tenant)[row]) * (1 / (UNIT * HARD_DUAL_COEF)))


@inner
def _score(tenant: Struct, query: Array, work: Struct) -> float:
    """The sum of the dual coefficients, each times its exemplar's similarity to the codes in `query`."""
    dual_coefs, relevance, distance, count = _dual_coefs_of(tenant), _relevance_of(tenant), work.distance, 0
    for number in range(len(relevance)):
        axis = work.axes[count]
        axis.address, axis.weight = line_at(tenant, tenant.extents.codes, number), relevance[number]
        axis.centre, axis.is_ordered = query[number], LOWEST <= query[number] <= HIGHEST
        count += relevance[number] > 0
    for first in range(0, len(dual_coefs), BLOCK):  # the last block reads on into the tenant's later tables
        block_distances(address_of(work.axes[0]), count, first, distance.ctypes.data)
    total = 0
    for row in range(len(dual_coefs)):
        far: Any = np.int64(distance[row])
        similarity = (2 * UNIT - (far & (UNIT - 1))) << 4 >> min(far >> 10, 15)  # straight between halvings
        total += similarity * dual_coefs[row]
    return total / (32 * UNIT * UNIT)


@inner
def _fit(tenant: Struct, row: int, others: float) -> float:
    """Set a dual coefficient in proportion to the error left, given the others' score. Return its size."""
    sign = 2 * exemplars_of(tenant)[row].label - 1
    margin = sign * (LINEAR_SHARE * _offsets_of(tenant)[row] + others)
    size = min(max(1 - margin, 0.0), MAX_DUAL_COEF) / 2
    for _ in range(3):  # Newton's method
        error = sigmoid(-margin - size)
        size += (MAX_DUAL_COEF * error - size) / (1 + MAX_DUAL_COEF * error * (1 - error))
    _dual_coefs_of(tenant)[row] = sign * int(UNIT * min(max(size, 0.0), MAX_DUAL_COEF))
    return size


@inner
def _predict(tenant: Struct, record: Struct) -> None:
    score = record.neighbours.score = _score(tenant, record.code, record.neighbours)
    record.inputs.neighbours = clipped(score)
    record.inputs.neighbours_vote = 2 * sigmoid(record.linear.score + score) - 1


@inner
def _learn(tenant: Struct, record: Struct) -> None:
    _offsets_of(tenant)[record.exemplar] = record.linear.score + record.shift
    record.neighbours.unsettling = _fit(tenant, record.exemplar, record.neighbours.score) > SLIGHT_DUAL_COEF


@inner
def _maintain(tenant: Struct, record: Struct) -> None:
    """Weigh the fields when that is due, and fit an old exemplar again."""
    work, size = record.neighbours, tenant.memory.size
    if tenant.stream.learned % WEIGH_EVERY == 0 or refit_due(tenant.stream.learned):
        _weigh_fields(tenant, work.worth)
    if work.unsettling:
        row = int(chance(tenant, 2) * size)
        for number in range(tenant.vocabulary.fields):
            work.query[number] = codes_of(tenant, number)[row]
        _dual_coefs_of(tenant)[row] = 0
        _fit(tenant, row, _score(tenant, work.query, work))


@inner
def _average_gap(tenant: Struct, number: int) -> float:
    """How much two records differ in a field, from 0 to 1."""
    codes, total = codes_of(tenant, number), 0
    pairs = min(len(codes), PAIRS)
    for row in range(pairs):
        one, other = codes[row], codes[len(codes) - 1 - row]
        gap = min(int(np.int64(max(one, other) - min(one, other))), HIGHEST)
        total += gap if LOWEST <= one <= HIGHEST else HIGHEST * (gap > 0)
    return (total / HIGHEST + 0.5) / (pairs + 1)


@inner
def _weigh_fields(tenant: Struct, worth: Array) -> None:
    """Make a field count for more in the distance the more it varies the linear score. `worth` is scratch."""
    fields, rule = fields_of(tenant), draft_of(tenant)
    average = 1e-9
    for number in range(len(fields)):
        worth[number] = np.sqrt(contributions_of(tenant)[number].variance)
        average += worth[number] / len(fields)
    reach = total = 1e-9
    for number in range(len(fields)):
        in_rule = False
        for place in range(len(rule)):
            in_rule |= rule[place].key == fields[number].key
        usable = numbers_recur(fields[number]) or categories_recur(fields[number])
        gap = _average_gap(tenant, number)
        worth[number] = usable * (worth[number] / average + EVEN_SHARE + RULE_SHARE * in_rule) / np.sqrt(gap)
        reach += worth[number] * gap
        total += worth[number]
    scale = min(REACH * RELEVANCE_UNIT / reach, ALL_RELEVANCE / total)
    for number in range(len(fields)):
        _relevance_of(tenant)[number] = min(int(worth[number] * scale + 0.5), MOST_RELEVANCE)


@inner
def _forget_exemplar(tenant: Struct, row: int) -> None:
    _dual_coefs_of(tenant)[row] = 0


@inner
def _reset(tenant: Struct, record: Struct) -> None:
    for row in range(tenant.memory.size):
        _forget_exemplar(tenant, row)


NEIGHBOURS = Member(
    name="neighbours",
    inputs={"neighbours": (0.6, 0.3), "neighbours_vote": (0.0, 0.2)},
    tables={
        "dual_coef": TableSpec(np.dtype("i2"), lambda capacity: capacity.exemplars),
        "offsets": TableSpec(np.dtype("f4"), lambda capacity: capacity.exemplars),
        "relevance": TableSpec(np.dtype("u2"), lambda capacity: capacity.fields),
    },
    scratch=struct(
        score="f8",
        unsettling="?",
        axes=(AXIS, MAX_FIELDS),
        distance=("u2", MAX_EXEMPLARS),
        query=("u1", MAX_FIELDS),
        worth=("f8", MAX_FIELDS),
    ),
    predict=_predict,
    learn=_learn,
    maintain=_maintain,
    reset=_reset,
    forget_exemplar=_forget_exemplar,
)
