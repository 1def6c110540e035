"""An engine's whole state as named parts, of which only the changed ones are written again."""

from collections.abc import Iterator

import msgspec
import numpy as np

from redraftd.config.model import Setup
from redraftd.engine import stored
from redraftd.engine.early import EarlyLabel
from redraftd.engine.engine import Engine
from redraftd.engine.events import Configure, Label
from redraftd.engine.feed import Feed
from redraftd.engine.ledger import ENTRY
from redraftd.engine.shelf import PAGE
from redraftd.engine.tenants import TENANT

TENANTS_PER_PART = 64
ENTRIES_PER_PART = 32_768
UNSAVED_GUESS = 2048  # bytes, for a tenant that was never saved


class Head(msgspec.Struct):
    settings: Configure
    feed: Feed
    early: list[tuple[tuple[int, int], EarlyLabel]]


class Saved(msgspec.Struct):
    name: str
    setup: int  # in its part
    classes: list[Label]
    models: list[bytes]


class TenantPart(msgspec.Struct):
    table: np.ndarray
    setups: list[Setup]
    tenants: list[Saved | None]


def parts(engine: Engine) -> Iterator[tuple[str, bytes | None]]:
    """Each part, or None for one that has not changed since it was last written or read."""
    early = list(engine.early.labels.items())
    yield "head", stored.dump(Head(engine.roster.settings, engine.feed, early))
    for start in range(0, len(engine.tenants.names), TENANTS_PER_PART):
        unsaved = engine.tenants.used["unsaved"][start : start + TENANTS_PER_PART].any()
        yield f"tenants/{start // TENANTS_PER_PART}", _dump_tenants(engine, start) if unsaved else None
    engine.ledger.book()  # frees what was retired
    for start in range(1, len(engine.ledger.used), ENTRIES_PER_PART):
        yield (
            f"ledger/{start // ENTRIES_PER_PART}",
            stored.dump(engine.ledger.used[start : start + ENTRIES_PER_PART]),
        )
    shelf = engine.shelf
    for page in np.flatnonzero(shelf.live).tolist():
        is_new = page in shelf.unsaved
        yield f"shelf/{page}", stored.dump((int(shelf.written[page]), shelf.page(page))) if is_new else None
    shelf.unsaved.clear()


def changed_bytes(engine: Engine) -> int:
    """About what `parts` would write now."""
    table = engine.tenants.used
    sizes = np.where(table["saved_bytes"] > 0, table["saved_bytes"], UNSAVED_GUESS)
    starts = np.arange(0, len(table), TENANTS_PER_PART)
    unsaved = np.add.reduceat(table["unsaved"], starts, dtype=np.int64) > 0
    models = int(np.add.reduceat(sizes, starts)[unsaved].sum())
    return (
        models + engine.ledger.used.nbytes + PAGE * len(engine.shelf.unsaved) + 32 * len(engine.early.labels)
    )


def _dump_tenants(engine: Engine, start: int) -> bytes:
    tenants, roster = engine.tenants, engine.roster
    groups: dict[int, int] = {}
    saved: list[Saved | None] = []
    for number, name in enumerate(tenants.names[start : start + TENANTS_PER_PART], start):
        row = tenants.table[number]
        row["unsaved"] = False
        if not name:
            saved.append(None)
            continue
        models = roster.save(number)
        row["saved_bytes"] = TENANT.itemsize + sum(map(len, models))
        saved.append(
            Saved(
                name,
                groups.setdefault(int(row["group"]), len(groups)),
                tenants.classes.get(number, []),
                models,
            )
        )
    setups = [roster.groups[number].setup for number in groups]
    return stored.dump(TenantPart(tenants.used[start : start + TENANTS_PER_PART], setups, saved))


class Loader:
    """Fills a new engine with parts, which may come in any order."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, name: str, data: bytes) -> None:
        engine, (kind, _, number) = self._engine, name.partition("/")
        match kind:
            case "head":
                head: Head = stored.load(data, Head)
                engine.roster.settings, engine.early.labels = head.settings, dict(head.early)
                engine.feed = head.feed
            case "tenants":
                self._add_tenants(int(number) * TENANTS_PER_PART, stored.load(data, TenantPart))
            case "ledger":
                entries = stored.upgraded(stored.load(data, np.ndarray), ENTRY)
                engine.ledger.place(1 + int(number) * ENTRIES_PER_PART, entries)
            case "shelf":
                engine.shelf.place(int(number), *stored.load(data, tuple[int, np.ndarray]))

    def finish(self) -> None:
        ledger, shelf = self._engine.ledger, self._engine.shelf
        self._engine.tenants.reopen()
        ledger.reopen()
        addresses = ledger.used["address"]
        shelf.live[:] = np.bincount(addresses[addresses > 0] // PAGE, minlength=len(shelf.live))

    def _add_tenants(self, start: int, part: TenantPart) -> None:
        tenants = self._engine.tenants
        tenants.reserve(start + len(part.tenants))
        tenants.table[start : start + len(part.tenants)] = stored.upgraded(part.table, TENANT)
        for number, saved in enumerate(part.tenants, start):
            if saved:
                tenants.names[number], tenants.numbers[saved.name] = saved.name, number
                if saved.classes:
                    tenants.classes[number] = saved.classes
                self._engine.roster.open(number, part.setups[saved.setup], saved.models)
