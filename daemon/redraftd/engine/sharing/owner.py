"""The one task that merges all samples, has them fitted, and numbers the versions and shared revisions."""

from collections.abc import Callable
from typing import Any, cast

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from redraft.errors import RedraftError
from redraft.features.rows import hash_texts
from redraft.impact import Evidence, impact_of
from redraft.revision.default.corrections import REFIT_SHARE
from redraft.revision.default.search.rejections import LEAST_LABELS
from redraft.rules.diff import describe, diff, digest_of
from redraft.sharing.fitting import Draft, Proposal, Rejection, Version, fit
from redraft.sharing.influence import HALF_LIFE, influence
from redraft.sharing.levels import parsed
from redraft.sharing.sample import Sample
from redraftd.engine.decisions import Pending, Waiting, check_seen
from redraftd.engine.move import Move
from redraftd.engine.sharing.events import SHARED, Fitted, SampleReceived, Settings

Entry = dict[str, Any]  # a message of the rules topic

SAMPLE_RECORDS, SAMPLE_BYTES = 12_000, 6 << 20  # by trial, twice the records save no more mistakes
SLACK = 1.25  # how far past those the sample grows before it is thinned
PIECES = 256  # are merged, so that their overhead stays small beside their bytes
# Set by trial. Between two fits come at least a multiple of a power of the records so far, within bounds.
SPACING, SPACING_POWER, FEWEST_NEW, MOST_NEW = 1.1, 0.7, 50, 5000
# A fit is then due once the new records' excess loss, or their number, is this share of the earlier ones'.
EXCESS, GROWTH = 0.02, 0.5
URGENT = 0.1  # the gain of a draft that does not wait for those, since its trial is judged at a fit
RECENT = 0.7  # the share of the records that the last trees must have seen, to have a say beside the next
KEPT_REJECTIONS = 32  # each is run on the whole sample at every fit
KEPT_REVISIONS = 100  # to which a rollback can return


class OwnerState(msgspec.Struct, tag="owner"):
    settings: Settings | None = None
    version: Version = Version()
    pieces: list[Sample] = []
    seen: int = 0  # records received
    fitted: int = 0  # of those, by the last fit
    loss: float = 0  # the squared errors of the predictions for those since
    corrected: float = 0  # the labels that have changed since, as a share of the rarer class
    epoch: int = 0  # a fit that began in an earlier one is thrown away
    tainted: bool = False  # the last fit had records that are now withdrawn
    draft: Draft | None = None
    drafted: int = 0  # the number of the newest revision
    pending: Proposal | None = None
    held: bool = False  # after a rollback, revisions wait for approval
    rules: dict[int, str] = {}  # of the revisions that have been in force
    listed: Pending | None = None  # the last that had to wait, with its evidence
    rejected: list[Rejection] = []


