"""The cost of mistakes against labelled records, thinned to a fixed number of points."""

from collections import defaultdict

import numpy as np

from redraft.compiled import Array
from redraft.pool import NO_CLASS
from redraftd.backtest.scores import verdict_columns
from redraftd.engine.output.results import Scored
from redraftd.engine.tenants.table import NO_VERDICT

POINTS = 1024


class Curves:
    def __init__(self) -> None:
        self._labelled = 0
        self._stride = 1
        self._added: dict[str, Array] = defaultdict(lambda: np.zeros(POINTS))  # in each stride

    def add(self, results: list[Scored]) -> None:
        counted = [np.flatnonzero(scored.steps["counts"]) for scored in results]
        if not sum(map(len, counted)):
            return
        steps = np.concatenate([scored.steps[which] for scored, which in zip(results, counted, strict=True)])
        order = np.argsort(steps["row"], kind="stable")
        new = (steps["label"] != NO_CLASS).astype(int) - (steps["before"] != NO_CLASS)
        places = np.empty(len(steps), np.int64)
        places[order] = self._labelled + np.cumsum(new[order]) - 1
        self._labelled += int(new.sum())
        while places.max() >= POINTS * self._stride:
            self._stride *= 2
            for added in self._added.values():
                added[:] = np.append(added[::2] + added[1::2], np.zeros(POINTS // 2))
        own_places = np.split(places.clip(0) // self._stride, np.cumsum(list(map(len, counted))))
        for scored, which, strides in zip(results, counted, own_places, strict=False):
            label, before = scored.steps["label"][which], scored.steps["before"][which]
            costs = np.nan_to_num(scored.costs[which], nan=1)  # where none are set, a mistake costs 1
            for name, column in verdict_columns(scored.group).items():
                verdict = scored.verdicts[which, column]
                lost = _loss(verdict, label, costs) - _loss(verdict, before, costs)
                self._added[name] += np.bincount(strides, lost, POINTS)

    def marks(self) -> list[int]:
        return [*range(0, self._labelled, self._stride), self._labelled]

    def curve(self, name: str) -> list[float]:
        return [0, *np.cumsum(self._added[name])[: len(self.marks()) - 1].tolist()]


def _loss(verdict: Array, label: Array, costs: Array) -> Array:
    wrong = (verdict != label) & (verdict != NO_VERDICT) & (label != NO_CLASS)
    return np.where(wrong, np.where(label == 1, costs[:, 1], costs[:, 0]), 0)
