"""One fit to all tenants' sample: new trees, a verdict on the draft of the shared rule, and a next draft."""

from collections.abc import Sequence

import msgspec
import numpy as np
import scipy

from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.revision.default.ensemble.decision import cost_of_rare_miss
from redraft.rules import Rule
from redraft.rules.evaluate import Program
from redraft.sharing.boosting import can_fit, fit_trees, rates_only
from redraft.sharing.influence import influence
from redraft.sharing.levels import parsed
from redraft.sharing.revision import Search, Stakes
from redraft.sharing.sample import Sample
from redraft.sharing.table import table_of
from redraft.sharing.trees import Trees

SUPPORTED = 1.5  # standard deviations by which later records must favour a draft
NEWEST = 0.55  # its trees' weight in a version: over half, so that they alone can flag a new pattern
PATIENCE = 0.3  # the share of the sample that may come after a draft, before a fresh one replaces it
COUNTED_POSITIVES = 200  # about as many as a tenant's fading count of its recall covers


class Version(msgspec.Struct, frozen=True):
    """What tenants take up. Version 0 has nothing, and neither has revision 0."""

    number: int = 0
    trees: Trees | None = None
    expert: str | None = None  # the rule that was revised
    revision: int = 0
    rule: str | None = None
    approved: bool = False  # a person put that revision into force
    earlier: Trees | None = None  # of the fit before, if they are still worth hearing

    def scores(self, rows: Rows, flagged: Array) -> Array:
        """As `Trees.scores`. Two fits err in different places, so their average is better than either."""
        assert self.trees
        scores = self.trees.scores(rows, flagged)
        if self.earlier:
            newest, earlier = scipy.special.expit([scores, self.earlier.scores(rows, flagged)])
            scores = scipy.special.logit(NEWEST * newest + (1 - NEWEST) * earlier)
        return scores


class Draft(msgspec.Struct, frozen=True):
    rule: str
    fitted_until: int  # records that `arrived` later are its test
    gain: float = 0  # the share of the rule's mistakes that the trees expect it to save


class Proposal(msgspec.Struct, frozen=True):
    rule: str
    fixes: int  # these three are as in `Revision`
    causes: int
    evidence: int


class Rejection(msgspec.Struct, frozen=True):
    """A person has said that `previous` is right on the records where `rule` differs from it."""

    previous: str
    rule: str
    until: int  # it lapses when so many records have arrived


class Fit(msgspec.Struct, frozen=True):
    trees: Trees | None = None
    draft: Draft | None = None
    proposal: Proposal | None = None


def fit(
    sample: Sample,
    expert: Rule,
    rule: Rule,
    draft: Draft | None,
    unnamed: tuple[str, ...],
    prune: bool,
    rejected: Sequence[Rejection] = (),
) -> Fit:
    """With `prune`, labels were withdrawn or corrected, and the edits of `rule` that rested on them go."""
    factors = influence(sample.records) if sample.size else np.zeros(0)
    sample, weights = sample.where(factors > 0), (sample.records["weight"] * factors)[factors > 0]
    records = sample.records
    is_shared = len(np.unique(records["tenant"])) > 1
    if not (is_shared and can_fit(records)):
        undone = Proposal(str(expert), 0, 0, 0) if prune and rule != expert else None
        return Fit(rates_only(records, weights) if is_shared else None, proposal=undone)
    table = table_of(sample, quorum=2)
    trees = fit_trees(table, weights)
    miss, alarm = _costs(records, trees.positive_share).T * weights / weights.mean()
    gains, proposal = np.where(records["label"], miss, -alarm), None

    if draft:
        later = records["arrived"] > draft.fitted_until
        changes = _changes(sample, rule, parsed(draft.rule)) * gains * later
        by_tenant = np.bincount(np.unique(records["tenant"], return_inverse=True)[1], changes)
        others_agree = changes.sum() - by_tenant.max() > -1e-6
        if changes.sum() > SUPPORTED * np.sqrt(changes @ changes) and others_agree:
            proposal, rule = _proposal(draft.rule, changes[later]), parsed(draft.rule)
        elif changes.sum() >= 0 and later.mean() < PATIENCE and not prune:
            return Fit(trees, draft)

    chances = scipy.special.expit(trees.scores(sample.rows, records["flagged"]))
    for one in rejected:
        changes = _changes(sample, parsed(one.previous), parsed(one.rule))
        chances = np.where(changes == 0, chances, changes < 0)
    stakes = Stakes(miss * chances, alarm * (1 - chances))
    search = Search(table, stakes, expert, rule, unnamed)
    if prune and (pruned := search.pruned(rule)) != rule:
        return Fit(trees, None, _proposal(str(pruned), _changes(sample, rule, pruned) * gains))
    revised = search.revised(rule)
    gain = float(_changes(sample, rule, revised) @ (stakes.miss - stakes.alarm)) / search.mistakes
    draft = Draft(str(revised), int(records["arrived"].max()), gain)
    return Fit(trees, draft if revised != rule else None, proposal)


def _costs(records: Array, positive_share: float) -> Array:
    """(records, 2): of a miss and of a false alarm.

    As for a tenant, a rare catch of the expert's is dear until the models catch amply more than the expert.
    """
    positives = records[records["label"]]
    surplus = positives["weight"] @ ((positives["surprise"] < 0.5) - positives["flagged"].astype(float))
    surplus = max(surplus, 0) * min(COUNTED_POSITIVES / positives["weight"].sum(), 1)
    usual = np.ones((len(records), 2))
    usual[records["flagged"], 0] = cost_of_rare_miss(positive_share, -float(surplus), True)
    costs: Array = np.where(np.isnan(records["costs"]), usual, records["costs"][:, ::-1])
    return costs / max(costs.mean(axis=0).min(), 1e-9)


def _changes(sample: Sample, old: Rule, new: Rule) -> Array:
    """1 where only the new rule fires, and -1 where only the old one does."""
    return np.diff(Program([old, new]).holds(sample.rows).astype(np.int8))[:, 0]


def _proposal(rule: str, changes: Array) -> Proposal:
    return Proposal(rule, int((changes > 0).sum()), int((changes < 0).sum()), len(changes))
