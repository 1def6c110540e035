"""A task's part in sharing: the version in force, and the sample that it has yet to send."""

from typing import cast

import msgspec
import numpy as np

from redraft.advice import no_advice
from redraft.compiled import Array
from redraft.features.rows import Rows, hash_texts
from redraft.pool import NO_CLASS
from redraft.revision.default.ensemble.advice import SHARED_TREES
from redraft.rules import all_of, terms
from redraft.rules.evaluate import Program
from redraft.sharing.fitting import Version
from redraft.sharing.levels import SharedRule, joined, parsed
from redraft.sharing.sample import CORRECTION, Sample, records_of
from redraftd.engine.columns import pick
from redraftd.engine.move import Move
from redraftd.engine.sharing.events import SampleReceived, Settings
from redraftd.engine.steps import LESSON, StepArray
from redraftd.engine.tenants.group import Group, Predictions
from redraftd.engine.tenants.models import TenantModels
from redraftd.engine.tenants.rule_names import (
    Bits,
    Origins,
    RuleNames,
    gathered,
    packed,
    renumbered,
    trace_origins,
    widened,
)
from redraftd.engine.tenants.succession import is_manual
from redraftd.engine.tenants.table import TenantNumbers

UNSENT_BYTES = 1 << 20  # what is kept of a burst of labels; it is thinned to this at twice the size
UNSENT_PIECES = 64  # are merged, so that their overhead stays small beside their bytes
MOST_CORRECTIONS = 10_000  # in one message, which leaves a Kafka record room for the sample


class MemberState(msgspec.Struct, tag="member"):
    settings: Settings | None = None
    version: Version = Version()
    unsent: list[Sample] = []
    withdrawn: list[int] = []  # as in SampleReceived
    origins: Origins = []  # of the terms of the version's rule
    corrections: list[tuple[int, int, int]] = []  # likewise


