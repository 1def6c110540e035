"""Applies records, labels and ticks to tenants. `redraft serve` and `redraft backtest` both run this."""

from collections.abc import Iterator, Mapping
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from redraft.history.derived import without_derived
from redraft.pool import NO_CLASS
from redraftd.config import Config
from redraftd.config.labels import milliseconds
from redraftd.config.model import Setup
from redraftd.engine.budget.budgets import Budgets
from redraftd.engine.columns import Places, pick, take
from redraftd.engine.events import Configure, Id, Instances, Labels, Tick
from redraftd.engine.join import planning
from redraftd.engine.join.ids import ids_of
from redraftd.engine.join.label_join import Joined, LabelJoin
from redraftd.engine.join.record_index import JoinSettings
from redraftd.engine.messages import Reject
from redraftd.engine.metrics import confusion, guard, scorecards
from redraftd.engine.output.results import Results, Scored
from redraftd.engine.review.reviews import Reviews
from redraftd.engine.sharing.member import Member
from redraftd.engine.sharing.owner import Owner
from redraftd.engine.steps import RECORD, StepArray, new_steps
from redraftd.engine.tenants import classes
from redraftd.engine.tenants.group import Group
from redraftd.engine.tenants.models import TOO_MANY, TenantModels, counted_from
from redraftd.engine.tenants.table import BASELINE, VERDICTS, WAITING, TenantNumbers, Tenants


def settings_of(config: Config) -> Configure:
    return Configure(
        default=config.setup(),
        overrides={name: config.setup(name) for name in config.tenants},
        labels=config.labels,
        max_tenants=config.limits.tenants,
        restart=config.on_change == "restart",
        times=config.unread_times(),
    )


