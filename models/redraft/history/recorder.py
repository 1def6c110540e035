"""History for one model in Python, from records that hold their own times."""

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.history import store, stream
from redraft.history.derived import without_derived
from redraft.history.plan import Plan
from redraft.parsing import times
from redraft.storage import Count

MAX_BYTES = 2**30  # some ten million keys


class SavedHistory(msgspec.Struct):
    records: Count
    blocks: bytes | None


class Recorder:
    def __init__(self, plan: Plan, time: str) -> None:
        self._plan, self._time, self._store = plan, time, store.Store()
        self._records = 0

    def extended(self, rows: Rows, labels: Array | None) -> Rows:
        """The records with their windows. Given their classes, each then joins the history."""
        rows = without_derived(rows)
        if labels is None:
            return stream.peek(self._store, self._plan, 0, rows, self._times(rows))
        rows = stream.push(self._store, self._plan, 0, rows, self._times(rows), labels, self._records + 1)
        self._records += rows.size
        if self._store.size > MAX_BYTES:
            self._store.trim(int(store.TRIMMED * MAX_BYTES))
        return rows

    def save(self) -> SavedHistory:
        return SavedHistory(self._records, self._store.export(0)[0])

    def restore(self, saved: SavedHistory) -> None:
        self._records = saved.records
        if saved.blocks:
            self._store.adopt(0, store.opened(saved.blocks))

    def _times(self, rows: Rows) -> Array:
        spelt = np.flatnonzero(rows.named([self._time]) & (rows.cells["text"] >= 0))
        try:
            found = times.from_numbers(rows.numbers(self._time), None)
            found[rows.owners(spelt)] = times.from_texts(map(rows.symbol, rows.cells["text"][spelt]))
        except ValueError as error:
            raise RedraftError(f'The field "{self._time}": {error}.') from None
        if not ((found >= 0) & (found < times.LATEST)).all():
            raise RedraftError(
                f'Windows need each record\'s time, from 1970 on, in the field "{self._time}". '
                "Name another with `time`."
            )
        return np.rint(found).astype(np.int64)
