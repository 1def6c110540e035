"""The tenants that share one configuration, and how a record's verdicts are reached."""

from dataclasses import dataclass

import numpy as np

from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.features.schema import FieldType, Schema
from redraft.history.entities import plan_for
from redraft.pool import NO_CLASS, Steps, Verdicts
from redraft.rules import FALSE, fields, numeric_fields, parse
from redraft.rules.evaluate import Program
from redraft.rules.fit import RuleFit
from redraftd.config.model import Setup
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants.learners import LearnerPool
from redraftd.engine.tenants.rule_names import Bits, RuleNames, packed, renumbered
from redraftd.engine.tenants.table import (
    ASIDE,
    BASELINE,
    DECIDED,
    MODEL,
    NO_VERDICT,
    REVISED,
    VERDICTS,
    CostTable,
    TenantNumbers,
    TenantTable,
    VerdictTable,
)


@dataclass
class Predictions:
    """What a group made of some rows."""

    verdicts: VerdictTable
    costs: CostTable
    forced: Array  # by `always` (1) or `never` (0); otherwise NO_VERDICT
    learners: dict[str, Verdicts]
    rows: Rows  # as they were scored
    visible: Rows  # what the models saw of them
    taught: Array  # bool: the main model learned the row
    rules: Bits  # the named rules that fired
    shared: tuple[Array, dict[str, int]] | None = None  # the rows that used a shared version, and its numbers
    unanswered: Array | None = None  # bool: the main model is set aside, so the frozen rule stands in