class Engine:
    def __init__(
        self, config: Config, publishes: bool = True, tolerant: bool = False, is_reviewed: bool = False
    ) -> None:
        """If it `is_reviewed`, it keeps recent records, and gives each revision its evidence."""
        self.tenants = Tenants()
        self.models = TenantModels(self.tenants, settings_of(config), tolerant)
        self.join = LabelJoin(self.tenants, needs_ids=publishes)
        self.member, self.owner = Member(self.models), Owner()  # of sharing, which an event turns on
        self.budgets = Budgets(self.models)
        self.reviews, self._is_reviewed = Reviews(self.models, self.member), is_reviewed

    def apply(self, event: Instances | Labels | Tick) -> Results:
        results = Results()
        if isinstance(event, Tick):
            self._tick(event, results)
        else:
            with self.join.index.one_event():
                self._receive(event, results)
        return results

    def change_models(self, tenant: int, setup: Setup, saved: Mapping[str, bytes | None] = {}) -> None:
        """As `TenantModels.change`. The verdicts on remembered records follow their learners."""
        old, sources = self.models.group_of(tenant), self.models.change(tenant, setup, saved)
        new = self.models.group_of(tenant)
        self.join.index.move_verdicts(tenant, counted_from(sources))
        is_replaced = sources[0] != 0 or "model" in saved
        if is_replaced or new.guarded != old.guarded:
            guard.reset(self.tenants.table[tenant])
        if is_replaced or (new.names.texts, new.names.is_revised) != (old.names.texts, old.names.is_revised):
            self.models.scorecards.put(tenant, None)
            self.tenants.table["scorecard_records"][tenant] = 0
        if not new.setup.policy.has_own_budget:
            self.budgets.put(tenant, None)
        if new.main.rule != old.main.rule:
            self.join.reflag(tenant, lambda rows: new.frozen.holds(new.schema.conform(rows)[0])[:, 0])

    def scorecards_of(self, tenant: int) -> list[scorecards.Scorecard]:
        return scorecards.scorecards_of(self.models, tenant, self.member.rules_of(tenant))

    def named_rules_of(self, tenant: int) -> dict[str, str] | None:
        """The rule in force as a map, if it was given as one."""
        names = self.models.group_of(tenant).names
        return names.as_map(self.member.rules_of(tenant)) if names.is_named else None

    def remove(self, tenant: int) -> None:
        """Erase a tenant. The last traces of its records go with the next snapshot."""
        self.member.withdraw(self.tenants.names[tenant])
        self.join.erase(tenant)
        self.join.history.erase(tenant)
        self.reviews.erase(tenant)
        self.budgets.put(tenant, None)
        self.models.remove(tenant)
        self.join.pending.needs_scrub = True

    def _receive(self, event: Instances | Labels, results: Results) -> None:
        """A record's path, and a label's."""
        tenants_before = len(self.tenants.numbers)
        # 1. Find each message's tenant. Those that share a configuration go on together.
        for group, rows, owners in self._by_group(event.tenants, results):
            ids: list[Id] = pick(event.ids, rows)  # type: ignore[arg-type]
            if isinstance(event, Instances):
                # 2. Check the record's values and its label.
                features, faults = group.conform(without_derived(take(event.rows, rows)), owners)
                group.watch(features, owners)
                steps = self._steps(event, group, rows, owners, ids, faults, results)
                # 3. Give it its windows, keep it for its label, and add stored records whose turn has come.
                settings = self._join_settings(group, event.unique_ids)
                joined = self.join.records(steps, features, ids, group, settings, event.now)
            else:
                # 2 and 3, for a label that comes apart from its record.
                steps = self._steps(event, group, rows, owners, ids, {}, results)
                joined = self.join.labels(steps, ids, group, self._join_settings(group), event.now)
            joined.steps["row"] = rows[joined.steps["row"]]
            # 4. Predict, learn, guard the verdict, and count the mistakes.
            results.scored.append(self._score(group, joined, results))
        # 5. Groups may share a budget, so the verdicts that are under one are settled and counted last.
        if budgeted := [scored for scored in results.scored if scored.is_budgeted]:
            self._keep_to_budgets(budgeted)

        if results.heard or (isinstance(event, Labels) and not event.ids):
            self.join.liveness.hear(event.now, self.models.settings.labels)
        numbers = self.tenants.numbers
        for tenant in list(islice(reversed(numbers.values()), len(numbers) - tenants_before)):
            if not self.tenants.table["unpublished"][tenant]:  # it is new, and all that it sent was rejected
                self.models.remove(tenant)

    def _tick(self, event: Tick, results: Results) -> None:
        for group, own in self.models.groups.split(event.tenants):
            tenants, mature, excess = event.tenants[own], event.mature[own], event.overflowing[own]
            rooms = self.tenants.table["queued"][tenants, WAITING] - mature - excess
            joined = self.join.expire(tenants, mature, settings := self._join_settings(group), event.now)
            results.scored.append(self._score(group, joined, results))
            self.join.thin(tenants[excess > 0], rooms[excess > 0], settings)
        planning.forget(self.join.index.arrays(), event.tenants, event.forgotten)
        self.join.early.give_up(event.tenants, event.unmatched)
        if event.history_bytes is not None:
            evicted, table = self.join.history.trim(event.history_bytes), self.tenants.table
            losers = np.flatnonzero(evicted)
            table["evicted"][losers] += evicted[losers]
            table["unsaved"][losers] = table["unpublished"][losers] = True

    def _score(self, group: Group, joined: Joined, results: Results) -> Scored:
        index, steps, ids, modelled, features = joined
        has_records, predictions = bool((steps["source"] == RECORD).any()), None
        entries: list[tuple[int, dict[str, Any]]] = []  # for the rules topic, each with its step
        if features is not None:
            taken = steps if has_records else steps[modelled]
            if (steps["learns"] & ~steps["predicts"]).any():  # the schema may have changed while they waited
                features, _ = group.conform(features, taken["tenant"])
            self.models.wake(taken["tenant"])
            predictions = self.member.predict_and_learn(group, features, taken)
            revisions = self.models.note_learning(group, taken, predictions)
            if self._is_reviewed:
                self.reviews.note(
                    group, taken, ids if has_records else pick(ids, modelled), predictions, revisions
                )
            entries = [(modelled[at], one) for at, one in revisions]
        if predictions and has_records:
            verdicts, costs = predictions.verdicts, predictions.costs
            if predictions.unanswered is not None:
                steps["fell_back"] |= predictions.unanswered
        else:
            predictions = None
            verdicts, costs = np.zeros((len(steps), VERDICTS), np.uint8), np.zeros((len(steps), 2))
        guarded = BASELINE if self.models.settings.on_arrival else group.guarded
        scored = Scored(self.tenants, group, steps, ids, verdicts, costs, predictions)
        scored.shared = self.member.in_force(group, steps)
        (confusion.guard_only if scored.is_budgeted else confusion.count)(
            index, steps, verdicts, costs, guarded
        )
        scorecards.count(self.models.scorecards, self.join.index, index, steps, predictions)
        for place in np.flatnonzero(steps["turns"]).tolist():
            entries.append((place, guard.entry(self.tenants.names[steps["tenant"][place]], steps[place])))
        results.revisions += [entry for _, entry in sorted(entries, key=itemgetter(0))]
        return scored

    def _keep_to_budgets(self, budgeted: list[Scored]) -> None:
        self.budgets.spend(budgeted)
        index = self.join.index.arrays()
        for scored in budgeted:
            steps, held_back = scored.steps, scored.held_back
            assert held_back is not None
            np.add.at(index.tenants["held_back"], steps["tenant"][held_back[:, 0]], 1)
            index.entries["revised_held_back"][steps["entry"][held_back[:, 1] & (steps["entry"] > 0)]] = True
            confusion.count(index, steps, scored.verdicts, scored.costs, BASELINE)

    def _by_group(self, names: list[str], results: Results) -> Iterator[tuple[Group, Places, TenantNumbers]]:
        """Each group in an event, with its rows and their tenants."""
        owners = self.models.resolve(names)
        if refused := np.flatnonzero(owners == TOO_MANY).tolist():
            reason = f"there are already {self.models.settings.max_tenants} tenants; raise limits.tenants"
            results.rejects += [Reject(row, "limit", reason) for row in refused]
        admitted = np.flatnonzero(owners != TOO_MANY)
        for group, places in self.models.groups.split(owners[admitted]):
            yield group, (rows := admitted[places]), owners[rows]

    def _steps(
        self,
        event: Instances | Labels,
        group: Group,
        rows: Places,
        owners: TenantNumbers,
        ids: list[Id],
        faults: dict[int, str],
        results: Results,
    ) -> StepArray:
        """A step for each of the event's `rows` that has no fault. A step's `row` counts within those."""
        misfits = set(faults)
        steps = new_steps(
            row=np.arange(len(rows)),
            tenant=owners,
            id=ids_of(ids).hashes,
            time=event.times[rows],
            timed=event.timed is not None and event.timed[rows],
            acted=event.acted[rows],
        )
        classes.encode(pick(event.labels, rows), steps, self.tenants, group, faults)
        for place, reason in faults.items():
            results.rejects.append(Reject(int(rows[place]), "type" if place in misfits else "label", reason))
        steps = np.delete(steps, list(faults)) if faults else steps
        results.heard |= bool((steps["label"] != NO_CLASS).any())
        return steps

    def _join_settings(self, group: Group, unique_ids: bool = False) -> JoinSettings:
        labels, on_arrival = self.models.settings.labels, self.models.settings.on_arrival
        assume, wait = NO_CLASS if labels.assume is None else int(labels.assume), milliseconds(labels.wait)
        keeps_recall = group.main.kind.name == "rule" and not group.setup.policy.costs.given
        return JoinSettings(
            assume, labels.remember, wait, group.classifies, keeps_recall, unique_ids, on_arrival
        )
