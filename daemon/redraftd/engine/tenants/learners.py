"""A learner's pool, run so that a model which raises harms no other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import msgspec
import numpy as np
from msgspec.structs import replace

from redraft import kinds
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pool import NO_CLASS, Kind, Pool, Steps, Verdicts
from redraft.revision.default.pool import RulePool
from redraft.rules import Rule, parse
from redraft.sharing.own_trees import BoostedPool
from redraftd.config.model import Learner
from redraftd.engine.columns import Places
from redraftd.engine.tenants.table import ASIDE

# Kinds whose one call for many tenants has raised in this process. Nobody can tell how far it got, so the
# task goes back to its last commit, and from then on each tenant has a call of its own.
_suspects: set[str] = set()

ALL = slice(None)
# The columns of Verdicts, and what stands in each for a row with no answer.
_BLANKS = {
    "prediction": NO_CLASS,
    "probability": np.nan,
    "revised": False,
    "revision": 0,
    "terms": (),
    "overruled": (),
    "fired": 0,
    "answers": None,
}


@dataclass(frozen=True)
class LearnerPool:
    """A learner, and the pool of its models."""

    learner: Learner
    kind: Kind
    rule: Rule | None
    pool: Pool

    @staticmethod
    def of(learner: Learner) -> "LearnerPool":
        kind = kinds.find(learner.kind)
        if kind.pool is None:
            raise RedraftError(f"{kind.name} works on whole files, and cannot be a tenant's model.")
        rule = parse(learner.rule) if learner.rule else None
        pool: Callable[[Rule | None, Any], Pool] = BoostedPool if kind.pool is RulePool else kind.pool
        return LearnerPool(learner, kind, rule, pool(rule, msgspec.convert(learner.options, kind.options)))

    @staticmethod
    def unavailable(learner: Learner, error: Exception) -> "LearnerPool":
        """For a stored learner that cannot be made, as when its plug-in is gone. It opens no model."""
        kind = Kind(learner.kind, "", msgspec.Struct, None)
        return LearnerPool(learner, kind, parse(learner.rule) if learner.rule else None, _Unavailable(error))

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        """As `Pool.run`. A model that is set aside, or is among the `failures`, gives no answer."""
        present = np.flatnonzero(steps.slot != ASIDE)
        if self.pool.runs_together and self.kind.name not in _suspects:
            calls = [present]
        else:
            present = present[np.argsort(steps.slot[present], kind="stable")]
            calls = np.split(present, np.flatnonzero(np.diff(steps.slot[present])) + 1)
        if len(calls[0]) == rows.size:
            verdicts = self._call(rows, steps)
            return self._merged(steps, [(calls[0], verdicts)]) if verdicts.failures else verdicts
        parts = [(at, self._call(rows.take(at), steps.take(at))) for at in calls if len(at)]
        return self._merged(steps, parts)

    def _call(self, rows: Rows, steps: Steps) -> Verdicts:
        try:
            verdicts = self.pool.run(rows, steps)
            if not verdicts.prediction.shape == verdicts.probability.shape == (rows.size,):
                raise ValueError("it did not give one verdict for each row")
        except Exception as error:
            if len(slots := np.unique(steps.slot)) != 1:
                _suspects.add(self.kind.name)
                raise
            return Verdicts(*_no_answers(rows.size), failures={int(slots[0]): error})
        return verdicts

    def _merged(self, steps: Steps, parts: list[tuple[Places, Verdicts]]) -> Verdicts:
        size = len(steps.slot)
        whole = Verdicts(*_no_answers(size))
        if self.kind.name == "rule":
            whole.revised, whole.terms = steps.baseline.copy(), [()] * size
        if self.kind.answer:
            whole.answers = [None] * size
        for at, part in parts:
            whole.failures |= part.failures
            whole.revisions += [replace(one, step=int(at[one.step])) for one in part.revisions]
            kept = np.flatnonzero(~np.isin(steps.slot[at], list(part.failures))) if part.failures else ALL
            for name, blank in _BLANKS.items():
                if (values := getattr(part, name)) is None:
                    continue
                if getattr(whole, name) is None:
                    is_array = isinstance(values, np.ndarray)
                    fresh = np.full((size, *values.shape[1:]), blank, values.dtype) if is_array else None
                    setattr(whole, name, fresh if is_array else [blank] * size)
                if isinstance(column := getattr(whole, name), np.ndarray):
                    column[at[kept]] = values[kept]
                else:
                    for source in np.arange(len(at))[kept].tolist():
                        column[at[source]] = values[source]
        return whole


def _no_answers(size: int) -> tuple[Any, Any]:
    return np.full(size, NO_CLASS), np.full(size, np.nan)


class _Unavailable(Pool):
    def __init__(self, error: Exception) -> None:
        self._reason = str(error)

    def add(self, *_: Any, **__: Any) -> NoReturn:
        raise RedraftError(self._reason)

    save = drop = run = describe = add
