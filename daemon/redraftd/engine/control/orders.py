"""What each command does to a tenant. Whatever can refuse it comes before the first change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from redraft.errors import RedraftError
from redraft.rules import parse
from redraftd.config.model import Setup
from redraftd.engine.control import commands
from redraftd.engine.control.archive import Archive
from redraftd.engine.control.checkpoints import Checkpoint
from redraftd.engine.control.events import Order
from redraftd.engine.control.image import Image, import_counts, keys_of, setup_in
from redraftd.engine.engine import Engine
from redraftd.engine.events import Configure, Label

Entry = dict[str, Any]  # a message of the rules topic


def outcome(command: commands.Command, now: int, status: str, **facts: Any) -> Entry:
    said = {"command": command.name, "id": command.id, "who": command.who, "why": command.why}
    return {"tenant": getattr(command, "tenant", None), **said, "time": now, "status": status, **facts}


def rule_of(engine: Engine, tenant: int) -> str | None:
    """The rule in force: the revised one, or failing that the one that the model started from."""
    member, slot = engine.roster.models(tenant)["model"]
    rule: str | None = member.pool.describe(slot).get("rule", member.learner.rule)
    return rule


@dataclass
class Orders:
    engine: Engine
    archive: Archive
    _facts: Entry = field(default_factory=dict)

    def find(self, name: str) -> int:
        if name not in self.engine.tenants.numbers:
            raise RedraftError("There is no such tenant. `redraft tenant list` has their names.")
        return self.engine.tenants.numbers[name]

    def apply(self, order: Order) -> list[Entry]:
        command, table, entries = order.command, self.engine.tenants.table, []
        self._facts = {}
        match command:
            case commands.Freeze() | commands.Unfreeze():
                table["frozen"][self.find(command.tenant)] = isinstance(command, commands.Freeze)
            case commands.Approve():
                entries.append(self._approve(command, order.now))
            case commands.SetRule():
                self._set_rule(command, order.now)
            case commands.Reset():
                self.find(command.tenant)
                setup = self.engine.roster.wanted(command.tenant)
                self._replace(command, order.now, setup, dict.fromkeys(setup.learners), pinned=False)
            case commands.Rollback():
                self._roll_back(command, order.now, order.target)
            case commands.Import():
                self._import(command, order.now)
            case commands.Delete():
                return [self._delete(command, order.now)]
        self.engine.roster.prune()
        facts = self._advance(self.find(command.tenant)) | self._facts
        return [*entries, outcome(command, order.now, "applied", **facts)]

    def configure(self, settings: Configure) -> list[Entry]:
        """Move tenants to a changed configuration, with a checkpoint of any main model that has learned."""
        roster, entries = self.engine.roster, []
        for tenant, setup in roster.moves(settings):
            old, facts = roster.group_of(tenant).setup, {}
            if setup.learners["model"] != old.learners["model"]:
                facts = self._succession(tenant, setup)
                if self.engine.tenants.table["learned"][tenant]:
                    self.archive.file(tenant, self._before(tenant, settings.now, "configure"))
                    self.archive.branch(tenant, settings.now)
            roster.change(tenant, setup)
            model, challengers = keys_of(setup)
            facts |= self._advance(tenant) | {"setup": {"model": model, "challengers": challengers}}
            name = self.engine.tenants.names[tenant]
            entries.append(
                {"tenant": name, "command": "configure", "time": settings.now, "status": "applied", **facts}
            )
        roster.prune()
        return entries

    def _advance(self, tenant: int) -> Entry:
        row = self.engine.tenants.table[tenant]
        row["seq"] += 1
        row["unsaved"] = row["unpublished"] = True
        return {
            "seq": int(row["seq"]),
            "revision": int(row["revision"]),
            "rule": rule_of(self.engine, tenant),
        }

    def _approve(self, command: commands.Approve, now: int) -> Entry:
        tenant = self.find(command.tenant)
        member, slot = self.engine.roster.models(tenant)["model"]
        revision = msgspec.structs.asdict(member.pool.approve(slot, command.revision))
        row = self.engine.tenants.table[tenant]
        row["revision"], row["revisions"] = revision["revision"], row["revisions"] + 1
        del revision["step"]
        return {"tenant": command.tenant, "model": "model", "record_seq": None, "time": now} | revision

    def _set_rule(self, command: commands.SetRule, now: int) -> None:
        roster = self.engine.roster
        if command.create and command.tenant not in self.engine.tenants.numbers:
            setup = roster.wanted(command.tenant)
        else:
            setup = roster.group_of(self.find(command.tenant)).setup
        main = replace(setup.learners["model"], rule=str(parse(command.rule)))
        setup = replace(setup, learners=setup.learners | {"model": main})
        self._replace(command, now, setup, {"model": None}, pinned=True)

    def _roll_back(self, command: commands.Rollback, now: int, target: Checkpoint | None) -> None:
        """Challengers go back too. One that is younger than the checkpoint starts afresh."""
        tenant, roster = self.find(command.tenant), self.engine.roster
        setup, pinned = roster.group_of(tenant).setup, bool(self.engine.tenants.table["pinned"][tenant])
        image = Image.unpack(target.image) if target else Image(setup.learners, {}, [], 0, pinned)
        main = image.learners["model"]
        learners = setup.learners | {"model": main}
        models = {
            name: image.models.get(name) if image.learners.get(name) == learner else None
            for name, learner in learners.items()
        }
        # Or the next start would undo it.
        strays = main not in (setup.learners["model"], roster.wanted(command.tenant).learners["model"])
        stem = target.number if target else 0
        pinned = image.pinned or strays or (pinned and main == setup.learners["model"])
        self._replace(command, now, replace(setup, learners=learners), models, pinned, stem)
        self.engine.tenants.table["learned"][tenant] = image.learned
        if image.classes != self.engine.tenants.classes.get(tenant, [])[: len(image.classes)]:
            self._set_classes(tenant, image.classes)
        since = target.seq if target else 0
        dropped = 0 if command.keep_waiting else self.engine.waiting.give_up(tenant, since)
        place = target and {"checkpoint": target.number, "time": target.time, "seq": target.seq}
        self._facts |= {"to": place, "dropped": dropped}

    def _import(self, command: commands.Import, now: int) -> None:
        if command.tenant in self.engine.tenants.numbers and not command.replace:
            raise RedraftError("The tenant exists. Use --replace to overwrite its models and counts.")
        content = command.file.checked()
        setup = setup_in(content)
        pinned = setup.learners["model"] != self.engine.roster.wanted(command.tenant).learners["model"]
        tenant = self._replace(command, now, setup, content.models, pinned)
        self._set_classes(tenant, content.classes)
        import_counts(self.engine.tenants.table[tenant], content)

    def _delete(self, command: commands.Delete, now: int) -> Entry:
        tenant = self.find(command.tenant)
        seq = int(self.engine.tenants.table["seq"][tenant]) + 1
        self.engine.remove(tenant)
        self.archive.erase(tenant)
        self.engine.roster.prune()
        return outcome(command, now, "applied", seq=seq)

    def _replace(
        self,
        command: commands.TenantCommand,
        now: int,
        setup: Setup,
        models: Mapping[str, bytes | None],
        pinned: bool,
        stem: int = 0,
    ) -> int:
        """Give a tenant, new or not, these saved or fresh models, and keep the old ones in a checkpoint."""
        tenants, roster = self.engine.tenants, self.engine.roster
        tenant = tenants.numbers.get(command.tenant)
        if tenant is None and len(tenants.numbers) >= roster.settings.max_tenants:
            raise RedraftError(f"There are already {len(tenants.numbers)} tenants; raise limits.tenants.")
        roster.check(setup, models)
        if tenant is None:
            roster.open(tenant := tenants.add(command.tenant), setup)
            self._facts["baseline"] = setup.learners["model"].rule
        else:
            self._facts = self._succession(tenant, setup)
            self.archive.file(tenant, undo := self._before(tenant, now, command.name))
            self._facts["undo"] = undo.number if undo in self.archive.checkpoints(tenant) else None
            self.archive.branch(tenant, now, stem)
        roster.change(tenant, setup, models)
        tenants.table["pinned"][tenant] = pinned
        return tenant

    def _succession(self, tenant: int, setup: Setup) -> Entry:
        """For the record of a main model's end. A baseline is the rule that a model started from."""
        return {
            "previous": rule_of(self.engine, tenant),
            "previous_baseline": self.engine.roster.group_of(tenant).main.learner.rule,
            "baseline": setup.learners["model"].rule,
        }

    def _before(self, tenant: int, now: int, command: str) -> Checkpoint:
        return self.archive.draft(tenant, Image.of(self.engine, tenant), now, command)

    def _set_classes(self, tenant: int, classes: list[Label]) -> None:
        """What is remembered of records is in the old classes and counts, so it goes."""
        engine = self.engine
        engine.forget_records(tenant)
        engine.tenants.classes.pop(tenant, None)
        if classes:
            engine.tenants.classes[tenant] = list(classes)
