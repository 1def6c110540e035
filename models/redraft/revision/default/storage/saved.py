"""A saved model: each part's rows as they lie in memory, and a schema that names their columns.

Under today's schema, opening it is a copy. Under any other, parts and columns are matched by name: one that
the model lacks starts from its default, and one that is no longer known is left out.
"""

from functools import lru_cache, partial
from typing import Annotated

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.migrations.rule_model import from_memory_dump
from redraft.revision.default.search.expert import Expert
from redraft.revision.default.search.rejections import MAX_REJECTED
from redraft.revision.default.state.fields import MAX_FIELDS, MAX_LEVELS
from redraft.revision.default.state.memory import MAX_EXEMPLARS
from redraft.revision.default.state.rule import Condition
from redraft.revision.default.state.schema import Capacity, DType, columns_of
from redraft.revision.default.storage.buffer import PARTS, Buffer, layout_for
from redraft.revision.default.storage.validation import validate
from redraft.storage import Copied, Format

Offset = Annotated[int, msgspec.Meta(ge=0)]
# For each part, the bytes in a row, and each column's type and offset
Schema = dict[str, tuple[Annotated[int, msgspec.Meta(gt=0)], dict[str, tuple[str, Offset]]]]


class SavedRuleModel(msgspec.Struct, omit_defaults=True):
    schema: msgspec.Raw  # first, so that it compresses alike in every model, and a snapshot holds it once
    expert: bytes  # the signature of the starting rule
    fields: Annotated[int, msgspec.Meta(ge=0, le=MAX_FIELDS)]
    levels: Annotated[int, msgspec.Meta(ge=0, le=MAX_LEVELS)]
    exemplars: Annotated[int, msgspec.Meta(ge=0, le=MAX_EXEMPLARS)]
    parts: dict[str, memoryview]
    trees: bytes = b""  # of a large tenant, as `redraft.sharing.own_trees` stores them
    rejected: Annotated[int, msgspec.Meta(ge=0, le=MAX_REJECTED)] = 0
    derived: bytes = b""  # as the `Deriver` stores it


def _columns(row: DType) -> dict[str, tuple[str, int]]:
    return {name: ("x".join([t.base.str, *map(str, t.shape)]), at) for name, t, at in columns_of(row)}


_SCHEMA: Schema = {name: (t.row.itemsize, _columns(t.row)) for name, t in PARTS.items() if t.stored}
_ENCODED_SCHEMA = msgspec.Raw(msgspec.msgpack.encode(_SCHEMA))


class ModelStore:
    """Saves and opens the tenants of one starting rule."""

    def __init__(self, expert: Expert) -> None:
        self._expert = expert
        conditions = map(Condition._make, expert.conditions.tolist())
        atoms = {one.source: (one.key, one.op, one.value) for one in conditions}
        migration = partial(from_memory_dump, expert.signature, atoms, len(expert.conditions))
        self._format: Format[SavedRuleModel] = Format("saved model", SavedRuleModel, migrations=[migration])

    def copy(self, buffer: Buffer, derived: bytes = b"", trees: bytes = b"") -> Copied:
        used = buffer.in_use()
        data = (buffer if used == buffer.capacity else buffer.resized(used)).bytes.data
        spans = layout_for(used).spans
        parts = {name: data[spans[name]] for name in _SCHEMA}
        return self._format.copied(
            SavedRuleModel(
                _ENCODED_SCHEMA, self._expert.signature, *used[:3], parts, trees, used.rejected, derived
            )
        )

    def open(self, data: bytes) -> tuple[Buffer, bytes, bytes]:
        """The buffer, and what was saved of its derived fields and its trees."""
        saved, expert = self._format.load(data), self._expert
        if saved.expert != expert.signature:
            raise RedraftError("This model was saved with another starting rule. Open it with that rule.")
        counts = saved.fields, saved.levels, saved.exemplars
        buffer = Buffer(Capacity(*counts, expert.capacity, len(expert.atoms), saved.rejected))
        try:
            _fill(buffer, saved)
            if "rule.proposed" not in saved.parts:  # it dates from when every draft was a revision
                buffer.skip_trial()
            validate(buffer)
        except ValueError as error:
            raise self._format.damaged(str(error)) from None
        return buffer, saved.derived, saved.trees


def _fill(buffer: Buffer, saved: SavedRuleModel) -> None:
    data, spans = buffer.bytes.data, layout_for(buffer.capacity).spans
    for name, (stored_size, moves) in _resolve(bytes(saved.schema)).items():
        rows, target, size = saved.parts.get(name), data[spans[name]], _SCHEMA[name][0]
        if rows is None or len(rows) * size != len(target) * stored_size:
            raise ValueError(f"{name} has the wrong size")
        if moves is None:
            target[:] = rows
        elif rows:
            old = np.frombuffer(rows, np.uint8).reshape(-1, stored_size)
            np.frombuffer(target, np.uint8).reshape(-1, size)[:, moves[1]] = old[:, moves[0]]


@lru_cache(8)  # one for each version whose models are still about
def _resolve(encoded: bytes) -> dict[str, tuple[int, Array | None]]:
    """For each part, a stored row's size, and where its bytes lie then and now, unless nothing has moved."""
    stored, found = msgspec.msgpack.decode(encoded, type=Schema), {}
    for part in filter(stored.__contains__, _SCHEMA):
        (size, columns), moves = stored[part], []
        for name, dtype, at in columns_of(PARTS[part].row):
            if name in columns:
                kind, start = columns[name]
                if kind != _SCHEMA[part][1][name][0] or start + dtype.itemsize > size:
                    raise ValueError(f"{part}.{name} has the wrong type")
                moves += [(start + byte, at + byte) for byte in range(dtype.itemsize)]
        found[part] = size, None if stored[part] == _SCHEMA[part] else np.array(moves, int).reshape(-1, 2).T
    return found
