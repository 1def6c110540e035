"""Whether a configuration fits a file."""

import numpy as np

from redraft.errors import RedraftError, suggestion
from redraft.features.rows import Rows
from redraft.rules import all_of, check_fields
from redraft.rules.tree import Field, IsNull
from redraftd.engine.group import Group
from redraftd.files.jsonl import JsonFile
from redraftd.files.records import RecordReader


def check_fit(group: Group, reader: RecordReader, exclude: tuple[str, ...]) -> None:
    """Refuse the name of a field that the file lacks, and labels that the model cannot learn."""
    source, label = reader.source, reader.label
    if label and not label.binary and not group.many_classes:
        raise RedraftError(
            f'{source.path}: "{label.column}" holds {label.listed()}. Say which one the rule should fire on '
            f"with --positive, or choose a --model that takes many classes, such as naive-bayes."
        )
    costs = group.setup.policy.costs.fields()
    for name in reader.roles & {*group.fields, *costs}:
        raise RedraftError(
            f'"{name}" is the label, tenant, id, time or action, so no rule or cost can read it.'
        )
    known = {name for name in source.columns if name not in reader.roles} | _names(source.head().rows())
    wanted = {*group.fields, *costs, *exclude}
    if isinstance(source, JsonFile):  # where a field may first appear far down
        batches = source.batches(lambda place, problem: None)
        while wanted - known and (batch := next(batches, None)):
            known |= _names(batch.rows())
    known -= reader.roles
    check_fields(all_of(IsNull(Field(name), False) for name in group.fields), sorted(known))
    for use, names in ("A cost", costs), ("--exclude", exclude):
        for name in names:
            if not any(f"{field}.".startswith(f"{name}.") for field in known | reader.roles):
                raise RedraftError(
                    f'{use} names the field "{name}", which the data lacks.{suggestion(name, known)}'
                )


def _names(rows: Rows) -> set[str]:
    return set(map(rows.symbol, np.flatnonzero(np.bincount(rows.cells["name"])).tolist()))
