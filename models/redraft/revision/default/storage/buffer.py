"""A tenant's buffer: laying it out, growing it, and reading it from Python."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from redraft.compiled import Array, Struct, accessor, address_of, array_at, leaf
from redraft.revision.default.components import COMPONENTS, TENANT
from redraft.revision.default.search.expert import Expert
from redraft.revision.default.state.fields import MAX_LEVELS, rebuild_index
from redraft.revision.default.state.memory import MAX_EXEMPLARS
from redraft.revision.default.state.rule import Conditions
from redraft.revision.default.state.schema import EXTENT, Capacity, DType, TableSpec, columns_of, line_at

# Growing leaves the kernel for Python, so it takes steps at least this large.
FIRST_EXEMPLARS = FIRST_LEVELS = 32

# Every component's state, as a table of one row, and then their tables: the order of `tenant.extents`.
PARTS = {one.name: TableSpec(one.state, lambda _: 1) for one in COMPONENTS if one.state is not None}
PARTS |= {f"{one.name}.{name}": table for one in COMPONENTS for name, table in one.tables.items()}
_PART_COUNT = len(PARTS)


def default_row(dtype: DType) -> bytes:
    row = bytearray(dtype.itemsize)
    for _, kind, at in columns_of(dtype):
        if kind.base.metadata:
            np.ndarray((), kind, row, at)[...] = kind.base.metadata["default"]
    return bytes(row)


_DEFAULTS = {name: row for name, table in PARTS.items() if any(row := default_row(table.row))}
_STATE_OFFSETS = {name: field[1] for name, field in (TENANT.fields or {}).items()}


class BufferLayout(NamedTuple):
    size: int
    header: bytes  # the capacity and the extents, with which a TENANT starts
    spans: dict[str, slice]  # the bytes of each part


@lru_cache(1024)  # tenants of one pool have much the same fields, but any number of exemplars
def layout_for(capacity: Capacity) -> BufferLayout:
    size, header, spans = TENANT.itemsize, list(capacity), {}
    for name, table in PARTS.items():
        at = _STATE_OFFSETS.get(name, size)
        lines, width = table.lines(capacity), table.length(capacity) * table.row.itemsize
        header += at, lines, width
        spans[name] = slice(at, at + lines * width)
        if at == size:
            size += (lines * width + 7) & -8
    return BufferLayout(size, np.array(header, np.int32).tobytes(), spans)


class Buffer:
    """The memory of one tenant, with everything at its default."""

    __slots__ = ("address", "bytes", "capacity")

    def __init__(self, capacity: Capacity) -> None:
        size, header, spans = layout_for(capacity)
        self.capacity, self.bytes = capacity, np.zeros(size, np.uint8)
        self.address: int = self.bytes.ctypes.data
        data = self.bytes.data
        data[: len(header)] = header
        for name, row in _DEFAULTS.items():
            data[spans[name]] = row * ((spans[name].stop - spans[name].start) // len(row))

    def part(self, name: str) -> Array:
        return np.frombuffer(self.bytes.data[layout_for(self.capacity).spans[name]], PARTS[name].row)

    def state(self, component: str) -> Any:
        return np.ndarray((), PARTS[component].row, self.bytes, _STATE_OFFSETS[component])

    def draft(self) -> Conditions:
        return self.part("rule.draft")[: self.state("rule")["draft_size"]]

    def proposed(self) -> Conditions:
        return self.part("rule.proposed")[: self.state("rule")["proposed_size"]]

    def in_force(self) -> Conditions:
        return self.part("rule.in_force")[: self.state("rule")["in_force_size"]]

    def skip_trial(self) -> None:
        """Make the draft the newest revision, as it stands."""
        self.state("rule")["proposed_size"] = len(self.draft())
        self.proposed()[:] = self.draft()

    def enact(self) -> None:
        """Put the newest revision into force."""
        rule = self.state("rule")
        rule["in_force_size"], rule["revision"] = rule["proposed_size"], rule["drafted"]
        self.in_force()[:], rule["defers"] = self.proposed(), rule["proposed_defers"]

    def name(self, field: int) -> str:
        entry = self.part("vocabulary.fields")[field]
        return bytes(entry["name"][: entry["length"]]).decode(errors="replace")

    def category(self, field: int, code: int) -> str:
        levels = self.part("vocabulary.levels")
        entry = levels[((levels["field"] == field) & (levels["code"] == code)).argmax()]
        return bytes(entry["text"][: entry["length"]]).decode(errors="replace")

    def in_use(self) -> Capacity:
        return Capacity(*counts_at(self.address), *self.capacity[3:])

    def resized(self, capacity: Capacity) -> "Buffer":
        target = Buffer(capacity)
        _copy(self.address, target.address)
        return target

    def grown(self, fields: int, levels: int, exemplars: int) -> "Buffer":
        """A copy with at least this capacity, and some to spare where more is likely to be needed."""
        has = self.capacity
        if levels > has.levels:
            levels = min(levels + max(levels // 2, FIRST_LEVELS), MAX_LEVELS + 1)
        if exemplars > has.exemplars:
            exemplars = min(max(FIRST_EXEMPLARS, 1 << (exemplars - 1).bit_length()), MAX_EXEMPLARS)
        return self.resized(Capacity(*map(max, (fields, levels, exemplars, 0, 0, 0), has)))


def blank(expert: Expert) -> Buffer:
    """A tenant that has learned nothing, and has no capacity to."""
    buffer = Buffer(Capacity(0, 0, 0, expert.capacity, len(expert.atoms)))
    buffer.state("rule")["draft_size"] = len(expert.conditions)
    buffer.draft()[:] = expert.conditions
    buffer.skip_trial()
    buffer.enact()
    return buffer


@accessor
def extents_of(tenant: Struct) -> Array:
    return array_at(address_of(tenant.extents), (_PART_COUNT,), EXTENT)


@leaf
def counts_at(address: int) -> tuple[int, int, int]:
    tenant = array_at(address, (1,), TENANT)[0]
    return tenant.vocabulary.fields, tenant.vocabulary.levels, tenant.memory.size


@leaf
def _copy(source_address: int, target_address: int) -> None:
    source, target = array_at(source_address, (1,), TENANT)[0], array_at(target_address, (1,), TENANT)[0]
    for part in range(_PART_COUNT):
        before, after = extents_of(source)[part], extents_of(target)[part]
        width = min(before.width, after.width)
        for line in range(min(before.lines, after.lines)):
            old = array_at(line_at(source, before, line), (width,), np.uint8)
            new = array_at(line_at(target, after, line), (width,), np.uint8)
            for at in range(width):
                new[at] = old[at]
    rebuild_index(target)
