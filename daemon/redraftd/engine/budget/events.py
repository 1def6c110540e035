"""What dividing the deployment's budget among the tasks leaves in the journal."""

from redraftd.engine.events import Event
from redraftd.engine.routing.inbox import BudgetGrant, BudgetReport


class BudgetReported(Event):
    pass


class BudgetReportReceived(Event, kw_only=True):
    report: BudgetReport


class BudgetGranted(Event, kw_only=True):
    grant: BudgetGrant


BudgetEvent = BudgetReported | BudgetReportReceived | BudgetGranted
