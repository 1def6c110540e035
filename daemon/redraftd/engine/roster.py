"""Which models each tenant runs, and what a change of configuration does to them."""

from collections.abc import Mapping
from itertools import compress

import msgspec
import numpy as np
from msgspec.structs import replace

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraftd.config.model import Learner, Setup
from redraftd.engine.events import Configure
from redraftd.engine.group import Group, Member
from redraftd.engine.ledger import Ledger
from redraftd.engine.tenants import LEARNERS, MODEL, Tenants

_key = msgspec.json.Encoder().encode
TOO_MANY = -1


class Roster:
    def __init__(self, tenants: Tenants, ledger: Ledger, settings: Configure) -> None:
        self._tenants, self._ledger, self.settings = tenants, ledger, settings
        self.groups: list[Group] = []
        self._numbers: dict[bytes, int] = {}
        self._members: dict[bytes, Member] = {}

    def group_of(self, tenant: int) -> Group:
        return self.groups[int(self._tenants.table["group"][tenant])]

    def number_of(self, setup: Setup) -> int:
        """The group that runs `setup`. Making it checks its rules and options."""
        key = _key(setup)
        if key not in self._numbers:
            self.groups.append(
                Group(setup, {name: self._member(one) for name, one in setup.learners.items()})
            )
            self._numbers[key] = len(self.groups) - 1
        return self._numbers[key]

    def wanted(self, name: str) -> Setup:
        """What the configuration gives a tenant."""
        return self.settings.overrides.get(name, self.settings.default)

    def resolve(self, names: list[str]) -> Array:
        """The numbers of these tenants, who are made if they are new; TOO_MANY for those past the limit."""
        numbers = self._tenants.numbers
        try:
            return np.fromiter(map(numbers.__getitem__, names), np.int32, len(names))
        except KeyError:
            for name in dict.fromkeys(names):
                if name not in numbers and len(numbers) < self.settings.max_tenants:
                    self.open(self._tenants.add(name), self.wanted(name))
            return np.array([numbers.get(name, TOO_MANY) for name in names], np.int32)

    def open(self, tenant: int, setup: Setup, saved: list[bytes] | None = None) -> None:
        """Give a tenant that has no models fresh or saved ones."""
        row = self._tenants.table[tenant]
        row["group"] = self.number_of(setup)
        for place, member in enumerate(self.group_of(tenant).members.values()):
            row["slots"][place] = member.pool.add(saved[place] if saved else None)

    def models(self, tenant: int) -> dict[str, tuple[Member, int]]:
        """Each of a tenant's models, with its slot."""
        members, slots = self.group_of(tenant).members, self._tenants.table["slots"][tenant].tolist()
        return dict(zip(members, zip(members.values(), slots, strict=False), strict=True))

    def save(self, tenant: int) -> list[bytes]:
        return [member.pool.save(slot) for member, slot in self.models(tenant).values()]

    def remove(self, tenant: int) -> None:
        for member, slot in self.models(tenant).values():
            member.pool.drop(slot)
        self._tenants.remove(tenant)

    def moves(self, settings: Configure) -> list[tuple[int, Setup]]:
        """Take new settings, and list the tenants that must `change` to follow them."""
        old, self.settings = self.settings, settings
        same = old.default == settings.default and old.overrides == settings.overrides
        if same and not settings.restart:
            return []
        moves = []
        for name, tenant in self._tenants.numbers.items():
            wanted, current, row = self.wanted(name), self.group_of(tenant).setup, self._tenants.table[tenant]
            main = wanted.learners["model"]
            promoted = main in current.learners.values()
            keep = row["pinned"] or (row["learned"] and not promoted and not settings.restart)
            untouched = wanted == old.overrides.get(name, old.default)
            if untouched and (keep or main == current.learners["model"]):
                continue  # so an imported tenant keeps its own policy until the file says something new
            setup = _keeping_models(wanted, current) if keep else wanted
            if _key(setup) != _key(current):
                moves.append((tenant, setup))
        return moves

    def is_outdated(self, tenant: int) -> bool:
        """Whether it kept a main model which the configuration no longer gives it."""
        wanted = self.wanted(self._tenants.names[tenant]).learners["model"]
        return self.group_of(tenant).main.learner != wanted and not self._tenants.table["pinned"][tenant]

    def outdated(self) -> list[str]:
        return [name for name, tenant in self._tenants.numbers.items() if self.is_outdated(tenant)]

    def check(self, setup: Setup, saved: Mapping[str, bytes | None]) -> None:
        """Refuse what `change` could not do."""
        try:
            for name, member in self.groups[self.number_of(setup)].members.items():
                slot = member.pool.add(saved.get(name))
                member.pool.describe(slot)
                member.pool.drop(slot)
        except RedraftError:
            raise
        except Exception as error:  # or one bad command would stop its task at every restart
            raise RedraftError(f"Cannot make this model: {error!r}") from error

    def change(self, tenant: int, setup: Setup, saved: Mapping[str, bytes | None] = {}) -> None:
        """Run `setup` from now on. A learner that the tenant already has keeps its counts.

        It keeps its model too, unless `saved` has another under its name, or None for a fresh one.
        """
        row, number = self._tenants.table[tenant], self.number_of(setup)
        models = self.models(tenant)
        names, old = list(models), dict(enumerate(models.values()))
        sources = np.full(LEARNERS, -1)
        for place, (name, member) in enumerate(self.groups[number].members.items()):
            same = [at for at, (held, _) in old.items() if held is member]
            sources[place] = next((at for at in same if name not in saved or names[at] == name), -1)
            slot = old.pop(sources[place])[1] if sources[place] >= 0 else None
            if slot is not None and name in saved:
                member.pool.drop(slot)
            row["slots"][place] = member.pool.add(saved.get(name)) if slot is None or name in saved else slot
        for member, slot in old.values():
            member.pool.drop(slot)
        row["group"], row["unsaved"], row["unpublished"] = number, True, True
        if sources[0] < 0 or "model" in saved:
            row["learned"] = 0
        if sources[0] != 0 or "model" in saved:
            row["revision"] = self.groups[number].main.pool.describe(int(row["slots"][0])).get("revision", 0)
        row["scores"][MODEL:] = np.where(sources[:, None] >= 0, row["scores"][MODEL + sources], 0)
        if row["queued"].any():
            self._ledger.move_verdicts(tenant, sources)

    def prune(self) -> None:
        """Free the groups and pools that no tenant uses, and number the other groups anew."""
        column, tenants = self._tenants.table["group"], self._tenants.numbers
        used = np.zeros(len(self.groups), bool)
        used[column[np.fromiter(tenants.values(), np.int64, len(tenants))]] = True
        if (default := self._numbers.get(_key(self.settings.default))) is not None:
            used[default] = True
        if not used.all():
            column[:] = (np.cumsum(used) - 1).clip(0)[column]
            self.groups[:] = compress(self.groups, used)
            self._numbers = {_key(group.setup): number for number, group in enumerate(self.groups)}
        self._members = {_key(one.learner): one for group in self.groups for one in group.members.values()}

    def _member(self, learner: Learner) -> Member:
        key = _key(learner)
        if key not in self._members:
            self._members[key] = Member.of(learner)
        return self._members[key]


def _keeping_models(wanted: Setup, current: Setup) -> Setup:
    """`wanted` with the current main model, and the challengers whose only change is its rule."""
    learners, rule = dict(wanted.learners), wanted.learners["model"].rule
    for name, learner in current.learners.items():
        if name == "model" or learners.get(name) == replace(learner, rule=rule):
            learners[name] = learner
    return replace(wanted, learners=learners)
