"""What replacing one rule by another would do to a stream, estimated from a weighted sample of its records.

Each figure is a difference of two weighted counts: of the records that only the new rule flags, and of those
that only the old one does. A count gets a gamma interval (Fay and Feuer's, with half a record that the sample
may have missed), and the two intervals are joined by the method of variance estimates recovery.
"""

from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import msgspec
import numpy as np
import scipy

from redraft.compiled import Array
from redraft.features.rows import Rows, Value
from redraft.revision.default.search.implication import lies_within
from redraft.rules import FALSE, Rule
from redraft.rules.evaluate import Program
from redraft.rules.spelling import DERIVED

PER = 1000  # records
# The chance that is left beyond each end of an interval. Records that a rule was fitted to flatter it, so the
# end that speaks against it is then moved out.
TAIL, FLATTERED_TAIL = 0.025, 0.004
# Of the eight counts in `_estimates`, 1 for those that speak for the new rule, and -1 for those against it
FAVOUR = np.array([0, 1, -1, -1, 0, -1, 1, 1])
BLOCKS = 12  # of consecutive records, whose spread shows whether they come in bursts
# Standard deviations by which the new rule must have begun to win, or ceased to, for older records to be left
# out. A steady stream shows so many about once in a hundred revisions.
TURN = 3.5
EXAMPLES = 6


class Estimate(msgspec.Struct, frozen=True):
    """For each thousand records, with a 95% interval."""

    change: float = 0.0
    low: float = 0.0
    high: float = 0.0


class Example(msgspec.Struct, omit_defaults=True):
    features: dict[str, Value]
    label: bool
    before: bool
    after: bool
    id: str | int | None = None


class Impact(msgspec.Struct):
    records: int  # that it rests on. With none, the figures say nothing.
    flags: Estimate = Estimate()
    catches: Estimate = Estimate()
    false_alarms: Estimate = Estimate()
    cost: Estimate = Estimate()  # where no costs are given, each mistake costs 1
    assumed: int = 0  # of those records, the ones that never got a label, so that theirs was inferred
    held_out: bool = False  # the new rule was fitted to none of them
    examples: list[Example] | msgspec.UnsetType = msgspec.UNSET
    share_before: float = 0.0  # of all records, those that the old rule flags,
    share_after: float = 0.0  # and the new
    budget: float | None = None  # the share that may be flagged. No other figure allows for it.


class Evidence(NamedTuple):
    """Labelled records, oldest first."""

    rows: Rows
    labels: Array  # bool
    weights: Array  # how many records each stands for
    costs: Array  # (records, 2), as in `Steps`
    assumed: Array  # bool: the label was inferred
    held_out: bool = False  # as in `Impact`
    ids: Sequence[str | int | None] | None = None  # with these, the impact has examples
    unlabelled: float = (
        0.0  # the share of the stream of which no record is labelled, so that none stands for it
    )


def impact_of(old: Rule, new: Rule, evidence: Evidence, always: Rule = FALSE, never: Rule = FALSE) -> Impact:
    """The two clauses overrule both rules."""
    holds = Program([old, new, always, never]).holds(evidence.rows)
    before, after = ((holds[:, :2] | holds[:, 2:3]) & ~holds[:, 3:]).T
    differ = np.flatnonzero(before != after)
    turn = _turn(after[differ] == evidence.labels[differ])
    recent = slice(differ[turn - 1] + 1 if turn else 0, None)
    labels, weights = evidence.labels[recent], evidence.weights[recent]
    impact = Impact(len(labels), assumed=int(evidence.assumed[recent].sum()), held_out=evidence.held_out)
    if len(labels):
        costs = np.where(labels, evidence.costs[recent, 1], evidence.costs[recent, 0])
        shares = weights * ((1 - evidence.unlabelled) / weights.sum())
        impact.share_before, impact.share_after = (
            round(float(shares @ one[recent]), 5) for one in (before, after)
        )
        impact.flags, impact.catches, impact.false_alarms, impact.cost = _estimates(
            (before[recent], after[recent]),
            (not lies_within(new, old), not lies_within(old, new)),
            labels,
            PER * shares,
            np.where(np.isnan(costs), 1, costs),
            PER * evidence.unlabelled,
            TAIL if evidence.held_out else FLATTERED_TAIL,
        )
    if evidence.ids is not None:
        impact.examples = [
            Example(
                {name.removeprefix(DERIVED): value for name, value in evidence.rows.record(at).items()},
                bool(evidence.labels[at]),
                bool(before[at]),
                bool(after[at]),
                evidence.ids[at],
            )
            for at in _varied(differ[turn:], 2 * evidence.labels + after)
        ]
    return impact


