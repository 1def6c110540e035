"""A token bucket that spends its tokens on the highest scores.

Each record earns its share of a flag, and a flag costs one. Only a small overdraft lets it pass the budget.
A record is flagged if its score ranks high enough among the recent ones. How high that is depends on the
credit: savings lower the bar until they are spent, and a shortage raises it.
"""

import numpy as np

from redraft.compiled import Array, Struct, array_at, leaf
from redraft.features.rows import mix

BINS = 1024
BINS_PER_UNIT = 32  # of a score, which is a logarithm; so records within 3% of each other count as ties

ACCOUNT = np.dtype(
    [
        ("share", np.float64),  # the budget; with another, the account starts again
        ("records", np.int64),
        ("credit", np.float64),  # in flags
        ("extra", np.float64),  # the share that its task may flag beyond the budget; negative if less
        ("transfer", np.float64),  # the credit that it has for that, or that it has set aside for other tasks
        ("recent", np.float64),  # records; this and the next three are halved now and then
        ("recent_flags", np.float64),
        ("recent_worth", np.float64),  # of those flags
        ("at_least", np.float32, BINS + 1),  # for each bin, the candidates in it or above
    ],
    align=True,
)
ACCOUNTS = 2  # in a budget: one for the predictions, and one for the revised rule's verdicts

SILENT, WANTED, FILLER, FORCED = range(4)  # a FILLER competes for all of the budget, and FORCED always wins
CLAIM = np.dtype(
    [
        ("address", np.int64),  # of the budget's accounts
        ("share", np.float64),
        ("worth", np.float64),  # its probability, or the cost that a flag is expected to save
        ("bin", np.int32),
        ("youth", np.float32),  # the account's part of YOUTH, or 0
        ("wish", np.uint8, ACCOUNTS),
        ("granted", np.uint8, ACCOUNTS),
    ],
    align=True,
)

# These were set by trial on public data. The first two are in flags, so they suit any share.
MEMORY = 800  # ranks are among the records that earn up to so many, which knows the bar to within 5%
MOST_SAVED = 300  # a review team cannot use last month's idle hours
RESERVE = 0.2  # standard deviations of the number of flags, kept so that the best records find credit
HORIZON = 0.04  # of the memory, over which savings are spent. Longer waits for bursts, and underspends.
# The overdraft, as a share of all that was earned, and in flags. It stands in for the reserve, which a short
# stream would leave unspent.
OVERDRAFT_SHARE, OVERDRAFT_FLAGS = 0.04, 100
# Likewise, what weak records may not touch, so that a burst of strong ones finds it. The overdraft is part.
BURST_SHARE, BURST_FLAGS = 0.19, 250
YOUTH, YOUTH_SHARE = 1500, 0.1  # records during which models know least, and the credit kept for later


def bins_of(scores: Array) -> Array:
    return np.array(np.clip(scores * BINS_PER_UNIT + BINS // 2, 0, BINS - 1), np.int32)


@leaf
def settle(claims: Array) -> None:
    """Say which of these CLAIMs are granted, in order."""
    for claim in claims:
        accounts = array_at(claim.address, (ACCOUNTS,), ACCOUNT)
        for side in range(ACCOUNTS):
            claim.granted[side] = _grants(accounts[side], claim, claim.wish[side])


@leaf
def _grants(account: Struct, claim: Struct, wish: int) -> bool:
    if account.share != claim.share:
        account.records = account.credit = account.extra = account.transfer = 0
        account.share = claim.share
        _fade(account, 0.0)
    income = _earn(account)
    granted, place = wish == FORCED, BINS - 1 if wish == FORCED else claim.bin
    if wish != SILENT:
        at_least = account.at_least
        for lower in range(place + 1):
            at_least[lower] += np.float32(1)
        lot = mix(np.uint64(account.records)) / 2.0**64  # its place among its ties
        rank = (at_least[place + 1] + lot * (at_least[place] - at_least[place + 1])) / account.recent
        fills = wish == FILLER
        least = 1 + (_kept_from(account, claim.worth, income) if fills else 0)
        is_affordable = account.credit + _overdraft(account) >= least
        granted |= is_affordable and rank <= _rate(account, income, claim.youth * fills)
    account.credit = max(account.credit - granted, -MOST_SAVED)
    account.recent_flags += granted
    account.recent_worth += granted * max(claim.worth, 0)
    # With a full bucket, the scores have probably fallen for good, so the old ones are forgotten sooner.
    if account.recent * account.share >= (MEMORY / 16 if account.credit == MOST_SAVED else MEMORY):
        _fade(account, 0.5)
    return bool(granted)


@leaf
def _earn(account: Struct) -> float:
    """Note a record, and return the credit that it brings."""
    moved = min(account.extra, account.transfer)
    account.transfer -= moved
    account.credit = min(account.credit + account.share + moved, MOST_SAVED)
    account.records += 1
    account.recent += 1
    return float(account.share + moved)


@leaf
def _overdraft(account: Struct) -> float:
    return float(min(OVERDRAFT_SHARE * account.share * account.records, OVERDRAFT_FLAGS))


@leaf
def _kept_from(account: Struct, worth: float, income: float) -> float:
    """The credit that is kept from a record. It grows as the record falls short of the average flag."""
    if not account.recent_worth:
        return 0.0
    shortfall = min(max(1 - worth * account.recent_flags / account.recent_worth, 0), 1)
    return float(shortfall * min(BURST_SHARE * income * account.records, BURST_FLAGS))


@leaf
def _rate(account: Struct, income: float, youth: float) -> float:
    """The share of the recent records, from the top, that it can afford now."""
    overdraft = _overdraft(account)
    funds, reserve = (
        account.credit + overdraft,
        max(1 + RESERVE * np.sqrt(income * account.recent), overdraft),
    )
    if account.records < 4 * youth:
        reserve += income * account.records * min(np.exp(-((account.records / youth) ** 2)), YOUTH_SHARE)
    if funds <= reserve:
        return float(income * funds / reserve)
    horizon = HORIZON * min(account.records, MEMORY / account.share) + 1 / account.share
    return float(income + (funds - reserve) / horizon)


@leaf
def _fade(account: Struct, factor: float) -> None:
    account.recent *= factor
    account.recent_flags *= factor
    account.recent_worth *= factor
    for place in range(BINS):
        account.at_least[place] *= factor
