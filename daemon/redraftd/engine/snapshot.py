"""A task's whole state as named parts, of which only the changed ones are written again."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from redraft.storage import Copied, Format, with_columns
from redraftd.config.model import Setup
from redraftd.engine.budget.account import ACCOUNT
from redraftd.engine.budget.exchange import BudgetExchange, ExchangeState
from redraftd.engine.control.checkpoint_store import CheckpointStore
from redraftd.engine.control.dispatcher import CommandState, Dispatcher
from redraftd.engine.engine import Engine
from redraftd.engine.events import Configure, Label, SetAside
from redraftd.engine.join.feature_store import PAGE
from redraftd.engine.join.label_liveness import LabelLiveness
from redraftd.engine.join.record_index import ENTRY
from redraftd.engine.move import Movable, Move
from redraftd.engine.review.reviews import SavedReview
from redraftd.engine.sharing.member import MemberState
from redraftd.engine.sharing.owner import OwnerState
from redraftd.engine.tenant_lookup import LookupState, TenantLookup
from redraftd.engine.tenants.model_memory import ModelMemory
from redraftd.engine.tenants.table import TENANT, infer_beside
from redraftd.migrations.engine import snapshot_part

# A part is a few megabytes at most: few enough to list, and small enough to write without a stall.
TENANTS_PER_PART = 64
ENTRIES_PER_PART = 32_768
UNSAVED_GUESS = 2048  # bytes, for a tenant that was never saved
LABEL_BYTES = 32  # about what an early label takes when stored


class Head(msgspec.Struct, tag="head"):
    settings: Configure
    liveness: LabelLiveness
    early: np.ndarray  # of EARLY_LABEL
    clocks: np.ndarray | None = None  # of the tenants' history
    budget: tuple[np.ndarray, ExchangeState] | None = None  # the accounts of the deployment's budget


class SavedTenant(msgspec.Struct):
    name: str
    setup: int  # in its part
    classes: list[Label]
    models: list[bytes]  # in the order of the setup's learners
    set_aside: dict[str, str] = {}  # the reason, by model
    review: SavedReview | None = None
    scorecards: np.ndarray | None = None  # of SCORECARD
    budget: np.ndarray | None = None  # of ACCOUNT, if it has its own


class TenantPart(msgspec.Struct, tag="tenants"):
    table: np.ndarray  # of TENANT
    setups: list[Setup]
    tenants: list[SavedTenant | None]


class IndexPart(msgspec.Struct, tag="index"):
    entries: np.ndarray  # of ENTRY
    fired: np.ndarray | None = None


class FeaturePart(msgspec.Struct, tag="features"):
    written: int  # records
    page: np.ndarray  # bytes


class HistoryPart(msgspec.Struct, tag="history"):
    words: np.ndarray


Part = (
    Head
    | TenantPart
    | IndexPart
    | FeaturePart
    | HistoryPart
    | LookupState
    | CommandState
    | MemberState
    | OwnerState
)
PART = Format[Part]("stored state", Part, 2)


class Unpacked(NamedTuple):
    name: str
    part: Callable[[], Part | bytes]  # bytes for the checkpoints' store
    was_migrated: bool


def unpack(name: str, data: bytes) -> Unpacked:
    """The part of loading that gains from a thread, since it releases the GIL for long stretches."""
    name, data = (migrated := snapshot_part(name, data)) or (name, data)
    if CheckpointStore.owns(name):
        return Unpacked(name, lambda: data, bool(migrated))
    decode = PART.unpacked(data)
    if name.startswith("index/") and isinstance(part := decode(), IndexPart):
        part.entries = with_columns(part.entries, ENTRY)
        return Unpacked(name, lambda: part, bool(migrated))
    return Unpacked(name, decode, bool(migrated))


class Snapshots:
    def __init__(
        self,
        engine: Engine,
        lookup: TenantLookup,
        control: Dispatcher,
        checkpoints: CheckpointStore,
        memory: ModelMemory,
        exchange: BudgetExchange,
    ) -> None:
        self._tenants, self._models, self._join = engine.tenants, engine.models, engine.join
        self._lookup, self._control, self._checkpoints = lookup, control, checkpoints
        self._memory, self._budgets, self._exchange = memory, engine.budgets, exchange
        self._member, self._owner = engine.member, engine.owner
        self._reviews, self._unreviewed = engine.reviews, list[int]()
        self._is_loading, self._was_migrated = True, False
        # A change in the number of tasks carries each tenant's row and its SavedTenant, and asks these
        # for the rest. So whatever else has a place in a snapshot must be here.
        self._stores: list[Movable] = [
            engine.models,
            engine.join,
            engine.budgets,
            engine.member,
            engine.owner,
            lookup,
            control,
            checkpoints,
        ]

    def inherit(self, old: "Snapshots", move: Move) -> None:
        old.finish_loading()
        table = self._tenants.table
        table[move.new] = old._tenants.table[move.old]
        table["unsaved"][move.new] = True
        for was, new in move.pairs():
            self._load_tenant(new, old._models.group_of(was).setup, old._copy_tenant(was, 0)())
        for mine, theirs in zip(self._stores, old._stores, strict=True):
            mine.inherit(theirs, move)

    def parts(self) -> Iterator[tuple[str, Copied | None]]:
        """Each part, or None for one that has not changed since it was last written or read."""
        self.finish_loading()
        join, features = self._join, self._join.features
        if join.pending.needs_scrub:
            join.pending.scrub()
        common, exchanged = self._budgets.common, self._exchange.state
        budget = (common, exchanged) if common["share"].any() or exchanged.share else None
        head = Head(self._models.settings, join.liveness, join.early.table(), join.history.clocks, budget)
        yield "head", PART.copied(head)
        for start in range(0, len(self._tenants.names), TENANTS_PER_PART):
            unsaved = self._tenants.used["unsaved"][start : start + TENANTS_PER_PART].any()
            yield f"tenants/{start // TENANTS_PER_PART}", self._copy_tenants(start) if unsaved else None
        join.index.arrays()  # frees what was retired
        for start in range(1, len(join.index.used), ENTRIES_PER_PART):
            entries = join.index.used[start : start + ENTRIES_PER_PART]
            fired = join.index.fired_with_room()[start : start + len(entries)]
            part = IndexPart(np.frombuffer(entries.tobytes(), ENTRY), fired.copy())  # encoding it takes long
            yield f"index/{start // ENTRIES_PER_PART}", Copied(entries.nbytes, partial(PART.dump, part))
        for number in np.flatnonzero(features.live).tolist():
            page = FeaturePart(int(features.written[number]), features.page(number))
            yield f"features/{number}", PART.copied(page) if number in features.unsaved else None
        features.unsaved.clear()
        for number, words in enumerate(join.history.pages()):
            yield f"history/{number}", None if words is None else PART.copied(HistoryPart(words))
        yield "commands", PART.copied(self._control.state)
        yield from self._checkpoints.parts()
        if self._owner.state.epoch:  # sharing has been on
            yield "sharing-member", PART.copied(self._member.state)
            yield "sharing-owner", PART.copied(self._owner.state)
        yield "lookup", PART.copied(self._lookup.state)

    def changed_bytes(self) -> int:
        """About what `parts` would write now."""
        table, join = self._tenants.used, self._join
        sizes = np.where(table["saved_bytes"] > 0, table["saved_bytes"], UNSAVED_GUESS)
        starts = np.arange(0, len(table), TENANTS_PER_PART)
        unsaved = np.add.reduceat(table["unsaved"], starts, dtype=np.int64) > 0
        return (
            int(np.add.reduceat(sizes, starts)[unsaved].sum())
            + join.index.used.nbytes
            + PAGE * len(join.features.unsaved)
            + join.history.changed_bytes()
            + LABEL_BYTES * len(join.early.labels)
            + self._lookup.bytes
            + self._member.bytes
            + self._owner.bytes
            + self._checkpoints.changed_bytes()
        )

    def load(self, unpacked: Unpacked) -> None:
        """Parts may come in any order. Call `finish_loading` after the last."""
        self._was_migrated |= unpacked.was_migrated
        if isinstance(part := unpacked.part(), bytes):
            self._checkpoints.load(unpacked.name, part)
            return
        number = int(unpacked.name.partition("/")[2] or 0)
        match part:
            case Head():
                self._models.settings, self._join.liveness = part.settings, part.liveness
                self._models.succession.adjusts = not part.settings.on_arrival
                self._join.early.place(part.early)
                if part.clocks is not None:
                    self._join.history.clocks = part.clocks
                if part.budget:
                    self._budgets.common, self._exchange.state = (
                        with_columns(part.budget[0], ACCOUNT),
                        part.budget[1],
                    )
            case TenantPart():
                self._load_tenants(number * TENANTS_PER_PART, part)
            case IndexPart():
                self._join.index.place(1 + number * ENTRIES_PER_PART, part.entries, part.fired)
            case FeaturePart():
                self._join.features.place(number, part.written, part.page)
            case HistoryPart():
                self._join.history.place(number, part.words)
            case LookupState():
                self._lookup.load(part)
            case CommandState():
                self._control.state = part
            case MemberState():
                self._member.load(part)
            case OwnerState():
                self._owner.state = part

    def finish_loading(self) -> None:
        if not self._is_loading:
            return
        self._is_loading, index, features = False, self._join.index, self._join.features
        self._tenants.reopen()
        index.reopen()
        self._join.history.reopen()
        addresses = index.used["address"]
        features.live[:] = np.bincount(addresses[addresses > 0] // PAGE, minlength=len(features.live))
        self._checkpoints.reopen()
        self._reviews.reopen(self._unreviewed)
        if self._was_migrated:  # so that the next snapshot leaves nothing in the old format
            self._tenants.used["unsaved"] = True
            features.unsaved.update(range(len(features.live)))
            self._checkpoints.mark_unsaved()

    def _copy_tenants(self, start: int) -> Copied:
        tenants = self._tenants
        groups: dict[int, int] = {}
        copies: list[Callable[[], SavedTenant] | None] = []
        for number, name in enumerate(tenants.names[start : start + TENANTS_PER_PART], start):
            row = tenants.table[number]
            row["unsaved"] = False
            copies.append(
                self._copy_tenant(number, groups.setdefault(int(row["group"]), len(groups))) if name else None
            )
        setups = [self._models.groups[number].setup for number in groups]
        rows = tenants.used[start : start + TENANTS_PER_PART].copy()
        return Copied(
            int(rows["saved_bytes"].sum()),
            lambda: PART.dump(TenantPart(rows, setups, [one() if one else None for one in copies])),
        )

    def _copy_tenant(self, number: int, setup: int) -> Callable[[], SavedTenant]:
        """Any thread can finish it."""
        tenants, models, review = self._tenants, self._models.copy(number), self._reviews.save(number)
        records = len(review.records.pages) if review.records else 0
        tenants.table["saved_bytes"][number] = TENANT.itemsize + sum(one.size for one in models) + records
        reasons = {model: fault.reason for model, fault in self._models.faults(number).items()}
        classes, cards = tenants.classes.get(number, []), self._models.scorecards.arrays.get(number)
        budget = self._budgets.own.arrays.get(number)
        cards, budget = (None if one is None else one.copy() for one in (cards, budget))
        saved = SavedTenant(tenants.names[number], setup, list(classes), [], reasons, review, cards, budget)
        return lambda: replace(saved, models=[one.dump() for one in models])

    def _load_tenants(self, start: int, part: TenantPart) -> None:
        tenants = self._tenants
        tenants.reserve(start + len(part.tenants))
        rows = with_columns(part.table, TENANT)
        if "beside" not in (part.table.dtype.names or ()):
            infer_beside(rows)
        tenants.table[start : start + len(rows)] = rows
        for number, saved in enumerate(part.tenants, start):
            if saved:
                self._load_tenant(number, part.setups[saved.setup], saved)
        self._memory.while_restoring(start + np.flatnonzero([saved is not None for saved in part.tenants]))

    def _load_tenant(self, number: int, setup: Setup, saved: SavedTenant) -> None:
        """Its row is in place."""
        tenants = self._tenants
        tenants.numbers.pop(saved.name, None)  # or `set_aside` would look for models that are not there yet
        for model, data in zip(setup.learners, saved.models, strict=True):
            if reason := saved.set_aside.get(model):
                self._models.set_aside(SetAside(tenant=saved.name, model=model, reason=reason, saved=data))
        tenants.names[number], tenants.numbers[saved.name] = saved.name, number
        if saved.classes:
            tenants.classes[number] = saved.classes
        self._models.scorecards.put(number, saved.scorecards)
        self._budgets.put(number, saved.budget)
        self._models.open(number, setup, saved.models)
        self._models.sizes.resume(number, int(tenants.table["learned"][number]))
        if saved.review:
            self._reviews.load(number, saved.review)
        else:
            self._unreviewed.append(number)
