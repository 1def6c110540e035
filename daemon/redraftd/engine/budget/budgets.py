"""A task's budgets, and what each record asks of them."""

import numpy as np

from redraft.compiled import Array
from redraftd.engine.budget.account import (
    ACCOUNT,
    ACCOUNTS,
    CLAIM,
    FILLER,
    FORCED,
    SILENT,
    WANTED,
    YOUTH,
    bins_of,
    settle,
)
from redraftd.engine.columns import Places
from redraftd.engine.move import Move
from redraftd.engine.output.results import Scored
from redraftd.engine.tenants.arrays import TenantArrays
from redraftd.engine.tenants.models import TenantModels
from redraftd.engine.tenants.table import DECIDED, MODEL, NO_VERDICT, REVISED

TYPICAL_SAVING = 8.0  # as a logarithm. It centres the bins, which then reach from 0.0003 to 26 billion.
UNRANKED = 0.5  # the probability of a flag that comes without one, or whose model is not trusted
_TINY = 1e-300


class Budgets:
    def __init__(self, models: TenantModels) -> None:
        self._models = models
        self.common = np.zeros(ACCOUNTS, ACCOUNT)  # this task's part of the deployment's budget
        self.own = TenantArrays(ACCOUNT)
        self.tasks = 1  # among which that budget is divided

    def put(self, tenant: int, accounts: Array | None) -> None:
        """Give a tenant a budget of its own, or with None, take it away."""
        self.own.put(tenant, accounts)
        self._models.sizes.note_budget(tenant, self.own.bytes_of(tenant))

    def inherit(self, old: "Budgets", move: Move) -> None:
        """The credit, or the debt, is divided. The tasks then find their `extra` shares anew."""
        mine, theirs = self.common, old.common
        mine["share"] = np.maximum(mine["share"], theirs["share"])
        for column in "records", "credit", "transfer", "recent", "recent_flags", "recent_worth", "at_least":
            mine[column] += (theirs[column] * move.fraction).astype(mine[column].dtype)

    def spend(self, groups: list[Scored]) -> None:
        """Change the verdicts on an event's new records to what the budgets allow, in the event's order."""
        places = [scored.published() for scored in groups]
        claims = [_claims(*pair, self.tasks) for pair in zip(groups, places, strict=True)]
        for scored, own, its in zip(groups, places, claims, strict=True):
            its["address"] = self._addresses(scored, scored.steps["tenant"][own])
        if len(groups) == 1:
            settle(claims[0])
        else:
            rows = np.concatenate([one.steps["row"][own] for one, own in zip(groups, places, strict=True)])
            order, merged = np.argsort(rows), np.concatenate(claims, dtype=CLAIM)
            settle(ordered := merged[order])
            merged[order] = ordered
            claims = np.split(merged, np.cumsum(list(map(len, places)))[:-1])
        for scored, own, its in zip(groups, places, claims, strict=True):
            _enforce(scored, own, its)

    def preview(self, scored: Scored) -> None:
        """As `spend` would for these records of one tenant, with nothing spent."""
        accounts = self.common
        if scored.group.setup.policy.has_own_budget:
            accounts = self.own.arrays.get(int(scored.steps["tenant"][0]), np.zeros(ACCOUNTS, ACCOUNT))
        places, copy = np.arange(len(scored.steps)), accounts.copy()
        claims = _claims(scored, places, self.tasks)
        claims["address"] = copy.ctypes.data
        settle(claims)
        _enforce(scored, places, claims)

    def _addresses(self, scored: Scored, tenants: Array) -> Array | int:
        if not scored.group.setup.policy.has_own_budget:
            return self.common.ctypes.data
        addresses = self.own.places(len(scored.tenants.names))["address"]
        for tenant in set(tenants[addresses[tenants] == 0].tolist()):
            self.put(tenant, np.zeros(ACCOUNTS, ACCOUNT))
        found: Array = addresses[tenants]
        return found


def _claims(scored: Scored, places: Places, tasks: int) -> Array:
    """The model competes with every record that is worth a flag, and a rule with those that it fires on."""
    made, group, policy = scored.predictions, scored.group, scored.group.setup.policy
    assert made
    verdicts, fell_back, forced = (
        scored.verdicts[places],
        scored.steps["fell_back"][places],
        made.forced[places],
    )
    flagged, probability = verdicts[:, DECIDED] == 1, made.learners["model"].probability[places]
    probability = np.where(fell_back & flagged, np.fmax(probability, UNRANKED), probability)
    probability = np.where(np.isnan(probability), UNRANKED * flagged, probability)
    if policy.costs.given:
        alarm, miss = scored.costs[places].T
        worth = probability * miss - (1 - probability) * alarm
        scores = np.log(np.maximum(worth, _TINY)) - TYPICAL_SAVING
    else:
        worth = probability
        scores = np.log(np.maximum(worth, _TINY)) - np.log(np.maximum(1 - worth, _TINY))

    claims = np.zeros(len(places), CLAIM)
    claims["share"], claims["youth"] = policy.budget, 0 if policy.has_own_budget else YOUTH / tasks
    claims["worth"], claims["bin"] = worth, bins_of(scores)
    wishes = claims["wish"]
    wishes[:, 0] = WANTED * flagged
    if group.decider == MODEL:
        wishes[~fell_back & (verdicts[:, DECIDED] <= 1) & (flagged | (worth > 0)), 0] = FILLER
    if group.decider != REVISED:
        wishes[:, 1] = WANTED * (verdicts[:, REVISED] == 1)
    wishes[forced != NO_VERDICT] = np.where(forced[forced != NO_VERDICT, None] == 1, FORCED, SILENT)
    return claims


def _enforce(scored: Scored, places: Places, claims: Array) -> None:
    verdicts, granted = scored.verdicts, claims["granted"] > 0
    scored.held_back = np.zeros((len(verdicts), ACCOUNTS), bool)
    allowed = granted[:, [0, int(scored.group.decider != REVISED)]]
    scored.held_back[places] = (verdicts[places][:, [DECIDED, REVISED]] == 1) & ~allowed
    verdicts[places[granted[:, 0]], DECIDED] = 1
    verdicts[scored.held_back[:, 0], DECIDED] = verdicts[scored.held_back[:, 1], REVISED] = 0
