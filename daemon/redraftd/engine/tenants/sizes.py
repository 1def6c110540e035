"""How much memory each tenant's models take, measured seldom enough to cost nothing."""

import numpy as np

from redraft.compiled import Array
from redraftd.engine.tenants.table import TENANT, TenantNumbers, grown

OVERHEAD = TENANT.itemsize + 1024  # its row, its name, and the objects around its models
LONGEST_GAP = 1024  # lessons between two measurements, which is otherwise an eighth of those so far
SIZE = np.dtype(
    [
        ("bytes", np.int64),
        ("entries", np.int64),
        ("records", np.int64),
        ("budget", np.int64),
        ("lessons", np.int64),
        ("measure_at", np.int64),
        ("open", np.bool_),
    ]
)


class Sizes:
    def __init__(self) -> None:
        self.table, self.total = np.zeros(0, SIZE), 0
        self.due: set[int] = set()  # to be measured again

    def note(self, tenants: TenantNumbers, held: Array) -> Array:
        """Of open models. Returns whether each has grown, by more than a size that only wavers."""
        before = self._set(tenants, OVERHEAD + held, is_open=True)
        lessons = self.table["lessons"][tenants]
        self.table["measure_at"][tenants] = lessons + 1 + np.minimum(lessons // 8, LONGEST_GAP)
        have_grown: Array = OVERHEAD + held > before + before // 32
        return have_grown

    def note_parked(self, tenant: int, held: int) -> None:
        self._set(np.array([tenant]), np.array([OVERHEAD + held]), is_open=False)

    def note_entries(self, tenant: int, held: int) -> None:
        """Of what it keeps of the rules topic."""
        self._note_beside("entries", tenant, held)

    def note_records(self, tenant: int, held: int) -> None:
        """Of its recent labelled records."""
        self._note_beside("records", tenant, held)

    def note_budget(self, tenant: int, held: int) -> None:
        self._note_beside("budget", tenant, held)

    def forget(self, tenant: int) -> None:
        self.total -= sum(
            int(self.table[column][tenant]) for column in ("bytes", "entries", "records", "budget")
        )
        self.table[tenant] = 0
        self.due.discard(tenant)

    def resume(self, tenant: int, lessons: int) -> None:
        """Of one that was restored, which would otherwise be measured as often as a new one."""
        self.table["lessons"][tenant] = lessons

    def count_lessons(self, taught: TenantNumbers) -> None:
        np.add.at(self.table["lessons"], taught, 1)
        self.due.update(taught[self.table["lessons"][taught] >= self.table["measure_at"][taught]].tolist())

    def _note_beside(self, column: str, tenant: int, held: int) -> None:
        self.table = grown(self.table, tenant + 1)
        self.total += held - int(self.table[column][tenant])
        self.table[column][tenant] = held

    def _set(self, tenants: TenantNumbers, sizes: Array, is_open: bool) -> Array:
        table = self.table = grown(self.table, int(tenants.max()) + 1)
        before: Array = table["bytes"][tenants]
        table["bytes"][tenants], table["open"][tenants] = sizes, is_open
        self.total += int((sizes - before).sum())
        return before
