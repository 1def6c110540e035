"""A task's groups by number, with the pools that they share and the cohorts in which they run."""

from collections.abc import Hashable, Iterator
from itertools import compress

import msgspec
import numpy as np

from redraft.revision.default.pool import RulePool
from redraftd.config.model import Learner, Setup
from redraftd.engine.columns import Places
from redraftd.engine.tenants.cohort import Cohort, cohort_key
from redraftd.engine.tenants.group import Group
from redraftd.engine.tenants.learners import LearnerPool
from redraftd.engine.tenants.table import TenantNumbers, Tenants, grown

_key = msgspec.json.Encoder().encode


class Groups:
    def __init__(self, tenants: Tenants, default: Setup, times: tuple[str, ...]) -> None:
        self._tenants = tenants
        self._groups: list[Group] = []
        self._numbers: dict[bytes, int] = {}
        self._pools: dict[bytes, LearnerPool] = {}
        self._families: dict[Hashable, RulePool] = {}
        self.follow(default, times)

    def __getitem__(self, number: int) -> Group:
        return self._groups[number]

    def __iter__(self) -> Iterator[Group]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def follow(self, default: Setup, times: tuple[str, ...]) -> None:
        """Groups with the default's rule join no cohort, since sharing treats them differently."""
        self._default, self._times = default, times
        for group in self._groups:
            group.times = times
        self._runners: list[Group] = []  # groups that run alone, and cohorts
        self._runner_of = np.zeros(0, np.int64)  # by group, for as many as are `_placed`
        self._placed = 0
        self._firsts: dict[Hashable, int] = {}  # the first group of each cohort

    def number_of(self, setup: Setup, is_stored: bool) -> int:
        """Making a group checks its rules and options. A learner that `is_stored` cannot be refused."""
        key = _key(setup)
        if key not in self._numbers:
            pools = {name: self._pool(learner, is_stored) for name, learner in setup.learners.items()}
            self._groups.append(Group(setup, pools, self._times))
            self._numbers[key] = len(self._groups) - 1
        return self._numbers[key]

    def runners(self) -> list[Group]:
        """Each cohort, and each group that is in none."""
        self._runner_of = grown(self._runner_of, len(self._groups))
        for number in range(self._placed, len(self._groups)):
            self._place(number)
        self._placed = len(self._groups)
        return self._runners

    def split(self, tenants: TenantNumbers) -> Iterator[tuple[Group, Places]]:
        """Those of the `runners` that have some of these tenants, each with their places."""
        runners = self.runners()
        numbers = self._runner_of[self._tenants.table["group"][tenants]]
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            yield runners[number], np.flatnonzero(numbers == number)

    def prune(self) -> None:
        """Free the groups and pools that no tenant uses, and number the other groups anew."""
        column, tenants = self._tenants.table["group"], self._tenants.numbers
        used = np.zeros(len(self._groups), bool)
        used[column[np.fromiter(tenants.values(), np.int64, len(tenants))]] = True
        if (default := self._numbers.get(_key(self._default))) is not None:
            used[default] = True
        if not used.all():
            column[:] = (np.cumsum(used) - 1).clip(0)[column]
            self._groups[:] = compress(self._groups, used)
            self._numbers = {_key(group.setup): number for number, group in enumerate(self._groups)}
            self.follow(self._default, self._times)
        self._pools = {_key(one.learner): one for group in self._groups for one in group.learners.values()}
        pools = [one.pool for one in self._pools.values() if isinstance(one.pool, RulePool)]
        self._families = {pool.family: pool for pool in pools}

    def _place(self, number: int) -> None:
        group = self._groups[number]
        key = None if group.main.learner.rule == self._default.learners["model"].rule else cohort_key(group)
        if key is None or (first := self._firsts.setdefault(key, number)) == number:
            self._runner_of[number] = len(self._runners)
            self._runners.append(group)
            return
        place = self._runner_of[number] = int(self._runner_of[first])
        if not isinstance(cohort := self._runners[place], Cohort):
            cohort = self._runners[place] = Cohort(self._groups[first], self._tenants)
            cohort.add(first, self._groups[first])
        cohort.add(number, group)

    def _pool(self, learner: Learner, is_stored: bool) -> LearnerPool:
        if (key := _key(learner)) not in self._pools:
            try:
                self._pools[key] = LearnerPool.of(learner)
            except Exception as error:
                if not is_stored:
                    raise
                self._pools[key] = LearnerPool.unavailable(learner, error)
            if isinstance(pool := self._pools[key].pool, RulePool):
                pool.share_slots(self._families.setdefault(pool.family, pool))
        return self._pools[key]
