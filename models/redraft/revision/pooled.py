"""What the pools of RevWinn, RevWinnC and Rev-k-PDNF have in common: variables, slots, saving and reports."""

import logging
import sys
import zlib
from abc import abstractmethod
from bisect import bisect
from typing import Annotated, Any, ClassVar, NamedTuple, Never
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from redraft import rules
from redraft.compiled import Array, kernel
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pdnf.formulas import DNF
from redraft.pdnf.variables import Variables
from redraft.pool import Pool, Steps, Verdicts
from redraft.revision import winnow
from redraft.revision.inputs import BLANK, MODEL, Layout, is_bit
from redraft.rules import Rule
from redraft.rules.evaluate import Program
from redraft.rules.tree import Field, Flag

MAX_BYTES = 256 << 20  # of one model
FIELD_BYTES = 64 << 20  # up to which a tenant's first record may grow its model
SETTLED = 100  # labels in a row that a rule read off the weights must get right before it is shown

log = logging.getLogger(__name__)


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    variables: Annotated[
        tuple[str, ...] | None,
        msgspec.Meta(
            description="The conditions that the rule may come to use. By default: the rule's own, and the "
            "fields of a tenant's first labelled record that hold true, false, 0 or 1."
        ),
    ] = None


class Reading(NamedTuple):
    """The formula that the large weights spell. It is `exact` if the others can never change a verdict."""

    terms: list[frozenset[int]]
    distance: int
    bound: int
    exact: bool


class _Saved(msgspec.Struct, array_like=True):
    version: int
    owner: int  # a checksum of the kind and its starting point
    fields: tuple[str, ...] | None = None  # None until the first label
    overflow: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    agreed: Annotated[int, msgspec.Meta(ge=0, lt=2**62)] = 0
    weights: bytes = b""


_decode = msgspec.msgpack.Decoder(_Saved).decode