class Member:
    def __init__(self, models: TenantModels) -> None:
        self._models, self._tenants = models, models.tenants
        self.load(MemberState())
        models.shared_rule = self._shared_rule

    @property
    def bytes(self) -> int:
        version = self.state.version
        return sum(part.bytes for part in (*self.state.unsent, version.trees, version.earlier) if part)

    def load(self, state: MemberState) -> None:
        self.state = state
        self._prepare()

    def inherit(self, old: "Member", move: Move) -> None:
        """Unsent records go with their tenant, whose deletion must find them."""
        state, theirs = self.state, old.state
        state.settings = theirs.settings
        newest = max(theirs, state, key=lambda one: one.version.number)
        state.version, state.origins = newest.version, newest.origins
        self._prepare()
        hashes = hash_texts(pick(self._tenants.names, move.new))
        state.unsent += [piece.where(np.isin(piece.records["tenant"], hashes)) for piece in theirs.unsent]
        moved = set(hashes.tolist())
        state.corrections += [correction for correction in theirs.corrections if correction[0] in moved]
        state.withdrawn += theirs.withdrawn * move.takes_rest

    def configure(self, settings: Settings | None) -> None:
        state, old = self.state, self.state.settings
        if not (settings and old) or (settings.expert, settings.exclude) != (old.expert, old.exclude):
            self.load(MemberState(settings))
            return
        state.settings = settings
        for name in sorted((set(settings.outsiders) - set(old.outsiders)) & self._tenants.numbers.keys()):
            self.withdraw(name)

    def take_up(self, version: Version) -> None:
        state, old, earlier = self.state, self._rule, self.state.origins
        state.version = version
        self._prepare()
        if self._rule != old:
            expert = parsed(version.expert) if version.expert else None
            state.origins = trace_origins(expert, old, earlier, self._rule)
        added = [origin for origin in state.origins if origin < 0 and origin not in earlier]
        for tenant in list(self._models.scorecards.arrays) if added else ():
            if (names := self._models.group_of(tenant).names).is_revised:
                self._models.scorecards.renew(tenant, names.of_origins(added).tolist())
                self._tenants.table["unsaved"][tenant] = True

    def _prepare(self) -> None:
        self._rule = parsed(self.state.version.rule)
        conjunctions = [all_of(term) for term in terms(self._rule)]
        self._terms, self._texts = Program(conjunctions), np.array(list(map(str, conjunctions)), object)

    def withdraw(self, name: str) -> None:
        """Take back all that a tenant has contributed."""
        state, hashed = self.state, int(hash_texts([name])[0])
        if state.settings:
            unsent = Sample.merged(state.unsent)
            state.unsent = [unsent.where(unsent.records["tenant"] != hashed)]
            state.withdrawn.append(hashed)

    def send(self, room: int | None = None) -> SampleReceived:
        """Give up withdrawals, corrections and the oldest records: all, or those that fit `room` bytes."""
        state, unsent = self.state, Sample.merged(self.state.unsent)
        if room is None or (is_sent := unsent.sizes().cumsum() <= room).all():
            state.unsent = []
        else:
            state.unsent, unsent = [unsent.where(~is_sent)], unsent.where(is_sent)
        withdrawn, state.withdrawn = state.withdrawn, []
        corrections = np.array(state.corrections[:MOST_CORRECTIONS], CORRECTION)
        del state.corrections[:MOST_CORRECTIONS]
        return SampleReceived(withdrawn=withdrawn, sample=unsent, corrections=corrections)

    def in_force(self, group: Group, steps: StepArray) -> tuple[Array, int] | None:
        """The steps whose tenants take part, and the version's number. None if the group takes none."""
        if not (settings := self.state.settings) or group.main.kind.name != "rule":
            return None
        numbers = self._tenants.numbers
        outsiders = [numbers[name] for name in settings.outsiders if name in numbers]
        return ~np.isin(steps["tenant"], outsiders), self.state.version.number

    def predict_and_learn(self, group: Group, rows: Rows, steps: StepArray) -> Predictions:
        """As the group does, with the advice of the version in force."""
        version, table = self.state.version, self._tenants.table
        visible, advice = group.visible(rows), no_advice(rows.size)
        advice["unlabelled"] = steps["unlabelled"]
        if not (in_force := self.in_force(group, steps)):
            return group.predict_and_learn(rows, visible, steps, table, advice)
        inside, flagged = in_force[0], group.flags_at(rows, steps)
        if version.trees:
            advice["scores"][inside, SHARED_TREES] = version.scores(visible, flagged)[inside]
            advice["spreads"][:, SHARED_TREES] = version.trees.spread
            advice["positive_share"][inside] = version.trees.positive_share
        fired = self._terms.holds(visible) & inside[:, None] if self._revises(group) else None
        if fired is not None:
            advice["verdict"][inside] = fired[inside].any(axis=1)

        predictions = group.predict_and_learn(rows, visible, steps, table, advice)
        main = predictions.learners["model"]
        if predictions.unanswered is not None:
            inside &= ~predictions.unanswered
        predictions.shared = inside, {"shared_version": version.number}
        if fired is not None and main.revised is not None:
            predictions.shared[1]["shared_revision"] = version.revision
            fired &= (inside & main.revised)[:, None]
            is_published = steps["source"] != LESSON
            main.terms = self._with_shared_terms(list(main.terms or ()), fired & is_published[:, None])
            if group.names.is_revised:
                predictions.rules = self._with_shared_rules(group, predictions.rules, fired)
        if len(taught := np.flatnonzero(inside & predictions.taught)):
            records = records_of(steps["label"], flagged, predictions.costs, main.probability)[taught]
            records["tenant"], records["seq"] = self._hashes(steps["tenant"][taught]), steps["record"][taught]
            self._keep(Sample.of(records, visible.take(taught)), seed=int(steps["record"].sum()))
        if (corrects := inside & steps["corrects"]).any():
            self._correct(steps[corrects])
        return predictions

    def _shared_rule(self, tenant: int) -> SharedRule | None:
        settings, version = self.state.settings, self.state.version
        if not (settings and version.rule) or self._tenants.names[tenant] in settings.outsiders:
            return None
        group = self._models.group_of(tenant)
        takes_it = group.main.kind.name == "rule" and self._revises(group)
        return SharedRule(version.revision, version.rule) if takes_it else None

    def _hashes(self, tenants: TenantNumbers) -> Array:
        owners, places = np.unique(tenants, return_inverse=True)
        return hash_texts(pick(self._tenants.names, owners))[places]

    def _correct(self, steps: StepArray) -> None:
        corrections = np.zeros(len(steps), CORRECTION)
        corrections["tenant"], corrections["seq"] = self._hashes(steps["tenant"]), steps["record"]
        corrections["label"] = np.where(steps["label"] > 1, NO_CLASS, steps["label"])
        self.state.unsent = [piece.corrected(corrections)[0] for piece in self.state.unsent]
        self.state.corrections += cast(list[tuple[int, int, int]], corrections.tolist())

    def rules_of(self, tenant: int) -> dict[int, str]:
        """The rule in force as named rules, by their numbers."""
        names, rules = self._models.group_of(tenant).names, self._models.rules_of(tenant)
        levels = self._models.levels_of(tenant).get("shared") if names.is_revised else None
        if levels and levels["relation"] != "replaces":
            own, rules = rules, gathered(names.of_origins(self.state.origins), self._texts)
            for number, texts in own.items() if levels["relation"] == "widens" else ():
                rules[number] = [
                    joined(" or ".join(rules.get(number, ["false"])), " or ".join(texts), "widens")
                ]
            if levels["relation"] == "narrows":
                rules = {
                    number: [joined(" or ".join(texts), levels["own_rule"], "narrows")]
                    for number, texts in rules.items()
                }
        return names.completed(rules)

    def shared_rules(self, names: RuleNames) -> dict[int, str]:
        """The shared rule alone, by the numbers of the rules that it started from."""
        if not self.state.version.rule:
            return dict(enumerate(names.texts))
        return names.completed(gathered(names.of_origins(self.state.origins), self._texts))

    def _revises(self, group: Group) -> bool:
        settings, version, learner = self.state.settings, self.state.version, group.main.learner
        if is_manual(learner) and not (settings and settings.manual and version.approved):
            return False  # where shared revisions need no approval, the next would come without one
        return bool(version.revision) and learner.rule == version.expert

    def _with_shared_terms(self, own: list[tuple[str, ...]], fired: Array) -> list[tuple[str, ...]]:
        """For the rows on which the tenant's own rule had no say."""
        rows, known = np.flatnonzero(fired.any(axis=1)), dict[bytes, tuple[str, ...]]()
        if len(rows):
            for row, key in zip(
                rows.tolist(), fired[rows].view(f"S{fired.shape[1]}").ravel().tolist(), strict=True
            ):
                if key not in known:
                    known[key] = tuple(self._texts[fired[row]])
                own[row] = own[row] or known[key]
        return own

    def _with_shared_rules(self, group: Group, own: Bits, fired: Array) -> Bits:
        """As with the terms, the shared ones are named where the own rule had no say."""
        shared = renumbered(
            packed(fired), group.names.of_origins(self.state.origins), fired.max(axis=1, initial=False)
        )
        own, shared = widened(own, shared.shape[1]), widened(shared, own.shape[1])
        return np.where(own.any(axis=1, keepdims=True), own, shared)

    def _keep(self, sample: Sample, seed: int) -> None:
        unsent = self.state.unsent
        unsent.append(sample)
        if len(unsent) > UNSENT_PIECES or sum(piece.bytes for piece in unsent) > 2 * UNSENT_BYTES:
            merged = Sample.merged(unsent)
            unsent[:] = [merged.thinned(merged.size, UNSENT_BYTES, seed)]
