"""Applies events to tenants. `redraft serve` and `redraft backtest` both run this."""

from collections.abc import Iterator

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.pool import NO_CLASS
from redraftd.config import Config
from redraftd.config.labels import milliseconds
from redraftd.engine import classes
from redraftd.engine import steps as plan
from redraftd.engine.columns import pick, take
from redraftd.engine.early import Early
from redraftd.engine.events import Configure, Event, Id, Instances, Labels, Tick
from redraftd.engine.group import Group, Judged
from redraftd.engine.ids import ids_of
from redraftd.engine.ledger import Book, Ledger
from redraftd.engine.results import Reject, Results, Scored
from redraftd.engine.roster import TOO_MANY, Roster
from redraftd.engine.scores import score
from redraftd.engine.shelf import PAGE, Shelf
from redraftd.engine.tenants import VERDICTS, WAITING, Tenants

MAX_GRACE = 3_600_000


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
        self.early = Early()
        self.roster = Roster(self.tenants, self.ledger, settings_of(config))
        self.heard_at = 0  # the clock at the last sign of the label feed
        self.trusted_at = 0  # a feed that was silent gets until then to deliver what it held back

    def apply(self, event: Event) -> Results:
        results = Results()
        match event:
            case Instances():
                self._take_instances(event, results)
            case Labels():
                self._take_labels(event, results)
            case Tick():
                self._tick(event, results)
            case Configure():
                self.roster.configure(event)
        return results

    def remove(self, tenant: int) -> None:
        """Erase every trace of a tenant."""
        self.roster.close(tenant)
        addresses = self.ledger.entries["address"][self.ledger.of(tenant)]
        self.shelf.release(addresses[addresses > 0])
        self.ledger.erase(tenant)
        self.early.erase(tenant)
        self.tenants.remove(tenant)
        self.shelf.close()
        self._repack(self.shelf.written > 0)  # any page may hold records of its that were already labelled

    def _take_instances(self, event: Instances, results: Results) -> None:
        self.heard_at = self.heard_at or event.now
        for group, which, who in self._by_group(event.tenants, results):
            rows, faults = group.schema.conform(take(event.rows, which))
            steps, ids = self._steps(event, group, which, who, faults, results)
            steps["is_record"] = True
            if not event.unique_ids:
                plan.digest(steps, rows)
            steps = self.early.join(steps)
            book = self.ledger.book(room=len(steps))
            plan.admit(book, steps, self._terms(group), event.now)
            rows, ids = take(rows, steps["row"]), pick(ids, steps["row"])
            steps["row"] = which[steps["row"]]
            self._make_up_ids(book, steps, ids)
            self._release(steps)
            self._shelve(steps, rows, ids)
            judged = self._judge(group, rows, steps, results)
            score(book, steps, judged.verdicts, judged.costs)
            results.scored.append(
                Scored(self.tenants, group, steps, ids, judged.verdicts, judged.costs, judged)
            )
            if steps["counts"].any():
                self._hear(event.now)

    def _take_labels(self, event: Labels, results: Results) -> None:
        self._hear(event.now)
        for group, which, who in self._by_group(event.tenants, results):
            steps, ids = self._steps(event, group, which, who, {}, results)
            ids = pick(ids, steps["row"])
            steps["row"] = which[steps["row"]]
            book = self.ledger.book()
            plan.admit(book, steps, self._terms(group), event.now)
            self.early.hold(steps[steps["entry"] == 0], event.now)
            self._conclude(group, book, steps, ids, results)

    def _tick(self, event: Tick, results: Results) -> None:
        table, book = self.tenants.table, self.ledger.book()
        groups = table["group"][event.tenants]
        for number in np.unique(groups):
            group, own = self.roster.groups[number], groups == number
            for dequeue, counts in (plan.mature, event.mature), (plan.overflow, event.overflowing):
                steps = plan.new_steps(tenant=np.repeat(event.tenants[own], counts[own]), time=event.now)
                dequeue(book, steps, self._terms(group))
                self._conclude(group, book, steps, [""] * len(steps), results)
        plan.forget(book, event.tenants, event.forgotten)
        unmatched = self.early.give_up(event.unmatched)
        np.add.at(table["unmatched"], unmatched, 1)
        table["unsaved"][unmatched] = table["unpublished"][unmatched] = True

    def _by_group(self, names: list[str], results: Results) -> Iterator[tuple[Group, Array, Array]]:
        """Each group in an event, with its rows and their tenants."""
        who = self.roster.resolve(names)
        if not len(self.tenants.table):
            return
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
            label=classes.encode(pick(event.labels, which), who, self.tenants, group, faults),
            acted=event.acted[which],
        )
        for place, reason in faults.items():
            results.rejects.append(Reject(int(which[place]), "type" if place in misfits else "label", reason))
        return np.delete(steps, list(faults)) if faults else steps, ids

    def _terms(self, group: Group) -> plan.Terms:
        labels = self.roster.settings.labels
        return plan.Terms(
            NO_CLASS if labels.assume is None else int(labels.assume), labels.remember, group.classifies
        )

    def _make_up_ids(self, book: Book, steps: Array, ids: list[Id]) -> None:
        nameless = np.flatnonzero((steps["id"] == 0) & (self.publishes | (steps["entry"] > 0)))
        if not len(nameless):
            return
        who, seqs, entries = (steps[column][nameless] for column in ("tenant", "seq", "entry"))
        made = list(map("{}-{}".format, pick(self.tenants.names, who), seqs.tolist()))
        for place, id in zip(nameless.tolist(), made, strict=True):
            ids[place] = id
        if entries.any():
            plan.name(book, entries[entries > 0], ids_of(made).hashes[entries > 0])

    def _shelve(self, steps: Array, rows: Rows, ids: list[Id]) -> None:
        entries = self.ledger.entries
        waiting = steps["predicts"] & (steps["entry"] > 0) & (entries["queue"][steps["entry"]] == WAITING)
        if waiting.any():
            which = np.flatnonzero(waiting)
            entries["address"][steps["entry"][which]] = self.shelf.put(rows, ids_of(ids), which)

    def _conclude(self, group: Group, book: Book, steps: Array, ids: list[Id], results: Results) -> None:
        """Learn from the shelf and count, for steps that bring no values of their own."""
        needed = np.flatnonzero((steps["learns"] | steps["assumed"]) & (steps["address"] > 0))
        if len(needed):
            rows, shelved = self.shelf.get(steps["address"][needed])
            self._judge(group, rows, steps[needed], results)
            for place, id in zip(needed.tolist(), shelved, strict=True):
                ids[place] = id
        self._release(steps)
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

    def _release(self, steps: Array) -> None:
        if steps["address"].any():
            self.shelf.release(steps["address"][steps["address"] > 0])
            sparse = self.shelf.sparse()
            # Finding a page's records takes a pass over the ledger, so wait until that frees a good share.
            if sparse.sum() > 8 + len(sparse) // 8:
                self._repack(sparse)

    def _repack(self, pages: Array) -> None:
        """Move the waiting records off these pages, a few at a time."""
        addresses = self.ledger.used["address"]
        numbers = np.flatnonzero(addresses)
        numbers = numbers[pages[addresses[numbers] // PAGE]]
        numbers = numbers[np.argsort(addresses[numbers])]
        for part in np.array_split(numbers, 1 + len(numbers) // 10_000):
            rows, ids = self.shelf.get(old := addresses[part])
            addresses[part] = self.shelf.put(rows, ids_of(ids), np.arange(len(part)))
            self.shelf.release(old)

    def _hear(self, now: int) -> None:
        silence = milliseconds(self.roster.settings.labels.silence)
        if self.heard_at and now - self.heard_at > silence:
            self.trusted_at = now + min(silence // 2, MAX_GRACE)
        self.heard_at = max(self.heard_at, now)
