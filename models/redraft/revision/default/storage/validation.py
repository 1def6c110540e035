"""Checking a model that was opened. Kernels check no bounds, and one NaN would spread to every answer."""

import numpy as np

from redraft.compiled import Array, Struct, array_at, inner, kernel
from redraft.revision.default.components import TENANT
from redraft.revision.default.ensemble.stacking import covariance_of
from redraft.revision.default.search.conditions import is_threshold
from redraft.revision.default.search.rejections import edit_end, rejected_of
from redraft.revision.default.state.fields import (
    HIGHEST,
    LEVELS_ON_SIGHT,
    LOWEST,
    MISSING,
    OTHER,
    SPARE_LEVELS,
    fields_of,
    levels_of,
    rebuild_index,
)
from redraft.revision.default.state.memory import codes_of, values_of
from redraft.revision.default.state.rule import (
    ANY_CODE,
    LEARNED,
    NUMBER_CODE,
    OPAQUE,
    Conditions,
    draft_of,
    in_force_of,
    proposed_of,
    steady_of,
)
from redraft.revision.default.state.schema import column, columns_of, line_at, struct
from redraft.revision.default.storage.buffer import PARTS, Buffer, extents_of

_KINDS = ("f8", "f4", "i8", "i4", "i2", "i1", "u1", "u2")
_LIMIT = struct(
    part="i8", stride="i8", at="i8", count="i8", size="i8", kind="i8", low="f8", high="f8", nan="?"
)


def _limits() -> dict[str, tuple[float, ...]]:
    limits: dict[str, tuple[float, ...]] = {}
    for number, (part, table) in enumerate(PARTS.items()):
        for name, dtype, at in columns_of(table.row):
            base = dtype.base
            usual = {"f": column("f8"), "b": column("u1", 0, 1)}.get(base.kind, base)
            if given := base.metadata or usual.metadata:
                kind = _KINDS.index(base.str[1:].replace("b", "u"))
                place = number, table.row.itemsize, at, dtype.itemsize // base.itemsize, base.itemsize, kind
                limits[f"{part}.{name}".rstrip(".")] = *place, given["low"], given["high"], given["nan"]
    return limits


_LIMITS = np.array([*_limits().values()], _LIMIT)
_FAULTS = [f"{name} is out of range" for name in _limits()]
_FAULTS += [f"its {part} is inconsistent" for part in ("vocabulary", "memory", "rule", "covariance")]


def validate(buffer: Buffer) -> None:
    """Raise ValueError unless it is safe to run, and then build its index."""
    fault = _first_fault(buffer.address, _LIMITS)
    if fault >= 0:
        raise ValueError(_FAULTS[fault])


@kernel
def _first_fault(address: int, limits: Array) -> int:
    tenant = array_at(address, (1,), TENANT)[0]
    for place in range(len(limits)):
        if not _is_within(tenant, limits[place]):
            return place
    if not _vocabulary_is_sound(tenant):
        return len(limits)
    if not _memory_is_sound(tenant):
        return len(limits) + 1
    for rule in draft_of(tenant), proposed_of(tenant), steady_of(tenant), in_force_of(tenant):
        if not _rule_is_sound(tenant, rule, tenant.capacity.conditions):
            return len(limits) + 2
    edits, start = rejected_of(tenant), 0
    while start < len(edits):
        if not _rule_is_sound(tenant, edits[start : edit_end(edits, start)], 2 * tenant.capacity.conditions):
            return len(limits) + 2
        start = edit_end(edits, start)
    if not (_is_covariance(covariance_of(tenant).copy()) and _is_covariance(tenant.recent.covariance.copy())):
        return len(limits) + 3
    rebuild_index(tenant)
    return -1


@inner
def _is_within(tenant: Struct, limit: Struct) -> bool:
    extent, within = extents_of(tenant)[limit.part], True
    first = line_at(tenant, extent, 0) + limit.at
    for item in range(limit.count):
        for at in range(first, first + extent.lines * extent.width, limit.stride):
            number = _number_at(at + item * limit.size, limit.kind)
            within &= ((limit.low <= number) & (number <= limit.high)) | (limit.nan & np.isnan(number))
    return within


@inner
def _number_at(at: int, kind: int) -> float:
    """`kind` is a place in _KINDS."""
    if kind < 2:
        return float(array_at(at, (1,), np.float32)[0] if kind else array_at(at, (1,), np.float64)[0])
    if kind < 4:
        return float(array_at(at, (1,), np.int64)[0] if kind == 2 else array_at(at, (1,), np.int32)[0])
    if kind < 6:
        return float(array_at(at, (1,), np.int16)[0] if kind == 4 else array_at(at, (1,), np.int8)[0])
    return float(array_at(at, (1,), np.uint8)[0] if kind == 6 else array_at(at, (1,), np.uint16)[0])


@inner
def _vocabulary_is_sound(tenant: Struct) -> bool:
    fields, levels, total, spare = fields_of(tenant), levels_of(tenant), 0, 0
    if len(fields) != tenant.capacity.fields or len(levels) != tenant.capacity.levels:
        return False
    for number in range(len(fields)):
        total += fields[number].levels
        spare += max(fields[number].levels - LEVELS_ON_SIGHT, 0)
    for level in range(len(levels)):
        owner = levels[level].field
        if not 0 <= owner < len(fields) or levels[level].code > OTHER + fields[owner].levels:
            return False
    return bool(total == len(levels) and spare == tenant.vocabulary.spare_levels <= SPARE_LEVELS)


@inner
def _memory_is_sound(tenant: Struct) -> bool:
    """Whatever has a rank is a number."""
    sound = bool(tenant.memory.size == tenant.capacity.exemplars)
    for number in range(tenant.vocabulary.fields * sound):
        values, codes = values_of(tenant, number), codes_of(tenant, number)
        for row in range(len(codes)):
            sound &= (codes[row] < LOWEST) | (codes[row] > HIGHEST) | (not np.isnan(values[row]))
    return sound


@inner
def _rule_is_sound(tenant: Struct, rule: Conditions, longest: int) -> bool:
    capacity, last = tenant.capacity, 0
    if len(rule) > longest:
        return False
    for place in range(len(rule)):
        one = rule[place]
        if not (last <= one.term < capacity.conditions and (0 if one.intact else -1) <= one.source):
            return False
        if not (one.source < capacity.atoms and (-1 if one.intact else 0) <= one.field < capacity.fields):
            return False
        if not (one.intact or _can_be_worded(one, fields_of(tenant)[one.field])):
            return False
        last = one.term
    return True


@inner
def _can_be_worded(condition: Struct, field: Struct) -> bool:
    if is_threshold(condition) or condition.source != LEARNED or condition.code == NUMBER_CODE:
        return bool(condition.op != OPAQUE and np.isfinite(condition.value))
    is_known = ANY_CODE <= condition.code <= MISSING or OTHER < condition.code <= OTHER + field.levels
    return bool(condition.op != OPAQUE and is_known)


@inner
def _is_covariance(matrix: Array) -> bool:
    """Whether it is symmetric and positive definite, by Gaussian elimination in place."""
    for pivot in range(len(matrix)):
        for row in range(pivot + 1, len(matrix)):
            if matrix[row, pivot] != matrix[pivot, row]:
                return False
            for other in range(pivot + 1, len(matrix)):
                matrix[row, other] -= matrix[row, pivot] * matrix[pivot, other] / matrix[pivot, pivot]
        if not matrix[pivot, pivot] > 0:
            return False
    return True
