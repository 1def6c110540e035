"""What an edit must save before it is made. The price keeps the rule short, steady and the expert's own."""

import numpy as np

from redraft.compiled import Struct, inner
from redraft.revision.default.ensemble.decision import miss_factor
from redraft.revision.default.search.conditions import is_threshold, mark_term
from redraft.revision.default.search.rejections import side_with_rejections
from redraft.revision.default.search.terms import conditions_of, copy_term
from redraft.revision.default.state.memory import exemplars_of
from redraft.revision.default.state.rule import LEARNED

# The size of a change, where adding a condition is 1. Set by trial: a smaller one is made sooner and oftener.
MOVED = 0.6  # one of the expert's thresholds
OMITTED = 1.0  # one of the expert's conditions
ABANDONED = 2.0  # one of the expert's terms
BORROWED = 0.5  # one of the expert's conditions, in a learned term
NEW_TERM = 0.3
CHURN = 0.4  # a condition that takes the place of another
REFUND = 0.85  # undoing a change earns only this share of its price, so the rule does not flap

# Set by trial. Higher prices keep a right rule still under wrong labels, and mend a wrong one later.
NOISE_PRICE = 0.29  # times the deviation of the mistakes: the best of many useless edits saves about that
TENURE = 60.0  # searches in vain that double that price: each is another chance for luck
CLEAN_PRICE = 1.3  # in mistakes; it falls with their rate, since a mistake among few says more
NOVICE = 30.0  # records, at which that price is doubled: among so few, anything fits
DISCOUNT = 0.6  # for an edit that explains all the mistakes, which noise would not allow
DOUBT = 0.7  # deviations of an edit's own gain
HEDGE = 0.55  # records that the edit would get wrong, and that the sample may lack
NOISY = 0.1  # the rate of mistakes below which the sample is less likely to lack them
UNEXPLAINED, MOST_UNEXPLAINED = 0.5, 6  # records that a first edit must fix for each mistake that it leaves
TINY = 1e-30  # keeps a divisor from 0


@inner
def set_prices(tenant: Struct, search: Struct) -> None:
    """Set the stake of each exemplar, and the price of a condition."""
    exemplars = exemplars_of(tenant)
    find, keep = miss_factor(tenant, False), miss_factor(tenant, True)
    alarms = misses = alarm_squares = miss_squares = negative = positive = 0.0
    negative_squares = positive_squares = 0.0
    search.wrong = 0
    for row in range(len(exemplars)):
        entry, fired = exemplars[row], search.cover[row] > 0
        search.wrong += fired != entry.label
        gain = entry.weight * entry.label * (keep if entry.baseline else find)
        loss = np.float64(entry.weight) * (not entry.label)
        search.stake[row] = gain - loss
        positive, positive_squares = positive + gain, positive_squares + gain * gain
        negative, negative_squares = negative + loss, negative_squares + loss * loss
        gain, loss = gain * (not fired), loss * fired
        misses, miss_squares = misses + gain, miss_squares + gain * gain
        alarms, alarm_squares = alarms + loss, alarm_squares + loss * loss
    alarm_cost, miss_cost = tenant.stream.cost[0], tenant.stream.cost[1] * find
    records = negative / alarm_cost + positive / miss_cost
    rate = (alarms / alarm_cost + misses / miss_cost + 1) / (records + 1)
    tenant.trial.noise = rate
    clean, luck = CLEAN_PRICE * np.sqrt(np.sqrt(rate)), min(np.sqrt(rate / NOISY), 1.0)
    clean *= 1 + NOVICE / len(exemplars)
    search.mistakes = alarms + misses + TINY
    noise = NOISE_PRICE * (1 + min(tenant.search.failures / TENURE, 1.0))
    search.price[0] = noise * np.sqrt(alarm_squares) + clean * alarm_cost
    search.price[1] = noise * np.sqrt(miss_squares) + clean * miss_cost
    search.hedge[0] = HEDGE * max(luck * positive_squares / (positive + TINY), tenant.stream.cost[1] * keep)
    search.hedge[1] = HEDGE * max(luck * negative_squares / (negative + TINY), alarm_cost)
    search.effort += 50 + 2 * len(exemplars)
    side_with_rejections(tenant, search)


