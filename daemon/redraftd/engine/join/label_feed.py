"""Which of a tenant's records get labels, how late, and so what it means that a record got none.

Records and labels are counted as they come, apart for the records that the frozen rule flags and the rest. If
both get labels at one rate, the labels are a fair sample. If one class is never reported, it is what remains.
In any other case the rule stands where labels are scarce: a record there is learned as the rule judged it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from redraft.compiled import Array, kernel, leaf
from redraft.pool import NO_CLASS
from redraftd.config.labels import Labels
from redraftd.engine.tenants.table import (
    BASELINE,
    DELAY_BINS,
    FALSE_POSITIVES,
    REVISED,
    TRUE_POSITIVES,
    TenantRow,
    TenantTable,
)


class Feed(NamedTuple):
    name: str
    meaning: str
    advice: str = ""  # what would let the labels show a better rule


_SAMPLE_ADVICE = "Label a random sample of all records, flagged or not."
FEEDS = (
    Feed("none", "No label has come, so the rule stands.", "Send labels to the labels topic."),
    Feed("sample", "Flagged and unflagged records get labels at the same rate."),
    Feed("audit", "Flagged records are reviewed, and a sample of the others is labelled."),
    Feed("positives", "Only positives are reported, so a record with no label after the wait is negative."),
    Feed("negatives", "Only negatives are reported, so a record with no label after the wait is positive."),
    Feed(
        "missed-positives",
        "Only positives are reported, and no more often for flagged records, which may have been blocked. "
        "The rule can gain terms, but keeps those that it has.",
        "Let a random share of flagged records pass, and mark the others as acted on.",
    ),
    Feed(
        "reviews",
        "Only flagged records get labels, so the rule can be narrowed but not widened.",
        "Report the positives that the rule missed, or label a random sample of unflagged records.",
    ),
    Feed("reviews-and-positives", "Flagged records are reviewed, and positives are reported for the others."),
    Feed(
        "unflagged",
        "Flagged records get labels less often than the others, so the rule keeps the terms that it has.",
        _SAMPLE_ADVICE,
    ),
    Feed(
        "stopped",
        "Labels have stopped coming, so nothing more is learned.",
        "Repair the feed, and send what it held back.",
    ),
    Feed(
        "too-few",
        "The labels are all of one class, and do not yet show what the rest are, so the rule stands.",
        f"Set labels.assume if only that class is ever reported. Otherwise: {_SAMPLE_ADVICE.lower()}",
    ),
)
(
    NONE,
    SAMPLE,
    AUDIT,
    POSITIVES,
    NEGATIVES,
    MISSED_POSITIVES,
    REVIEWS,
    REVIEWS_AND_POSITIVES,
    UNFLAGGED,
    STOPPED,
    TOO_FEW,
) = range(len(FEEDS))
ONE_CLASS = POSITIVES, NEGATIVES, MISSED_POSITIVES  # under these a missing label is assumed, and counted

FEW = 5  # labels. A fair sample of rare positives hardly ever starts with so many of them.
MANY = 30  # Reviews of a rule that is right nine times in ten hardly ever find so many positives in a row.
STRAY = 0.02  # the share of negatives that a feed of positives may have, as when a dispute is withdrawn
OVERDUE = 10  # labels that should have come and did not, which happens by chance once in 20,000 times
SIGMAS = 3.0  # by which two rates of labelling must differ,
RATE_GAP, RATE_RATIO = 0.1, 1.5  # and by one of these too, since late labels blur the rates
RARE = 0.01  # positives, below which the default kind's care for recall outweighs any missing reports
HALVINGS = 4  # of the counts in one wait, so that a changed feed shows before its first records are due
ON_TIME = 0.98  # the share of each class's labels that learning waits for


@leaf
def note_record(tenant: TenantRow, flagged: bool, wait: int) -> None:
    tenant.feed_records[int(flagged)] += 1
    age = tenant.latest - tenant.feed_halved_at
    if age * HALVINGS < wait:
        return
    labels = tenant.feed_labels
    negatives, positives = labels[0, 0] + labels[1, 0], labels[0, 1] + labels[1, 1]
    rarer = min(negatives, positives) if min(negatives, positives) >= 0.5 else max(negatives, positives)
    if not tenant.feed_halved_at:
        tenant.feed_halved_at = tenant.latest
    elif rarer >= 4 * MANY:  # or a small tenant would forget what it has shown
        tenant.feed_halved_at = tenant.latest
        for side in range(2):
            tenant.feed_records[side] /= 2
            for label in range(2):
                labels[side, label] /= 2
            for place in range(DELAY_BINS):
                tenant.delays[side, place] /= 2
            tenant.missed_delays[side] /= 2


@leaf
def note_label(tenant: TenantRow, flagged: bool, label: int, seq: int, weight: int) -> None:
    """Count the first label of the record numbered `seq`. A class beyond true and false counts as both."""
    delay = tenant.seq - seq
    place = min(int(2 * np.log2(delay + 1.0)), DELAY_BINS - 1) if delay > 0 else 0
    later = place
    while later < DELAY_BINS and not tenant.delays[0, later] + tenant.delays[1, later]:
        later += 1
    if later == DELAY_BINS:
        tenant.slower_at = tenant.seq
    tenant.many_classes |= label > 1
    tenant.unanswered *= seq < max(tenant.last_labelled[0], tenant.last_labelled[1])
    share = weight / 2 if label > 1 else weight
    for side in range(2):
        if label == side or label > 1:
            tenant.feed_labels[int(flagged), side] += share
            tenant.delays[side, place] += share
            tenant.missed_delays[side] += 0 if flagged else share * place
            tenant.last_labelled[side] = max(tenant.last_labelled[side], seq)


@leaf
def note_due(tenant: TenantRow, seq: int, weight: int) -> None:
    """Count a record that waited in vain."""
    tenant.unanswered += weight * (seq > max(tenant.last_labelled[0], tenant.last_labelled[1]))


@leaf
def diagnose(tenant: TenantRow) -> int:
    """The tenant's place in FEEDS."""
    unflagged, flagged = tenant.feed_records[0], tenant.feed_records[1]
    passes, misses = tenant.feed_labels[0, 0], tenant.feed_labels[0, 1]
    alarms, hits = tenant.feed_labels[1, 0], tenant.feed_labels[1, 1]
    negatives, positives, lean = passes + alarms, misses + hits, _lean(tenant)
    if negatives + positives < 0.5:
        return NONE
    if tenant.unanswered * (negatives + positives) > OVERDUE * (unflagged + flagged):
        return STOPPED
    if tenant.many_classes:
        return SAMPLE
    are_strays = passes <= STRAY * unflagged and alarms <= STRAY * flagged and misses >= 1 and lean > 0
    if negatives <= STRAY / 2 * positives or (are_strays and hits > FEW * alarms):
        if positives < (FEW if misses >= 1 else MANY):
            return TOO_FEW
        return POSITIVES if flagged < 1 or hits * unflagged > misses * flagged else MISSED_POSITIVES
    if positives < 0.5:
        if lean > 0 and passes < 0.5:
            return REVIEWS
        return NEGATIVES if lean < 0 and negatives >= MANY and passes > unflagged / 2 else TOO_FEW
    if unflagged >= 1 and passes < 0.5:
        return REVIEWS_AND_POSITIVES if misses >= 0.5 else REVIEWS
    if lean:
        return UNFLAGGED if lean < 0 else AUDIT if _is_audit(tenant) else REVIEWS_AND_POSITIVES
    # A rule that flags nothing, or at random, shows no bias. Many positives that come apart from the rest do.
    is_suspect = passes < misses < unflagged / 2 and not _come_together(tenant)
    return REVIEWS_AND_POSITIVES if is_suspect else SAMPLE


