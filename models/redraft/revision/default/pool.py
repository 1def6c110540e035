"""The pool of the kind `rule`. Python runs only when a tenant grows, revises its rule or is due a check."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from redraft.advice import no_advice
from redraft.compiled import Array
from redraft.cores import in_parts
from redraft.errors import RedraftError
from redraft.features.rows import Rows, hash_texts
from redraft.pool import Pool, Revision, Steps, Verdicts
from redraft.revision.default import approval, step, unused
from redraft.revision.default.derived.deriver import Deriver
from redraft.revision.default.derived.tenant import FORMAT, Tenant
from redraft.revision.default.encoding.formulas import Formulas
from redraft.revision.default.search.expert import Expert
from redraft.revision.default.search.wording import RuleWriter, Wording
from redraft.revision.default.storage.buffer import Buffer, blank, layout_for
from redraft.revision.default.storage.saved import ModelStore
from redraft.rules import Rule
from redraft.rules.evaluate import Program
from redraft.rules.several import Addressed, holds_each
from redraft.rules.spelling import DERIVED
from redraft.slots import Slots
from redraft.storage import Copied


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    approve: Annotated[
        Literal["auto", "manual"],
        msgspec.Meta(description="With manual, a revision waits until someone approves it."),
    ] = "auto"
    explain: Annotated[
        bool, msgspec.Meta(description="Name the fields on which the model overruled the revised rule.")
    ] = False


EXPLAINED = 3  # fields, as the option's documentation promises
WORTH_THREADS = 1000  # rows. Handing a part to a thread costs as much as some twenty of them.


class _Scratch(threading.local):
    def __init__(self) -> None:
        self._bytes = np.empty(step.SCRATCH.itemsize, np.uint8)
        self.address: int = self._bytes.ctypes.data


_scratch = _Scratch()


@dataclass(slots=True)
class _Model:
    pool: "RulePool"  # which has its expert's rule
    buffer: Buffer
    wording: Wording | None  # of the rule in force, once it is needed
    proposal: Wording | None = None  # likewise of a revision that waits


class _Shared:
    """What the pools of a family have in common."""

    def __init__(self) -> None:
        self.models: Slots[_Model] = Slots(step.SLOT)
        self.deriver = Deriver()
        self.pools = self.terms = self.atoms = 0  # and the most that any of them has of these


class RulePool(Pool):
    """Pools of one `family` differ only in the rule. If they share slots, each can `run` them all."""

    runs_together = True

    def __init__(self, rule: Rule | None, options: Options) -> None:
        self._options = options
        self._expert = expert = Expert(rule)
        self._program = Program(expert.atoms)
        self._formulas = Formulas(expert.formulas) if expert.formulas else None
        self._writer, self._store = RuleWriter(expert), ModelStore(expert)
        self._blank = blank(expert)  # tenants share it until their first label, for which it has no capacity
        self._atoms = Addressed(self._program)
        self.family: Hashable = id(self) if self._program.patterns else (options, *expert.formulas)
        self._use(_Shared())

    def share_slots(self, other: "RulePool") -> None:
        """Before this pool has any model."""
        if other is not self:
            self._use(other._shared)

    def _use(self, shared: _Shared) -> None:
        self._shared, self._models, self._deriver = shared, shared.models, shared.deriver
        shared.pools += 1
        shared.terms = max(shared.terms, self._expert.capacity + len(self._expert.terms))
        shared.atoms = max(shared.atoms, len(self._expert.atoms))

    def add(self, saved: bytes | None = None) -> int:
        return self._add(saved)[0]

    def _add(self, saved: bytes | None) -> tuple[int, bytes]:
        """The slot, and what was saved of the model's own trees."""
        buffer, derived, trees = (self._blank, b"", b"") if saved is None else self._store.open(saved)
        tenant = Tenant(FORMAT.load(derived)) if derived else None
        slot = self._models.add(_Model(self, buffer, self._writer.first if saved is None else None))
        expert = self._expert.conditions
        self._models.table[slot] = buffer.address, 0, expert.ctypes.data, len(expert), self._atoms.address, 0
        if tenant:
            self._deriver.add(slot, tenant)
        return slot, trees

    def save(self, slot: int) -> bytes:
        return self.copy(slot).dump()

    def copy(self, slot: int) -> Copied:
        """The quick half of `save`."""
        return self._store.copy(self._models[slot].buffer, self._deriver.save(slot))

    def drop(self, slot: int) -> None:
        self._models.drop(slot)
        self._deriver.drop(slot)

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        size = rows.size
        results = step.StepOutputs(
            prediction=np.empty(size, np.int64),
            probability=np.empty(size),
            revised=np.empty(size, np.bool_),
            revision=np.empty(size, np.int64),
            fired=np.zeros((size, (self._shared.terms + 7) // 8), np.uint8),
            reasons=np.full((size, EXPLAINED * self._options.explain), -1, np.int16),
        )
        if steps.corrects is None:
            steps = steps._replace(corrects=np.zeros(size, np.bool_))
        if steps.advice is None:
            steps = steps._replace(advice=no_advice(size))
        if steps.late is None:
            steps = steps._replace(late=np.zeros(size, np.bool_))
        unnamed = np.empty(0, np.uint64) if steps.unnamed is None else steps.unnamed
        extended = self._formulas.added_to(rows) if self._formulas else rows
        if self._shared.pools > 1:
            atoms = holds_each(self._models.table["atoms"].take(steps.slot), rows, self._shared.atoms)
        else:
            atoms = self._program.holds(rows)
        overruled: list[tuple[str, ...]] = [()] * (size * self._options.explain)
        revisions, replaced = [], {}
        for part in self._deriver.rounds(extended, steps, unnamed):
            batch = step.StepInputs(part.rows, steps._replace(unnamed=part.unnamed), atoms)
            for slot, row in self._advance(batch, part.places, results):
                replaced[slot, int(results.revision[row])] = self._wording(slot)
                pool = self._models[slot].pool
                revisions.append(pool._revision(slot, row, self._options.approve == "manual"))
            if self._options.explain:
                self._name_reasons(steps.slot, results.reasons, overruled)
            for slot, hints in part.checks:
                self._place(slot, self._deriver.check(slot, self._models[slot].buffer, hints))
        return Verdicts(
            *results[:4],
            terms=self._terms(steps.slot, results, replaced),
            overruled=overruled if self._options.explain else None,
            revisions=sorted(revisions, key=lambda revision: revision.step),
            fired=results.fired,
        )

    def _advance(
        self, batch: step.StepInputs, places: Array | None, results: step.StepOutputs
    ) -> Iterator[tuple[int, int]]:
        """Take the steps at these places, or all. Yields the slot and the row of each that revises a rule."""
        owners = batch.steps.slot if places is None else batch.steps.slot[places]
        slots = self._models.table
        cursors, next_row = np.empty(len(owners), step.CURSOR), np.empty(len(owners), np.int64)
        cursors = cursors[: step.group_rows(owners, slots, cursors, next_row)]
        if places is not None:
            chained, next_row = next_row, np.empty(batch.rows.size, np.int64)
            next_row[places] = np.where(chained == step.END, step.END, places[chained])
            cursors["row"] = places[cursors["row"]]

        def advance(some: Array) -> None:
            step.advance(some, next_row, slots, batch, results, _scratch.address)

        while len(cursors):
            if len(owners) < WORTH_THREADS:
                advance(cursors)
            else:
                in_parts(advance, cursors)
            cursors = cursors[cursors["status"] != step.FINISHED]
            for slot, _, status, row, *needed in cursors.tolist():
                if status == step.NEEDS_CAPACITY:
                    self._place(slot, self._models[slot].buffer.grown(*needed))
                else:
                    yield slot, row

    def describe(self, slot: int) -> dict[str, Any]:
        buffer, wording = self._models[slot].buffer, self._wording(slot)
        rule, used = buffer.state("rule"), buffer.in_use()
        waits, (defers, pending_defers) = approval.waits(buffer), approval.defers(buffer)
        return {
            "bytes": layout_for(used).size + self._deriver.bytes_of(slot),
            "rule": wording.text,
            "revision": int(rule["revision"]),
            "pending": int(rule["drafted"]) if waits else None,
            "pending_rule": self._proposal(slot).text if waits else None,
            "distance": wording.distance,
            "drift": float(buffer.state("drift")["reported"]),
            "overflow": int(buffer.state("vocabulary")["overflow"]),
            "remembered": used.exemplars,
            "defers": defers,
            "pending_defers": pending_defers if waits else None,
        }

    def bytes_of(self, slot: int) -> int:
        buffer = self._models[slot].buffer
        return 0 if buffer is self._blank else buffer.bytes.nbytes + self._deriver.bytes_of(slot)

    def parts(self, slot: int) -> dict[int, str]:
        buffer, wording = self._models[slot].buffer, self._wording(slot)
        if wording.phrases.keys() != set(buffer.in_force()["term"].tolist()):
            wording = self._writer.word(buffer, buffer.in_force(), with_covered=True)
        return wording.parts

    def unused(self, slot: int, names: list[str]) -> dict[str, str]:
        """Those of these fields that a model has met, each with the reason why it is not used, if any."""
        buffer, sources = self._models[slot].buffer, self._deriver.sources(slot)
        return dict(unused.reasons(buffer, sources, names, hash_texts(names)))

    def withdraw(self, slot: int) -> None:
        model = self._models[slot]
        approval.withdraw(model.buffer, self._expert.conditions)
        model.wording = self._writer.first

    def last_number(self, slot: int) -> int:
        return approval.last_number(self._models[slot].buffer)

    def number_after(self, slot: int, number: int) -> None:
        buffer = self._models[slot].buffer
        if buffer is self._blank:
            self._place(slot, buffer := buffer.resized(buffer.capacity))
        approval.number_after(buffer, number)

    def approve(self, slot: int, revision: int) -> Revision:
        self._check_pending(slot, revision)
        return self._revision(slot, 0, pending=False)

    def reject(self, slot: int, revision: int) -> None:
        self._check_pending(slot, revision)
        old = self._models[slot].buffer
        has_edits = self._writer.word(old, old.proposed()).text != self._wording(slot).text
        self._place(slot, approval.rejected(old, revision, has_edits))
        self._models[slot].proposal = None

    def _check_pending(self, slot: int, revision: int) -> None:
        pending = self.describe(slot)["pending"]
        if pending is None:
            raise RedraftError("No revision is waiting for approval.")
        if revision != pending:
            raise RedraftError(f"Revision {revision} is not waiting for approval, but revision {pending} is.")

    def _place(self, slot: int, buffer: Buffer) -> None:
        self._models[slot].buffer, self._models.table["address"][slot] = buffer, buffer.address

    def _wording(self, slot: int) -> Wording:
        model = self._models[slot]
        if model.wording is None:
            model.wording = model.pool._writer.word(model.buffer, model.buffer.in_force())
        return model.wording

    def _proposal(self, slot: int) -> Wording:
        model = self._models[slot]
        if model.proposal is None:
            model.proposal = self._writer.word(model.buffer, model.buffer.proposed())
        return model.proposal

    def _revision(self, slot: int, row: int, pending: bool) -> Revision:
        """Report the newest revision, and unless it must wait, put it into force."""
        buffer, old = self._models[slot].buffer, self._wording(slot)
        new, rule = self._writer.word(buffer, buffer.proposed()), buffer.state("rule")
        new_terms = self._new_terms(buffer, old, new)
        rule["drafted"] = max(rule["drafted"], buffer.state("rejections")["revision"] + 1)
        defers = approval.defers(buffer)
        self._models[slot].proposal = new if pending else None
        if not pending:
            buffer.enact()
            self._models[slot].wording = new
        return Revision(
            step=row,
            revision=int(rule["drafted"]),
            rule=new.text,
            previous=old.text,
            changes=new.changes_from(old),
            fixes=int(rule["fixes"]),
            causes=int(rule["causes"]),
            evidence=int(rule["evidence"]),
            pending=pending,
            new_terms=new_terms,
            defers=defers,
        )

    def _new_terms(self, buffer: Buffer, before: Wording, after: Wording) -> list[int]:
        """Of the newest revision. One that shares no field with the term that had its number is new too."""
        old, new = (set(rule[["term", "field"]].tolist()) for rule in (buffer.in_force(), buffer.proposed()))
        numbers = {term for term, _ in new} - {term for term, _ in old & new}
        numbers |= after.renumbered.keys() - before.renumbered.keys()
        known = (after.renumbered.get(term, term) for term in numbers)
        return sorted(term for term in known if term >= len(self._expert.terms))

    def _terms(
        self, slots: Array, results: step.StepOutputs, replaced: dict[tuple[int, int], Wording]
    ) -> Sequence[tuple[str, ...]]:
        """The texts of those that fired. In `results.fired`, it gives each replacement its own number."""
        terms: list[tuple[str, ...]] = [()] * len(slots)
        fired = np.flatnonzero(results.revised)
        bits = results.fired[fired].view(f"S{results.fired.shape[1]}").ravel().tolist()
        keys = zip(slots[fired].tolist(), results.revision[fired].tolist(), strict=True)
        for row, key, its_bits in zip(fired.tolist(), keys, bits, strict=True):
            wording = replaced[key] if key in replaced else self._wording(key[0])
            terms[row] = wording[its_bits]
            if wording.renumbered:
                _move_bits(results.fired[row].data, wording.renumbered)
        return terms

    def _name_reasons(self, slots: Array, reasons: Array, names: list[tuple[str, ...]]) -> None:
        """Move the `reasons` into `names`, before a check can give a field's number to another."""
        for row in np.flatnonzero(reasons[:, 0] >= 0).tolist():
            buffer, fields = self._models[slots[row]].buffer, reasons[row].tolist()
            is_time = buffer.part("vocabulary.fields")["is_time"]  # whose weight is only a second intercept
            shown = (field for field in fields if field >= 0 and not is_time[field])
            names[row] = tuple(buffer.name(field).removeprefix(DERIVED) for field in shown)
        reasons[:] = -1


def _move_bits(bits: memoryview, places: dict[int, int]) -> None:
    for old, new in places.items():
        if bits[old >> 3] >> (old & 7) & 1:
            bits[old >> 3] ^= 1 << (old & 7)
            bits[new >> 3] |= 1 << (new & 7)
