"""The pool of the kind `rule` as the engine runs it: a large tenant also gets boosted trees of its own.

All happens at checks, which come after fixed numbers of the tenant's labels. A fit that begins at one check
runs on a thread and comes into force at the next, so how long it takes changes no answer.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import msgspec
import numpy as np

from redraft.advice import no_advice
from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pool import Steps, Verdicts
from redraft.revision.default.ensemble.advice import FIRST_TRUST, MOST_TRUST, OWN_TREES
from redraft.revision.default.pool import Options, RulePool
from redraft.rules import Rule
from redraft.sharing.boosting import LEAST_OF_A_CLASS, can_fit, fit_trees
from redraft.sharing.influence import influence
from redraft.sharing.sample import DULLEST, EMPTY, LONGEST, Sample, records_of
from redraft.sharing.table import table_of
from redraft.sharing.trees import Trees
from redraft.storage import Copied, Count, Format

# Labels before the first check, twice what the model's own memory holds; and between two, as many as a
# worker applies at once, so that it can wait for a fit before it needs it.
FIRST_CHECK, BETWEEN_CHECKS = 2048, 4096
# Trees have nothing to add to a revised rule that errs on less than this share of all labels, and also makes
# fewer mistakes than this for each label of the rarer class.
LEAST_ERROR, LEAST_RARE_ERROR = 0.015, 0.25
SAMPLE_RECORDS, SAMPLE_BYTES = 8192, 1 << 20
# The common class is thinned to this many times the rare one, as in case-control sampling. The sample then
# gets up to so many times the bytes, because trees learn only as much as its few rare records show.
MOST_ODDS, MOST_ROOM = 10.0, 4.0
USUAL_BYTES = 256  # in a record. Longer ones are admitted more rarely, which bounds what waits for a check.
# How many times more labels a fit waits for while the last trees pay, and while they do not; but no more than
GROWTH, IDLE_GROWTH, MOST_NEW = 1.4, 4.0, 131_072
# Trees that are trusted this little after so many labels are dropped. Sampling then rests until the last
# quarter of the wait for the next fit.
USELESS, TRIAL_LABELS, AWAKE = -0.9 * MOST_TRUST, 4 * BETWEEN_CHECKS, 0.25

_FITTER = ThreadPoolExecutor(1, "own-trees")


class Forest(msgspec.Struct):
    sample: Sample  # as of the last check
    recent: list[Sample] = []
    trees: Trees | None = None
    fitted: Count = 0  # the tenant's labels when the last fit began
    is_fitting: bool = False
    rests: bool = False

    def __post_init__(self) -> None:
        for sample in self.sample, *self.recent:
            sample.check()
        if self.is_fitting and not can_fit(self.sample.records):
            raise ValueError("the sample has too few labels for its fit")


FORMAT = Format[Forest]("saved model", Forest)


class _Large:
    def __init__(self, forest: Forest) -> None:
        self.forest, self.balance = forest, _balance(forest.sample)
        self.fit: Future[Trees] | None = None


class BoostedPool(RulePool):
    def __init__(self, rule: Rule | None, options: Options) -> None:
        super().__init__(rule, options)
        self._large: dict[int, _Large] = {}

    def share_slots(self, other: RulePool) -> None:
        super().share_slots(other)
        self._large = cast(BoostedPool, other)._large

    @property
    def _learned(self) -> Array:
        return self._models.table["learned"]

    def add(self, saved: bytes | None = None) -> int:
        slot, stored = self._add(saved)
        self._learned[slot] = self._models[slot].buffer.state("stream")["learned"] if saved else 0
        if stored and self._learned[slot] >= FIRST_CHECK:
            try:
                self._large[slot] = _Large(FORMAT.load(stored))
            except RedraftError:
                self.drop(slot)
                raise
        return slot

    def copy(self, slot: int) -> Copied:
        if slot not in self._large:
            return super().copy(slot)
        forest = self._large[slot].forest
        forest.recent = [Sample.merged(forest.recent)]
        return self._store.copy(self._models[slot].buffer, self._deriver.save(slot), FORMAT.dump(forest))

    def drop(self, slot: int) -> None:
        super().drop(slot)
        self._large.pop(slot, None)

    def describe(self, slot: int) -> dict[str, Any]:
        facts = super().describe(slot)
        if large := self._large.get(slot):
            facts |= {"bytes": facts["bytes"] + self._forest_bytes(slot), "trees": bool(large.forest.trees)}
        return facts

    def bytes_of(self, slot: int) -> int:
        return super().bytes_of(slot) + self._forest_bytes(slot)

    def fits_needed(self, labels: int) -> list[Future[Trees]]:
        """The unfinished fits for which `run` could wait, if so many more labels came.

        One late label can free any number of others.
        """
        due = (
            one
            for slot, one in self._large.items()
            if one.forest.is_fitting
            and (self._left(slot) <= labels or self._models[slot].buffer.state("dispersion")["late"])
        )
        return [fit for fit in map(_begun, due) if not fit.done()]

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        checks = self._checks(steps)
        if not checks:
            return self._run(rows, steps)
        parts, start = [], 0
        for end in dict.fromkeys([*checks, rows.size]):
            places = np.arange(start, end)
            parts.append((start, self._run(rows.take(places), steps.take(places))))
            if end in checks:
                self._check(int(steps.slot[end - 1]))
            start = end
        return _joined(parts)

    def _left(self, slots: Any) -> Any:
        """Labels until the next check."""
        return (FIRST_CHECK - 1 - self._learned[slots]) % BETWEEN_CHECKS + 1

    def _checks(self, steps: Steps) -> list[int]:
        """After how many of the steps each check comes."""
        slots, counts = np.unique(steps.slot[steps.learn], return_counts=True)
        ends: list[int] = []
        for slot in slots[counts >= self._left(slots)].tolist():
            lessons = np.flatnonzero(steps.learn & (steps.slot == slot))
            ends += (lessons[self._left(slot) - 1 :: BETWEEN_CHECKS] + 1).tolist()
        return sorted(ends)

    def _run(self, rows: Rows, steps: Steps) -> Verdicts:
        """Steps with no check between them."""
        places = self._places(steps.slot) if self._large else {}
        advice = no_advice(rows.size) if steps.advice is None else steps.advice.copy()
        for slot, own in places.items():
            if trees := self._large[slot].forest.trees:
                advice["scores"][own, OWN_TREES] = trees.scores(rows.take(own), steps.baseline[own])
                advice["positive_share"][own] = trees.positive_share
        verdicts = super().run(rows, steps._replace(advice=advice))
        if places:
            self._admit(rows, steps, verdicts.probability, places)
        np.add.at(self._learned, steps.slot[steps.learn], 1)
        return verdicts

    def _places(self, slots: Array) -> dict[int, Array]:
        """The steps of each large tenant that does not rest."""
        order = np.argsort(slots, kind="stable")
        present, starts, counts = np.unique(slots[order], return_index=True, return_counts=True)
        return {
            slot: order[start : start + count]
            for slot, start, count in zip(present.tolist(), starts.tolist(), counts.tolist(), strict=True)
            if slot in self._large and not self._large[slot].forest.rests
        }

    def _admit(self, rows: Rows, steps: Steps, probabilities: Array, places: dict[int, Array]) -> None:
        """Keep surprising records, and a few others that stand for the rest."""
        records = records_of(steps.label, steps.baseline, steps.costs, probabilities)
        sizes = Sample(records, rows).sizes()
        chances = np.minimum(2 * (DULLEST + np.sqrt(records["surprise"])), 1)
        chances /= np.maximum(sizes / USUAL_BYTES, 1)
        draws = (steps.seq.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) / 2**24

        # All tenants' steps are handled at once, since each may have only a few.
        large, own = [self._large[slot] for slot in places], np.concatenate(list(places.values()))
        owners = np.arange(len(large)).repeat(list(map(len, places.values())))
        balances = np.array([one.balance for one in large])
        by_class = balances[owners, records["label"][own].astype(np.intp)]
        chances[own] = np.minimum(chances[own] * _room(balances)[owners] * by_class, 1)
        is_kept = (steps.learn & (draws < chances) & (sizes <= LONGEST))[own]
        kept, slots = own[is_kept], steps.slot[own[is_kept]]
        records["weight"][kept] = 1 / chances[kept]
        records["arrived"][kept] = self._learned[slots] + self._left(slots)  # at the next check

        keepers, counts = np.unique(owners[is_kept], return_counts=True)
        for keeper, sample in zip(keepers, Sample(records, rows).take(kept).split(counts), strict=True):
            recent = large[keeper].forest.recent
            recent.append(sample)
            if len(recent) > 64:  # so that their overhead stays small beside their bytes
                recent[:] = [Sample.merged(recent)]

    def _check(self, slot: int) -> None:
        buffer, learned = self._models[slot].buffer, int(self._learned[slot])
        if slot not in self._large:
            if _could_gain(buffer.state("drift")["error_rate"], buffer.state("stream")["seen"]):
                self._large[slot] = _Large(Forest(EMPTY))
            return
        large = self._large[slot]
        forest, trust = large.forest, buffer.state("advice")["trust"][OWN_TREES]
        if forest.is_fitting:
            forest.trees, large.fit = _begun(large).result(), None
        elif trust <= USELESS and learned - forest.fitted >= TRIAL_LABELS / large.balance.min():
            forest.trees = None
        sample = Sample.merged([forest.sample, *forest.recent])
        balance = _balance(sample)
        worth = influence(sample.records) * _by_class(balance, sample.records) if sample.size else 1.0
        forest.sample = sample.thinned(SAMPLE_RECORDS, int(SAMPLE_BYTES * _room(balance)), learned, worth)
        forest.recent, large.balance = [], _balance(forest.sample)
        due = min(forest.fitted * (GROWTH if trust >= FIRST_TRUST else IDLE_GROWTH), forest.fitted + MOST_NEW)
        forest.rests = not forest.trees and bool(due - learned > AWAKE * (due - forest.fitted))
        forest.is_fitting = learned >= due and can_fit(forest.sample.records)
        if forest.is_fitting:
            forest.fitted = learned
            _begun(large)

    def _forest_bytes(self, slot: int) -> int:
        """At its largest, since a model is measured only now and then."""
        return int(2 * SAMPLE_BYTES * _room(self._large[slot].balance)) if slot in self._large else 0


def _could_gain(error_rate: float, seen: Array) -> bool:
    """`seen` has the recent labels of each class."""
    misses_the_rare = error_rate * seen.sum() > LEAST_RARE_ERROR * seen.min()
    return bool(error_rate > LEAST_ERROR or (misses_the_rare and seen.min() >= LEAST_OF_A_CLASS))


def _totals(sample: Sample) -> Array:
    """The recent negatives and positives that it stands for."""
    records = sample.records
    return np.bincount(records["label"], records["weight"] * influence(records), 2)


def _balance(sample: Sample) -> Array:
    """A factor for the weights of each class, after which neither has over MOST_ODDS times the other's."""
    if not can_fit(sample.records):
        return np.ones(2)
    totals = _totals(sample)
    return np.minimum(MOST_ODDS * totals[::-1] / totals, 1)


