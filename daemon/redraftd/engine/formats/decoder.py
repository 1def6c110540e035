"""Messages to columns, and the reason for each that cannot be read."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.features.jsons import from_json
from redraft.features.records import FAULTS
from redraft.features.rows import Rows
from redraft.features.selection import Selection
from redraft.parsing.labels import truth, was_acted_on
from redraft.parsing.missing import is_missing
from redraft.revision.default.derived.own_time import only_dates
from redraftd.config import Config
from redraftd.config.input import Layout, Path
from redraftd.engine.formats.binary import transcoding
from redraftd.engine.formats.faults import NOTHING, Cause, Faults
from redraftd.engine.formats.framing import Framing
from redraftd.engine.formats.hints import dated_fields, is_binary
from redraftd.engine.formats.logical import single
from redraftd.engine.formats.parts import Parts
from redraftd.engine.formats.paths import MISSING
from redraftd.engine.formats.times import times_of
from redraftd.engine.messages import Messages, Reject

MAX_NAME = 256  # characters of a tenant or an id


@dataclass
class Decoded:
    """The messages that could be read. One that says nothing, such as a delete, is no reject either."""

    places: list[int]  # among the messages
    tenants: list[Any]  # None for a label that names none
    ids: list[Any]
    times: Array
    timed: Array  # whether the message stated its time
    labels: list[Any]
    acted: Array
    rows: Rows | None  # None for labels
    rejects: list[Reject]
    unique_ids: bool


class Decoder:
    """`keeps` says which of some tenants' records are wanted here. The others get empty rows, at no cost."""

    def __init__(self, config: Config, keeps: Callable[[list[Any]], Array] | None = None) -> None:
        self._input, self._keeps, self._is_binary = config.input, keeps, is_binary(config)
        instances, framing = config.input.instances, Framing(config.input.registry is not None)
        most_bytes, is_negative = config.limits.record_bytes, self._is_negative if self._is_binary else None
        dated = dated_fields(config) if instances.is_table else set()
        self._instances = Parts(instances, framing, most_bytes, dated, is_negative)
        self._late_labels = Parts(config.input.late_labels, framing, most_bytes, set(), is_negative)
        withheld = (path[len(instances.holder) :] for path in config.input.withheld())
        self._times = config.unread_times()
        self._selection = Selection(list(map(".".join, instances.listed)), list(map(".".join, withheld)))
        unlabelled = _by_spelling(dict.fromkeys(config.input.unlabelled))
        self._meanings = _by_spelling(config.input.labels) | unlabelled | dict.fromkeys(MISSING)

    def warm_up(self) -> None:
        """Compile the kernels, those for unusual records too."""
        single(0.5)
        if self._input.registry:
            transcoding.warm_up()
        only_dates(self._selection.of(from_json([b'{"repeated": 1, "repeated": 2}'])[0]), self._times)

    def decode(self, messages: Messages) -> Decoded:
        """Raises only SchemasNeeded, and changes nothing, so it can be called again."""
        is_instances, faults = messages.source == "instances", Faults()
        layout = self._input.instances if is_instances else self._input.late_labels
        parts = (self._instances if is_instances else self._late_labels).of(messages, faults)
        count, stated = len(messages.values), parts["label"]
        if layout.fixed_tenant:
            tenants: list[Any] = [layout.fixed_tenant] * count
        else:
            tenants = _names(parts["tenant"], "tenant", faults)
        ids = _names(parts["id"], "id", faults)
        times = times_of(parts["time"], messages.times, layout.time_unit, faults)
        timed = np.fromiter(parts["time"], bool, count) if any(parts["time"]) else np.zeros(count, bool)
        labels = list(map(self._meanings.get, stated, stated))
        if self._is_binary and (
            blanks := {one for one in set(labels) if type(one) is str and is_missing(one)}
        ):
            labels = [None if label in blanks else label for label in labels]
        acted = _acted(parts["acted"], layout.acted_when, faults)
        rows, unique = None, self._input.instances.has_unique_ids
        if is_instances:
            _require(tenants, "tenant", layout, "instances", faults)
            if layout.envelope == "debezium":  # or an update would pass for a new record
                _require(ids, "id", layout, "instances", faults)
            rows = self._rows(parts["features"], tenants, faults)
        else:
            _require(ids, "id", layout, "late_labels", faults)
            if None in labels:
                _drop_silent(stated, labels, acted, layout, faults)
        if not faults:
            return Decoded(list(range(count)), tenants, ids, times, timed, labels, acted, rows, [], unique)
        sound = np.ones(count, bool)
        sound[list(faults)] = False
        places, marks = np.flatnonzero(sound), sound.tolist()
        tenants, ids, labels = (list(compress(column, marks)) for column in (tenants, ids, labels))
        rows, rejects = rows and rows.take(places), sorted(filter(None, faults.values()))
        return Decoded(
            places.tolist(),
            tenants,
            ids,
            times[places],
            timed[places],
            labels,
            acted[places],
            rows,
            rejects,
            unique,
        )

    def _is_negative(self, label: Any) -> bool:
        return truth(self._meanings.get(label, label)) is False

    def _rows(self, objects: list[Any], tenants: list[Any], faults: Faults) -> Rows:
        if not all(objects):
            reason = f"the message has no features at {_spell([self._input.instances.holder])}"
            for place in (place for place, one in enumerate(objects) if not one):
                faults.refuse(
                    place, "format", f'{reason}; for a flat record, set input.instances.features: "."'
                )
        for place in faults:
            objects[place] = NOTHING
        if self._keeps and not (kept := self._keeps(tenants)).all():
            objects = [one if keep else NOTHING for one, keep in zip(objects, kept.tolist(), strict=True)]
        rows, reasons = from_json(objects)
        for place, reason in reasons.items():
            faults.refuse(place, "limit" if reason in FAULTS.values() else "format", reason)
        return only_dates(self._selection.of(rows), self._times)


