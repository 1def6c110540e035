"""What the pools of RevWinn, RevWinnC and Rev-k-PDNF have in common: variables, slots, saving and reports."""

import logging
import sys
from abc import abstractmethod
from bisect import bisect
from typing import Annotated, Any, ClassVar, NamedTuple, Never
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pdnf.formulas import DNF
from redraft.pdnf.variables import Variables
from redraft.pool import NO_CLASS, Pool, Steps, Verdicts
from redraft.revision import winnow
from redraft.revision.inputs import BLANK, MODEL, FieldIndex, Kernels, Sizes, bit_fields, find_first_labels
from redraft.revision.saved import WINNOW, Learned, Origin, SavedWinnow
from redraft.rules import Rule, negate, parse, terms
from redraft.rules import fields as fields_of
from redraft.rules.evaluate import Program
from redraft.rules.tree import And, Field, Flag, Or
from redraft.slots import Slots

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


class LearnedRule(NamedTuple):
    """The formula that the large weights spell, and how far it is from the start."""

    terms: list[frozenset[int]]
    distance: int
    bound: int


class WinnowPool(Pool):
    """A subclass lays out the weights for n variables, runs its kernel over them, and reads a formula off."""

    runs_together = True
    name: ClassVar[str]
    monotone: ClassVar[bool] = False
    k = 0  # of a projective formula

    def __init__(self, rule: Rule | None, options: Options) -> None:
        self.rule = rule
        self.open = options.variables is None  # a tenant's first record adds variables
        own = Variables.of(*filter(None, [rule]), monotone=self.monotone).conditions
        listed = own if options.variables is None else list(map(_condition, options.variables))
        known = Variables(listed, self.monotone)
        for condition in own:
            if not isinstance(condition, And | Or):  # a bracket kept whole, which no author could foresee
                known.literal(condition)
        # The rule's conditions come first, with the rule's signs. That changes no complete record's verdict.
        self.variables = Variables([*own, *listed], self.monotone)
        self.begin(None if rule is None else self.variables.terms(rule))

        shared = self.variables.conditions
        self._program = Program(shared if self.monotone else [*shared, *map(negate, shared)])
        self._taken = {name for c in shared for name in fields_of(c) if Flag(Field(name)) in self.variables}
        self._room = bisect(range(len(shared) + 1, 1 << 20), FIELD_BYTES // 4, key=self.size)
        start = sorted(self.ones(len(shared)))
        self._origin = Origin(self.name, self.k, start, self.open, list(map(str, shared)))
        self._indexes: WeakValueDictionary[tuple[tuple[str, ...], int], FieldIndex] = WeakValueDictionary()
        self._models = Slots[tuple[FieldIndex, Array] | None](MODEL)
        self._run, self._run_one = self.kernels()
        self._code = tuple(self._program.code)  # Numba takes a plain tuple faster
        self._blanks = self._widest = 0
        self._warned = False
        self._blank = self._fresh(BLANK, self._index((), 0))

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
    def kernels(self) -> Kernels: ...

    @abstractmethod
    def read(self, weights: Array, n: int) -> LearnedRule: ...

    def sizes(self, widest: int) -> Sizes:
        """The kernels' last argument, if no model has more than `widest` variables."""
        return (widest,)

    def exact(self, weights: Array) -> bool:
        """Whether the model is known to equal what `read` finds, on every record."""
        return False

    def learners(self, weights: Array, n: int) -> list[Array]:
        """The weights as matrices, with one Winnow in each row."""
        return [weights.reshape(1, -1)]

    def __getstate__(self) -> Never:
        raise TypeError("A pool holds addresses, so it cannot be copied. Use `save` and `add`.")

    def add(self, saved: bytes | None = None) -> int:
        opened = None if saved is None else self._open(saved)
        slot = self._models.add(None)
        if opened:
            self._models[slot] = self._place(slot, *opened)
        else:
            self._blanks += 1
        return slot

    def save(self, slot: int) -> bytes:
        learned = None
        if model := self._models[slot]:
            index, weights = model
            learned = Learned(index.fields, index.overflow, self._models.table["agreed"][slot], weights)
        return WINNOW.dump(SavedWinnow(self._origin, learned))

    def drop(self, slot: int) -> None:
        self._blanks -= self._models[slot] is None
        self._models.drop(slot)

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        slots = steps.slot
        if self._blanks:
            slots, firsts = find_first_labels(self._models.table, slots, steps.learn)
            if len(firsts):
                self._start(rows.take(firsts), slots[firsts].tolist())
        holds = self._program.holds(rows)
        prediction = self._run(rows, holds, slots, steps.label, steps.learn, self._models.table, self._sizes)
        return Verdicts(prediction, np.full(len(prediction), np.nan))

    def run_one(self, slot: int, packed: bytes, label: int) -> int:
        """A shortcut for a packed list of one record. NO_CLASS means that nothing was done: use `run`."""
        if self._models[slot] is None or self._program.patterns:
            return NO_CLASS
        return self._run_one(packed, label, slot, self._code, self._models.table, self._sizes)

    def bytes_of(self, slot: int) -> int:
        return model[1].nbytes if (model := self._models[slot]) else 0

    def describe(self, slot: int) -> dict[str, Any]:
        index, weights = self._models[slot] or self._blank
        facts: dict[str, Any] = {"bytes": weights.nbytes, "variables": index.n, "overflow": index.overflow}
        if not self._models[slot] or self._models.table["agreed"][slot] >= SETTLED or self.exact(weights):
            reading = self.read(weights, index.n)
            names = Variables(
                [*self.variables.conditions, *map(Flag, map(Field, index.fields))], self.monotone
            )
            kept = self.rule is not None and not reading.distance
            text = str(self.rule) if kept else names.text(DNF(index.n, reading.terms))
            facts |= {"rule": text, "distance": reading.distance, "bound": reading.bound}
        return facts

    def _start(self, firsts: Rows, slots: list[int]) -> None:
        """Give tenants their variables and weights, from the first record that each learns."""
        indexes: dict[bytes, FieldIndex] = {}
        start, names = bit_fields(firsts)
        symbols = firsts.symbols() if self.open else []
        for slot, begin, end in zip(slots, start.tolist(), start[1:].tolist(), strict=False):
            key = names[begin:end].tobytes() if self.open else b""
            if key not in indexes:
                found = {symbols[name] for name in np.frombuffer(key, np.int32).tolist()}
                fields = sorted(found - self._taken)
                indexes[key] = self._index(tuple(fields[: self._room]), max(len(fields) - self._room, 0))
                self._warn(indexes[key])
            self._models[slot] = self._fresh(slot, indexes[key])
        self._blanks -= len(slots)

    def _warn(self, index: FieldIndex) -> None:
        """No record may stop a pool, so one that brings too many variables, or too few, is only reported."""
        if self._warned or (self.size(index.n) and not index.overflow):
            return
        self._warned = True
        if index.overflow:
            problem = f"has no room for {index.overflow} of a record's true/false fields. Lower k, or list"
        else:
            problem = "found too few true/false fields in a first record to learn anything. List"
        log.warning("%s %s the conditions that matter in `variables`.", self.name, problem)

    def _index(self, fields: tuple[str, ...], overflow: int) -> FieldIndex:
        if (index := self._indexes.get((fields, overflow))) is None:
            fields = tuple(map(sys.intern, fields))
            index = self._indexes[fields, overflow] = FieldIndex(len(self.variables), fields, overflow)
            self._widest = max(self._widest, index.n)
            self._sizes = self.sizes(self._widest)
        return index

    def _fresh(self, slot: int, index: FieldIndex) -> tuple[FieldIndex, Array]:
        weights = np.zeros(self.size(index.n), np.int32)  # a large one takes memory only where it is written
        weights.put(self.ones(index.n), winnow.ONE)
        return self._place(slot, index, weights, SETTLED)

    def _place(self, slot: int, index: FieldIndex, weights: Array, agreed: int) -> tuple[FieldIndex, Array]:
        self._models.table[slot] = weights.ctypes.data, len(weights), *index.columns, agreed
        return index, weights

    def _open(self, data: bytes) -> tuple[FieldIndex, Array, int] | None:
        saved = WINNOW.load(data)
        if saved.origin and not saved.origin.means(self._origin):
            raise RedraftError(
                f"This model was saved with another kind, rule or options than this {self.name}."
            )
        if (learned := saved.learned) is None:
            return None
        if len(learned.fields) > min(self._room * self.open, len(set(learned.fields) - self._taken)):
            raise WINNOW.damaged("its variables do not fit the rule")
        index, weights = self._index(learned.fields, learned.overflow), learned.weights
        if weights.dtype != np.int32 or weights.shape != (self.size(index.n),):
            raise WINNOW.damaged("its weights do not fit its variables")
        if not all(map(winnow.valid, self.learners(weights, index.n))):
            raise WINNOW.damaged("a weight is out of range")
        return index, weights, learned.agreed


def _condition(text: str) -> Rule:
    """A listed variable, spelt as it would be within a rule."""
    match terms(rule := parse(text)):
        case [(condition,)]:
            return condition
    return rule
