"""Growing a term, one condition at a time, from histograms of the listed exemplars."""

import numpy as np

from redraft.compiled import Array, Struct, inner
from redraft.parsing.numbers import number_in
from redraft.revision.default.search.conditions import clause_end, is_threshold
from redraft.revision.default.search.pricing import consider, could_pay, size_of_edit
from redraft.revision.default.search.terms import conditions_of, copy_term, insert
from redraft.revision.default.search.thresholds import place_threshold, select, sort_rows
from redraft.revision.default.state.fields import HIGHEST, MISSING, OTHER, fields_of, levels_of
from redraft.revision.default.state.identifiers import (
    categories_recur,
    holds_codes,
    is_personal,
    is_whole,
    numbers_recur,
)
from redraft.revision.default.state.memory import codes_of, values_of
from redraft.revision.default.state.rule import (
    ABOVE,
    ANY_CODE,
    BELOW,
    IS,
    IS_NOT,
    LEARNED,
    NUMBER_CODE,
    Conditions,
    draft_of,
)

MAX_GROWTH = 4  # conditions in one edit; each takes a pass over every field
BAND = (
    4  # codes of numbers that share a bin; coarse bins are quick, and the threshold is placed exactly later
)
NUMBER_BINS = 1 + (HIGHEST + BAND - 1) // BAND  # with the missing values in the first
NEGATION = 0.999  # `==` wins a tie with `!=`
CODED = 1.002  # and either of them, on a numeric code, wins a tie with a threshold
_BIN = np.array(
    [(code + BAND - 1) // BAND if code < OTHER else code - OTHER + NUMBER_BINS for code in range(256)],
    np.uint8,
)


@inner
def tally(tenant: Struct, search: Struct, number: int) -> None:
    """Sum the listed exemplars' stakes by bin: a pair of places each, for positives and negatives."""
    histogram, codes = search.histogram, codes_of(tenant, number)
    for place in range(2 * (NUMBER_BINS + 1 + fields_of(tenant)[number].levels)):
        histogram[place] = 0
    for place in range(search.row_count):
        row = search.rows[place]
        histogram[np.uint32(2 * _BIN[codes[row]] + (search.stake[row] < 0))] += abs(search.stake[row])
    search.effort += 20 + search.row_count


@inner
def _describe(condition: Struct, field: int, op: int, code: int, number: float) -> None:
    condition.field, condition.op, condition.code, condition.value = field, op, code, number


@inner
def _offer(search: Struct, field: int, op: int, code: int, positive: float, negative: float) -> None:
    """Note a condition that keeps these stakes of the listed exemplars, if it is the best so far."""
    lift = positive * search.alarms - negative * search.missed
    if lift <= 1e-9 * search.missed * search.alarms:
        return
    favour = (NEGATION if op == IS_NOT else 1.0) * (CODED if code == NUMBER_CODE else 1.0)
    if favour * lift * lift > search.surest_score * (positive + negative):
        search.surest_score = favour * lift * lift / (positive + negative)
        _describe(search.surest, field, op, code, search.offered)
    if favour * (positive - negative) > search.richest_gain:
        search.richest_gain = favour * (positive - negative)
        _describe(search.richest, field, op, code, search.offered)


@inner
def _offer_numbers(search: Struct, number: int) -> None:
    histogram = search.histogram
    positive = negative = low_positive = low_negative = 0.0
    for band in range(1, NUMBER_BINS):
        positive, negative = positive + histogram[2 * band], negative + histogram[2 * band + 1]
    for band in range(1, NUMBER_BINS - 1):
        if histogram[2 * band] + histogram[2 * band + 1] > 0:
            low_positive += histogram[2 * band]
            low_negative += histogram[2 * band + 1]
            _offer(search, number, ABOVE, band * BAND, positive - low_positive, negative - low_negative)
            _offer(search, number, BELOW, band * BAND, low_positive, low_negative)
            search.effort += 10


@inner
def run_of(search: Struct, values: Array, start: int, count: int) -> tuple[int, float, float]:
    """Where a run of equal numbers ends among the sorted records, and its positive and negative stakes."""
    end, positive, negative = start, 0.0, 0.0
    while end < count and values[search.order[end]] == values[search.order[start]]:
        positive += max(search.stake[search.order[end]], 0.0)
        negative += max(-search.stake[search.order[end]], 0.0)
        end += 1
    return end, positive, negative


@inner
def _offer_codes(tenant: Struct, search: Struct, number: int) -> None:
    values = values_of(tenant, number)
    positive, negative = search.missed - search.histogram[0], search.alarms - search.histogram[1]
    place, count = 0, sort_rows(search, values, codes_of(tenant, number))
    while place < count:
        search.offered, start = values[search.order[place]], place
        place, its_positive, its_negative = run_of(search, values, start, count)
        if place - start > 1 and is_whole(search.offered):  # a number seen once may never come back
            _offer(search, number, IS, NUMBER_CODE, its_positive, its_negative)
            _offer(search, number, IS_NOT, NUMBER_CODE, positive - its_positive, negative - its_negative)


@inner
def _offer_categories(search: Struct, number: int, levels: int) -> None:
    histogram = search.histogram
    positive, negative = search.missed - histogram[0], search.alarms - histogram[1]
    for level in range(1, levels + 1):
        its_positive, its_negative = (
            histogram[2 * (NUMBER_BINS + level)],
            histogram[2 * (NUMBER_BINS + level) + 1],
        )
        if its_positive + its_negative > 0:
            _offer(search, number, IS, OTHER + level, its_positive, its_negative)
            _offer(search, number, IS_NOT, OTHER + level, positive - its_positive, negative - its_negative)
            search.effort += 10


@inner
def _survey(tenant: Struct, search: Struct) -> None:
    """Find the surest and the richest condition on the listed exemplars."""
    fields, histogram = fields_of(tenant), search.histogram
    search.surest_score = search.richest_gain = 0
    for number in range(len(fields)):
        field = fields[number]
        numeric, categorical = numbers_recur(field), categories_recur(field)
        if field.identifier or field.unnamed or field.length == 0 or not (numeric or categorical):
            continue
        tally(tenant, search, number)
        if numeric and not field.suspect:
            _offer_numbers(search, number)
        if numeric and holds_codes(field):
            _offer_codes(tenant, search, number)
        if categorical:
            _offer_categories(search, number, field.levels)
        if histogram[0] + histogram[1] > 0 and not field.is_nested:
            present_positive, present_negative = search.missed - histogram[0], search.alarms - histogram[1]
            _offer(search, number, IS, MISSING, NEGATION**2 * histogram[0], histogram[1])
            _offer(search, number, IS_NOT, MISSING, NEGATION * present_positive, present_negative)


@inner
def complete(tenant: Struct, search: Struct, condition: Struct) -> bool:
    """Fill in a condition that has only its field, test and code. Return whether it may be printed."""
    field = fields_of(tenant)[condition.field]
    condition.key, condition.source = field.key, LEARNED
    condition.intact, condition.alternative, condition.fresh = False, False, True
    if condition.code == NUMBER_CODE:
        return True
    condition.value = np.nan
    if is_threshold(condition):
        values, codes = values_of(tenant, condition.field), codes_of(tenant, condition.field)
        low, high = -np.inf, np.inf
        for place in range(search.row_count):
            row = search.rows[place]
            if MISSING < codes[row] <= condition.code:
                low = max(low, values[row])
            elif condition.code < codes[row] <= HIGHEST:
                high = min(high, values[row])
        search.effort += 2 * search.row_count
        condition.value, condition.code = (low if condition.op == ABOVE else high), ANY_CODE
        if field.binary:
            condition.op, condition.value = (IS if condition.op == ABOVE else IS_NOT), 1.0
        return bool(np.isfinite(condition.value))
    levels = levels_of(tenant)
    for level in range(len(levels)):
        entry = levels[level]
        if entry.field == condition.field and entry.code == condition.code:
            condition.value = number_in(entry.text, 0, max(entry.length, 0))
            is_open = _is_tested(draft_of(tenant), field) or not is_personal(entry.text, 0, entry.length)
            return bool(entry.length >= 0 and is_open)
    return bool(condition.code == MISSING)


@inner
def _is_tested(rule: Conditions, field: Struct) -> bool:
    """Whether the expert compares a field with values, and so has chosen to name them."""
    found = False
    for place in range(len(rule)):
        found |= rule[place].source != LEARNED and rule[place].key == field.key
    return found


@inner
def _add(term: Struct, at: int, condition: Struct) -> int:
    """Add a clause at `at`, or tighten the one that tests the same thing. Return where the next one goes."""
    for place in range(term.size * is_threshold(condition)):
        other = term.conditions[place]
        alone = not other.alternative and clause_end(conditions_of(term), place) == place + 1
        if alone and other.field == condition.field and other.op == condition.op:
            other.value, other.intact, other.fresh = condition.value, False, True
            return at
    insert(term, at, condition)
    return at + 1


@inner
def _polish(tenant: Struct, search: Struct, term: Struct) -> None:
    """Place each new threshold exactly, given the rest of the term."""
    for place in range(term.size):
        condition = term.conditions[place]
        if condition.fresh and not condition.intact and is_threshold(condition):
            select(tenant, search, term, place)
            place_threshold(tenant, search, condition)


@inner
def grow(tenant: Struct, search: Struct, at: int) -> None:
    """Consider `search.trial` with up to MAX_GROWTH more conditions, which go in at `at`."""
    trial, polished = search.trial, search.polished
    for _ in range(MAX_GROWTH):
        select(tenant, search, trial, -1)
        size = size_of_edit(search, trial) + 1 if trial.size else 0.0
        if search.alarms == 0 or not could_pay(search, search.missed - search.current, size):
            return
        if tenant.rule.draft_size + trial.size - search.edited.size >= tenant.capacity.conditions:
            return
        _survey(tenant, search)
        more = search.surest_score > 0 and complete(tenant, search, search.surest)
        promising = search.richest_gain > 0 and could_pay(search, search.richest_gain - search.current, size)
        if promising and complete(tenant, search, search.richest):
            copy_term(polished, trial)
            _add(polished, at, search.richest)
            _polish(tenant, search, polished)
            consider(tenant, search, polished)
        if not more:
            return
        at = _add(trial, at, search.surest)