def _names(names: list[Any], role: str, faults: Faults) -> list[Any]:
    """Tenants as text, or ids as text or numbers of 64 bits. Empty text is no name."""
    given = names if all(names) else list(filter(None, names))
    if given is names or len(given) + names.count(None) == len(names):  # none is 0 or empty
        with suppress(TypeError):
            if max(map(len, given), default=0) <= MAX_NAME:
                return names
        with suppress(TypeError):
            if max(map(abs, given)) < 2**63:
                return names if role == "id" else [name and str(name) for name in names]
    names = list(names)
    for place, name in enumerate(names):
        if isinstance(name, int) and role == "id" and abs(name) < 2**63:
            continue
        names[place] = None if name in MISSING else str(name)
        if len(names[place] or "") > MAX_NAME:
            faults.refuse(place, "limit", f"the {role} is longer than {MAX_NAME} characters")
            names[place] = None
    return names


def _require(names: list[Any], role: str, layout: Layout, section: str, faults: Faults) -> None:
    if not all(names):
        cause: Cause = "tenant" if role == "tenant" else "format"
        advice = f"input.{section}.{role}" + (" or fixed_tenant" if role == "tenant" else "")
        reason = f"the message has no {role} at {_spell(layout.paths(role))}; see {advice}"
        for place in (place for place, name in enumerate(names) if name is None):
            faults.refuse(place, cause, reason)


def _acted(stated: list[Any], when: Iterable[Any], faults: Faults) -> Array:
    if stated.count(None) == len(stated):
        return np.zeros(len(stated), bool)
    if when:
        return np.fromiter(map(_by_spelling(dict.fromkeys(when)).__contains__, stated), bool, len(stated))
    truths = {value: value not in MISSING and was_acted_on(value) for value in set(stated)}
    acted = list(map(truths.__getitem__, stated))
    for place in (place for place, said in enumerate(acted) if said is None) if None in acted else ():
        reason = f"`acted` is {str(stated[place])[:80]!r}, not true or false; list its values in acted_when"
        faults.refuse(place, "format", reason)
    return np.array(acted, bool)


def _drop_silent(stated: list[Any], labels: list[Any], acted: Array, layout: Layout, faults: Faults) -> None:
    """A label message that has neither a label nor a mark is at fault, unless it says "not known yet"."""
    reason = f"the message has no label at {_spell(layout.paths('label'))}; see input.late_labels.label"
    for place in np.flatnonzero(~acted).tolist():
        if labels[place] is None:
            if stated[place] is msgspec.UNSET or (stated[place] is None and layout == Layout()):
                faults.refuse(place, "label", reason)
            faults.skip(place)


def _by_spelling(meanings: dict[Any, Any]) -> dict[Any, Any]:
    """A configuration's 2 or "2" stands for both the number and the text, and so for true and false."""
    table: dict[Any, Any] = {}
    for value, meaning in meanings.items():
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        table[text] = meaning
        with suppress(msgspec.DecodeError):
            table[msgspec.json.decode(text, type=bool | int | float)] = meaning
    return table


def _spell(paths: list[Path]) -> str:
    return " or ".join(f"`{'.'.join(path)}`" for path in paths) or "any path"
