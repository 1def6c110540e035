"""The engine's own counts, by tenant and in total."""

from collections import defaultdict

import numpy as np

from redraft.compiled import Array
from redraftd.backtest import summary
from redraftd.backtest.summary import Result, Score
from redraftd.engine.engine import Engine
from redraftd.engine.metrics.scorecards import Scorecard
from redraftd.engine.tenants import table as t
from redraftd.engine.tenants.group import Group
from redraftd.engine.tenants.scorecards import COUNTS


def verdict_columns(group: Group) -> dict[str, int]:
    """Each verdict that a group may give, and its column in the engine."""
    names = [summary.MODEL, *(summary.CHALLENGER + name for name in list(group.learners)[1:])]
    fixed = {summary.PUBLISHED: t.DECIDED, summary.FROZEN: t.BASELINE, summary.REVISED: t.REVISED}
    return fixed | {name: column for column, name in enumerate(names, t.MODEL)}


def results(engine: Engine) -> tuple[Result, dict[str, Result]]:
    table = engine.tenants.used
    groups = [engine.models.groups[number] for number in np.unique(table["group"])]
    costs = any(group.setup.policy.costs.given for group in groups)
    hidden = set()
    if engine.tenants.classes or all(group.main.rule is None for group in groups):
        hidden.add(summary.FROZEN)
    if all(group.main.kind.name != "rule" for group in groups):
        hidden.add(summary.REVISED)
    if all(group.setup.policy.follows_model for group in groups):
        hidden.add(summary.PUBLISHED)
        if not any(group.classifies for group in groups):
            hidden.add(summary.FROZEN)

    def result(records: int, counts: dict[str, Array]) -> Result:
        scores = {
            name: _score(row, costs) for name, row in counts.items() if name not in hidden and row[t.LABELLED]
        }
        frozen, published = counts[summary.FROZEN], counts[summary.PUBLISHED]
        return Result(
            records, int(frozen[t.LABELLED]), int(published[t.MISTAKES]), int(frozen[t.MISTAKES]), scores
        )

    sums: dict[str, Array] = defaultdict(lambda: np.zeros(len(t.SCORES)))
    each = {}
    cards: dict[tuple[str, str], list[Scorecard]] = defaultdict(list)  # by name and condition as written
    for tenant, row in enumerate(table):
        if not row["records"]:
            continue
        group = engine.models.group_of(tenant)
        counts = {name: row["scores"][column] for name, column in verdict_columns(group).items()}
        for name, counted in counts.items():
            sums[name] += counted
        own = each[engine.tenants.names[tenant]] = result(int(row["records"]), counts)
        rule = group.main.pool.describe(int(row["slots"][0])).get("rule")
        own.original_rule = None if group.main.rule is None else str(group.main.rule)
        own.rule, own.revisions = rule and engine.models.rule_of(tenant), int(row["revisions"])
        own.flagged, own.held_back = int(row["flags"]), int(row["held_back"])
        own.budget = group.setup.policy.budget
        own.rules, own.scorecards = engine.named_rules_of(tenant), engine.scorecards_of(tenant)
        for card in own.scorecards:
            if not group.names.is_own_addition(card.name):
                cards[card.name, group.names.as_written.get(card.name, card.rule)].append(card)
    if len(each) == 1:
        return next(iter(each.values())), each
    total = result(int(table["records"].sum()), sums)
    total.revisions = int(table["revisions"].sum())
    total.flagged, total.held_back = int(table["flags"].sum()), int(table["held_back"].sum())
    total.budget = engine.models.settings.default.policy.budget
    total.scorecards = [_summed(*key, own) for key, own in cards.items()]
    if (shared := engine.owner.state).settings:
        total.original_rule, total.rule = shared.settings.expert, engine.owner.rule
        total.shared = {"version": shared.version.number, "revision": shared.version.revision}
        default = engine.models.groups[engine.models.number_of(engine.models.settings.default)].names
        if default.is_named and default.is_revised:
            total.rules = default.as_map(engine.member.shared_rules(default))
    return total, each


def _summed(name: str, rule: str, cards: list[Scorecard]) -> Scorecard:
    return Scorecard.of(
        name, rule, *(sum(getattr(card, at) for card in cards) for at in ("records", *COUNTS))
    )


def _score(row: Array, costs: bool) -> Score:
    hits, alarms, misses = (int(row[at]) for at in (t.TRUE_POSITIVES, t.FALSE_POSITIVES, t.FALSE_NEGATIVES))
    return Score(
        mistakes=int(row[t.MISTAKES]),
        false_positives=alarms,
        false_negatives=misses,
        precision=hits / (hits + alarms) if hits + alarms else None,
        recall=hits / (hits + misses) if hits + misses else None,
        cost=round(float(row[t.COST]), 6) if costs else None,
    )
