"""Each tenant's models: open in their pools, parked as bytes to save memory, or set aside after an error."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import starmap
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.pool import Revision
from redraft.revision.default.pool import RulePool
from redraft.sharing.levels import SharedRule, changes
from redraft.storage import Copied
from redraftd.config.model import Setup
from redraftd.engine.events import Configure, SetAside
from redraftd.engine.move import Move
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants.group import Group, Predictions
from redraftd.engine.tenants.groups import Groups
from redraftd.engine.tenants.learners import LearnerPool
from redraftd.engine.tenants.parked import Parked
from redraftd.engine.tenants.rule_names import gathered
from redraftd.engine.tenants.scorecards import Scorecards
from redraftd.engine.tenants.sizes import Sizes
from redraftd.engine.tenants.succession import Succession, is_manual
from redraftd.engine.tenants.table import ASIDE, MISTAKES, MODEL, PARKED, TenantNumbers, Tenants

TOO_MANY = -1
REASON_LENGTH = 500


class TenantModels:
    def __init__(self, tenants: Tenants, settings: Configure, tolerant: bool = False) -> None:
        """Unless it is `tolerant`, as a task's is, a model's error is raised."""
        self.tenants, self._settings, self._tolerant = tenants, settings, tolerant
        self.restoring = tolerant  # what was stored cannot be refused
        self._has_inherited = False
        self.groups = Groups(tenants, settings.default, settings.times)
        self.succession, self.sizes = Succession(), Sizes()
        self.aside: dict[str, dict[str, SetAside]] = {}  # by tenant and model
        self.shared_rule: Callable[[int], SharedRule | None] = lambda tenant: None  # which sharing sets
        self.parked, self.scorecards = Parked(), Scorecards()
        self._failures: list[SetAside] = []  # that the journal does not have yet

    @property
    def settings(self) -> Configure:
        return self._settings

    @settings.setter
    def settings(self, settings: Configure) -> None:
        """No tenant follows them until it is changed."""
        self._settings = settings
        self.groups.follow(settings.default, settings.times)

    def group_of(self, tenant: int) -> Group:
        return self.groups[int(self.tenants.table["group"][tenant])]

    def in_use(self) -> list[tuple[int, Group]]:
        """The groups that have tenants, with their numbers."""
        owners = np.fromiter(self.tenants.numbers.values(), np.int64)
        return [(n, self.groups[n]) for n in np.unique(self.tenants.table["group"][owners]).tolist()]

    def number_of(self, setup: Setup) -> int:
        """The group that runs `setup`. Making it checks its rules and options."""
        return self.groups.number_of(setup, is_stored=self.restoring)

    def wanted(self, name: str) -> Setup:
        """What the configuration gives a tenant."""
        return self.settings.overrides.get(name, self.settings.default)

    def resolve(self, names: list[str]) -> TenantNumbers:
        """The numbers of these tenants, who are made if they are new; TOO_MANY for those past the limit."""
        numbers = self.tenants.numbers
        try:
            return np.fromiter(map(numbers.__getitem__, names), np.int32, len(names))
        except KeyError:
            for name in dict.fromkeys(names):
                if name not in numbers and len(numbers) < self.settings.max_tenants:
                    self.open(self.tenants.add(name), self.wanted(name))
            return np.array([numbers.get(name, TOO_MANY) for name in names], np.int32)

    def open(self, tenant: int, setup: Setup, saved: list[bytes] | None = None) -> None:
        """Give a tenant that has no models fresh or saved ones."""
        self.tenants.table["group"][tenant] = self.number_of(setup)
        self.tenants.table["slots"][tenant] = 0
        self._add(tenant, dict(zip(setup.learners, saved or [b""] * len(setup.learners), strict=True)))

    def of(self, tenant: int) -> dict[str, tuple[LearnerPool, int]]:
        """Each of a tenant's models, with its slot, which may be ASIDE."""
        if tenant in self.parked.tenants:
            self.open(tenant, self.group_of(tenant).setup, self.parked.pop(tenant))
        learners, slots = self.group_of(tenant).learners, self.tenants.table["slots"][tenant].tolist()
        return dict(zip(learners, zip(learners.values(), slots, strict=False), strict=True))

    def wake(self, tenants: TenantNumbers) -> None:
        """Open those of these tenants that are parked, as must be done before their group runs."""
        for tenant in self.parked.tenants.keys() & tenants.tolist() if self.parked.tenants else ():
            self.of(tenant)

    def park(self, tenant: int) -> None:
        """Keep its models only as saved, until they are next needed. No output depends on this."""
        saved = self.save(tenant)
        self._drop(self.of(tenant).values())
        slots = self.tenants.table["slots"][tenant]
        slots[slots != ASIDE] = PARKED
        self.sizes.note_parked(tenant, self.parked.put(tenant, saved))

    def note_learning(
        self, group: Group, steps: StepArray, predictions: Predictions
    ) -> list[tuple[int, dict[str, Any]]]:
        """Count what the main models learned. Returns every revision's step and its message."""
        table, messages, owners = self.tenants.table, [], steps["tenant"]
        for place, (model, answer) in enumerate(predictions.learners.items()):
            for slot, error in answer.failures.items():
                self.fail(int(owners[(table["slots"][owners, place] == slot).argmax()]), model, "run", error)
            for revision in answer.revisions:
                step = steps[revision.step]
                tenant, seq, time = (int(step[column]) for column in ("tenant", "record", "time"))
                messages.append((revision.step, self.note_revision(tenant, model, revision, seq, time)))
        taught = owners[steps["predicts" if group.main.kind.answer else "learns"]]
        taught = taught[~(table["frozen"][taught] | table["paused"][taught])]
        np.add.at(table["learned"], taught[table["slots"][taught, 0] != ASIDE], 1)
        self.sizes.count_lessons(owners if group.learns_unlabelled else taught)
        return messages

    def measure(self) -> None:
        """Those that may have grown. Call it between events, as the journal must tell an error's place."""
        if due := list(self.sizes.due):
            self.sizes.due.clear()
            grown, table = np.array(due)[self._measure(due)], self.tenants.table
            table["grew_at"][grown] = table["learned"][grown]

    def note_revision(
        self, tenant: int, model: str, revision: Revision, record_seq: int | None, time: int
    ) -> dict[str, Any]:
        if model == "model" and not revision.pending:
            self.tenants.table["revision"][tenant] = revision.revision
            self.tenants.table["revisions"][tenant] += 1
            if (names := self.group_of(tenant).names).is_revised:
                self.scorecards.renew(tenant, names.of_term[revision.new_terms].tolist(), revision.revision)
        message = msgspec.structs.asdict(revision)
        del message["step"], message["new_terms"], message["defers"]
        if model == "model" and (shared := self.shared_rule(tenant)):
            old, new = map(shared.under, (revision.previous, revision.rule), revision.defers)
            message |= {"rule": new, "previous": old, "changes": changes(old, new)}
            message["shared"] = shared.facts(revision.rule, revision.defers[1])
        origin = {
            "tenant": self.tenants.names[tenant],
            "model": model,
            "record_seq": record_seq,
            "time": time,
        }
        return origin | message

    def describe(self, tenant: int, model: str = "model") -> dict[str, Any]:
        """As `Pool.describe`, but with the rules that give the verdicts, if a shared one has a part."""
        facts = self._ask(tenant, model, "describe") or {}
        if facts and model == "model" and (shared := self.shared_rule(tenant)):
            facts["rule"] = shared.under(facts["rule"], facts["defers"])
            if facts["pending"]:
                facts["pending_rule"] = shared.under(facts["pending_rule"], facts["pending_defers"])
        return facts

    def levels_of(self, tenant: int) -> dict[str, Any]:
        """Under `shared`, the shared revision and the tenant's own edits of it. Empty if it has none."""
        shared = self.shared_rule(tenant)
        facts = shared and self._ask(tenant, "model", "describe")
        return {"shared": shared.facts(facts["rule"], facts["defers"])} if shared and facts else {}

    def rule_of(self, tenant: int) -> str | None:
        """The rule in force: the revised one, or failing that the one that the model started from."""
        rule: str | None = self.describe(tenant).get("rule", self.group_of(tenant).main.learner.rule)
        return rule

    def rules_of(self, tenant: int) -> dict[int, list[str]]:
        """That rule's sides, by the number of the named rule that each belongs to."""
        names = self.group_of(tenant).names
        if not names.is_revised or (parts := self._ask(tenant, "model", "parts")) is None:
            return {number: [text] for number, text in enumerate(names.texts)}
        return gathered(names.of_term[list(parts)], parts.values())

    def save(self, tenant: int) -> list[bytes]:
        """Of a model that is set aside, the bytes that were kept. Empty bytes stand for a fresh model."""
        if tenant in self.parked.tenants:
            return self.parked.get(tenant)
        return [self._save(tenant, model) for model in self.of(tenant)]

    def copy(self, tenant: int) -> list[Copied]:
        """As `save`, but the default kind's models, which are large, are left to be compressed later."""
        if tenant in self.parked.tenants:
            return [*map(Copied.of, self.parked.get(tenant))]
        return [
            (isinstance(pooled.pool, RulePool) and self._ask(tenant, model, "copy"))
            or Copied.of(self._save(tenant, model))
            for model, (pooled, _) in self.of(tenant).items()
        ]

    def inherit(self, old: "TenantModels", move: Move) -> None:
        """`moves` goes by the last settings, so all that are merged must have had the same."""
        if self._has_inherited and replace(old.settings, now=0) != replace(self.settings, now=0):
            raise RedraftError(
                "The backup's tasks ran different configurations, as during a rollout, so they cannot be "
                "merged. Restore it with its own number of tasks, run it, and take another backup."
            )
        self.settings, self._has_inherited = old.settings, True

    def remove(self, tenant: int) -> None:
        if self.parked.tenants.pop(tenant, None) is None:
            self._drop(self.of(tenant).values())
        self.aside.pop(self.tenants.names[tenant], None)
        self.sizes.forget(tenant)
        self.scorecards.put(tenant, None)
        self.tenants.remove(tenant)

    # Errors.

    def faults(self, tenant: int) -> dict[str, SetAside]:
        return self.aside.get(self.tenants.names[tenant], {})

    def fail(self, tenant: int, model: str, call: str, error: Exception, saved: bytes | None = None) -> None:
        """Set a model aside, with `saved` or else with what can still be saved of it."""
        if not self._tolerant:
            raise error
        pooled, slot = self.of(tenant)[model]
        if saved is None and slot != ASIDE:
            with suppress(Exception):
                saved = bytes(pooled.pool.save(slot))
        cause = str(error) if isinstance(error, RedraftError) else repr(error)
        reason = f"{pooled.kind.name} failed in `{call}`: {cause}"[:REASON_LENGTH].encode(errors="replace")
        failure = SetAside(
            tenant=self.tenants.names[tenant], model=model, reason=reason.decode(), saved=saved or b""
        )
        self.set_aside(failure)
        self._failures.append(failure)

    def set_aside(self, failure: SetAside) -> None:
        """The journal has this before the event in which it happened, so the tenant may not exist yet."""
        if (tenant := self.tenants.numbers.get(failure.tenant)) is not None:
            if failure.model not in (models := self.of(tenant)):
                return
            self._drop([models[failure.model]])
            row = self.tenants.table[tenant]
            row["slots"][list(models).index(failure.model)] = ASIDE
            row["unsaved"] = row["unpublished"] = True
        self.aside.setdefault(failure.tenant, {})[failure.model] = failure

    def new_failures(self) -> list[SetAside]:
        """Those since the last call that no command has mended meanwhile."""
        failures, self._failures = self._failures, []
        return [one for one in failures if self.aside.get(one.tenant, {}).get(one.model) is one]

    # Changes.

    def check(self, setup: Setup, saved: Mapping[str, bytes | None]) -> None:
        """Refuse what `change` would have to set aside."""
        try:
            for name, data in {}.items() if self.restoring else saved.items():
                pool = self.groups[self.number_of(setup)].learners[name].pool
                slot = pool.add(data or None)
                pool.describe(slot)
                pool.drop(slot)
        except RedraftError:
            raise
        except Exception as error:
            raise RedraftError(f"Cannot make this model: {error!r}") from error

    def change(self, tenant: int, setup: Setup, saved: Mapping[str, bytes | None] = {}) -> Array:
        """Run `setup` from now on. A learner that the tenant already has keeps its model.

        It does not if `saved` has another under its name, or None for a fresh one.
        Returns the place that each learner had before, or -1 for a new one.
        """
        number, models = self.number_of(setup), self.of(tenant)
        sources = self.succession.sources(self.group_of(tenant).setup, setup, {*saved, *self.faults(tenant)})
        names, stay, opened = list(models), {}, dict[str, bytes]()
        for place, (name, pooled) in enumerate(self.groups[number].learners.items()):
            source = names[sources[place]] if sources[place] >= 0 and name not in saved else None
            if source and models[source][0] is pooled:
                stay[place] = source
            else:  # with other adjustable options, it goes to another pool
                opened[name] = self._save(tenant, source) if source else saved.get(name) or b""
        models, row = self.of(tenant), self.tenants.table[tenant]
        faults = self.aside.pop(self.tenants.names[tenant], {})
        if lasting := {name: faults[name] for name in stay.values() if name in faults}:
            self.aside[self.tenants.names[tenant]] = lasting
        self._drop(model for name, model in models.items() if name not in stay.values())
        row["group"], row["slots"], row["unsaved"], row["unpublished"] = number, 0, True, True
        row["slots"][list(stay)] = [models[name][1] for name in stay.values()]
        self._add(tenant, opened)
        if sources[0] < 0 or "model" in saved:
            row["learned"] = row["grew_at"] = 0
        if sources[0] != 0 or "model" in saved:
            row["revision"] = self.describe(tenant).get("revision", 0)
            row["earlier_mistakes"] = row["scores"][MODEL, MISTAKES]
        if sources[0] > 0:  # nobody approves a challenger's revisions
            self.require_approval(tenant)
        counted = counted_from(sources)
        row["scores"][MODEL:] = np.where(counted[:, None] >= 0, row["scores"][MODEL + counted], 0)
        row["beside"] = np.where(counted[:, None] >= 0, row["beside"][counted], 0)
        return sources

    def require_approval(self, tenant: int) -> None:
        """Under manual approval, a main model that revised its rule without any starts from the expert's."""
        if is_manual(self.group_of(tenant).main.learner) and self.succession.adjusts:
            self._ask(tenant, "model", "withdraw")
            self.tenants.table["revision"][tenant] = self.describe(tenant).get("revision", 0)

    # Every call on one model goes through these.

    def _add(self, tenant: int, saved: Mapping[str, bytes]) -> None:
        slots, faults = self.tenants.table["slots"][tenant], self.faults(tenant)
        for place, (name, pooled) in enumerate(self.group_of(tenant).learners.items()):
            if name in saved:
                slots[place] = ASIDE
                try:
                    slots[place] = ASIDE if name in faults else pooled.pool.add(saved[name] or None)
                except Exception as error:
                    self.fail(tenant, name, "add", error, saved[name])
        self._measure([tenant])

    def _ask(self, tenant: int, model: str, call: str) -> Any:
        """What the pool's method of this name returns, or None if the model is set aside."""
        pooled, slot = self.of(tenant)[model]
        try:
            return None if slot == ASIDE else getattr(pooled.pool, call)(slot)
        except Exception as error:
            self.fail(tenant, model, call, error)
            return None

    def _save(self, tenant: int, model: str) -> bytes:
        saved: bytes | None = self._ask(tenant, model, "save")
        return self.faults(tenant)[model].saved if saved is None else saved

    def _measure(self, tenants: list[int]) -> Array:
        """Whether each one's models have grown."""
        numbers, table = np.array(tenants, np.int32), self.tenants.table
        self.wake(numbers)
        places = zip(tenants, table["group"][numbers].tolist(), table["slots"][numbers].tolist(), strict=True)
        return self.sizes.note(numbers, np.array(list(starmap(self._bytes_of, places))))

    def _bytes_of(self, tenant: int, group: int, slots: list[int]) -> int:
        held = self.scorecards.bytes_of(tenant) + sum(
            map(sys.getsizeof, self.tenants.classes.get(tenant, ()))
        )
        for (model, pooled), slot in zip(self.groups[group].learners.items(), slots, strict=False):
            try:
                held += 0 if slot == ASIDE else pooled.pool.bytes_of(slot)
            except Exception as error:
                self.fail(tenant, model, "bytes_of", error)
        return held + sum(len(one.saved) for one in self.faults(tenant).values()) if self.aside else held

    @staticmethod
    def _drop(models: Iterable[tuple[LearnerPool, int]]) -> None:
        for pooled, slot in models:
            if slot != ASIDE:
                with suppress(Exception):  # it is going anyway
                    pooled.pool.drop(slot)


def counted_from(sources: Array) -> Array:
    """Whose counts each learner takes over. The main model's go on, whichever model that is."""
    return np.append(0, np.where(sources[1:] > 0, sources[1:], -1))
