"""k nearest neighbours in a sample. A record counts as soon as it is learned; only scales wait for a refit.

Numbers are standardised, and a missing one stands at the mean. Two different texts are as far apart as their
one-hot codes.
"""

from typing import Annotated, Literal

import msgspec
import numpy as np

from redraft.algebra.batch import Batch
from redraft.algebra.monoid import Settings
from redraft.classifiers._deferred import Refresh
from redraft.classifiers._neighbours import TREE_FIELDS, Points
from redraft.classifiers._records import table_of
from redraft.classifiers._sample import Capacity, Sampled
from redraft.classifiers._waiting import ROOM
from redraft.compiled import Array
from redraft.features.rows import Rows


class Knn(Sampled):
    """A vote of the k nearest records.

    >>> model = Knn(k=1).learn_many([{"x": 0, "y": 0}, {"x": 9, "y": 9}], ["near", "far"])
    >>> model.predict_one({"x": 1, "y": 3})
    'near'
    """

    kind = "knn"
    examples = ({}, {"k": 2, "search": "naive", "capacity": 4, "refresh": 1})
    adjustable = ("k", "search", "scale")

    class Options(Settings, frozen=True):
        k: Annotated[int, msgspec.Meta(ge=1, le=1000, description="How many neighbours vote.")] = 5
        search: Annotated[
            Literal["auto", "naive", "kd-tree"],
            msgspec.Meta(description=f"`auto` takes the kd-tree for up to {TREE_FIELDS} numeric fields."),
        ] = "auto"
        scale: Annotated[bool, msgspec.Meta(description="Standardise each numeric field.")] = True
        capacity: Capacity = 4096
        refresh: Refresh = 0.25

    def _fit(self) -> Points:
        options, summary, room = self.options, self.summary, self._header.item(ROOM)
        tables = table_of(summary.sample.words), table_of(summary.waiting.words)
        return Points(*tables, room, options.k, options.search, options.scale)

    def answer(self, rows: Rows) -> Array:
        shares: Array = self.fitted.answer(rows)
        return shares

    def run(self, batch: Batch) -> Array:
        answers = self._follow(batch, True)
        return answers[0] if len(answers) == 1 else self.join(answers or [np.zeros((0, 0))])

    def learn_stream(self, batch: Batch) -> None:
        self._follow(batch, False)

    def _follow(self, batch: Batch, ask: bool) -> list[Array]:
        """Learn the records, and answer each first if `ask`. Returns runs of answers."""
        answers, first, header = [], 0, self._header
        while first < batch.size:
            words, rows, end, room = self._pack(batch, first, header.item(ROOM))
            if ask or (self._fitted is not None and len(rows)):
                answers.append(self.fitted.step(batch.rows, first, end, batch.label, rows, ask))
            self.summary.waiting.extend(words)
            header[ROOM], first = room, end
            if room <= 0:
                self._flush()
        return answers