@leaf
def _lean(tenant: TenantRow) -> int:
    """1 if flagged records clearly get labels more often than the others, -1 if less often, or else 0."""
    unflagged, flagged, labels = tenant.feed_records[0], tenant.feed_records[1], tenant.feed_labels
    if unflagged < 1 or flagged < 1:
        return 0
    low = min((labels[0, 0] + labels[0, 1]) / unflagged, 1.0)
    high = min((labels[1, 0] + labels[1, 1]) / flagged, 1.0)
    pooled, gap = (low * unflagged + high * flagged) / (unflagged + flagged), abs(high - low)
    is_real = gap * gap > SIGMAS**2 * pooled * (1 - pooled) * (1 / unflagged + 1 / flagged)
    if is_real and (gap > RATE_GAP or max(low, high) > RATE_RATIO * min(low, high)):
        return 1 if high > low else -1
    return 0


@leaf
def _is_audit(tenant: TenantRow) -> bool:
    """Whether unflagged records are labelled as a fair sample, with no reported positives on top."""
    passes, misses = tenant.feed_labels[0, 0], tenant.feed_labels[0, 1]
    alarms, hits = tenant.feed_labels[1, 0], tenant.feed_labels[1, 1]
    # If the class alone decided who gets a label, each negative would stand for this many.
    per_negative = (tenant.feed_records[0] - misses) / passes
    is_reviewed = hits + alarms * per_negative > RATE_RATIO * tenant.feed_records[1]
    return bool(is_reviewed and passes >= max(FEW, 2 * misses) and (misses < 0.5 or _come_together(tenant)))


