"""What each command does to a tenant. Whatever can refuse it comes before the first change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from redraft.errors import RedraftError
from redraft.history import store
from redraft.pool import Pool
from redraftd.config.model import Setup
from redraftd.engine.control import commands, tenant_snapshot
from redraftd.engine.control.checkpoint_store import CheckpointStore
from redraftd.engine.control.checkpoints import Checkpoint
from redraftd.engine.control.events import CommandApplied
from redraftd.engine.control.tenant_snapshot import TenantSnapshot, import_counts, keys_of, setup_in
from redraftd.engine.engine import Engine
from redraftd.engine.events import Configure, Label
from redraftd.engine.sharing.events import SHARED
from redraftd.engine.tenants.reconfiguration import moves
from redraftd.engine.tenants.succession import is_manual
from redraftd.engine.tenants.table import ASIDE

Entry = dict[str, Any]  # a message of the rules topic


def outcome(command: commands.Command, now: int, status: str, **facts: Any) -> Entry:
    said = {"command": command.name, "id": command.id, "who": command.who, "why": command.why}
    return {"tenant": getattr(command, "tenant", None), **said, "time": now, "status": status, **facts}


@dataclass
class Handlers:
    engine: Engine
    checkpoints: CheckpointStore
    _facts: Entry = field(default_factory=dict)
    _last_number: int = 0  # among the revisions of the main model that the command replaced

    def find(self, name: str) -> int:
        if name not in self.engine.tenants.numbers:
            raise RedraftError("There is no such tenant. `redraft tenant list` has their names.")
        return self.engine.tenants.numbers[name]

    def apply(self, event: CommandApplied) -> list[Entry]:
        command, table, entries = event.command, self.engine.tenants.table, []
        self._facts, self._last_number = {}, 0
        if self.is_shared(command):
            return self._steer_shared(command, event.now)
        was_parked = self.engine.tenants.numbers.get(command.tenant) in self.engine.models.parked.tenants
        match command:
            case commands.Freeze() | commands.Unfreeze():
                table["frozen"][self.find(command.tenant)] = isinstance(command, commands.Freeze)
            case commands.Decision():
                entries += self._decide(command, event.now)
            case commands.SetRule():
                self._set_rule(command, event.now)
            case commands.Reset():
                self.find(command.tenant)
                setup = self.engine.models.wanted(command.tenant)
                self._replace(command, event.now, setup, dict.fromkeys(setup.learners), pinned=False)
            case commands.Retry():
                self._retry(command)
            case commands.Rollback():
                self._roll_back(command, event.now, event.target)
            case commands.Import():
                self._import(command, event.now)
            case commands.Delete():
                return [self._delete(command, event.now)]
        tenant = self.find(command.tenant)
        if event.keeps_numbering and self._last_number and (main := self._reviewed(tenant)):
            main[0].number_after(main[1], self._last_number)  # or a stale approval could fit another revision
        facts = self._advance(tenant, event.now) | self._facts
        if was_parked:  # or a command for many tenants would open them all
            self.engine.models.park(tenant)
        return [*entries, outcome(command, event.now, "applied", **facts)]

    def is_shared(self, command: commands.TenantCommand) -> bool:
        """Whether it is for the shared rule."""
        is_on = self.engine.owner.state.settings is not None
        return (
            is_on and command.tenant == SHARED and isinstance(command, commands.Decision | commands.Rollback)
        )

    def configure(self, settings: Configure) -> list[Entry]:
        """Move tenants to a changed configuration, with a checkpoint of any main model that has learned."""
        models, entries = self.engine.models, []
        before, models.settings = models.settings, settings
        models.succession.adjusts = not settings.on_arrival
        for tenant, setup in moves(models, before):
            old, facts, was_parked = models.group_of(tenant).setup, {}, tenant in models.parked.tenants
            name = self.engine.tenants.names[tenant]
            said = {"tenant": name, "command": "configure", "time": settings.now}
            try:
                models.number_of(setup)
            except RedraftError as error:  # the file was checked, but not with this tenant's own rule
                entries.append(said | {"status": "refused", "reason": str(error)})
                if (setup := models.succession.overruled(old, models.wanted(name))) == old:
                    continue
            if not models.succession.same(old.learners["model"], setup.learners["model"]):
                facts = self._succession(tenant, setup)
                if self.engine.tenants.table["learned"][tenant]:
                    self.checkpoints.take(tenant, settings.now, before="configure")
                    self.checkpoints.branch(tenant, settings.now)
            self.engine.change_models(tenant, setup)
            model, challengers = keys_of(setup)
            facts |= self._advance(tenant, settings.now) | {
                "setup": {"model": model, "challengers": challengers}
            }
            entries.append(said | {"status": "applied", **facts})
            if was_parked:
                models.park(tenant)
        models.groups.prune()
        return entries

    def set_aside(self, command: commands.AnyTenantCommand, error: RedraftError, now: int) -> None:
        """For a journalled command that this version cannot repeat. An import's models are kept."""
        tenants, models = self.engine.tenants, self.engine.models
        if (tenant := tenants.numbers.get(command.tenant)) is None:  # later events count on its number
            models.open(tenant := tenants.add(command.tenant), models.wanted(command.tenant))
        imported = command.file.content.models.get("model") if isinstance(command, commands.Import) else None
        if imported or "model" not in models.faults(tenant):
            models.fail(tenant, "model", command.name, error, imported)
        self._advance(tenant, now)

    def _advance(self, tenant: int, now: int) -> Entry:
        self.engine.reviews.refresh(tenant, now)
        row = self.engine.tenants.table[tenant]
        row["seq"] += 1
        row["unsaved"] = row["unpublished"] = True
        return {
            "seq": int(row["seq"]),
            "revision": int(row["revision"]),
            "rule": self.engine.models.rule_of(tenant),
            **self.engine.models.levels_of(tenant),
        }

    def _decide(self, command: commands.Decision, now: int) -> list[Entry]:
        """Approve or reject. Returns the revision that comes into force, if one does."""
        tenant, models, reviews = self.find(command.tenant), self.engine.models, self.engine.reviews
        main, slot = models.of(tenant)["model"]
        if "model" not in models.faults(tenant):
            seen = reviews.seen(tenant, command.revision, command.digest)
            try:
                if isinstance(command, commands.Reject):
                    main.pool.reject(slot, command.revision)
                    self._facts["rejected"] = seen
                    return []
                revision = main.pool.approve(slot, command.revision)
            except RedraftError:
                raise
            except Exception as error:
                models.fail(tenant, "model", command.name, error)
            else:
                entry = models.note_revision(tenant, "model", revision, None, now)
                reviews.add_evidence(tenant, entry)
                return [entry]
        raise RedraftError(f"The model is set aside. {models.faults(tenant)['model'].reason}")

    def _retry(self, command: commands.Retry) -> None:
        """Open the models that are set aside from the bytes that were kept."""
        tenant, models = self.find(command.tenant), self.engine.models
        saved = {name: fault.saved for name, fault in models.faults(tenant).items()}
        if not saved and not models.restoring:
            raise RedraftError("None of its models is set aside.")
        setup, row = models.group_of(tenant).setup, self.engine.tenants.table[tenant]
        models.check(setup, saved)
        learned = int(row["learned"]) if saved.get("model", True) else 0
        self.engine.change_models(tenant, setup, saved)
        row["learned"], self._facts["models"] = learned, list(saved)

    def _steer_shared(self, command: commands.TenantCommand, now: int) -> list[Entry]:
        owner, entries, rejected = self.engine.owner, [], {}
        match command:
            case commands.Approve():
                entries.append(owner.approve(command.revision, command.digest, now))
            case commands.Reject():
                rejected["rejected"] = owner.reject(command.revision, command.digest)
            case commands.Rollback(revision=int(revision)):
                owner.roll_back(revision)
            case _:
                raise RedraftError("The shared rule has no checkpoints. Name a revision.")
        version = owner.state.version
        facts = {
            "seq": version.number,
            "revision": version.revision,
            "rule": owner.rule,
            "baseline": version.expert,
        }
        return [*entries, outcome(command, now, "applied", **facts, **rejected)]

    def _set_rule(self, command: commands.SetRule, now: int) -> None:
        models = self.engine.models
        if command.create and command.tenant not in self.engine.tenants.numbers:
            setup = models.wanted(command.tenant)
        else:
            setup = models.group_of(self.find(command.tenant)).setup
        main = setup.learners["model"].with_rule(command.rule)
        setup = replace(setup, learners=setup.learners | {"model": main})
        self._replace(command, now, setup, {"model": None}, pinned=True)

    def _roll_back(self, command: commands.Rollback, now: int, target: Checkpoint | None) -> None:
        """Challengers go back too. One that is younger than the checkpoint starts afresh."""
        tenant, models = self.find(command.tenant), self.engine.models
        setup, pinned = models.group_of(tenant).setup, bool(self.engine.tenants.table["pinned"][tenant])
        snapshot = (
            tenant_snapshot.FORMAT.load(target.snapshot)
            if target
            else TenantSnapshot(setup.learners, {}, [], 0, pinned)
        )
        succession, wanted = models.succession, models.wanted(command.tenant).learners["model"]
        # Settings such as `approve` are today's, not the checkpoint's.
        main = succession.adjusted(
            succession.adjusted(snapshot.learners["model"], wanted), setup.learners["model"]
        )
        learners = setup.learners | {"model": main}
        saved = {
            name: snapshot.models.get(name) if succession.same(snapshot.learners.get(name), learner) else None
            for name, learner in learners.items()
        }
        # Or the next start would undo it.
        is_same = succession.same(setup.learners["model"], main)
        is_unlike_the_file = not is_same and not succession.same(wanted, main)
        stem = target.number if target else 0
        pinned = snapshot.pinned or is_unlike_the_file or (pinned and is_same)
        self._replace(command, now, replace(setup, learners=learners), saved, pinned, stem)
        self.engine.tenants.table["learned"][tenant] = snapshot.learned
        if snapshot.classes != self.engine.tenants.classes.get(tenant, [])[: len(snapshot.classes)]:
            self._set_classes(tenant, snapshot.classes)
        since = target.seq if target else 0
        dropped = 0 if command.keep_waiting else self.engine.join.pending.give_up(tenant, since)
        place = target and {"checkpoint": target.number, "time": target.time, "seq": target.seq}
        self._facts |= {"to": place, "dropped": dropped}

    def _import(self, command: commands.Import, now: int) -> None:
        if command.tenant in self.engine.tenants.numbers and not command.replace:
            raise RedraftError("The tenant exists. Use --replace to overwrite its models and counts.")
        content = command.file.checked()
        history = content.history and store.opened(content.history)
        models, own = self.engine.models, setup_in(content)
        setup = models.succession.overruled(own, wanted := models.wanted(command.tenant))
        pinned = setup.learners["model"] != wanted.learners["model"]
        tenant = self._replace(command, now, setup, content.models, pinned)
        if not is_manual(own.learners["model"]):
            models.require_approval(tenant)
        self._set_classes(tenant, content.classes)
        self.engine.join.history.erase(tenant)
        self.engine.reviews.erase(tenant)
        if history:
            self.engine.join.history.adopt(tenant, history)
        models.scorecards.put(tenant, tenant_snapshot.scorecards_in(content))
        import_counts(self.engine.tenants.table[tenant : tenant + 1], content)

    def _delete(self, command: commands.Delete, now: int) -> Entry:
        tenant = self.find(command.tenant)
        seq = int(self.engine.tenants.table["seq"][tenant]) + 1
        self.engine.remove(tenant)
        self.checkpoints.erase(tenant)
        return outcome(command, now, "applied", seq=seq)

    def _replace(
        self,
        command: commands.TenantCommand,
        now: int,
        setup: Setup,
        saved: Mapping[str, bytes | None],
        pinned: bool,
        stem: int = 0,
    ) -> int:
        """Give a tenant, new or not, these saved or fresh models, and keep the old ones in a checkpoint."""
        tenants, models = self.engine.tenants, self.engine.models
        tenant = tenants.numbers.get(command.tenant)
        if tenant is None and len(tenants.numbers) >= models.settings.max_tenants:
            raise RedraftError(f"There are already {len(tenants.numbers)} tenants; raise limits.tenants.")
        models.check(setup, saved)
        if tenant is None:
            models.open(tenant := tenants.add(command.tenant), setup)
            self._facts["baseline"] = setup.learners["model"].rule
        else:
            self._facts = self._succession(tenant, setup)
            if main := self._reviewed(tenant):
                self._last_number = main[0].last_number(main[1])
            undo, _ = self.checkpoints.take(tenant, now, before=command.name)
            self._facts["undo"] = undo.number if undo in self.checkpoints.checkpoints(tenant) else None
            self.checkpoints.branch(tenant, now, stem)
            self.engine.member.withdraw(command.tenant)  # its labels may be why it is replaced
        self.engine.change_models(tenant, setup, saved)
        tenants.table["pinned"][tenant] = pinned
        return tenant

    def _reviewed(self, tenant: int) -> tuple[Pool, int] | None:
        """The main model's pool and slot, if it runs and its revisions need approval."""
        main, slot = self.engine.models.of(tenant)["model"]
        return (main.pool, slot) if slot != ASIDE and is_manual(main.learner) else None

    def _succession(self, tenant: int, setup: Setup) -> Entry:
        """For the record of a main model's end. A baseline is the rule that a model started from."""
        return {
            "previous": self.engine.models.rule_of(tenant),
            "previous_baseline": self.engine.models.group_of(tenant).main.learner.rule,
            "baseline": setup.learners["model"].rule,
        }

    def _set_classes(self, tenant: int, classes: list[Label]) -> None:
        """What is remembered of records is in the old classes and counts, so it goes."""
        engine = self.engine
        engine.join.erase(tenant)
        engine.tenants.classes.pop(tenant, None)
        if classes:
            engine.tenants.classes[tenant] = list(classes)