def _by_class(balance: Array, records: Array) -> Array:
    return balance.take(records["label"].astype(np.intp))


def _room(balance: Array) -> Any:
    """For one balance, or for each row of several."""
    return np.minimum(1 / balance.min(axis=-1), MOST_ROOM)


def _begun(large: _Large) -> Future[Trees]:
    """A model that was saved during a fit makes it again, with the same result."""
    if large.fit is None:
        large.fit = _FITTER.submit(_fit, large.forest.sample)
    return large.fit


def _fit(sample: Sample) -> Trees:
    """To balanced classes. The starting odds are then put back to those of the stream."""
    records, balance, totals = sample.records, _balance(sample), _totals(sample)
    weights = records["weight"] * influence(records) * _by_class(balance, records)
    trees = fit_trees(table_of(sample, quorum=1), weights)
    silent, fires = (float(start + np.log(balance[0] / balance[1])) for start in trees.starts)
    trees = msgspec.structs.replace(
        trees, starts=(silent, fires), positive_share=float(totals[1] / totals.sum())
    )
    trees.scores(EMPTY.rows, np.zeros(0, bool))  # so that its kernel is compiled on this thread
    return trees


def _joined(parts: list[tuple[int, Verdicts]]) -> Verdicts:
    """The verdicts of consecutive runs, each given with its first step."""
    columns: dict[str, Any] = {}
    for name in "prediction", "probability", "revised", "revision", "terms", "overruled", "fired":
        if (pieces := [getattr(part, name) for _, part in parts])[0] is not None:
            columns[name] = (
                np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else list(chain(*pieces))
            )
    revisions = [
        msgspec.structs.replace(one, step=start + one.step) for start, part in parts for one in part.revisions
    ]
    return replace(parts[0][1], **columns, revisions=revisions)
