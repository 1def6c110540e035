"""What an event led to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from redraft.compiled import Array
from redraftd.engine.columns import Places
from redraftd.engine.events import Id
from redraftd.engine.messages import Reject
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants.group import Group, Predictions
from redraftd.engine.tenants.table import CostTable, Tenants, VerdictTable


@dataclass
class Scored:
    """One group's steps, in order. One that `predicts` is a prediction; another that `counts`, an outcome."""

    tenants: Tenants
    group: Group
    steps: StepArray
    ids: list[Id]  # one per step
    verdicts: VerdictTable  # as published with the record
    costs: CostTable
    predictions: Predictions | None  # one row per step, if any of them predicts
    held_back: Array | None = None  # bool (steps, 2): a budget took the prediction's flag; the revised rule's
    shared: tuple[Array, int] | None = None  # the steps whose tenants share, and the version in force

    @property
    def is_budgeted(self) -> bool:
        return bool(self.predictions and self.group.setup.policy.budget)

    def published(self) -> Places:
        """The steps whose predictions go out."""
        predicts, start = self.steps["predicts"], self.group.setup.policy.publish_from
        return np.flatnonzero(
            predicts & (self.steps["time"] >= start.timestamp() * 1000) if start else predicts
        )


@dataclass
class Results:
    scored: list[Scored] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    revisions: list[dict[str, Any]] = field(default_factory=list)  # messages for the rules topic
    heard: bool = False  # it brought a label that could be used
