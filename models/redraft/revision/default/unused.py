"""Why a tenant's model makes little or no use of a field."""

from collections.abc import Iterator, Mapping

import numpy as np

from redraft.compiled import Array, Struct, leaf
from redraft.revision.default.derived.sources import PLAIN, TIME, list_of
from redraft.revision.default.state.fields import MAX_NAME
from redraft.revision.default.state.identifiers import categories_recur, numbers_recur
from redraft.revision.default.storage.buffer import Buffer


def reasons(
    buffer: Buffer, sources: Mapping[str, int], names: list[str], keys: Array
) -> Iterator[tuple[str, str]]:
    """For each of these names that the model has met: why it is not used, or "". `keys` are their hashes."""
    fields = buffer.part("vocabulary.fields")[: buffer.in_use().fields]
    recurs = np.empty(len(fields), np.bool_)
    _find_recurring(fields, recurs)
    numbers = dict(zip(fields["key"].tolist(), range(len(fields)), strict=True))
    for name, key in zip(names, keys.tolist(), strict=True):
        if sources.get(list_of(name) or name, PLAIN) >= TIME:
            yield name, ""
        elif key in numbers:
            yield name, _reason(fields[numbers[key]], recurs[numbers[key]])


def _reason(field: Struct, recurs: bool) -> str:
    has_changed = field["rises"] + field["falls"] > 0 or field["switches"] > (field["numbers"] == 0)
    if not has_changed:
        return "constant"
    if recurs and field["identifier"]:
        return "named like an id or a time, so in no rule"
    if recurs:
        return "" if field["length"] else f"a name of over {MAX_NAME} bytes, so in no rule"
    if field["numbers"] > field["switches"]:
        return "only rises or only falls, so in no rule" if not field["clock"] else "a time or an id"
    return (
        "id-like, with too many different values"
        if field["levels"]
        else "a time that is unclear or one too many"
    )


@leaf
def _find_recurring(fields: Array, recurs: Array) -> None:
    for number in range(len(fields)):
        recurs[number] = numbers_recur(fields[number]) or categories_recur(fields[number])
