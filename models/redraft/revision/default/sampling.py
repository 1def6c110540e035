"""Choosing exemplars: a weighted sample of the stream that favours the hard, the rare and the recent.

When it is full, two dull records of one kind are merged: one survives, with a chance in proportion to its
weight, and takes the weight of both. Any weighted sum over the memory thus stays an unbiased estimate of that
sum over the stream, however the two were chosen.
"""

import numpy as np

from redraft.compiled import Array, Struct, inner
from redraft.revision.default.ensemble.neighbours import difficulty
from redraft.revision.default.search.conditions import fires
from redraft.revision.default.state.fields import levels_of
from redraft.revision.default.state.memory import MAX_EXEMPLARS, atoms_of, codes_of, exemplars_of, values_of
from redraft.revision.default.state.rule import draft_of
from redraft.revision.default.state.stream import chance

CANDIDATES = 32  # the records among which two are merged; more than the four kinds, so two are alike

# Set by trial. The more even the interest, the fewer hard records are kept, and the less a sum varies.
DULLEST = 0.03  # the interest of a record that every member gets right
NOISE_INTEREST = 1.5  # times the rate of mistakes: where they are common, one says little
ERRED = 0.3  # the least interest of a record that a rule got wrong


@inner
def _appraise(tenant: Struct, first: int, worth: Array) -> None:
    """Fill in how much each candidate is worth keeping."""
    exemplars, seen, cost = exemplars_of(tenant), tenant.stream.seen, tenant.stream.cost
    negative, positive = np.sqrt((seen[1] + 1) / (seen[0] + 1)) / cost[0], 1 / cost[1]
    dullest = DULLEST + NOISE_INTEREST * tenant.drift.error_rate
    for place in range(CANDIDATES):
        entry = exemplars[first + place]
        interest = dullest + max(difficulty(tenant, first + place), ERRED * entry.erred)
        worth[place] = entry.weight * interest * (positive if entry.label else negative)


@inner
def _dullest(worth: Array) -> int:
    """The first candidate of least worth, or -1 if none has a finite one."""
    least, found = np.inf, -1
    for place in range(CANDIDATES):
        found, least = place if worth[place] < least else found, min(least, worth[place])
    return found


@inner
def _make_room(tenant: Struct, worth: Array) -> int:
    exemplars = exemplars_of(tenant)
    first = int(chance(tenant, 0) * (MAX_EXEMPLARS // CANDIDATES)) * CANDIDATES
    _appraise(tenant, first, worth)
    one = first + max(_dullest(worth), 0)
    label, baseline = exemplars[one].label, exemplars[one].baseline
    for place in range(CANDIDATES):
        entry = exemplars[first + place]
        is_alike = (first + place != one) & (entry.label == label) & (entry.baseline == baseline)
        worth[place] = worth[place] if is_alike else np.inf
    other = first + _dullest(worth)
    if other < first:  # alone of its kind, and still the dullest: it has faded
        return one
    both = exemplars[one].weight + exemplars[other].weight
    if chance(tenant, 1) * both < exemplars[one].weight:
        one, other = other, one
    exemplars[other].weight = both
    return one


@inner
def remember(tenant: Struct, record: Struct, cost: float) -> int:
    """Store the record in hand, and return its place."""
    if tenant.memory.size < MAX_EXEMPLARS:
        row = tenant.memory.size
        tenant.memory.size += 1
    else:
        row = _make_room(tenant, record.worth)
    store(tenant, record, row, cost)
    exemplars_of(tenant)[row].born = tenant.stream.learned
    return int(row)


@inner
def store(tenant: Struct, record: Struct, row: int, weight: float) -> None:
    entry = exemplars_of(tenant)[row]
    entry.weight, entry.label, entry.baseline = weight, record.label, record.baseline
    entry.seq = record.seq
    entry.erred = record.baseline != record.label or record.drafted != record.label
    for number in range(tenant.vocabulary.fields):
        values_of(tenant, number)[row] = record.value[number]
        codes_of(tenant, number)[row] = record.code[number]
    for first in range(0, tenant.capacity.atoms, 8):
        bits = 0
        for atom in range(first, min(first + 8, tenant.capacity.atoms)):
            bits |= record.atoms[atom] << (atom & 7)
        atoms_of(tenant, first)[row] = bits


@inner
def recall(tenant: Struct, record: Struct, row: int) -> None:
    """Make an exemplar the record in hand."""
    entry, levels = exemplars_of(tenant)[row], levels_of(tenant)
    record.exemplar, record.reencoded = row, False
    record.label, record.baseline, record.seq = entry.label, entry.baseline, entry.seq
    for number in range(tenant.vocabulary.fields):
        record.value[number], record.level[number] = values_of(tenant, number)[row], -1
        record.code[number] = codes_of(tenant, number)[row]
    for level in range(len(levels)):
        if record.code[levels[level].field] == levels[level].code:
            record.level[levels[level].field] = level
    for atom in range(tenant.capacity.atoms):
        record.atoms[atom] = atoms_of(tenant, atom)[row] >> (atom & 7) & 1
    record.drafted = fires(draft_of(tenant), record)
