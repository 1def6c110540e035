"""The evidence for each revision, and the revisions that wait for approval."""

from collections.abc import Iterator
from typing import Any

import msgspec

from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.impact import Impact, impact_of
from redraft.rules import Rule, fields, parse
from redraft.rules.diff import digest_of
from redraft.rules.names import windows
from redraft.sharing.levels import changes, parsed
from redraftd.engine.decisions import Pending, Waiting, check_seen
from redraftd.engine.events import Id
from redraftd.engine.review.recent import RecentRecords, SavedRecords
from redraftd.engine.sharing.member import Member
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants.group import Group, Predictions
from redraftd.engine.tenants.models import TenantModels

Entry = dict[str, Any]  # a message of the rules topic

HELD_OUT = 200  # kept records since a revision was proposed, which are enough to judge it without the earlier


class SavedReview(msgspec.Struct):
    records: SavedRecords | None
    pending: Pending | None


class Reviews:
    def __init__(self, models: TenantModels, member: Member) -> None:
        self._models, self._member, self._tenants = models, member, models.tenants
        self.recent = RecentRecords(models.sizes)
        # Kept beside the models, so that listing them opens none. Each has the shared rule of its time.
        self._pending: dict[int, tuple[Pending, object]] = {}

    def note(
        self,
        group: Group,
        steps: StepArray,
        ids: list[Id],
        made: Predictions,
        entries: list[tuple[int, Entry]],
    ) -> None:
        """Keep some of the records just learned, and give each revision, listed by its step, evidence."""
        if not keeps_records(group):
            return
        intake = self.recent.intake(steps, ids, made, self._tenants.table)
        for step, entry in sorted(entries, key=lambda pair: pair[0]):
            intake.up_to(step + 1)
            self.add_evidence(int(steps["tenant"][step]), entry)
        intake.up_to(len(steps))

    def add_evidence(self, tenant: int, entry: Entry) -> None:
        is_main = entry["model"] == "model"
        entry["impact"] = self._of_revision(tenant, entry["previous"], entry["rule"])
        entry["digest"] = digest_of(entry["previous"], entry["rule"])
        if is_main and entry["pending"]:
            self._hold(tenant, Pending.of(entry))
        elif is_main:
            self._pending.pop(tenant, None)

    def tried(self, tenant: int, text: str) -> Impact:
        """Of a draft in place of the rule in force. One that the kept records cannot judge is refused."""
        group, draft, previous = self._models.group_of(tenant), parse(text), self._models.rule_of(tenant)
        if not keeps_records(group):
            raise RedraftError(
                "Only a tenant with a model of the kind `rule` keeps records to try a rule on."
            )
        kept = {*group.fields, *(group.windows.names if group.windows else ())}
        for window in (one for one in windows(draft) if one.name not in kept):
            raise RedraftError(f"The rule cannot be tried, since the kept records lack the window {window}.")
        named = from_records([dict.fromkeys(fields(draft), 1)])
        for name in sorted(named.record(0).keys() - group.visible(named).record(0).keys()):
            raise RedraftError(f"The rule cannot be tried, since the excluded field {name} is not kept.")
        return self._impact(tenant, parsed(previous), draft, after=0, examples=True)

    def waiting(self) -> Iterator[int]:
        """The tenants that have a pending revision."""
        return (tenant for tenant in self._pending if "model" not in self._models.faults(tenant))

    def gains(self) -> dict[int, float]:
        """For each of those, the cost that it was to save per thousand records. No model is opened."""
        return {tenant: -self._pending[tenant][0].impact.cost.change for tenant in self.waiting()}

    def is_outdated(self, tenant: int) -> bool:
        """Whether `pending` would first have to look at the model, since the shared rule has changed."""
        return tenant in self._pending and self._pending[tenant][1] != self._shared()

    def pending(self, tenant: int) -> Pending | None:
        """With its impact as of when it was proposed."""
        if self.is_outdated(tenant):
            self.refresh(tenant, self._pending[tenant][0].time)
        return self._pending[tenant][0] if tenant in self._pending else None

    def examined(self, tenant: int) -> Pending | None:
        """With its impact as of now, and examples."""
        if pending := self.pending(tenant):
            self.refresh(tenant, pending.time)
        if not (pending := self.pending(tenant)):
            return None
        after = pending.record_seq or 0
        held_out = self.recent.count(tenant, after) >= HELD_OUT
        impact = self._of_revision(
            tenant, pending.previous, pending.rule, after if held_out else 0, examples=True
        )
        return msgspec.structs.replace(pending, impact=impact)

    def refresh(self, tenant: int, now: int) -> None:
        """Follow the main model, after anything but learning has changed it."""
        old, facts = self._pending.pop(tenant, (None,))[0], self._models.describe(tenant)
        if not (facts.get("pending") and "pending_rule" in facts):
            return
        revision, rule, previous = facts["pending"], facts["pending_rule"], facts["rule"]
        is_same = old and (old.revision, old.rule) == (revision, rule)
        budget = self._models.group_of(tenant).setup.policy.budget
        if old is None or not is_same or (old.previous, old.impact.budget) != (previous, budget):
            time, seq = (
                (old.time, old.record_seq)
                if old and is_same
                else (now, int(self._tenants.table["seq"][tenant]))
            )
            impact, digest = self._of_revision(tenant, previous, rule), digest_of(previous, rule)
            name, edits = self._tenants.names[tenant], _changes(previous, rule)
            old = Pending(name, revision, rule, previous, edits, time, impact, digest, seq)
        self._hold(tenant, old)

    def seen(self, tenant: int, revision: int, digest: str | None) -> Entry:
        """What a person decides on, if that is what waits. It asks the model, as a replay will."""
        facts = self._models.describe(tenant)
        if "pending_rule" not in facts:  # the kind must judge the number by itself
            if digest:
                raise RedraftError("This kind of model has no revisions with a digest.")
            return {"revision": revision}
        waiting = facts["pending"] and Waiting(facts["pending"], facts["pending_rule"], facts["rule"])
        return check_seen(waiting, facts["revision"], revision, digest)

    def erase(self, tenant: int) -> None:
        self.recent.erase(tenant)
        self._pending.pop(tenant, None)

    def save(self, tenant: int) -> SavedReview:
        return SavedReview(self.recent.save(tenant), self.pending(tenant))

    def load(self, tenant: int, saved: SavedReview) -> None:
        if saved.records:
            self.recent.load(tenant, saved.records)
        if saved.pending:
            self._pending[tenant] = saved.pending, None

    def reopen(self, unknown: list[int]) -> None:
        """After the last `load`. The `unknown` tenants were stored without their reviews."""
        for tenant, (pending, _) in self._pending.items():
            self._hold(tenant, pending)
        for tenant in unknown:
            was_parked = tenant in self._models.parked.tenants
            self.refresh(tenant, int(self._tenants.table["seen_at"][tenant]))
            if was_parked:
                self._models.park(tenant)

    def _of_revision(self, tenant: int, old: str, new: str, after: int = 0, examples: bool = False) -> Impact:
        """A model's rule may outgrow what the rule language reads, which must not stop its task."""
        try:
            return self._impact(tenant, parsed(old), parsed(new), after, examples)
        except RedraftError:
            return Impact(records=0)

    def _impact(self, tenant: int, old: Rule, new: Rule, after: int, examples: bool) -> Impact:
        """On the tenant's recent records that came `after` a seq, which the new rule was not fitted to."""
        group = self._models.group_of(tenant)
        evidence, policy = self.recent.evidence(tenant, group, after, examples), group.setup.policy
        evidence = evidence._replace(held_out=after > 0)
        impact = impact_of(old, new, evidence, parsed(policy.always), parsed(policy.never))
        impact.budget = policy.budget
        return impact

    def _hold(self, tenant: int, pending: Pending) -> None:
        self._pending[tenant] = pending, self._shared()

    def _shared(self) -> object:
        state = self._member.state
        return state.settings, state.version.rule, state.version.approved


def keeps_records(group: Group) -> bool:
    """Only the kind that revises a rule pays for them."""
    return any(learner.kind.name == "rule" for learner in group.learners.values())


def _changes(old: str, new: str) -> list[str]:
    try:
        return changes(old, new)
    except RedraftError:
        return [f"changed {old} to {new}"]
