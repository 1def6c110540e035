"""The models whose summary is a table, and the pool that serves all their tenants in one compiled call."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from redraft.algebra.batch import Batch, NumericTable, owners, packed
from redraft.algebra.monoid import Monoid, require
from redraft.algebra.pool import MonoidPool
from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.moments.columns import table_of, usable
from redraft.moments.families import CATEGORICAL
from redraft.moments.plan import CLASSIFIES, MOST_FIELDS, MOST_VALUES
from redraft.moments.steps import TOO_MANY_VALUES, run, run_one
from redraft.moments.table import MomentTable
from redraft.pool import Pool, Steps, Verdicts
from redraft.slots import Slots

MaxFields = Annotated[int, Meta(ge=1, le=10**6, description="Fields after the first this many are ignored.")]
MaxValues = Annotated[
    int, Meta(ge=2, le=10**7, description="The most categories or bins for a field. More have to share.")
]
Trials = Annotated[int, Meta(ge=1, le=10**9, description="The number of trials behind a binomial count.")]
Bandwidth = Annotated[
    float,
    Meta(ge=1e-40, le=1e40, description="The standard deviation of a kernel. By default, Scott's rule."),
]

NO_ANSWERS = np.empty((1, 0))  # tells `run` only to learn


class MomentModel(Monoid):
    numbered = False

    class Summary(msgspec.Struct):
        table: MomentTable = msgspec.field(default_factory=MomentTable)

    @abstractmethod
    def make_plan(self) -> Array: ...

    @cached_property
    def plan(self) -> Array:
        return self.make_plan()

    def _with(self, summary: Any) -> Self:
        twin = super()._with(summary)
        twin.plan = self.plan
        return twin

    def learn(self, batch: Batch) -> None:
        batch, addresses = (
            batch._replace(learn=np.ones(batch.size, bool)),
            np.array([self.summary.table.address]),
        )
        _step([self], addresses, batch, np.zeros(batch.size, np.int64), NO_ANSWERS)

    def merge(self, other: Self) -> None:
        self.summary.table.merge(
            other.summary.table, int(self.plan[MOST_FIELDS]), int(self.plan[MOST_VALUES])
        )

    def of_columns(self, columns: NumericTable, label: Array) -> Self | None:
        if (chosen := usable(self.plan, columns)) is None:
            return None
        classes = max(2, int(label.max()) + 1) if self.plan[CLASSIFIES] else 1
        return self._with(self.Summary(table_of(chosen, label, classes)))

    def answer(self, rows: Rows) -> Array:
        return self.run(Batch.asking(rows))

    def run(self, batch: Batch) -> Array:
        return self.run_each([self], batch, batch.edges)

    def run_each(self, models: Sequence[Self], batch: Batch, edges: Array) -> Array:
        classifies = self.plan[CLASSIFIES]
        classes = (
            max(batch.label.max(initial=0) + 1, *(one.summary.table.classes for one in models))
            if classifies
            else 0
        )
        answers, addresses = (
            np.empty((batch.size, 1 + classes)),
            [one.summary.table.address for one in models],
        )
        _step(models, np.array(addresses), batch, owners(edges), answers)
        return answers[:, 1:] if classifies else answers[:, 0]

    def _step_one(self, x: Any, label: int, answers: Array) -> bool:
        """The quick way to learn or answer one record. False if it has to go the general way."""
        if not (data := packed(x)):
            return False
        outcome = run_one(data, self.summary.table.address, self.plan, label, answers)
        if outcome == TOO_MANY_VALUES:
            self.summary.table.raise_levels(int(self.plan[MOST_VALUES]))
        return outcome != 1

    def pool(self, has_rule: bool) -> Pool:
        return TablePool(self, has_rule)

    def check(self) -> None:
        table = self.summary.table
        counts = table.moments["count"]
        require(self.plan[CLASSIFIES] or table.classes == 1, "a distribution has classes")
        require(table.entries["values"].max() <= self.plan[MOST_VALUES], "a field has too many values")
        require(counts[1:].any(axis=1).all(), "a field or a value was never seen")
        require(not (self.classes and counts[:, len(self.classes) :].any()), "a class has no label")

    def canonical(self) -> dict[Any, Any]:
        table = self.summary.table
        facts: dict[Any, Any] = {"ignored": table.ignored()}
        entries = table.entries
        for entry, classes in zip(entries, table.moments.tolist(), strict=True):
            name = entry["family"], entries[entry["field"]]["key"], entry["key"], entry["level"]
            facts[name] = {c: moments for c, moments in enumerate(classes) if moments[0]}
        return facts

    def memory_bytes(self) -> int:
        return int(self.summary.table.memory.nbytes)

    def describe(self) -> dict[str, Any]:
        table = self.summary.table
        entries, (overflow, outside_support) = table.entries, table.ignored()
        shared = (entries["family"] == CATEGORICAL) & (entries["field"] == 0) & (entries["level"] > 0)
        return {
            "bytes": table.memory.nbytes,
            "fields": int(table.header["fields"]),
            "overflow": overflow + int(table.moments["count"][shared].sum()),
            "outside_support": outside_support,
        }


def _step(
    models: Sequence[MomentModel] | Slots[Any], addresses: Array, batch: Batch, slot: Array, answers: Array
) -> None:
    """Run a batch to its end, giving tables the room that they ask for."""
    if not batch.size:
        return
    plan, record = models[slot[0]].plan, 0
    most_values = int(plan[MOST_VALUES])
    while True:
        record, need = run(addresses, plan, batch.rows, slot, batch.label, batch.learn, record, answers)
        if record == batch.size:
            return
        table = models[slot[record]].summary.table
        if need == TOO_MANY_VALUES:
            table.raise_levels(most_values)
        else:
            classes = max(2, int(batch.label[record]) + 1) if plan[CLASSIFIES] else 1
            table.make_room(need, classes, most_values)
        addresses[slot[record]] = table.address
        record += need == TOO_MANY_VALUES


class TablePool(MonoidPool):
    empty: MomentModel

    def add(self, saved: bytes | None = None) -> int:
        model = self.models[slot := super().add(saved)]
        model.plan, self.models.table[slot] = self.empty.plan, model.summary.table.address
        return slot

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        classifies = self.empty.plan[CLASSIFIES]
        answers = np.empty((rows.size, 3 if classifies else 1))
        _step(
            self.models,
            self.models.table,
            Batch(rows, steps.label, steps.seq, steps.learn),
            steps.slot,
            answers,
        )
        if classifies:
            return self.decisions(steps, answers[:, 0].astype(np.int64), answers[:, 2])
        return self.verdicts(steps, answers[:, 0])
