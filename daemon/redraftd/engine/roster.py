"""Which models each tenant runs, and what a change of configuration does to them."""

import msgspec
import numpy as np

from redraft.compiled import Array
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

    def close(self, tenant: int) -> None:
        for member, slot in self.models(tenant).values():
            member.pool.drop(slot)

    def configure(self, settings: Configure) -> None:
        """Move every tenant to the new configuration, but keep a main model that would lose what it learned."""
        self.settings = settings
        for name, tenant in self._tenants.numbers.items():
            setup, row = self.wanted(name), self._tenants.table[tenant]
            current = self.group_of(tenant).setup.learners
            replaceable = (
                settings.restart or not row["learned"] or setup.learners["model"] in current.values()
            )
            if row["pinned"] or not replaceable:
                setup = msgspec.structs.replace(setup, learners=setup.learners | {"model": current["model"]})
            self.change(tenant, setup)

    def outdated(self) -> list[str]:
        """The tenants that kept a main model which the configuration no longer gives them."""
        return [
            name
            for name, tenant in self._tenants.numbers.items()
            if not self._tenants.table["pinned"][tenant]
            and self.group_of(tenant).main.learner != self.wanted(name).learners["model"]
        ]

    def change(self, tenant: int, setup: Setup) -> None:
        """Run `setup` from now on. A learner that the tenant already has keeps its model and its counts."""
        row, number = self._tenants.table[tenant], self.number_of(setup)
        if number == row["group"]:
            return
        old = dict(enumerate(self.models(tenant).values()))
        sources = np.full(LEARNERS, -1)
        for place, member in enumerate(self.groups[number].members.values()):
            sources[place] = next((at for at, (held, _) in old.items() if held is member), -1)
            row["slots"][place] = old.pop(sources[place])[1] if sources[place] >= 0 else member.pool.add()
        for member, slot in old.values():
            member.pool.drop(slot)
        row["group"], row["unsaved"], row["unpublished"] = number, True, True
        if sources[0] < 0:
            row["revision"] = row["learned"] = 0
        row["scores"][MODEL:] = np.where(sources[:, None] >= 0, row["scores"][MODEL + sources], 0)
        self._ledger.move_verdicts(tenant, sources)

    def _member(self, learner: Learner) -> Member:
        key = _key(learner)
        if key not in self._members:
            self._members[key] = Member.of(learner)
        return self._members[key]
