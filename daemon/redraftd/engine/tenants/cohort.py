"""Groups that differ only in their rule, run as one.

Each group that an event touches costs about a millisecond of Python, whatever its share of the records.
"""

from collections.abc import Hashable
from typing import Any

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.features.rows import Rows, hash_texts
from redraft.features.schema import Schema
from redraft.pool import Verdicts
from redraft.revision.default.pool import RulePool
from redraft.rules.several import Addressed, holds_each
from redraftd.engine.tenants.group import Group
from redraftd.engine.tenants.rule_names import Bits, packed, renumbered
from redraftd.engine.tenants.table import TenantNumbers, Tenants, grown

# By group: the addresses of two programs, and where its `names.of_term` starts among the cohort's.
MEMBER = np.dtype([("verdicts", "i8"), ("written", "i8"), ("terms", "i8")])


def cohort_key(group: Group) -> Hashable | None:
    """What groups must have in common to run as one, or None for a group that runs alone."""
    pool, policy = group.main.pool, group.setup.policy
    if len(group.learners) > 1 or group.windows or group.program.patterns or not group.main.rule:
        return None
    if not isinstance(pool, RulePool):
        return None
    hidden = tuple(f"{name}." for name in (*policy.exclude, *policy.exclude_from_rules, *policy.entities))
    spared = frozenset(name for name in group.needed if f"{name}.".startswith(hidden))
    return pool.family, msgspec.json.encode(policy), tuple(group.main.learner.names), spared


class Cohort(Group):
    """In all but the rule it is its first member. The members' pools share their slots."""

    def __init__(self, first: Group, tenants: Tenants) -> None:
        super().__init__(first.setup, first.learners, first.times)
        self._tenants, self._table = tenants, np.zeros(0, MEMBER)
        self._members: dict[int, tuple[Group, Addressed, Addressed]] = {}
        self._of_term, self._terms, self._most_written = np.zeros(0, np.int64), 0, 0
        self._ordered: dict[int, str] = {}  # by hash, the fields that only a rule holds to a type
        self._ordered_in: set[tuple[int, int]] = set()  # each with the number of such a member

    def add(self, number: int, group: Group) -> None:
        verdicts, written = Addressed(group.program), Addressed(group.written or group.program)
        self._members[number] = group, verdicts, written
        self._table = grown(self._table, number + 1)
        self._table[number] = verdicts.address, written.address, self._terms
        start, self._terms = self._terms, self._terms + len(group.names.of_term)
        self._of_term = grown(self._of_term, self._terms)
        self._of_term[start : self._terms] = group.names.of_term
        self._most_written = max(self._most_written, len(group.names.written), 1)

        names = [name for name in group.numeric if name not in group.schema.types]
        ordered = dict(zip(hash_texts(names).tolist(), names, strict=True))
        self._ordered_in.update((key, number) for key in ordered)
        if not ordered.keys() <= self._ordered.keys():
            self._ordered |= ordered
            self.schema = Schema(group.schema.types, self._ordered.values())

    def conform(self, rows: Rows, owners: TenantNumbers) -> tuple[Rows, dict[int, str]]:
        is_ordered = np.isin(rows.hashes, np.fromiter(self._ordered, np.uint64))
        texts = np.flatnonzero(rows.cells["text"] >= 0)
        texts = texts[is_ordered[rows.cells["name"][texts]]]
        keys, numbers = rows.hashes[rows.cells["name"][texts]], self._numbers(owners)[rows.owners(texts)]
        is_free = [pair not in self._ordered_in for pair in zip(keys.tolist(), numbers.tolist(), strict=True)]
        return self.schema.conform(rows, texts[np.array(is_free, bool)])

    def watch(self, rows: Rows, owners: TenantNumbers) -> None:
        numbers = self._numbers(owners)
        present, counts = np.unique(numbers, return_counts=True)
        for number, count in zip(present.tolist(), counts.tolist(), strict=True):
            if not (fit := self._members[number][0].fit).skips(count):
                fit.watch(rows.take(np.flatnonzero(numbers == number)))

    def holds(self, rows: Rows, owners: TenantNumbers) -> Array:
        return holds_each(self._column("verdicts", owners), rows, len(self.conditions))

    def rules_fired(self, rows: Rows, owners: TenantNumbers, main: Verdicts) -> Bits:
        if self.written:
            return packed(holds_each(self._column("written", owners), rows, self._most_written))
        if main.fired is None or main.revised is None:
            return super().rules_fired(rows, owners, main)
        return renumbered(main.fired, self._of_term, main.revised, self._column("terms", owners))

    def _numbers(self, owners: TenantNumbers) -> Any:
        return self._tenants.table["group"][owners]

    def _column(self, name: str, owners: TenantNumbers) -> Any:
        return self._table[name].take(self._numbers(owners))
