"""A file's rows as the messages of the labels topic."""

from collections.abc import Iterator

import msgspec
import pyarrow.compute as pc

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraftd.config.input import Input, InstanceLayout
from redraftd.engine.messages import Outgoing
from redraftd.files.instances import moments
from redraftd.files.labels import Label
from redraftd.files.reading import Columns
from redraftd.files.records import RecordReader, Records
from redraftd.files.source import FileBatch, Skip, Source

# How spreadsheets and pandas rewrite a whole number: 1001.0, 1.001E+03 or 1,001.
_REWRITTEN = r"^(\d+\.0+|\d(\.\d+)?[eE]\+\d+|\d{1,3}(,\d{3})+)$"


class _Message(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    tenant: str | None = None
    label: Label = None
    acted: bool = False
    time: msgspec.Raw | None = None


class LabelReader(RecordReader):
    """Such a file has no fields, so the columns "tenant", "id" and "acted" need no option."""

    def __init__(self, source: Source, columns: Columns, settings: Input, every: bool | None) -> None:
        fixed = settings.instances.fixed_tenant
        layout = InstanceLayout(
            tenant=None if fixed else "tenant", fixed_tenant=fixed, id="id", acted="acted"
        )
        super().__init__(source, columns, msgspec.structs.replace(settings, instances=layout))
        if not self.id:
            raise RedraftError(f"{source.path}: name the column that holds the records' ids with --id.")
        if not self.label and not self.action and every is None:
            raise RedraftError(
                f"{source.path}: name the column of labels with --label. "
                "If every row has the same label, as in a list of chargebacks, give it with --every-label."
            )
        if self.label and every is not None:
            raise RedraftError(
                f'{source.path}: "{self.label.column}" holds labels, so leave out --every-label.'
            )
        self._every, self.without = every, set(source.columns)
        self.marks = 0  # messages so far that have only `acted`

    def label_times(self, batch: FileBatch) -> Array | None:
        """A row's time is its label's, so a blocked record's negative label counts if it has one."""
        return self.time.read(batch) if self.time else None

    def read(self, skip: Skip | None = None) -> Iterator[Records]:
        for records in super().read(skip):
            unnamed = pc.indices_nonzero(pc.is_null(records.ids)).to_pylist()
            records.faults |= dict.fromkeys(unnamed, "the label has no id")
            if self.label and self.label.must_be_binary:
                records.faults |= _strays(records.labels)
            if rewritten := pc.filter(records.ids, pc.match_substring_regex(records.ids, _REWRITTEN)):
                self.source.notes.setdefault(
                    "(ids)",
                    f'The id "{rewritten[0]}" looks like a number that was reformatted. '
                    "A label finds its record only if both spell the id alike.",
                )
            if self._every is not None:
                records.labels = [self._every] * records.batch.size
            yield records

    def messages(self, records: Records) -> Outgoing:
        """For the rows with a label or a mark. The key keeps a record's labels in order."""
        assert records.ids is not None
        nothing = [None] * records.batch.size
        tenants = records.tenants.to_pylist() if self.tenant or self.tenant_column else nothing
        times = nothing if records.times is None else moments(records.times).to_pylist()
        rows = zip(
            records.ids.to_pylist(), tenants, records.labels, records.acted.tolist(), times, strict=True
        )
        said = [
            _Message(id, tenant, label, acted, time and msgspec.Raw(time))
            for id, tenant, label, acted, time in rows
            if label is not None or acted
        ]
        self.marks += sum(one.label is None for one in said)
        keys: list[bytes | None] = [(one.tenant or one.id).encode() for one in said]
        return Outgoing(keys, list(map(msgspec.json.encode, said)))


def _strays(labels: list[Label]) -> dict[int, str]:
    return {
        row: f'"{str(label)[:40]}" is neither true nor false. Add it to input.labels or input.unlabelled'
        for row, label in enumerate(labels)
        if not isinstance(label, bool | None)
    }