@inner
def departure(term: Struct, original: Struct) -> tuple[float, float]:
    """How far a term is from the expert's wording, and how much of that is new in this edit."""
    if term.size == 0:
        return (ABANDONED if original.size else 0.0), 0.0
    total, fresh, kept = (0.0 if original.size else NEW_TERM), 0.0, 0
    for place in range(term.size):
        condition = term.conditions[place]
        if condition.source == LEARNED:
            size = 1.0
        elif original.size:
            size, kept = (0.0 if condition.intact else MOVED), kept + 1
        else:
            size = BORROWED if condition.intact else 1.0
        total += size
        fresh += size * condition.fresh
    return total + OMITTED * max(original.size - kept, 0), fresh


@inner
def size_of_edit(search: Struct, term: Struct) -> float:
    """In conditions. It is negative for an edit that leads back to the expert's wording."""
    after, fresh = departure(term, search.original)
    growth = after - departure(search.edited, search.original)[0]
    return max(growth, CHURN * fresh) if growth >= 0 else REFUND * growth + CHURN * fresh / 2


@inner
def _discounted(search: Struct, gain: float, size: float) -> float:
    return size * (1 - DISCOUNT * min(max(gain, 0.0) / search.mistakes, 1.0) ** 2)


@inner
def could_pay(search: Struct, gain: float, size: float) -> bool:
    """Whether an edit that saves this much could beat the best so far."""
    return bool(
        gain - _discounted(search, gain, size) * min(search.price[0], search.price[1]) > search.best_profit
    )


@inner
def _least_proof(term: Struct, left: int) -> float:
    """The records that the first edit of a rule must fix. Until then, the rule may well be right.

    Each field and each threshold that the search is free to choose can fit one wrong label, and mistakes that
    the edit leaves suggest that there are such labels.
    """
    choices = 0
    for place in range(term.size):
        condition = term.conditions[place]
        if condition.fresh and condition.source == LEARNED:
            choices += 1 + is_threshold(condition)
    return choices + UNEXPLAINED * min(left, MOST_UNEXPLAINED)


@inner
def consider(tenant: Struct, search: Struct, term: Struct) -> None:
    """Keep `term`, in place of the one being edited, if that is the most profitable edit so far."""
    mark_term(tenant, search, conditions_of(term), -1)
    caught = cleared = harm = variance = 0.0
    supported, fires, exists, mended = False, False, term.size > 0, 0
    for row in range(tenant.memory.size):
        holds = search.holds[row] & exists
        supported |= search.held[row] > 0
        fires |= holds > 0
        if search.free[row] & (holds != search.held[row]):
            gain = search.stake[row] if holds else -search.stake[row]
            caught += max(gain, 0.0) * holds
            cleared += max(gain, 0.0) * (not holds)
            mended += gain > 0
            harm += max(-gain, 0.0)
            # A useless edit fixes as much as it harms, and a heavy record may be the luck of the draw.
            variance += 2 * gain * gain if gain < 0 else max(gain - tenant.stream.cost[int(holds)], 0.0) ** 2
    search.effort += 50 + tenant.memory.size
    if exists and not fires and term.size > search.edited.size:  # dropping the term says that plainly
        return
    fixed, size = caught + cleared, size_of_edit(search, term)
    if fixed == 0:
        # Records that a term blocks may never be labelled, so silence is no reason to narrow it.
        if harm or not supported or term.size >= search.edited.size or _lost_alternative(search, term):
            return
        profit = -size * min(search.price[0], search.price[1])
    else:
        price = (cleared * search.price[0] + caught * search.price[1]) / fixed
        profit = fixed - harm - _discounted(search, fixed - harm, size) * price
        if size > 0:
            if tenant.trial.edits + tenant.rule.drafted == 0 and mended < _least_proof(
                term, search.wrong - mended
            ):
                return
            hedge = (cleared * search.hedge[0] + caught * search.hedge[1]) / fixed
            profit -= DOUBT * np.sqrt(variance) + hedge
        elif harm > 2 * fixed:
            return
    if profit > search.best_profit and (size != 0 or fixed > harm):
        search.best_profit = profit
        copy_term(search.best, term)


@inner
def _lost_alternative(search: Struct, term: Struct) -> bool:
    lost = 0
    for place in range(search.edited.size):
        lost += search.edited.conditions[place].alternative
    for place in range(term.size):
        lost -= term.conditions[place].alternative
    return bool(term.size > 0 and lost > 0)
