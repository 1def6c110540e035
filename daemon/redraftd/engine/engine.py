"""Applies events to tenants. `redraft serve` and `redraft backtest` both run this."""

from collections.abc import Iterator
from itertools import islice

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.pool import NO_CLASS
from redraftd.config import Config
from redraftd.engine import classes
from redraftd.engine import steps as plan
from redraftd.engine.columns import pick, take
from redraftd.engine.early import Early
from redraftd.engine.events import Configure, Event, Id, Instances, Labels, Tick
from redraftd.engine.feed import Feed
from redraftd.engine.group import Group, Judged
from redraftd.engine.ids import MADE_UP, ids_of
from redraftd.engine.ledger import Book, Ledger
from redraftd.engine.results import Reject, Results, Scored
from redraftd.engine.roster import TOO_MANY, Roster
from redraftd.engine.scores import score
from redraftd.engine.shelf import Shelf
from redraftd.engine.tenants import VERDICTS, Tenants
from redraftd.engine.waiting import Waiting


def settings_of(config: Config) -> Configure:
    return Configure(
        default=config.setup(),
        overrides={name: config.setup(name) for name in config.tenants},
        labels=config.labels,
        max_tenants=config.limits.tenants,
        restart=config.on_change == "restart",
    )


class Engine:
    def __init__(self, config: Config, publishes: bool = True) -> None:
        self.publishes = publishes  # if not, only a record that waits needs an id
        self.tenants = Tenants()
        self.ledger = Ledger(self.tenants)
        self.shelf = Shelf()
        self.waiting = Waiting(self.ledger, self.shelf)
        self.early = Early(self.tenants)
        self.feed = Feed()
        self.roster = Roster(self.tenants, self.ledger, settings_of(config))

    def apply(self, event: Event) -> Results:
        results = Results()
        match event:
            case Instances() | Labels():
                self._take(event, results)
            case Tick():
                self._tick(event, results)
        return results

    def forget_records(self, tenant: int) -> None:
        self.waiting.give_up(tenant)
        self.ledger.erase(tenant)
        self.early.erase(tenant)

    def remove(self, tenant: int) -> None:
        """Erase every trace of a tenant."""
        self.forget_records(tenant)
        self.roster.remove(tenant)
        self.waiting.scrub()

    def _take(self, event: Instances | Labels, results: Results) -> None:
        numbers = self.tenants.numbers
        known = len(numbers)
        for group, which, who in self._by_group(event.tenants, results):
            if isinstance(event, Instances):
                self._take_records(event, group, which, who, results)
            else:
                self._take_labels(event, group, which, who, results)
        if results.heard or (isinstance(event, Labels) and not event.ids):
            self.feed.hear(event.now, self.roster.settings.labels)
        for tenant in list(islice(reversed(numbers.values()), len(numbers) - known)):
            if not self.tenants.table["unpublished"][tenant]:  # it is new, and all that it sent was rejected
                self.roster.remove(tenant)

    def _take_records(
        self, event: Instances, group: Group, which: Array, who: Array, results: Results
    ) -> None:
        self.feed.expect(event.now)
        rows, faults = group.schema.conform(take(event.rows, which))
        steps, ids = self._steps(event, group, which, who, faults, results)
        steps["is_record"] = True
        plan.digest(steps, rows)
        steps = self.early.join(steps)
        book = self.ledger.book(room=len(steps))
        plan.admit(book, steps, self._terms(group, event.unique_ids), event.now)
        rows, ids = take(rows, steps["row"]), pick(ids, steps["row"])
        steps["row"] = which[steps["row"]]
        self._make_up_ids(book, steps, ids)
        if event.unique_ids:
            rows = self.waiting.as_scored(steps, rows)
        self.waiting.release(steps["address"])
        self.waiting.keep(book, steps, rows, ids)
        judged = self._judge(group, rows, steps, results)
        score(book, steps, judged.verdicts, judged.costs)
        results.scored.append(Scored(self.tenants, group, steps, ids, judged.verdicts, judged.costs, judged))

    def _take_labels(self, event: Labels, group: Group, which: Array, who: Array, results: Results) -> None:
        steps, ids = self._steps(event, group, which, who, {}, results)
        ids = pick(ids, steps["row"])
        steps["row"] = which[steps["row"]]
        book = self.ledger.book()
        plan.admit(book, steps, self._terms(group), event.now)
        self.early.hold(steps[steps["entry"] == 0], event.now)
        self._conclude(group, book, steps, ids, results)

    def _tick(self, event: Tick, results: Results) -> None:
        book, groups = self.ledger.book(), self.tenants.table["group"][event.tenants]
        for number in np.unique(groups):
            group, own = self.roster.groups[number], groups == number
            for dequeue, counts in (plan.mature, event.mature), (plan.overflow, event.overflowing):
                steps = plan.new_steps(tenant=np.repeat(event.tenants[own], counts[own]), time=event.now)
                dequeue(book, steps, self._terms(group))
                self._conclude(group, book, steps, [""] * len(steps), results)
        plan.forget(book, event.tenants, event.forgotten)
        self.early.give_up(event.tenants, event.unmatched)

    def _by_group(self, names: list[str], results: Results) -> Iterator[tuple[Group, Array, Array]]:
        """Each group in an event, with its rows and their tenants."""
        who = self.roster.resolve(names)
        groups = np.where(who == TOO_MANY, TOO_MANY, self.tenants.table["group"][who])
        for number in np.flatnonzero(np.bincount(groups - TOO_MANY)) + TOO_MANY:
            which = np.flatnonzero(groups == number)
            if number == TOO_MANY:
                reason = f"there are already {self.roster.settings.max_tenants} tenants; raise limits.tenants"
                results.rejects += [Reject(row, "limit", reason) for row in which.tolist()]
            else:
                yield self.roster.groups[number], which, who[which]

    def _steps(
        self,
        event: Instances | Labels,
        group: Group,
        which: Array,
        who: Array,
        faults: dict[int, str],
        results: Results,
    ) -> tuple[Array, list[Id]]:
        """A step for each of the rows `which` that has no fault. Their `row` counts within `which`."""
        misfits = set(faults)
        ids: list[Id] = pick(event.ids, which)  # type: ignore[arg-type]
        steps = plan.new_steps(
            row=np.arange(len(which)),
            tenant=who,
            id=ids_of(ids).hashes,
            time=event.times[which],
            acted=event.acted[which],
        )
        classes.encode(pick(event.labels, which), steps, self.tenants, group, faults)
        for place, reason in faults.items():
            results.rejects.append(Reject(int(which[place]), "type" if place in misfits else "label", reason))
        steps = np.delete(steps, list(faults)) if faults else steps
        results.heard |= bool((steps["label"] != NO_CLASS).any())
        return steps, ids

    def _terms(self, group: Group, unique_ids: bool = False) -> plan.Terms:
        labels = self.roster.settings.labels
        assume = NO_CLASS if labels.assume is None else int(labels.assume)
        return plan.Terms(assume, labels.remember, group.classifies, unique_ids)

    def _make_up_ids(self, book: Book, steps: Array, ids: list[Id]) -> None:
        nameless = np.flatnonzero((steps["id"] == 0) & (self.publishes | (steps["entry"] > 0)))
        if not len(nameless):
            return
        who, seqs, entries = (steps[column][nameless] for column in ("tenant", "seq", "entry"))
        made = list(map(MADE_UP.format, pick(self.tenants.names, who), seqs.tolist()))
        for place, id in zip(nameless.tolist(), made, strict=True):
            ids[place] = id
        if entries.any():
            plan.name(book, entries[entries > 0], ids_of(made).hashes[entries > 0])

    def _conclude(self, group: Group, book: Book, steps: Array, ids: list[Id], results: Results) -> None:
        """Learn from the shelf and count, for steps that bring no values of their own."""
        needed = np.flatnonzero(steps["learns"])
        if len(needed):
            rows, shelved = self.shelf.get(steps["address"][needed])
            rows, _ = group.schema.conform(rows)  # which may have changed while they waited
            self._judge(group, rows, steps[needed], results)
            for place, id in zip(needed.tolist(), shelved, strict=True):
                ids[place] = id
        self.waiting.release(steps["address"])
        verdicts, costs = np.empty((len(steps), VERDICTS), np.uint8), np.empty((len(steps), 2))
        score(book, steps, verdicts, costs)
        results.scored.append(Scored(self.tenants, group, steps, ids, verdicts, costs, None))

    def _judge(self, group: Group, rows: Rows, steps: Array, results: Results) -> Judged:
        table = self.tenants.table
        judged = group.judge(rows, steps, table)
        taught = steps["tenant"][steps["predicts" if group.main.kind.answer else "learns"]]
        np.add.at(table["learned"], taught[~table["frozen"][taught]], 1)
        for model, said in judged.members.items():
            for revision in said.revisions:
                step, message = steps[revision.step], msgspec.structs.asdict(revision)
                del message["step"]
                tenant = int(step["tenant"])
                origin = {
                    "tenant": self.tenants.names[tenant],
                    "model": model,
                    "record_seq": int(step["record"]),
                }
                results.revisions.append(origin | {"time": int(step["time"])} | message)
                if model == "model" and not revision.pending:
                    table["revision"][tenant] = revision.revision
                    table["revisions"][tenant] += 1
        return judged
