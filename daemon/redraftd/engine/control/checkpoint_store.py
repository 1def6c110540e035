"""Each tenant's checkpoints, within a budget of memory, and the end of its history."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from redraft.storage import Copied, Format
from redraftd.config import Config
from redraftd.config.labels import milliseconds
from redraftd.engine.control import tenant_snapshot
from redraftd.engine.control.checkpoints import Checkpoint, least_useful, weight
from redraftd.engine.control.tenant_snapshot import TenantSnapshot
from redraftd.engine.move import Move
from redraftd.engine.tenants.models import TenantModels
from redraftd.engine.tenants.table import grown

HISTORY = 50  # entries; the rules topic has them all
HISTORY_BYTES = 32 * 1024  # but the last entry is always kept
TENANTS_PER_PART = 64
SMALL_BYTES = 2048  # a snapshot up to this size is stored with its neighbours
TICK_BYTES = 2 * 2**20  # of models saved in one tick, so that a round never stalls a worker
LEAST_BYTES, LOOK_BYTES = 2048, 64  # what a small model counts for, and one that has not changed
STALE = -1


class TenantHistory(msgspec.Struct, gc=False):
    checkpoints: list[Checkpoint] = []
    taken: int = 0
    saved: int = 0  # the last that a snapshot has seen
    learned: int = 0  # as of the last checkpoint, or STALE if the model has changed in another way
    entries: bytes = b""  # the last of the rules topic, stored as ENTRIES to take little memory


class HistoryPart(msgspec.Struct, tag="checkpoints"):
    tenants: dict[int, TenantHistory]


class SnapshotPart(msgspec.Struct, tag="checkpoint"):
    snapshot: bytes


PART = Format[HistoryPart | SnapshotPart]("stored state", HistoryPart | SnapshotPart, 2)
ENTRIES = Format[list[bytes]]("stored state", list[bytes])
_NO_HISTORY = TenantHistory()


class CheckpointStore:
    def __init__(self, models: TenantModels, config: Config, tasks: int) -> None:
        self._models, self._tenants = models, models.tenants
        settings = config.checkpoints
        total = config.limits.budget.checkpoint_bytes if settings.bytes is None else settings.bytes
        self._most, self._budget = settings.most, total // tasks  # one worker may come to run every task
        self._every, self._keep = milliseconds(settings.every), milliseconds(settings.keep)
        self._histories: dict[int, TenantHistory] = {}
        self._weights = np.zeros(0, np.int64)
        self._loose = np.zeros(0, np.int64)  # without the checkpoints that undo a command
        self.bytes = 0
        self._unsaved: set[int] = set()  # parts
        self._unsaved_bytes = 0
        self._snapshots: dict[str, bytes] = {}  # while loading
        self._round = 0
        self._rest: list[int] = []  # of the round
        self._revised: OrderedDict[int, None] = OrderedDict()

    def checkpoints(self, tenant: int) -> list[Checkpoint]:
        return self._histories[tenant].checkpoints if tenant in self._histories else []

    def history(self, tenant: int) -> list[bytes]:
        packed = self._histories[tenant].entries if tenant in self._histories else b""
        return ENTRIES.load(packed) if packed else []

    def note(self, entries: list[dict[str, Any]]) -> None:
        """Add messages of the rules topic to their tenants' histories."""
        for entry in entries:
            if (tenant := self._tenants.numbers.get(entry["tenant"])) is not None:
                self._note(tenant, entry)

    def _note(self, tenant: int, entry: dict[str, Any]) -> None:
        lines = [*self.history(tenant), msgspec.json.encode(entry)][-HISTORY:]
        while len(lines) > 1 and sum(map(len, lines)) > HISTORY_BYTES:
            del lines[0]
        self._changing(tenant).entries = entries = ENTRIES.dump(lines)
        self._models.sizes.note_entries(tenant, len(entries))
        if entry.get("model") == "model" and not entry["pending"]:
            self._revised[tenant], self._histories[tenant].learned = None, STALE

    def start(self, now: int) -> None:
        """The next round is on the next multiple of `every`."""
        self._round = now // self._every

    def take_due(self, now: int) -> list[int]:
        """Checkpoint some of the tenants that have revised their rule, or learned since the last round."""
        learned = self._tenants.used["learned"]
        if self._round != now // self._every:
            self._rest = np.flatnonzero(learned).tolist()
        self._round, taken, work = now // self._every, [], 0
        while (self._revised or self._rest) and self._budget and work < TICK_BYTES:
            tenant = self._revised.popitem(last=False)[0] if self._revised else self._rest.pop()
            work += LOOK_BYTES
            if learned[tenant] and learned[tenant] != self._histories.get(tenant, _NO_HISTORY).learned:
                work += max(LEAST_BYTES, self.take(tenant, now)[1])
                taken.append(tenant)
        return taken

    def take(self, tenant: int, now: int, before: str | None = None) -> tuple[Checkpoint, int]:
        """Returns the checkpoint, which the budget may not have kept, and the size of its models."""
        row, snapshot = self._tenants.table[tenant], TenantSnapshot.of(self._models, tenant)
        data = tenant_snapshot.FORMAT.dump(snapshot)
        self._keep_checkpoint(
            tenant, made := Checkpoint(0, now, int(row["seq"]), int(row["revision"]), before, None, data)
        )
        return made, sum(map(len, snapshot.models.values()))

    def _keep_checkpoint(self, tenant: int, checkpoint: Checkpoint) -> None:
        history = self._changing(tenant)
        history.taken += 1
        checkpoint.number, history.learned = history.taken, int(self._tenants.table["learned"][tenant])
        held, now = history.checkpoints, checkpoint.time
        held.append(checkpoint)
        self._unsaved_bytes += len(checkpoint.snapshot)
        while len(held) > 1 and now - held[1].time > self._keep:
            del held[0]
        while len(held) > self._most:
            del held[least_useful(held, now, self._every, self._keep)]
        self._weigh(tenant)
        while self.bytes > self._budget:  # only those that hold the most give any up
            heaviest = int((self._loose if self._loose.any() else self._weights).argmax())
            held = self._changing(heaviest).checkpoints
            del held[least_useful(held, now, self._every, self._keep)]
            self._weigh(heaviest)

    def branch(self, tenant: int, now: int, stem: int = 0) -> None:
        """The tenant's model now descends from the checkpoint numbered `stem`, and from no later one."""
        for checkpoint in self._changing(tenant).checkpoints:
            if checkpoint.number == stem:
                checkpoint.until = None
            elif checkpoint.number > stem and checkpoint.until is None:
                checkpoint.until = now
        self._histories[tenant].learned = STALE

    def erase(self, tenant: int) -> None:
        self._changing(tenant).checkpoints = []
        self._weigh(tenant)
        del self._histories[tenant]

    def inherit(self, old: "CheckpointStore", move: Move) -> None:
        for was, new in move.pairs():
            if history := old._histories.get(was):
                self._histories[new] = replace(history, checkpoints=list(history.checkpoints), saved=0)
                self._unsaved.add(new // TENANTS_PER_PART)
                self._weigh(new)

    def parts(self) -> Iterator[tuple[str, Copied | None]]:
        """A large snapshot is a part of its own, which is written once."""
        for part in sorted({tenant // TENANTS_PER_PART for tenant in self._histories}):
            tenants = range(part * TENANTS_PER_PART, (part + 1) * TENANTS_PER_PART)
            histories = {tenant: self._histories[tenant] for tenant in tenants if tenant in self._histories}
            for tenant, history in histories.items():
                for one in (one for one in history.checkpoints if len(one.snapshot) > SMALL_BYTES):
                    data = PART.copied(SnapshotPart(one.snapshot)) if one.number > history.saved else None
                    yield f"checkpoint/{tenant}/{one.number}", data
                history.saved = history.taken
            light = {n: _light(histories[n]) for n in histories} if part in self._unsaved else None
            yield f"checkpoints/{part}", PART.copied(HistoryPart(light)) if light else None
        self._unsaved.clear()
        self._unsaved_bytes = 0

    def mark_unsaved(self) -> None:
        for tenant in self._histories:
            self._changing(tenant).saved = 0

    @staticmethod
    def owns(name: str) -> bool:
        """Whether this part of a snapshot is one of `parts`."""
        return name.startswith("checkpoint")

    def load(self, name: str, data: bytes) -> None:
        """Parts may come in any order. Call `reopen` after the last."""
        if isinstance(part := PART.load(data), HistoryPart):
            self._histories |= part.tenants
        else:
            self._snapshots[name] = part.snapshot

    def reopen(self) -> None:
        for tenant, history in self._histories.items():
            for one in history.checkpoints:
                one.snapshot = one.snapshot or self._snapshots.pop(f"checkpoint/{tenant}/{one.number}")
            self._weigh(tenant)
            self._models.sizes.note_entries(tenant, len(history.entries))

    def changed_bytes(self) -> int:
        starts = (part * TENANTS_PER_PART for part in self._unsaved)
        small = (
            self._weights[at : at + TENANTS_PER_PART].clip(max=self._most * SMALL_BYTES) for at in starts
        )
        return self._unsaved_bytes + sum(int(weights.sum()) for weights in small)

    def _changing(self, tenant: int) -> TenantHistory:
        self._unsaved.add(tenant // TENANTS_PER_PART)
        return self._histories.setdefault(tenant, TenantHistory())

    def _weigh(self, tenant: int) -> None:
        self._weights, self._loose = grown(self._weights, tenant + 1), grown(self._loose, tenant + 1)
        held = self.checkpoints(tenant)
        self._loose[tenant] = weight([one for one in held if not one.undoes(held[-1].time)])
        change = weight(held) - int(self._weights[tenant])
        self._weights[tenant] += change
        self.bytes += change


def _light(history: TenantHistory) -> TenantHistory:
    kept = [
        replace(one, snapshot=b"") if len(one.snapshot) > SMALL_BYTES else one for one in history.checkpoints
    ]
    return replace(history, checkpoints=kept)
