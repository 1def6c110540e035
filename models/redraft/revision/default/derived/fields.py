"""Giving a derived field its place among a tenant's fields, and taking that back."""

from functools import lru_cache

import numpy as np

from redraft.compiled import Array
from redraft.features.rows import hash_texts
from redraft.revision.default.derived.sources import list_of
from redraft.revision.default.ensemble.linear import FIELD_WEIGHTS
from redraft.revision.default.ensemble.naive_bayes import BANDS
from redraft.revision.default.state.fields import FIELD, HIGHEST, LOWEST, MAX_FIELDS, MAX_NAME, MISSING, OTHER
from redraft.revision.default.state.rule import CONDITION, LEARNED
from redraft.revision.default.storage.buffer import PARTS, Buffer

_MIDDLE = (LOWEST + HIGHEST) // 2  # the rank of 0 while all knots are 0


@lru_cache(4096)
def key_of(name: str) -> np.uint64:
    return np.uint64(hash_texts([name])[0])


def number_of(buffer: Buffer, name: str) -> int | None:
    found = np.flatnonzero(buffer.part("vocabulary.fields")["key"] == key_of(name))
    return int(found[0]) if len(found) else None


def room_in(buffer: Buffer) -> int:
    return MAX_FIELDS - buffer.in_use().fields


def with_room(buffer: Buffer, more: int) -> Buffer:
    needed = min(buffer.in_use().fields + more, MAX_FIELDS)
    return buffer if needed <= buffer.capacity.fields else buffer.grown(needed, 0, 0)


def admit(buffer: Buffer, name: str, flags: Array | float | None, number: int | None = None) -> Array:
    """Add a field, or put it in place of another, and return its FIELD.

    `flags` are its values in the exemplars: 0, 1 or NaN. If they are None, they count as some OTHER value,
    since the search would take a missing one for a sign.
    """
    if number is None:
        number = buffer.in_use().fields
        buffer.state("vocabulary")["fields"] += 1
    size, spelt = buffer.in_use().exemplars, name.encode()
    values = column(buffer, "values", number)
    values[:] = np.nan if flags is None else flags
    codes = np.where(
        np.isnan(values), OTHER if flags is None else MISSING, np.where(values, HIGHEST, _MIDDLE)
    )
    column(buffer, "codes", number)[:] = codes
    field = buffer.part("vocabulary.fields")[number : number + 1]
    field[:] = np.zeros(1, FIELD)
    field["key"], field["last_seen"] = key_of(name), buffer.state("stream")["learned"]
    field["numbers"], field["binary"], field["uncoded"] = size - np.isnan(values).sum(), True, True
    if len(spelt) <= MAX_NAME:
        field["length"], field["name"][0, : len(spelt)] = len(spelt), list(spelt)
    buffer.part("linear.field_weights").reshape(-1, FIELD_WEIGHTS)[number] = 0, 1
    buffer.part("naive_bayes.band_shares")[1:].reshape(-1, BANDS)[number] = 0, 0
    buffer.part("linear.contributions")[number], buffer.part("neighbours.relevance")[number] = (0, 0), 0
    return field


def column(buffer: Buffer, table: str, number: int) -> Array:
    """The exemplars' `values` or `codes` in one field."""
    lines = buffer.part(f"memory.{table}").reshape(buffer.capacity.fields, -1)
    return lines[number, : buffer.in_use().exemplars]


def bar_positions(buffer: Buffer, lists: set[str]) -> None:
    """Keep `tags[1] == "vpn"` out of edits, as a condition on an id is, unless the expert tests that item.

    Likewise the list's own name, whose categories only the records without a list would have.
    """
    fields, tested = buffer.part("vocabulary.fields"), _tested(buffer)
    for number in np.flatnonzero((fields["levels"] > 0) & (fields["numbers"] == 0) & ~fields["identifier"]):
        name = buffer.name(int(number))
        if (list_of(name) or name) in lists and int(fields["key"][number]) not in tested:
            fields["identifier"][number] = True


def mark_time(buffer: Buffer, name: str) -> None:
    """Keep a time's own value from the members, unless the expert tests it."""
    if (number := number_of(buffer, name)) is not None and int(key_of(name)) not in _tested(buffer):
        buffer.part("vocabulary.fields")["is_time"][number] = True


def _tested(buffer: Buffer) -> set[int]:
    """The keys of the fields whose thresholds or listed values are the expert's."""
    draft = buffer.draft()
    return set(draft["key"][draft["source"] != LEARNED].tolist())


def in_rules(buffer: Buffer) -> set[int]:
    """The keys of the fields that any rule names, be it only a draft."""
    rule, named = buffer.state("rule"), set[int]()
    for name, table in PARTS.items():
        if table.row == CONDITION:
            component, _, part = name.partition(".")
            size = rule[f"{part}_size"] if component == "rule" else None
            named.update(buffer.part(name)[:size]["key"].tolist())
    return named
