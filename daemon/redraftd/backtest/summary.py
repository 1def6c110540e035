"""What a backtest found."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from redraft.pool import Revision
from redraft.rules import sql_of
from redraftd.backtest.probabilities import Histogram
from redraftd.engine.metrics.scorecards import Scorecard
from redraftd.wording import counted

FROZEN, REVISED, MODEL, PUBLISHED = "frozen", "revised", "model", "published"
_TITLES = {FROZEN: "Frozen rule", REVISED: "Revised rule", MODEL: "Model", PUBLISHED: "Published"}
CHALLENGER = "challenger:"


class Score(msgspec.Struct):
    """One kind of verdict against the labels."""

    mistakes: int
    false_positives: int
    false_negatives: int
    precision: float | None
    recall: float | None
    cost: float | None

    @property
    def loss(self) -> float:
        return self.mistakes if self.cost is None else self.cost


class Result(msgspec.Struct):
    """Of one tenant, or of all."""

    records: int
    labelled: int
    mistakes: int
    baseline_mistakes: int
    scores: dict[str, Score]
    original_rule: str | None = None
    rule: str | None = None
    rules: dict[str, str] | None = None  # `rule` as a map, if it was given as one
    scorecards: list[Scorecard] = []
    flagged: int = 0
    held_back: int = 0
    budget: float | None = None
    revisions: int = 0
    shared: dict[str, int] | None = (
        None  # in the total: the last version and revision. `rule` is then that one.
    )

    @property
    def saved(self) -> float:
        """Beside the frozen rule."""
        frozen, published = self.scores.get(FROZEN), self.scores.get(PUBLISHED, self.scores.get(MODEL))
        return frozen.loss - published.loss if frozen and published else 0


class Rejection(msgspec.Struct):
    reason: str
    count: int
    first: str  # where in the file


@dataclass
class Summary:
    file: str
    total: Result
    tenants: dict[str, Result]
    curves: dict[str, list[float]]  # the cost so far, or else the mistakes, at each of `marks`
    marks: list[int]  # numbers of labelled records
    histogram: Histogram | None
    edits: Mapping[str, Sequence[Revision]]  # the latest of each tenant
    rejections: list[Rejection]
    suspects: dict[str, float]
    ignored: dict[str, str]  # fields, each with the reason
    classifies: bool = True
    binary: bool = True
    censored: int = 0
    estimated: bool = False  # the waiting records were sampled
    label_feeds: dict[str, int] = field(default_factory=dict)  # how many tenants have each
    late: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def rejected(self) -> int:
        return sum(rejection.count for rejection in self.rejections)

    @property
    def has_costs(self) -> bool:
        return any(score.cost is not None for score in self.total.scores.values())

    def json(self) -> str:
        unscored = {} if self.classifies else {"mistakes": None, "baseline_mistakes": None}
        return json.dumps(
            msgspec.to_builtins(
                msgspec.structs.asdict(self.total)
                | unscored
                | {
                    "sql": sql_of(self.total.rule),
                    "rejected": self.rejected,
                    "rejections": self.rejections,
                    "suspect_fields": self.suspects,
                    "ignored_fields": self.ignored,
                    "censored": self.censored,
                    "estimated": self.estimated,
                    "label_feeds": self.label_feeds,
                    "late_labels": self.late,
                    "notes": self.notes,
                    "warnings": self.warnings,
                    "tenants": {
                        name: msgspec.structs.asdict(own) | unscored for name, own in self.tenants.items()
                    },
                }
            )
        )

    def counts(self) -> str:
        parts = [counted(self.total.records, "record"), f"{self.total.labelled:,} labelled"]
        parts += [counted(len(self.tenants), "tenant")] * (len(self.tenants) > 1)
        return ", ".join(parts + [f"{self.rejected:,} rejected"] * bool(self.rejected))

    def headline(self) -> str:
        total = self.total
        if not self.classifies:
            return "This kind of model gives no verdicts to score. --predictions writes its answers."
        if not total.labelled:
            return "No record has a label to score against."
        if total.budget:  # which may well call for more mistakes than the frozen rule makes
            return self._spending(total.budget)
        made = f"Redraft made {counted(total.mistakes, 'mistake')}"
        if not {FROZEN, MODEL} <= total.scores.keys():
            return f"{made}."
        sentence = f"{made}, where the frozen rule made {total.baseline_mistakes:,}"
        frozen = total.scores[FROZEN].cost
        if frozen is not None:
            cost = total.scores.get(PUBLISHED, total.scores[MODEL]).cost or 0
            return f"{sentence}. They cost {cost:,.0f} against {frozen:,.0f}{_change(cost, frozen, 'less')}."
        return f"{sentence}{_change(total.mistakes, total.baseline_mistakes, 'fewer')}."

    def _spending(self, budget: float) -> str:
        total, share = self.total, self.total.flagged / self.total.records
        sentences = [
            f"With a budget of {100 * budget:g}%, Redraft flagged {100 * share:.3g}% of the records."
        ]
        for whose, name in ("Its", PUBLISHED), ("The frozen rule's", FROZEN):
            if (score := total.scores.get(name)) and score.precision is not None and score.recall is not None:
                right, caught = f"{score.precision:.0%}", f"{score.recall:.0%}"
                sentences.append(f"{whose} flags were {right} right, and caught {caught} of the positives.")
        return " ".join(sentences)

    def score_table(self) -> list[list[str]]:
        """The header, then a row for each kind of verdict."""
        costs = self.has_costs
        table = [["", "Mistakes", "False alarms", "Misses", "Precision", "Recall", *["Cost"] * costs]]
        for name, score in self.total.scores.items():
            counts = (score.mistakes, score.false_positives, score.false_negatives)
            shares = (
                "unknown" if share is None else f"{share:.1%}" for share in (score.precision, score.recall)
            )
            table.append(
                [title(name), *(f"{n:,}" for n in counts), *shares, *[f"{score.cost or 0:,.0f}"] * costs]
            )
        return table if self.binary else [row[:2] for row in table]

    def scorecard_table(self) -> list[list[str]]:
        """The terms of a plain rule go by their text, since nobody chose their names."""
        is_named = any(own.rules for own in self.tenants.values())
        return [["Rule", *Scorecard.HEADER]] + [
            [
                card.name if is_named else card.rule,
                *(c if isinstance(c, str) else f"{c:,}" for c in card.cells()),
            ]
            for card in self.total.scorecards
            if is_named or card.rule != "false"
        ]

    def most_changed(self, count: int) -> dict[str, Result]:
        """The tenants whose losses differ most from the frozen rule's, for better or worse."""

        def order(name: str) -> tuple[float, int, int, str]:
            own = self.tenants[name]
            return -abs(own.saved), -own.revisions, -own.records, name

        return {name: self.tenants[name] for name in sorted(self.tenants, key=order)[:count]}

    def tenant_title(self, count: int) -> str:
        which = f": the {count} that changed most" * (len(self.tenants) > count)
        return f"{'Cost' if self.has_costs else 'Mistakes'} by tenant{which}"

    def tenant_table(self, count: int) -> list[list[str]]:
        names = list(self.total.scores)
        table = [["Tenant", "Labelled", *map(title, names), "Revisions"]]
        for tenant, result in self.most_changed(count).items():
            losses = (f"{result.scores[name].loss:,.0f}" if name in result.scores else "" for name in names)
            table.append([tenant, f"{result.labelled:,}", *losses, f"{result.revisions:,}"])
        return table


def title(name: str) -> str:
    return _TITLES.get(name) or f"Challenger {name.removeprefix(CHALLENGER)}"


def _change(new: float, old: float, less: str) -> str:
    if not old or abs(new / old - 1) < 0.005:
        return ""
    share = min(1 - new / old, 0.99 if new else 1)
    return f": {share:.0%} {less}" if new < old else f": {new / old - 1:.0%} more"
