"""Picking fields out of JSON by their paths, with msgspec types that are made to measure."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from redraft.features.jsons import with_nulls
from redraftd.config.input import Path, overlap
from redraftd.engine.formats.faults import Faults


class JsonField(NamedTuple):
    path: Path
    type: Any  # msgspec.Raw for the JSON as it stands
    absent: Any = None


Columns = dict[JsonField, list[Any]]
MISSING = None, "", msgspec.UNSET


class Picker:
    """Also checks that each message is a JSON object. Overlapping fields take a pass each."""

    def __init__(self, fields: Iterable[JsonField]) -> None:
        groups: list[list[JsonField]] = [[]]
        for field in dict.fromkeys(fields):
            for group in groups:
                if not any(overlap(field.path, other.path) for other in group):
                    group.append(field)
                    break
            else:
                groups.append([field])
        self._passes = list(map(_Pass, groups))

    def pick(self, values: list[Any], faults: Faults) -> Columns:
        return {field: column for one in self._passes for field, column in one.pick(values, faults)}


class _Pass:
    def __init__(self, fields: list[JsonField]) -> None:
        self._shape = _Shape(fields, 0)
        self._decode = msgspec.json.Decoder(self._shape.type).decode

    def pick(self, values: list[Any], faults: Faults) -> Iterable[tuple[JsonField, list[Any]]]:
        records = (failed := Faults()).map(self._decode, values, self._shape.empty)
        if failed:  # perhaps only for a NaN, which is not worth seeking in every message
            mended = [with_nulls(bytes(values[place])) for place in failed]
            again = (still := Faults()).map(self._decode, mended, self._shape.empty)
            for place, record in zip(failed, again, strict=True):
                records[place] = record
            faults.adopt(still, list(failed))
        return self._shape.columns(records)


class _Shape:
    """The type of an object at some depth, which holds these fields or the objects around them."""

    def __init__(self, fields: list[JsonField], depth: int) -> None:
        self._fields = fields
        self._members: list[JsonField | _Shape] = []
        declared: list[tuple[str, Any, Any]] = []
        for number, name in enumerate(dict.fromkeys(field.path[depth] for field in fields)):
            own = [field for field in fields if field.path[depth] == name]
            if len(own[0].path) == depth + 1:
                self._members.append(own[0])
                kind, absent = own[0].type, own[0].absent
            else:
                self._members.append(inner := _Shape(own, depth + 1))
                kind, absent = inner.type | None, None
            declared.append((f"field{number}", kind, msgspec.field(name=name, default=absent)))
        self.type: type[msgspec.Struct] = msgspec.defstruct("Message", declared, frozen=True, gc=False)
        self.empty: msgspec.Struct = self.type()

    def columns(self, objects: list[Any]) -> Iterator[tuple[JsonField, list[Any]]]:
        """Each object is of this type, or None."""
        if not any(objects):
            yield from ((field, [field.absent] * len(objects)) for field in self._fields)
            return
        objects = objects if all(objects) else [one or self.empty for one in objects]
        values: list[Any] = reduce(iadd, map(astuple, objects), [])  # twice as fast as a getter for each
        for place, member in enumerate(self._members):
            column = values[place :: len(self._members)]
            yield from member.columns(column) if isinstance(member, _Shape) else [(member, column)]


def first(some: list[Any], others: list[Any]) -> list[Any]:
    """Each of `some`, or its place's other where it is absent, null or empty text."""
    if all(some):
        return some
    if some.count(None) == len(some):
        return others
    return [other if one in MISSING else one for one, other in zip(some, others, strict=True)]
