"""Counting, for each rule, the records that it fired on and the labels that those got."""

from typing import ClassVar

import msgspec
import numpy as np

from redraft.compiled import Array, array_at, leaf
from redraft.pool import NO_CLASS
from redraftd.engine.join.record_index import Index, RecordIndex
from redraftd.engine.steps import Step, StepArray
from redraftd.engine.tenants.group import Predictions
from redraftd.engine.tenants.models import TenantModels
from redraftd.engine.tenants.rule_names import Bits
from redraftd.engine.tenants.scorecards import COUNTS, SCORECARD, Scorecards

_NOTHING = np.zeros((0, 1), np.uint8)


class Scorecard(msgspec.Struct):
    name: str
    rule: str
    records: int
    fired: int
    labelled: int  # of those that it fired on
    caught: int
    false_alarms: int
    precision: float | None
    only_catches: int  # positives on which no other rule fired

    HEADER: ClassVar = "Fired", "Share", "Caught", "False alarms", "Precision", "Only catches"

    def cells(self) -> list[int | str]:
        """A row of a table, under the HEADER."""
        share = f"{self.fired / self.records:.1%}" if self.records else ""
        precision = "unknown" if self.precision is None else f"{self.precision:.1%}"
        return [self.fired, share, self.caught, self.false_alarms, precision, self.only_catches]

    @staticmethod
    def of(name: str, rule: str, records: int, *counts: int) -> "Scorecard":
        """From the COUNTS. Estimates from a sample may have drifted below zero."""
        fired, caught, alarms, only = (max(count, 0) for count in counts)
        precision = caught / (caught + alarms) if caught + alarms else None
        return Scorecard(name, rule, records, fired, caught + alarms, caught, alarms, precision, only)


def scorecards_of(models: TenantModels, tenant: int, rules: dict[int, str]) -> list[Scorecard]:
    """A card for each of the tenant's `rules` in force, which are given by number."""
    names, records = models.group_of(tenant).names, int(models.tenants.table["scorecard_records"][tenant])
    stored = dict(enumerate(models.scorecards.of(tenant)[["earlier", *COUNTS]].tolist()))
    cards = []
    for number, rule in rules.items():
        earlier, *counts = stored.get(number, [0] * (1 + len(COUNTS)))
        own = records if number < len(names.written) else (records - earlier) * (counts[0] > 0)
        cards.append(Scorecard.of(names.name(number), rule, own, *counts))
    return cards


def count(
    store: Scorecards, records: RecordIndex, index: Index, steps: StepArray, made: Predictions | None
) -> None:
    """File the rules that fired on new records, and count every label that changed."""
    fired, revisions = _NOTHING, None
    if made:
        fired, revisions = made.rules, made.learners["model"].revision
    if revisions is None:
        revisions = np.zeros(len(fired), np.int64)
    at, size = 0, 0
    while at < len(steps):
        store.of(int(steps["tenant"][at]), size)
        places, filed = store.places(len(index.tenants)), records.fired_with_room(size)
        at, size = _count(index, filed, places, steps, fired, revisions, at)


@leaf
def _count(
    index: Index, filed: Bits, places: Array, steps: StepArray, fired: Bits, revisions: Array, start: int
) -> tuple[int, int]:
    """Go on from the step `start`. Returns the first that lacks room, and how many cards it needs."""
    for at in range(start, len(steps)):
        step = steps[at]
        place = places[step.tenant]
        cards = array_at(place.address, (place.size,), SCORECARD)
        if step.predicts:
            size = _size(fired[at])
            if size > min(place.size, 8 * filed.shape[1]):
                return at, size
            tenant = index.tenants[step.tenant]
            for number in range(size):
                card = cards[number]
                if _has(fired[at], number) and revisions[at] >= card.revision:
                    if not card.first:
                        card.first, card.earlier = step.record, tenant.scorecard_records
                    card.fired += 1
            tenant.scorecard_records += 1
            for byte in range(filed.shape[1] if step.entry else 0):
                filed[step.entry, byte] = fired[at, byte] if byte < fired.shape[1] else 0
        if step.counts and not step.is_orphan:
            weight = index.entries[step.entry].weight if step.entry else 1
            _count_label(cards, fired[at] if step.predicts else filed[step.entry], step, weight)
    return len(steps), 0


@leaf
def _count_label(cards: Array, fired: Array, step: Step, weight: int) -> None:
    size, rules = _size(fired), 0
    for number in range(size):
        rules += _has(fired, number)
    catches = weight * (int(step.label == 1) - int(step.before == 1))
    labels = weight * (int(step.label != NO_CLASS) - int(step.before != NO_CLASS))
    for number in range(min(size, len(cards))):
        card = cards[number]
        if _has(fired, number) and 0 < card.first <= step.record:
            card.caught += catches
            card.false_alarms += labels - catches
            card.only_catches += catches * (rules == 1)


@leaf
def _has(bits: Array, number: int) -> bool:
    return bool(bits[number >> 3] >> (number & 7) & 1)


@leaf
def _size(bits: Array) -> int:
    """One more than the highest member."""
    for at in range(len(bits) - 1, -1, -1):
        for bit in range(7 if bits[at] else -1, -1, -1):
            if bits[at] >> bit & 1:
                return 8 * at + bit + 1
    return 0
