"""Each tenant's past: its checkpoints, within a budget of memory, and the end of its history."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import cramjam
import msgspec
import numpy as np

from redraftd.config.checkpoints import Checkpoints
from redraftd.config.labels import milliseconds
from redraftd.engine import stored
from redraftd.engine.control.checkpoints import Checkpoint, sparest, weight
from redraftd.engine.control.image import Image
from redraftd.engine.engine import Engine
from redraftd.engine.tenants import grown

HISTORY = 50  # entries; the rules topic has them all
HISTORY_BYTES = 32 * 1024  # but the last entry is always kept
TENANTS_PER_PART = 64
TICK_BYTES = 2 * 2**20  # of models saved in one tick, so that a round never stalls a worker
LEAST_BYTES, LOOK_BYTES = 2048, 64  # what a small model counts for, and one that has not changed
STALE = -1


class Past(msgspec.Struct, array_like=True, gc=False):
    checkpoints: list[Checkpoint] = []
    taken: int = 0
    learned: int = 0  # as of the last checkpoint, or STALE if the model has changed in another way
    history: bytes = b""  # JSON Lines under zstd


_NO_PAST = Past()


class Archive:
    def __init__(self, engine: Engine, settings: Checkpoints, tasks: int) -> None:
        self._engine, self._most, self._budget = engine, settings.most, settings.bytes // tasks
        self._every, self._keep = milliseconds(settings.every), milliseconds(settings.keep)
        self._pasts: dict[int, Past] = {}
        self._weights = np.zeros(0, np.int64)
        self._loose = np.zeros(0, np.int64)  # without the checkpoints that undo a command
        self.bytes = 0
        self._unsaved: set[int] = set()  # parts
        self._round: int | None = None
        self._rest: list[int] = []  # of the round
        self._revised: OrderedDict[int, None] = OrderedDict()

    def checkpoints(self, tenant: int) -> list[Checkpoint]:
        return self._pasts[tenant].checkpoints if tenant in self._pasts else []

    def history(self, tenant: int) -> list[bytes]:
        packed = self._pasts[tenant].history if tenant in self._pasts else b""
        return bytes(cramjam.zstd.decompress(packed)).splitlines() if packed else []

    def note(self, tenant: int, entry: dict[str, Any]) -> None:
        lines = [*self.history(tenant), msgspec.json.encode(entry)][-HISTORY:]
        while len(lines) > 1 and sum(map(len, lines)) > HISTORY_BYTES:
            del lines[0]
        self._changing(tenant).history = bytes(cramjam.zstd.compress(b"\n".join(lines), level=1))
        if entry.get("model") == "model" and not entry["pending"]:
            self._revised[tenant], self._pasts[tenant].learned = None, STALE

    def take_due(self, now: int) -> list[int]:
        """Checkpoint some of the tenants that have revised their rule, or learned since the last round."""
        learned = self._engine.tenants.used["learned"]
        if self._round not in (None, now // self._every):
            self._rest = np.flatnonzero(learned).tolist()
        self._round, taken, work = now // self._every, [], 0
        while (self._revised or self._rest) and self._budget and work < TICK_BYTES:
            tenant = self._revised.popitem(last=False)[0] if self._revised else self._rest.pop()
            work += LOOK_BYTES
            if learned[tenant] and learned[tenant] != self._pasts.get(tenant, _NO_PAST).learned:
                work += self.take(tenant, now)
                taken.append(tenant)
        return taken

    def take(self, tenant: int, now: int) -> int:
        """Take a checkpoint, and return about how much work it was."""
        image = Image.of(self._engine, tenant)
        self.file(tenant, self.draft(tenant, image, now))
        return max(LEAST_BYTES, sum(map(len, image.models.values())))

    def draft(self, tenant: int, image: Image, now: int, before: str | None = None) -> Checkpoint:
        row = self._engine.tenants.table[tenant]
        return Checkpoint(0, now, int(row["seq"]), int(row["revision"]), before, None, image.pack())

    def file(self, tenant: int, checkpoint: Checkpoint) -> None:
        past = self._changing(tenant)
        past.taken += 1
        checkpoint.number, past.learned = past.taken, int(self._engine.tenants.table["learned"][tenant])
        held, now = past.checkpoints, checkpoint.time
        held.append(checkpoint)
        while len(held) > 1 and now - held[1].time > self._keep:
            del held[0]
        while len(held) > self._most:
            del held[sparest(held, now, self._every, self._keep)]
        self._weigh(tenant)
        while self.bytes > self._budget:  # only those that hold the most give any up
            heaviest = int((self._loose if self._loose.any() else self._weights).argmax())
            held = self._changing(heaviest).checkpoints
            del held[sparest(held, now, self._every, self._keep)]
            self._weigh(heaviest)

    def branch(self, tenant: int, now: int, stem: int = 0) -> None:
        """The tenant's model now descends from the checkpoint numbered `stem`, and from no later one."""
        for checkpoint in self._changing(tenant).checkpoints:
            if checkpoint.number == stem:
                checkpoint.until = None
            elif checkpoint.number > stem and checkpoint.until is None:
                checkpoint.until = now
        self._pasts[tenant].learned = STALE

    def erase(self, tenant: int) -> None:
        self._changing(tenant).checkpoints = []
        self._weigh(tenant)
        del self._pasts[tenant]

    def parts(self) -> Iterator[tuple[str, bytes | None]]:
        for part in sorted({tenant // TENANTS_PER_PART for tenant in self._pasts}):
            yield f"archive/{part}", stored.dump(self._part(part)) if part in self._unsaved else None
        self._unsaved.clear()

    def load(self, data: bytes) -> None:
        pasts: dict[int, Past] = stored.load(data, dict[int, Past])
        self._pasts |= pasts
        for tenant in pasts:
            self._weigh(tenant)

    def changed_bytes(self) -> int:
        starts = (part * TENANTS_PER_PART for part in self._unsaved)
        return sum(int(self._weights[start : start + TENANTS_PER_PART].sum()) for start in starts)

    def _part(self, part: int) -> dict[int, Past]:
        tenants = range(part * TENANTS_PER_PART, (part + 1) * TENANTS_PER_PART)
        return {tenant: self._pasts[tenant] for tenant in tenants if tenant in self._pasts}

    def _changing(self, tenant: int) -> Past:
        self._unsaved.add(tenant // TENANTS_PER_PART)
        return self._pasts.setdefault(tenant, Past())

    def _weigh(self, tenant: int) -> None:
        self._weights, self._loose = grown(self._weights, tenant + 1), grown(self._loose, tenant + 1)
        held = self.checkpoints(tenant)
        self._loose[tenant] = weight([one for one in held if not one.undoes(held[-1].time)])
        change = weight(held) - int(self._weights[tenant])
        self._weights[tenant] += change
        self.bytes += change