class Group:
    def __init__(self, setup: Setup, learners: dict[str, LearnerPool], times: tuple[str, ...]) -> None:
        self.times = times  # as `Config.unread_times`
        self.setup, self.learners, self.main = setup, learners, learners["model"]
        policy = setup.policy
        self.classifies = any(learner.kind.answer is None for learner in learners.values())
        self.learns_unlabelled = any(learner.kind.answer for learner in learners.values())
        self.many_classes = self.main.kind.many_classes or self.main.kind.answer is not None
        # A challenger's own rule has a verdict too, after the main one and the two clauses.
        self._rules = list(dict.fromkeys(learner.rule or FALSE for learner in learners.values()))
        clauses = [
            parse(clause, stored=True) if clause else FALSE for clause in (policy.always, policy.never)
        ]
        self.program = Program([*self._rules, *clauses])
        revises = self.main.kind.name == "rule"
        revised = REVISED if revises else BASELINE
        self.decider = {"model": MODEL, "rule": revised, "frozen": BASELINE}[policy.decide]
        self.guarded = self.decider if self.main.rule and not self.main.kind.answer else BASELINE
        self.names = RuleNames(self.main.rule, self.main.learner.names, revises and policy.decide != "frozen")
        self.written = None if self.names.is_revised else Program(self.names.written or [FALSE])
        self.conditions = [*self._rules, *clauses]
        self.fit = RuleFit(self.conditions, policy.schema)
        self.fields = list(dict.fromkeys(name for rule in (*self._rules, *clauses) for name in fields(rule)))
        self.numeric = [name for rule in (self._rules[0], *clauses) for name in numeric_fields(rule)]
        types: dict[str, FieldType] = dict.fromkeys(policy.costs.fields(), "number")
        self.schema = Schema(types | policy.schema, self.numeric)
        self.frozen = Program(self._rules[:1])
        known = dict.fromkeys(self.numeric, "number") | types | policy.schema
        measures = [name for name, kind in known.items() if kind == "number"]
        measures = [name for name in measures if name in self.fields or name not in policy.exclude]
        skipped = [name for name, kind in known.items() if kind != "number"]
        skipped += *policy.exclude, *policy.exclude_from_rules
        self.windows = plan_for([*self._rules, *clauses], policy.entities, measures, skipped)
        self.needed = {name for rule in self._rules for name in fields(rule)}

    # These take each row's tenant, by which a cohort finds its rule.

    def conform(self, rows: Rows, owners: TenantNumbers) -> tuple[Rows, dict[int, str]]:
        return self.schema.conform(rows)

    def watch(self, rows: Rows, owners: TenantNumbers) -> None:
        self.fit.watch(rows)

    def holds(self, rows: Rows, owners: TenantNumbers) -> Array:
        """A column for each of the `conditions`."""
        return self.program.holds(rows)

    def flags(self, rows: Rows, owners: TenantNumbers) -> Array:
        """Where the frozen rule fires."""
        return self.holds(rows, owners)[:, 0].copy()

    def flags_at(self, rows: Rows, steps: StepArray) -> Array:
        """Likewise. Of new records, the label join has found that out."""
        return steps["flagged"].copy() if steps["predicts"].all() else self.flags(rows, steps["tenant"])

    def rules_fired(self, rows: Rows, owners: TenantNumbers, main: Verdicts) -> Bits:
        if self.written:
            return packed(self.written.holds(rows))
        if main.fired is None or main.revised is None:
            return np.zeros((rows.size, 1), np.uint8)
        return renumbered(main.fired, self.names.of_term, main.revised)

    def predict_and_learn(
        self, rows: Rows, visible: Rows, steps: StepArray, tenants: TenantTable, advice: Array
    ) -> Predictions:
        """Predict each row, and learn those whose steps say so. Only the main model gets the `advice`."""
        policy = self.setup.policy
        if policy.always or policy.never or len(self._rules) > 1:
            holds = self.holds(rows, steps["tenant"])
        else:
            holds = np.zeros((rows.size, len(self.conditions)), bool)
            holds[:, 0] = self.flags_at(rows, steps)
        forced = np.where(holds[:, -1], 0, np.where(holds[:, -2], 1, NO_VERDICT)).astype(np.uint8)
        predictions = Predictions(
            np.full((rows.size, VERDICTS), NO_VERDICT, np.uint8),
            policy.costs.of(rows),
            forced,
            {},
            rows,
            visible,
            np.zeros(rows.size, bool),
            np.zeros((rows.size, 1), np.uint8),
        )
        verdicts, owners = predictions.verdicts, steps["tenant"]
        # What a clause decides is no model's business, and would only bend the revised rule around it.
        learning = ~(tenants["frozen"][owners] | tenants["paused"][owners])
        teachable = (forced == NO_VERDICT) & learning
        corrects = steps["corrects"] & learning  # no clause can judge its empty row
        label, seq = steps["label"].astype(np.int64), steps["record"].copy()
        late, unnamed = ~steps["predicts"], visible.hashes[self._symbols(visible, policy.exclude_from_rules)]

        for place, (name, learner) in enumerate(self.learners.items()):
            baseline = holds[:, self._rules.index(learner.rule or FALSE)].copy()
            learn = teachable & steps["predicts" if learner.kind.answer else "learns"]
            classes = label if learner.kind.many_classes else np.where(label > 1, NO_CLASS, label)
            if not learner.kind.answer:
                learn &= classes != NO_CLASS
            slots = tenants["slots"][owners, place].astype(np.int64)
            answer = predictions.learners[name] = learner.run(
                visible if learner.kind.name == "rule" else self.without_time(visible),
                Steps(
                    slots,
                    classes,
                    learn,
                    seq,
                    baseline,
                    predictions.costs,
                    corrects,
                    None if place else advice,
                    late,
                    unnamed,
                ),
            )
            if not place:
                predictions.taught = learn
            if not learner.kind.answer:
                verdicts[:, MODEL + place] = np.where(
                    answer.prediction == NO_CLASS, baseline, answer.prediction
                )
            if (
                unanswered := np.isin(slots, [ASIDE, *answer.failures]) if answer.failures else slots == ASIDE
            ).any():
                if place:
                    verdicts[unanswered, MODEL + place] = NO_VERDICT
                else:
                    predictions.unanswered = unanswered

        main = predictions.learners["model"]
        verdicts[:, BASELINE] = holds[:, 0]
        if main.revised is not None:
            verdicts[:, REVISED] = main.revised
        predictions.rules = self.rules_fired(rows, owners, main)
        if policy.always or policy.never:
            np.copyto(
                verdicts, forced[:, None], where=(forced != NO_VERDICT)[:, None] & (verdicts != NO_VERDICT)
            )
        verdicts[:, DECIDED] = verdicts[:, self.decider]
        return predictions

    def visible(self, rows: Rows) -> Rows:
        """Without the entities, the excluded fields and those nested in them, unless a rule names them."""
        exclude = (*self.setup.policy.exclude, *self.setup.policy.entities)
        if not exclude:
            return rows
        shown = np.ones(len(rows.hashes), bool)
        shown[self._symbols(rows, exclude)] = False
        return rows.keep(shown.take(rows.cells["name"]))

    def without_time(self, rows: Rows) -> Rows:
        """Another time does not make a repeat a new record, and most kinds would learn it as a trend."""
        return rows.keep(~rows.named(self.times)) if self.times else rows

    def _symbols(self, rows: Rows, excluded: tuple[str, ...]) -> list[int]:
        """The names of these fields, and of those nested in them, unless a rule names them."""
        prefixes = tuple(f"{field}." for field in excluded)
        used = np.flatnonzero(np.bincount(rows.cells["name"], minlength=1)).tolist() if excluded else []
        names = {symbol: rows.symbol(symbol) for symbol in used}
        return [
            at for at, name in names.items() if f"{name}.".startswith(prefixes) and name not in self.needed
        ]
