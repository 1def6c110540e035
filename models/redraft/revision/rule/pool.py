"""The pool of the kind `rule`. Python runs only when a tenant grows or revises its rule."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.pool import Pool, Revision, Steps, Verdicts
from redraft.revision.rule import step, storage
from redraft.revision.rule.expert import Expert
from redraft.revision.rule.formulas import Formulas
from redraft.revision.rule.wording import Wording, Writer
from redraft.rules import Rule
from redraft.rules.evaluate import Program


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    approve: Annotated[
        Literal["auto", "manual"],
        msgspec.Meta(description="With manual, a revision waits until someone approves it."),
    ] = "auto"
    explain: Annotated[
        bool, msgspec.Meta(description="Name the fields on which the model overruled the revised rule.")
    ] = False


class RulePool(Pool):
    def __init__(self, rule: Rule | None, options: Options) -> None:
        self._options = options
        self._expert = expert = Expert(rule)
        self._program = Program(expert.facts)
        self._formulas = Formulas(expert.formulas) if expert.formulas else None
        self._writer = Writer(expert)
        # Tenants share this buffer until their first label, for which it has no room.
        self._blank = storage.blank(expert.conditions, expert.room, len(expert.facts))

        self._buffers: list[storage.Buffer] = []
        self._wordings: list[Wording | None] = []  # of the rules in force, once they are needed
        self._free: list[int] = []
        self._addresses = np.zeros(0, np.int64)
        self._turn_of = np.zeros(0, np.int64)

    def add(self, saved: bytes | None = None) -> int:
        buffer = self._blank
        if saved is not None:
            buffer = storage.load(saved, self._expert.signature, buffer.room)
        if not self._free:
            size, more = len(self._buffers), len(self._buffers) + 1
            self._buffers += [self._blank] * more
            self._wordings += [None] * more
            self._addresses = np.append(self._addresses, [self._blank.address] * more)
            self._turn_of = np.full(size + more, step.END)
            self._free += reversed(range(size, size + more))
        slot = self._free.pop()
        self._place(slot, buffer)
        self._wordings[slot] = self._writer.first if saved is None else None
        return slot

    def save(self, slot: int) -> bytes:
        return self._buffers[slot].save(self._expert.signature)

    def drop(self, slot: int) -> None:
        self._place(slot, self._blank)
        self._wordings[slot] = None
        self._free.append(slot)

    def run(self, rows: Rows, steps: Steps) -> Verdicts:
        size = rows.size
        results = step.Results(
            prediction=np.empty(size, np.int64),
            probability=np.empty(size),
            revised=np.empty(size, np.bool_),
            revision=np.empty(size, np.int64),
            fired=np.zeros((size, (self._expert.room + 7) // 8), np.uint8),
            reasons=np.full((size, step.EXPLAINED * self._options.explain), -1, np.int16),
        )
        facts, work = self._program.holds(rows), np.empty(step.WORK.itemsize, np.uint8)
        rows = self._formulas.added_to(rows) if self._formulas else rows
        turns, following = np.empty(size, step.TURN), np.empty(size, np.int64)
        turns = turns[: step.line_up(steps.slot, self._turn_of, turns, following)]
        revisions, replaced = [], {}
        while len(turns):
            expert = self._expert.conditions
            step.advance(
                turns, following, self._addresses, rows, steps, facts, expert, results, work.ctypes.data
            )
            turns = turns[turns["status"] != step.FINISHED]
            for slot, _, status, row, *room in turns.tolist():
                if status == step.CRAMPED:
                    self._place(slot, self._buffers[slot].grown(*room))
                else:
                    replaced[slot, int(results.revision[row])] = self._wording(slot)
                    revisions.append(self._revision(slot, row, self._options.approve == "manual"))
        return Verdicts(
            *results[:4],
            terms=self._terms(steps.slot, results, replaced),
            overruled=self._reasons(steps.slot, results.reasons) if self._options.explain else None,
            revisions=sorted(revisions, key=lambda revision: revision.step),
        )

    def describe(self, slot: int) -> dict[str, Any]:
        buffer, wording = self._buffers[slot], self._wording(slot)
        tenant = buffer.tenant
        waits = tenant["drafted"] > tenant["revision"]
        return {
            "bytes": buffer.size(),
            "rule": wording.text,
            "revision": int(tenant["revision"]),
            "pending": int(tenant["drafted"]) if waits else None,
            "pending_rule": self._writer.word(buffer, buffer.draft()).text if waits else None,
            "distance": wording.distance,
            "drift": float(tenant["drift"]),
            "overflow": int(tenant["overflow"]),
            "remembered": int(tenant["records"]),
        }

    def approve(self, slot: int, revision: int) -> Revision:
        pending = self.describe(slot)["pending"]
        if pending is None:
            raise RedraftError("No revision is waiting for approval.")
        if revision != pending:
            raise RedraftError(f"Revision {revision} is not waiting for approval, but revision {pending} is.")
        return self._revision(slot, 0, pending=False)

    def _place(self, slot: int, buffer: storage.Buffer) -> None:
        self._buffers[slot], self._addresses[slot] = buffer, buffer.address

    def _wording(self, slot: int) -> Wording:
        wording = self._wordings[slot]
        if wording is None:
            buffer = self._buffers[slot]
            wording = self._wordings[slot] = self._writer.word(buffer, buffer.in_force())
        return wording

    def _revision(self, slot: int, row: int, pending: bool) -> Revision:
        """Report the draft, and unless it must wait, put it into force."""
        buffer, old = self._buffers[slot], self._wording(slot)
        new, tenant = self._writer.word(buffer, buffer.draft()), buffer.tenant
        if not pending:
            storage.enact(buffer.address)
            self._wordings[slot] = new
        return Revision(
            step=row,
            revision=int(tenant["drafted"]),
            rule=new.text,
            previous=old.text,
            changes=new.changes_from(old),
            fixes=int(tenant["fixes"]),
            causes=int(tenant["causes"]),
            evidence=int(tenant["evidence"]),
            pending=pending,
        )

    def _terms(
        self, slots: Array, results: step.Results, replaced: dict[tuple[int, int], Wording]
    ) -> Sequence[tuple[str, ...]]:
        terms: list[tuple[str, ...]] = [()] * len(slots)
        fired = np.flatnonzero(results.revised)
        bits = results.fired[fired].view(f"S{results.fired.shape[1]}").ravel().tolist()
        keys = zip(slots[fired].tolist(), results.revision[fired].tolist(), strict=True)
        for row, key, its_bits in zip(fired.tolist(), keys, bits, strict=True):
            terms[row] = (replaced[key] if key in replaced else self._wording(key[0]))[its_bits]
        return terms

    def _reasons(self, slots: Array, reasons: Array) -> Sequence[tuple[str, ...]]:
        names: list[tuple[str, ...]] = [()] * len(slots)
        for row in np.flatnonzero(reasons[:, 0] >= 0).tolist():
            buffer = self._buffers[slots[row]]
            names[row] = tuple(buffer.name(field) for field in reasons[row].tolist() if field >= 0)
        return names