class Owner:
    def __init__(self) -> None:
        self.state = OwnerState()

    @property
    def bytes(self) -> int:
        return sum(piece.bytes for piece in self.state.pieces)

    def inherit(self, old: "Owner", move: Move) -> None:
        if move.takes_key(SHARED):
            self.state = old.state
        elif not self.state.epoch:
            self.state = OwnerState(old.state.settings, epoch=old.state.epoch)

    def configure(self, settings: Settings | None) -> None:
        state, old = self.state, self.state.settings
        if settings and old and (settings.expert, settings.exclude) == (old.expert, old.exclude):
            state.settings, state.epoch = settings, state.epoch + 1
            self._withdraw(hash_texts(sorted(set(settings.outsiders) - set(old.outsiders))).tolist())
        else:  # numbers are never used twice
            version = Version(state.version.number + bool(state.version.number))
            self.state = OwnerState(settings, version, epoch=state.epoch + 1, drafted=state.drafted)

    def receive(self, event: SampleReceived) -> None:
        state, records = self.state, event.sample.records.copy()
        self._withdraw(event.withdrawn)
        if len(event.corrections):
            sample, changed = Sample.merged(state.pieces).corrected(event.corrections)
            rarer = np.bincount(sample.records["label"], sample.records["weight"], 2).min()
            state.pieces, state.corrected = [sample], state.corrected + changed / max(float(rarer), 1)
        records["arrived"] = state.seen + 1 + np.arange(len(records))
        state.seen += len(records)
        if len(records):
            loss = np.average(records["surprise"] ** 2, weights=records["weight"])
            state.loss += len(records) * float(loss)
        state.pieces.append(Sample(records, event.sample.rows))
        if (
            sum(piece.size for piece in state.pieces) > SLACK * SAMPLE_RECORDS
            or sum(piece.bytes for piece in state.pieces) > SLACK * SAMPLE_BYTES
        ):
            sample = Sample.merged(state.pieces)
            worth = influence(sample.records) + 1e-3  # a tenant that is left out may yet be let in again
            state.pieces = [sample.thinned(SAMPLE_RECORDS, SAMPLE_BYTES, state.seen, worth)]
        elif len(state.pieces) > PIECES:
            state.pieces = [Sample.merged(state.pieces)]

    def job(self) -> Callable[[], Fitted] | None:
        """The fit that is due. It shares nothing that changes, so it can run on another thread."""
        state = replace(self.state, pieces=list(self.state.pieces))
        prune = state.tainted or state.corrected >= REFIT_SHARE
        if not (settings := state.settings) or not (prune or self._would_pay()):
            return None
        expert, rule = parsed(settings.expert), parsed(state.pending.rule if state.pending else self.rule)

        rejected = [one for one in state.rejected if state.seen < one.until]

        def run() -> Fitted:
            found = fit(
                Sample.merged(state.pieces),
                expert,
                rule,
                state.draft,
                settings.unnamed,
                prune,
                rejected,
            )
            return Fitted(
                fit=found, seen=state.seen, corrected=state.corrected, loss=state.loss, epoch=state.epoch
            )

        return run

    def finish(self, event: Fitted, now: int) -> list[Entry]:
        state, found, entries = self.state, event.fit, []
        is_sound = not state.tainted and event.corrected < REFIT_SHARE
        earlier = state.version.trees if is_sound and state.fitted > RECENT * event.seen else None
        state.fitted, state.tainted, state.draft = event.seen, False, found.draft
        state.corrected, state.loss = state.corrected - event.corrected, state.loss - event.loss
        changes: dict[str, Any] = {}
        if found.proposal and state.settings:
            state.pending, state.drafted = found.proposal, state.drafted + 1
            waits = state.settings.manual or state.held
            entries.append(self._entry(found.proposal, now, waits))
            state.listed = Pending.of(entries[-1]) if waits else None
            changes = {} if waits else self._enact(found.proposal)
        if found.trees or state.version.trees or changes:
            self._publish(trees=found.trees, earlier=earlier, **changes)
        return entries

    def approve(self, revision: int, digest: str | None, now: int) -> Entry:
        state, (proposal, _) = self.state, self._seen(revision, digest)
        entry, state.held = self._entry(proposal, now, pending=False), False
        self._publish(**self._enact(proposal) | {"approved": True})
        return entry

    def reject(self, revision: int, digest: str | None) -> Entry:
        state, (_, seen) = self.state, self._seen(revision, digest)
        until = state.seen + max(state.seen, LEAST_LABELS)
        state.rejected = [*state.rejected, Rejection(seen["previous"], seen["rule"], until)][
            -KEPT_REJECTIONS:
        ]
        state.pending, state.draft, state.epoch = None, None, state.epoch + 1
        return seen

    def waiting(self) -> Pending | None:
        return self.state.listed if self.state.pending else None

    def _seen(self, revision: int, digest: str | None) -> tuple[Proposal, Entry]:
        state = self.state
        waiting = (
            Waiting(state.drafted, state.pending.rule, str(parsed(self.rule))) if state.pending else None
        )
        return cast(Proposal, state.pending), check_seen(waiting, state.version.revision, revision, digest)

    def roll_back(self, revision: int) -> None:
        state = self.state
        if revision and revision not in state.rules:
            known = ", ".join(map(str, [0, *state.rules]))
            raise RedraftError(f"The shared rule can return to these revisions: {known}.")
        state.pending, state.draft, state.held, state.epoch = None, None, True, state.epoch + 1
        self._publish(revision=revision, rule=state.rules.get(revision), approved=True)

    @property
    def rule(self) -> str | None:
        """The one in force."""
        return self.state.version.rule or (self.state.settings.expert if self.state.settings else None)

    def _would_pay(self) -> bool:
        """Trees that do about as well on new records as on their own have little to learn from those."""
        state, trees = self.state, self.state.version.trees
        new, weighed = state.seen - state.fitted, min(state.fitted, HALF_LIFE / 2)
        if new < min(max(SPACING * state.fitted**SPACING_POWER, FEWEST_NEW), MOST_NEW):
            return False
        if not trees or (state.draft and state.draft.gain >= URGENT):
            return True
        return new >= GROWTH * weighed or state.loss >= trees.loss * (new + EXCESS * weighed)

    def _withdraw(self, tenants: list[int]) -> None:
        state = self.state
        if tenants and state.seen:
            sample = Sample.merged(state.pieces)
            state.pieces = [sample.where(~np.isin(sample.records["tenant"], np.array(tenants, np.uint64)))]
            state.tainted, state.draft, state.epoch = True, None, state.epoch + 1

    def _enact(self, proposal: Proposal) -> dict[str, Any]:
        state = self.state
        state.pending, state.rules[state.drafted] = None, proposal.rule
        state.rules = dict(list(state.rules.items())[-KEPT_REVISIONS:])
        return {"revision": state.drafted, "rule": proposal.rule, "approved": False}

    def _publish(self, **changes: Any) -> None:
        state = self.state
        old = replace(state.version, trees=None, earlier=None) if state.tainted else state.version
        expert = state.settings.expert if state.settings else None
        state.version = replace(old, number=old.number + 1, expert=expert, **changes)

    def _entry(self, proposal: Proposal, now: int, pending: bool) -> Entry:
        """It has no examples, which would show one tenant's records to those who look after another."""
        previous, rule, sample = parsed(self.rule), parsed(proposal.rule), Sample.merged(self.state.pieces)
        sample = Sample(sample.records[order := sample.records["arrived"].argsort()], sample.rows.take(order))
        records = sample.records
        weights = records["weight"] * 0.5 ** np.minimum(
            (self.state.seen - records["arrived"]) / HALF_LIFE, 60
        )
        evidence = Evidence(
            sample.rows, records["label"], weights, records["costs"], np.zeros(sample.size, bool)
        )
        impact, settings = impact_of(previous, rule, evidence), self.state.settings
        impact.budget = settings.budget if settings else None
        return {
            "tenant": SHARED,
            "model": "model",
            "record_seq": None,
            "time": now,
            "revision": self.state.drafted,
            **asdict(proposal),
            "previous": str(previous),
            "changes": describe(diff(previous, rule)),
            "impact": impact,
            "digest": digest_of(str(previous), proposal.rule),
            "pending": pending,
        }
