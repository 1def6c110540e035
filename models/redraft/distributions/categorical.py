"""The categorical distribution."""

from sys import getsizeof
from typing import Any, Self

import msgspec
import numpy as np

from redraft.algebra.batch import Batch, as_rows
from redraft.distributions._univariate import FieldOptions, Univariate
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.moments.model import MaxValues, MomentModel
from redraft.moments.plan import keys_of
from redraft.moments.table import NAME_SCALE

_LONGEST_TEXT = 256  # characters kept to name a category, so that free text cannot fill the memory


class Categorical(Univariate):
    """The share of each value, for each field.

    >>> (Categorical().learn_many(["a", "b"]) + Categorical().learn_many(["a", 7])).counts
    {'a': 2, 'b': 1, 7: 1}
    """

    kind = "categorical"
    takes = (True, True, True)
    examples = ({}, {"max_values": 3}, {"fields": ["colour", "x"]})

    class Options(FieldOptions, frozen=True):
        max_values: MaxValues = 1024

    class Summary(MomentModel.Summary):
        texts: dict[float, str] = msgspec.field(default_factory=dict)  # by key; the table has only those

    def learn(self, batch: Batch) -> None:
        super().learn(batch)
        self._note(batch.rows)

    def merge(self, other: Self) -> None:
        super().merge(other)
        if other.summary.texts or self.summary.texts:
            self._keep(self.summary.texts | other.summary.texts)

    def _learn_one(self, x: Any, y: Any) -> None:
        used = self.summary.table.used
        super()._learn_one(x, y)
        if self.summary.table.used != used:
            self._note(as_rows([x]))

    def memory_bytes(self) -> int:
        return super().memory_bytes() + sum(map(getsizeof, self.summary.texts.values()))

    def _note(self, rows: Rows) -> None:
        if not (unnamed := set(self._text_keys()) - self.summary.texts.keys()):
            return
        texts = rows.cells["text"]
        symbols = np.flatnonzero(np.bincount(texts[texts >= 0]))
        keyed = zip(keys_of(rows.hashes[symbols]), symbols.tolist(), strict=True)
        new = {key: rows.symbol(symbol)[:_LONGEST_TEXT] for key, symbol in keyed if key in unnamed}
        self._keep(self.summary.texts | new)

    def _text_keys(self) -> list[float]:
        entries = self.summary.table.entries
        return list(entries["key"][(entries["field"] > 0) & (entries["key"] > NAME_SCALE)].tolist())

    def _keep(self, texts: dict[float, str]) -> None:
        self.summary.texts = {key: texts[key] for key in self._text_keys() if key in texts}

    @property
    def counts(self) -> dict[Any, int]:
        """How often each value was seen. Booleans count as 0 and 1."""
        self._moments()
        values, counts = self.summary.table.entries[2:], self.summary.table.moments["count"][2:, 0]
        if values["level"].any():
            raise RedraftError(
                f"There were more than {self.options.max_values} distinct values, so they share counts. "
                "Raise `max_values`."
            )
        texts = self.summary.texts
        return {
            texts.get(key, int(key) if key.is_integer() else key): int(count)
            for key, count in zip(values["key"].tolist(), counts.tolist(), strict=True)
        }