@leaf
def _come_together(tenant: TenantRow) -> bool:
    """Whether unflagged records' labels of both classes take about as long: within two bins, an octave."""
    delays, labels = tenant.missed_delays, tenant.feed_labels
    return bool(abs(delays[1] / labels[0, 1] - delays[0] / labels[0, 0]) < 2)


@leaf
def share_to_learn(tenant: TenantRow, feed: int, flagged: bool, keeps_recall: bool) -> float:
    """The share that is learned of the assumed labels that contradict the frozen rule.

    Not every positive may be reported. At worst the rule is always right, and reports are no more complete
    than the rate r at which they confirm it. Then a part of the rule is surely wrong only below r / 2, and
    learning this share of the assumed labels puts the models' break-even there. Likewise for negatives.
    """
    positives = tenant.feed_labels[0, 1] + tenant.feed_labels[1, 1]  # Numba's `sum` would import SciPy
    is_rare = positives < RARE * (tenant.feed_records[0] + tenant.feed_records[1])
    if feed == POSITIVES and flagged and not (is_rare and keeps_recall):
        rate = tenant.feed_labels[1, 1] / max(tenant.feed_records[1], 1.0)
        # A revised rule that is confirmed more often shows that reports are more complete.
        rate *= max(_precision(tenant.scores[REVISED]) / max(_precision(tenant.scores[BASELINE]), 1e-9), 1.0)
    elif feed == NEGATIVES and not flagged:
        rate = tenant.feed_labels[0, 0] / max(tenant.feed_records[0], 1.0)
    else:
        return 1.0
    return float(min(rate, 1.0) / (2 - min(rate, 1.0)))


@leaf
def _precision(scores: Array) -> float:
    return float(scores[TRUE_POSITIVES] / (scores[TRUE_POSITIVES] + scores[FALSE_POSITIVES] + FEW))


@leaf
def stand_in(feed: int, flagged: bool, published: bool) -> int:
    """The label with which a record is learned if it waited in vain, or NO_CLASS to leave it out."""
    if feed in (POSITIVES, NEGATIVES):
        return int(feed == NEGATIVES)
    if feed in (MISSED_POSITIVES, REVIEWS):
        return NO_CLASS if flagged or published else 0
    if feed == REVIEWS_AND_POSITIVES:
        return NO_CLASS if published else 0
    if feed == UNFLAGGED:
        return 1 if flagged else NO_CLASS
    return int(flagged) if feed == TOO_FEW else NO_CLASS


@leaf
def is_overdue(tenant: TenantRow, seq: int) -> bool:
    """Whether this record's label would almost surely have come by now, whichever its class.

    Delays are counted in the tenant's own events, so the answer depends on their order and on no clock.
    """
    if seq >= min(tenant.last_labelled[0], tenant.last_labelled[1]):
        return False
    for side in range(2):
        total = tenant.feed_labels[0, side] + tenant.feed_labels[1, side]
        place, covered = 0, tenant.delays[side, 0]
        while covered < ON_TIME * total and place < DELAY_BINS - 1:
            place += 1
            covered += tenant.delays[side, place]
        if total < FEW or place == DELAY_BINS - 1:
            return False
        # While slower labels are still to come, the slowest so far are nearly as old as the oldest record.
        # The margin outlasts that, and is wider where few labels have shown the delays.
        usual = 2 ** ((place + 1) / 2) if place else 0.0
        if tenant.seq - seq < usual * (1.25 + 2 / np.sqrt(total)):
            return False
        if tenant.seq - tenant.slower_at < usual / 2:  # as in a batch that starts with the newest records
            return False
    return True


def assumes(feeds: Array, settings: Labels) -> NDArray[np.bool_]:
    """Under which of these feeds a record that waited in vain is counted, with an assumed label."""
    return np.isin(feeds, ONE_CLASS) | (settings.assume is not None)


@kernel
def feeds_of(tenants: TenantTable) -> Array:
    """Each tenant's place in FEEDS."""
    feeds = np.empty(len(tenants), np.int64)
    for number in range(len(tenants)):
        feeds[number] = diagnose(tenants[number])
    return feeds
