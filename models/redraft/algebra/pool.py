"""Any mergeable model, one for each tenant."""

from typing import Any

import numpy as np

from redraft.algebra.batch import Batch, grouping
from redraft.algebra.classifier import likeliest, widen
from redraft.algebra.monoid import Monoid
from redraft.algebra.window import Window
from redraft.base import MODEL
from redraft.compiled import Array
from redraft.features.rows import Rows
from redraft.pool import NO_CLASS, Pool, Steps, Verdicts
from redraft.slots import Slots


class MonoidPool(Pool):
    """Makes one call for each tenant in a batch. Its models know classes only by the engine's numbers."""

    runs_together = True  # since `run` catches each model's error

    def __init__(self, empty: Monoid, has_rule: bool, window: int | None = None, panes: int = 1) -> None:
        self.empty, self.has_rule, self.window, self.panes = empty, has_rule, window, panes
        self.models = Slots[Any]()

    def add(self, saved: bytes | None = None) -> int:
        model: Monoid | Window[Monoid]
        if self.window:
            model = Window(self.empty, self.window, self.panes)
            if saved is not None:
                model.restore(saved)
        elif saved is None:
            model = self.empty.empty()
        else:
            model = type(self.empty).from_bytes(saved)
            if not model.take_options(self.empty):
                raise MODEL.damaged("it was made with other options")
        return self.models.add(model)

    def save(self, slot: int) -> bytes:
        saved: bytes = self.models[slot].to_bytes()
        return saved

    def drop(self, slot: int) -> None:
        self.models.drop(slot)

    def describe(self, slot: int) -> dict[str, Any]:
        facts: dict[str, Any] = (self.models[slot].model if self.window else self.models[slot]).describe()
        return facts if "bytes" in facts and not self.window else facts | {"bytes": len(self.save(slot))}

    def bytes_of(self, slot: int) -> int:
        return len(self.save(slot)) if self.window else int(self.models[slot].memory_bytes())

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        batch = Batch(rows, steps.label, steps.seq, steps.learn)
        groups, failures = [], {}
        for at, part in batch.groups(steps.slot):
            slot = int(steps.slot[at[0]])
            try:
                groups.append((at, self.models[slot].run(part)))
            except Exception as error:
                groups.append((at, None))
                failures[slot] = error
        if failures:
            return self._without(failures, steps, [group for group in groups if group[1] is not None])
        if not groups:
            return self.verdicts(steps, self.empty.answer(rows))
        order = np.concatenate([at for at, _ in groups])
        return self._in_order(steps, order, self.empty.join([answers for _, answers in groups]))

    def _in_order(self, steps: Steps, order: Array, answers: Any) -> Verdicts:
        """From the answers to the steps that `order` lists."""
        back = np.argsort(order)
        return self.verdicts(
            steps, answers[back] if isinstance(answers, np.ndarray) else [answers[i] for i in back]
        )

    def _without(
        self, failures: dict[int, Exception], steps: Steps, groups: list[tuple[Array, Any]]
    ) -> Verdicts:
        """The verdicts of the models that did not fail."""
        size = len(steps.slot)
        whole, answers = (
            Verdicts(np.full(size, NO_CLASS), np.full(size, np.nan), failures=failures),
            [None] * size,
        )
        for at, own in groups:
            part = self.verdicts(steps.take(at), own)
            whole.prediction[at], whole.probability[at] = part.prediction, part.probability
            for place, answer in zip(at.tolist(), part.answers or (), strict=False):
                answers[place] = answer
        whole.answers = None if self.empty.publishes == "prediction" else answers
        return whole

    def verdicts(self, steps: Steps, answers: Any) -> Verdicts:
        """What the engine is told of these answers."""
        if self.empty.publishes != "prediction":
            nothing = np.full(len(steps.slot), NO_CLASS), np.full(len(steps.slot), np.nan)
            return Verdicts(*nothing, answers=plain(answers))
        return self.decisions(steps, likeliest(answers), widen(answers, 2)[:, 1])

    def decisions(self, steps: Steps, prediction: Array, probability: Array) -> Verdicts:
        """Until a classifier has an answer, the rule answers for it."""
        silent = prediction == NO_CLASS
        if self.has_rule:
            prediction[silent] = steps.baseline[silent]
        return Verdicts(prediction, np.where(silent, np.nan, probability))


class JointPool(MonoidPool):
    """Runs all the tenants of a batch in one call of `Monoid.run_each`."""

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        order, edges = grouping(steps.slot)
        if len(edges) <= 2:
            return super().run(rows, steps)
        models = [self.models[slot] for slot in steps.slot[order[edges[:-1]]].tolist()]
        batch = Batch(rows, steps.label, steps.seq, steps.learn).take(order)
        return self._in_order(steps, order, self.empty.run_each(models, batch, edges))


def plain(answers: Array | list[Any]) -> list[Any]:
    """Answers as JSON values: null for NaN, and the largest float for infinity."""
    if not isinstance(answers, np.ndarray):
        return answers
    if answers.dtype.kind == "f" and not np.isfinite(answers).all():
        answers = np.where(np.isnan(answers), None, np.nan_to_num(answers))  # type: ignore[call-overload]
    return list(answers.tolist())
