"""A file's rows as instances. `backtest` and `send` both read through here, so they agree."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.features.selection import Selection
from redraft.parsing.labels import was_acted_on
from redraft.parsing.missing import NO_VALUE
from redraft.revision.default.derived.own_time import only_dates
from redraftd.config.input import ROLES, Input
from redraftd.files import cells
from redraftd.files.labels import Label, LabelColumn
from redraftd.files.reading import Columns
from redraftd.files.source import FileBatch, Skip, Source
from redraftd.files.times import NO_TIME, TimeColumn

LONGEST_NAME = 256  # of a tenant or an id, as on a topic


@dataclass
class Records:
    batch: FileBatch
    tenants: pa.DictionaryArray  # null where the cell is blank
    ids: pa.StringArray | None
    labels: list[Label]
    times: Array | None
    label_times: Array | None
    acted: Array
    rows: Rows
    faults: dict[int, str]  # by row: why the daemon would refuse it unread


class RecordReader:
    """What `columns` leaves open is taken from `settings`, the daemon's `input` section.

    The time is also a field, where it is a date or is among those that rules have `named`.
    """

    def __init__(
        self,
        source: Source,
        columns: Columns,
        settings: Input,
        without: tuple[str, ...] = (),
        label_time: str | None = None,
        named: Collection[str] = (),
    ) -> None:
        if columns.tenant is not None and columns.tenant_column:
            raise RedraftError("Give --tenant or --tenant-column, not both.")
        layout = settings.instances

        def column(name: str | None, option: str, role: str) -> str | None:
            if name is not None:
                return source.require(name, option)
            # Unasked, a column called "id" or "time" is a field, unless the file is a dump of the topic.
            named = getattr(layout, role) or source.enveloped or role == "label"
            paths = layout.paths(role) if named else []
            return next(filter(None, (source.find(".".join(path)) for path in paths)), None)

        def times(name: str | None, option: str) -> TimeColumn | None:
            return (
                None
                if name is None
                else TimeColumn(source, name, option, columns.time_format or layout.time_unit)
            )

        self.source, self.tenant = source, columns.tenant or layout.fixed_tenant
        self.tenant_column = (
            None if columns.tenant else column(columns.tenant_column, "--tenant-column", "tenant")
        )
        self.id = column(columns.id, "--id", "id")
        self.action = column(columns.action, "--action", "acted")
        self.time = times(column(columns.time, "--time", "time"), "--time")
        self.label_time = times(label_time, "--label-time")
        self.label = None
        self.blank: bool | None = None  # the label of a record that has none
        if (label := column(columns.label, "--label", "label")) or columns.positive:
            meanings: dict[str, Label] = {**settings.labels, **dict.fromkeys(map(str, settings.unlabelled))}
            self.label = LabelColumn(source, label or "label", columns.positive, meanings)
        if label and label in (self.tenant_column, self.id, self.action):
            raise RedraftError(f'"{label}" holds the labels, so it cannot be the tenant, id or action too.')
        read = (part.column for part in (self.label, self.time, self.label_time) if part)
        self.roles = {name for name in (self.tenant_column, self.id, self.action, *read) if name}
        own_time = source.fields([self.time.column]) if self.time else []
        self.unread_times = tuple(sorted({*own_time, *layout.times} - set(named)))
        if self.time and set(own_time) & set(named):
            self.roles.remove(self.time.column)
        outer = {name.partition(".")[0] for name in source.columns if not source.fields([name])}
        if unread := ", ".join(sorted(outer - {"features", *ROLES, *self.roles})[:5]):
            source.notes["features"] = f'Only what "features" holds is read as fields, and not: {unread}.'
        self.without = self.roles | set(without)
        if self.time and own_time and self.time.column not in (self.tenant_column, self.id, label, *without):
            self.without.discard(self.time.column)
        self._acted_when = pa.array([str(value).lower() for value in layout.acted_when], pa.string())
        withheld = (path[len(layout.holder) :] for path in settings.withheld())
        self._selection = Selection(list(map(".".join, layout.listed)), list(map(".".join, withheld)))

    def read(self, skip: Skip | None = None) -> Iterator[Records]:
        for batch in self.source.batches(skip):
            records = Records(
                batch=batch,
                tenants=self._tenants(batch),
                ids=batch.texts(self.id) if self.id else None,
                labels=self.label.read(batch) if self.label else [None] * batch.size,
                times=self.time.read(batch) if self.time else None,
                label_times=self.label_times(batch),
                acted=self._acted(batch, self.action) if self.action else np.zeros(batch.size, bool),
                rows=only_dates(self._selection.of(batch.rows(self.without)), self.unread_times),
                faults={},
            )
            _find_faults(records)
            for name in self.unread_times:  # a time may be a number in one row and a date in the next
                self.source.notes.pop(name, None)
            if self.blank is not None:
                pairs = zip(records.labels, records.acted, strict=True)
                records.labels = [self.blank if one is None and not acted else one for one, acted in pairs]
            if not self.source.enveloped:
                _hide_unseen(records)
            yield records

    def label_times(self, batch: FileBatch) -> Array | None:
        """Exports write 0 or 9999-12-31 where no label was ever reported."""
        if not (self.time and self.label_time):
            return None
        times = self.label_time.read(batch)
        return np.where((times == 0) | (times > self.time.horizon), NO_TIME, times)

    def _tenants(self, batch: FileBatch) -> pa.DictionaryArray:
        if self.tenant_column:
            return batch.texts(self.tenant_column).dictionary_encode()
        return pa.DictionaryArray.from_arrays(np.zeros(batch.size, np.int32), [self.tenant or "default"])

    def _acted(self, batch: FileBatch, column: str) -> Array:
        texts = cells.trimmed(batch.texts(column), NO_VALUE)
        if len(self._acted_when):
            return np.array(pc.is_in(pc.utf8_lower(texts), self._acted_when))
        coded = texts.dictionary_encode()
        acted = pa.array(map(was_acted_on, coded.dictionary.to_pylist()), pa.bool_()).take(coded.indices)
        if (row := pc.index(pc.and_(texts.is_valid(), acted.is_null()), True).as_py()) >= 0:
            problem = (
                f'"{texts[row].as_py()[:60]}" in column "{column}" does not say if the record was acted on'
            )
            self.source.refuse(batch.place(row), f"{problem}. Use true or false")
        flags: Array = acted.fill_null(False).to_numpy(False)
        return flags


def _find_faults(records: Records) -> None:
    tenants = pc.utf8_length(records.tenants.dictionary).take(records.tenants.indices)
    found = {"has no tenant": tenants.is_null(), "has too long a tenant": pc.greater(tenants, LONGEST_NAME)}
    if records.ids is not None:
        found["has too long an id"] = pc.greater(pc.utf8_length(records.ids), LONGEST_NAME)
    for problem, mask in found.items():
        records.faults |= dict.fromkeys(pc.indices_nonzero(mask).to_pylist(), f"the record {problem}")


def _hide_unseen(records: Records) -> None:
    """An export says "not fraud" of a blocked payment only because nothing could happen to it."""
    unreported = True if records.label_times is None else records.label_times == NO_TIME
    for row in np.flatnonzero(records.acted & unreported).tolist():
        if records.labels[row] is False:
            records.labels[row] = None