def _turn(wins: Array) -> int:
    """Of the records on which the rules differ, the first since the stream changed. It is 0 if it did not."""
    count, rate = len(wins), wins.mean() if len(wins) else 0.0
    if rate in (0, 1):
        return 0
    earlier = np.arange(1, count)
    surplus = np.abs(wins.cumsum()[:-1] - rate * earlier) - 0.5  # less a correction for continuity
    scores = surplus / np.sqrt(rate * (1 - rate) * earlier * (count - earlier) / count)
    return int(scores.argmax()) + 1 if scores.max() > TURN else 0


def _estimates(
    verdicts: tuple[Array, Array],
    may: tuple[bool, bool],
    labels: Array,
    weights: Array,
    costs: Array,
    unlabelled: float,
    doubt: float,
) -> list[Estimate]:
    """Flags, catches, false alarms and cost. `may` says whether the new rule can add flags, and drop any.

    `unlabelled` records in a thousand could go either way. `doubt` is the tail that speaks against the rule.
    """
    before, after = verdicts
    gains, losses = ~before & may[0], before & may[1]  # the records that could be gained, and lost
    # A row for each count: what raises the four figures, and then what lowers them.
    raising = gains, gains & labels, gains & ~labels, np.where(labels, losses, gains)
    lowering = losses, losses & labels, losses & ~labels, np.where(labels, gains, losses)
    stakes = np.array([*raising, *lowering]) * weights
    stakes[[3, 7]] *= costs
    counted = stakes * (before != after)
    totals = counted.sum(axis=1)

    starts = np.arange(0, len(labels), -(-len(labels) // BLOCKS))
    expected = np.outer(totals, np.add.reduceat(weights, starts) / weights.sum())
    bursts = np.square(np.add.reduceat(counted, starts, axis=1) - expected).sum(axis=1)
    variances = np.maximum(np.square(counted).sum(axis=1), bursts)

    # The heaviest record that could have counted, or where the sample has no such record, one of any sort.
    units = np.tile([1, 1, 1, costs.mean()], 2)
    possible = np.array([may[0]] * 3 + [any(may)] + [may[1]] * 3 + [any(may)])
    missed = np.where(stakes.any(axis=1), stakes.max(axis=1), weights.mean() * units * possible)
    means = totals + missed / 2
    scales = (variances + missed**2 / 2) / means.clip(1e-300)
    tails = np.where(FAVOUR > 0, doubt, TAIL), 1 - np.where(FAVOUR < 0, doubt, TAIL)
    low, high = scales * scipy.special.gammaincinv(np.where(means > 0, means / scales.clip(1e-300), 1), tails)
    below, above = (totals - low).clip(0), high - totals
    unknown = unlabelled * units * possible
    changes = totals[:4] - totals[4:]
    lows = changes - np.hypot(below[:4], above[4:]) - unknown[4:]
    highs = changes + np.hypot(above[:4], below[4:]) + unknown[:4]
    figures = np.array([changes, lows, highs]).T.tolist()
    return [Estimate(*(float(f"{number:.4g}") for number in figure)) for figure in figures]


def _varied(places: Array, sorts: Array) -> list[int]:
    """A few of these records: the newest of each sort, then the next newest, and so on."""
    newest = [places[sorts[places] == sort][::-1][:EXAMPLES].tolist() for sort in (3, 0, 1, 2)]
    return list(islice((at for at in chain(*zip_longest(*newest)) if at is not None), EXAMPLES))
