"""Each tenant's past: its checkpoints, within a budget of memory, and the end of its history."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import cramjam
import msgspec
import numpy as np
from msgspec.structs import replace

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
SMALL_BYTES = 2048  # an image up to this size is stored with its neighbours
TICK_BYTES = 2 * 2**20  # of models saved in one tick, so that a round never stalls a worker
LEAST_BYTES, LOOK_BYTES = 2048, 64  # what a small model counts for, and one that has not changed
STALE = -1


class Past(msgspec.Struct, array_like=True, gc=False):
    checkpoints: list[Checkpoint] = []
    taken: int = 0
    saved: int = 0  # the last that a snapshot has seen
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
        self._unsaved_bytes = 0
        self._images: dict[str, bytes] = {}  # while loading
        self._round = 0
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

    def start(self, now: int) -> None:
        """The next round is on the next multiple of `every`."""
        self._round = now // self._every

    def take_due(self, now: int) -> list[int]:
        """Checkpoint some of the tenants that have revised their rule, or learned since the last round."""
        learned = self._engine.tenants.used["learned"]
        if self._round != now // self._every:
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
        self._unsaved_bytes += len(checkpoint.image)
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
        """A large image is a part of its own, which is written once."""
        for part in sorted({tenant // TENANTS_PER_PART for tenant in self._pasts}):
            tenants = range(part * TENANTS_PER_PART, (part + 1) * TENANTS_PER_PART)
            pasts = {tenant: self._pasts[tenant] for tenant in tenants if tenant in self._pasts}
            for tenant, past in pasts.items():
                for one in (one for one in past.checkpoints if len(one.image) > SMALL_BYTES):
                    is_new = one.number > past.saved
                    yield f"archive/{tenant}/{one.number}", stored.dump(one.image) if is_new else None
                past.saved = past.taken
            changed = part in self._unsaved
            yield f"archive/{part}", stored.dump({n: _light(pasts[n]) for n in pasts}) if changed else None
        self._unsaved.clear()
        self._unsaved_bytes = 0

    def load(self, name: str, data: bytes) -> None:
        """Parts may come in any order. Call `reopen` after the last."""
        if name.count("/") == 1:
            self._pasts |= stored.load(data, dict[int, Past])
        else:
            self._images[name] = stored.load(data, bytes)

    def reopen(self) -> None:
        for tenant, past in self._pasts.items():
            for one in past.checkpoints:
                one.image = one.image or self._images.pop(f"archive/{tenant}/{one.number}")
            self._weigh(tenant)

    def changed_bytes(self) -> int:
        starts = (part * TENANTS_PER_PART for part in self._unsaved)
        small = (
            self._weights[at : at + TENANTS_PER_PART].clip(max=self._most * SMALL_BYTES) for at in starts
        )
        return self._unsaved_bytes + sum(int(weights.sum()) for weights in small)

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


def _light(past: Past) -> Past:
    kept = [replace(one, image=b"") if len(one.image) > SMALL_BYTES else one for one in past.checkpoints]
    return replace(past, checkpoints=kept)
