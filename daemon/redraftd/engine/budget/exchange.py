"""Dividing the deployment's budget among its tasks, so that all hold their records to the same bar.

Each task reports its recent scores to the first. That one finds the bar which the whole budget reaches, and
answers with the share of the task's records above it. A task whose share is below the budget sets the
difference aside, and its next report hands that over, for the tasks above. Credit is only ever moved, so the
deployment keeps to its budget however late a message is.
"""

from typing import Any

import msgspec
import numpy as np

from redraft.compiled import Array
from redraftd.engine.budget.account import ACCOUNTS, BINS, MEMORY
from redraftd.engine.budget.budgets import Budgets
from redraftd.engine.budget.events import BudgetEvent, BudgetGranted, BudgetReported, BudgetReportReceived
from redraftd.engine.output.outbox import Outbox
from redraftd.engine.routing.inbox import BudgetGrant, BudgetReport
from redraftd.engine.routing.partitioner import Partitioner

COORDINATOR = 0
REPORT_FLAGS = 5  # a task reports at a tick once it has earned so many, so that a quiet one costs nothing
ROUNDS = 8  # of reports from every task, over which their traffic is averaged however fast records come


class Standing(msgspec.Struct):
    """Of one task, as the coordinator knows it."""

    records: float  # recent ones
    at_least: np.ndarray  # as in its last report


class ExchangeState(msgspec.Struct):
    reported: int = 0  # the account's records at the last report
    # Only the coordinator has the rest.
    share: float = 0.0
    unallotted: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(ACCOUNTS))  # credit
    tasks: dict[int, Standing] = {}


class BudgetExchange:
    def __init__(
        self, budgets: Budgets, partitioner: Partitioner, outbox: Outbox, journal: list[Any]
    ) -> None:
        self._budgets, self._partitioner, self._outbox, self._journal = budgets, partitioner, outbox, journal
        self.state, budgets.tasks = ExchangeState(), partitioner.count

    def tick(self) -> None:
        account = self._budgets.common[0]
        if self._partitioner.count > 1 and self._unreported() * account["share"] >= REPORT_FLAGS:
            self._record(BudgetReported(), COORDINATOR)

    def receive(self, message: BudgetReport | BudgetGrant) -> None:
        if isinstance(message, BudgetReport):
            self._record(BudgetReportReceived(report=message), message.task)
        else:
            self._record(BudgetGranted(grant=message))

    def apply(self, event: BudgetEvent) -> BudgetReport | BudgetGrant | None:
        """The part that a replay repeats. Returns the message that the event leads to."""
        match event:
            case BudgetReported():
                return self._report()
            case BudgetReportReceived():
                return self._answer(event.report)
        accounts, grant = self._budgets.common, event.grant
        if grant.share == accounts["share"][0]:
            accounts["extra"] = grant.extra
            accounts["transfer"] += grant.credit
        return None

    def _record(self, event: BudgetEvent, *to: int) -> None:
        self._journal.append(event)
        if message := self.apply(event):
            self._outbox.send(message, *to)

    def _unreported(self) -> int:
        records = int(self._budgets.common["records"][0])
        return records - self.state.reported if records >= self.state.reported else records  # it began again

    def _report(self) -> BudgetReport:
        accounts, records = self._budgets.common, self._unreported()
        # It keeps what it would need for as many records again, since the answer may be slow.
        spare = (accounts["transfer"] - records * accounts["extra"].clip(0)).clip(0)
        accounts["transfer"] -= spare
        # A task that receives credit spends any more. If it went back, it would only be granted again.
        surplus = spare * (accounts["extra"] > 0)
        accounts["credit"] += surplus
        spare -= surplus
        self.state.reported = int(accounts["records"][0])
        at_least = (accounts["at_least"] / accounts["recent"][:, None]).astype(np.float32)
        return BudgetReport(self._partitioner.number, float(accounts["share"][0]), records, at_least, spare)

    def _answer(self, report: BudgetReport) -> BudgetGrant:
        state, share = self.state, report.share
        if state.share != share:
            state.share, state.unallotted, state.tasks = share, np.zeros(ACCOUNTS), {}
        kept = max(1 - report.records * share / MEMORY, 1 - 1 / (ROUNDS * self._partitioner.count))
        for standing in state.tasks.values():
            standing.records *= kept
        own = state.tasks.setdefault(report.task, Standing(0.0, report.at_least))
        own.records, own.at_least = own.records + report.records, report.at_least

        records = np.array([standing.records for standing in state.tasks.values()])
        tails = np.array([standing.at_least for standing in state.tasks.values()], np.float64)
        extras = np.array([_shares(records, tails[:, side], share) - share for side in range(ACCOUNTS)])
        needs, place = extras.clip(0) * records, list(state.tasks).index(report.task)
        state.unallotted = (state.unallotted + report.credit).clip(max=share * records.sum())
        credit = state.unallotted * (needs[:, place] / needs.sum(axis=1).clip(1e-300))
        state.unallotted = state.unallotted - credit
        return BudgetGrant(share, extras[:, place].copy(), credit)


def _shares(records: Array, at_least: Array, share: float) -> Array:
    """Each task's share of records above the one bar that `share` of them all reach."""
    pooled = np.average(at_least, axis=0, weights=records)
    if pooled[0] <= share:  # there is enough for all
        return np.array(at_least[:, 0] + share - pooled[0])
    top = int(np.flatnonzero(pooled[:BINS] > share)[-1])
    part = (share - pooled[top + 1]) / (pooled[top] - pooled[top + 1])
    return np.array(at_least[:, top + 1] + part * (at_least[:, top] - at_least[:, top + 1]))