class WinnowPool(Pool):
    """A subclass lays out the weights for n variables, runs its kernel over them, and reads a formula off."""

    name: ClassVar[str]
    monotone: ClassVar[bool] = False

    def __init__(self, rule: Rule | None, options: Options) -> None:
        self.rule = rule
        self.open = options.variables is None  # a tenant's first record adds variables
        own = Variables.of(*filter(None, [rule]), monotone=self.monotone).conditions
        listed = own if options.variables is None else list(map(_condition, options.variables))
        known = Variables(listed, self.monotone)
        for condition in own:
            known.literal(condition)
        # The rule's conditions come first, with the rule's signs. Neither order nor sign affects a prediction.
        self.variables = Variables([*own, *listed], self.monotone)
        self.begin(None if rule is None else self.variables.terms(rule))

        shared = self.variables.conditions
        self._program = Program(shared if self.monotone else [*shared, *map(rules.negate, shared)])
        self._taken = {
            name for c in shared for name in rules.fields(c) if Flag(Field(name)) in self.variables
        }
        self._room = bisect(range(len(shared) + 1, 1 << 20), FIELD_BYTES // 4, key=self.size)
        self._owner = zlib.crc32(msgspec.json.encode([self.identity(), self.open, list(map(str, shared))]))
        self._layouts: WeakValueDictionary[tuple[tuple[str, ...], int], Layout] = WeakValueDictionary()
        self._table = np.zeros(1, MODEL)
        self._models: list[tuple[Layout, Array] | None] = []
        self._free: list[int] = []
        self._blanks = self._widest = 0
        self._warned = False
        self._blank = self._fresh(BLANK, self._layout((), 0))

    @abstractmethod
    def begin(self, terms: list[tuple[int, ...]] | None) -> None:
        """Take the starting formula, or say why it does not fit."""

    @abstractmethod
    def size(self, n: int) -> int:
        """How many weights a model has."""

    @abstractmethod
    def ones(self, n: int) -> list[int]:
        """The weights that start at 1."""

    @abstractmethod
    def step(self, table: Array, rows: Rows, holds: Array, steps: Steps, widest: int) -> Array:
        """Run the kernel, and return its predictions. No model has more than `widest` variables."""

    @abstractmethod
    def read(self, weights: Array, n: int) -> Reading: ...

    def learners(self, weights: Array, n: int) -> list[Array]:
        """The weights as matrices, with one Winnow in each row."""
        return [weights.reshape(1, -1)]

    def identity(self) -> list[Any]:
        return [self.name, self.ones(len(self.variables))]

    def __getstate__(self) -> Never:
        raise TypeError("A pool holds addresses, so it cannot be copied. Use `save` and `add`.")

    def add(self, saved: bytes | None = None) -> int:
        opened = None if saved is None else self._open(saved)
        if self._free:
            slot = self._free.pop()
        else:
            slot = len(self._models)
            self._models.append(None)
            if slot == len(self._table) - 1:
                self._table = np.concatenate([np.zeros_like(self._table), self._table])
                self._table[:slot] = self._table[slot + 1 : -1]
        if opened:
            self._models[slot] = self._place(slot, *opened)
        else:
            self._table[slot] = 0
            self._blanks += 1
        return slot

    def save(self, slot: int) -> bytes:
        saved = _Saved(1, self._owner)
        if model := self._models[slot]:
            layout, weights = model
            packed = zlib.compress(weights.astype("<i4", copy=False).data, 1)
            agreed = int(self._table["agreed"][slot])
            saved = _Saved(1, self._owner, tuple(layout.fields), layout.overflow, agreed, packed)
        return msgspec.msgpack.encode(saved)

    def drop(self, slot: int) -> None:
        self._blanks -= self._models[slot] is None
        self._models[slot], self._table[slot] = None, 0
        self._free.append(slot)

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        if self._blanks:
            slots, firsts = _admit(self._table, steps.slot, steps.learn)
            if len(firsts):
                self._start(rows.take(firsts), steps.slot[firsts].tolist())
            steps = steps._replace(slot=slots)
        holds = self._program.holds(rows)
        prediction = self.step(self._table, rows, holds, steps, self._widest)
        return Verdicts(prediction, np.full(len(prediction), np.nan))

    def describe(self, slot: int) -> dict[str, Any]:
        layout, weights = self._models[slot] or self._blank
        facts: dict[str, Any] = {"bytes": weights.nbytes, "variables": layout.n, "overflow": layout.overflow}
        reading = self.read(weights, layout.n)
        if reading.exact or not self._models[slot] or self._table["agreed"][slot] >= SETTLED:
            names = Variables(
                [*self.variables.conditions, *map(Flag, map(Field, layout.fields))], self.monotone
            )
            kept = self.rule is not None and not reading.distance
            text = str(self.rule) if kept else names.text(DNF(layout.n, reading.terms))
            facts |= {"rule": text, "distance": reading.distance, "bound": reading.bound}
        return facts

    def _start(self, firsts: Rows, slots: list[int]) -> None:
        """Give tenants their variables and weights, from the first record that each learns."""
        layouts: dict[bytes, Layout] = {}
        start, names = _bit_fields(firsts)
        symbols = firsts.symbols() if self.open else []
        for slot, begin, end in zip(slots, start.tolist(), start[1:].tolist(), strict=False):
            key = names[begin:end].tobytes() if self.open else b""
            if key not in layouts:
                found = {symbols[name] for name in np.frombuffer(key, np.int32).tolist()}
                fields = sorted(found - self._taken)
                layouts[key] = self._layout(tuple(fields[: self._room]), max(len(fields) - self._room, 0))
            self._models[slot] = self._fresh(slot, layouts[key])
        self._blanks -= len(slots)

    def _layout(self, fields: tuple[str, ...], overflow: int) -> Layout:
        if overflow and not self._warned:
            self._warned = True
            log.warning(
                "%s has room for %d of a record's %d true/false fields, and takes the first by name. "
                "List the ones that matter in `variables`, or lower k.",
                *(self.name, len(fields), len(fields) + overflow),
            )
        if (layout := self._layouts.get((fields, overflow))) is None:
            fields = tuple(map(sys.intern, fields))
            layout = self._layouts[fields, overflow] = Layout(len(self.variables), fields, overflow)
            self._widest = max(self._widest, layout.n)
        return layout

    def _fresh(self, slot: int, layout: Layout) -> tuple[Layout, Array]:
        weights = np.zeros(self.size(layout.n), np.int32)  # a large one takes memory only where it is written
        weights.put(self.ones(layout.n), winnow.ONE)
        return self._place(slot, layout, weights, SETTLED)

    def _place(self, slot: int, layout: Layout, weights: Array, agreed: int) -> tuple[Layout, Array]:
        self._table[slot] = weights.ctypes.data, len(weights), *layout.columns, agreed
        return layout, weights

    def _open(self, data: bytes) -> tuple[Layout, Array, int] | None:
        try:
            saved = _decode(data)
            if (saved.version, saved.owner) != (1, self._owner):
                raise ValueError("it was saved with another version, kind, rule or options")
            if saved.fields is None:
                return None
            if len(saved.fields) > self._room * self.open or len({*saved.fields} - self._taken) < len(
                saved.fields
            ):
                raise ValueError("its variables are damaged")
            layout = self._layout(saved.fields, saved.overflow)
            stream = zlib.decompressobj()
            size = self.size(layout.n)
            weights = np.frombuffer(stream.decompress(saved.weights, 4 * size + 1), "<i4").astype(np.int32)
            if (
                len(weights) != size
                or not stream.eof
                or not all(map(winnow.valid, self.learners(weights, layout.n)))
            ):
                raise ValueError("its weights are damaged")
        except (ValueError, zlib.error) as error:
            raise RedraftError(f"Cannot open this {self.name} model: {error}.") from error
        return layout, weights, saved.agreed


def _condition(text: str) -> Rule:
    """A listed variable, spelt as it would be within a rule."""
    match rules.terms(rule := rules.parse(text)):
        case [(condition,)]:
            return condition
    return rule


@kernel
def _admit(table: Array, slots: Array, learn: Array) -> tuple[Array, Array]:
    """The slots, with BLANK for the steps before a tenant's first label, and the steps of those first labels."""
    slots, firsts, count = slots.copy(), np.empty(len(slots), np.int64), 0
    for row in range(len(slots)):
        model = table[slots[row]]
        if model["places"] == 0 and learn[row]:
            model["places"], firsts[count] = 1, row
            count += 1
        elif model["places"] == 0:
            slots[row] = BLANK
    return slots, firsts[:count]


@kernel
def _bit_fields(rows: Rows) -> tuple[Array, Array]:
    """Record i holds true, false, 0 or 1 in the fields `names[start[i]:start[i + 1]]`."""
    start, names = np.zeros(len(rows.start), np.int64), np.empty(len(rows.cells), np.int32)
    count = 0
    for row in range(len(start) - 1):
        for at in range(rows.start[row], rows.start[row + 1]):
            names[count] = rows.cells[at]["name"]
            count += is_bit(rows.cells[at])
        start[row + 1] = count
    return start, names
