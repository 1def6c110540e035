"""Each tenant's recent labelled records, as a weighted sample on which any rule can be tried.

A model's own memory will not do: it leans to hard records, and lacks the text that a new condition may test.
Here a record is notable if it is positive or any verdict flags it, and otherwise dull. It is kept by a chance
that favours the notable, and weighs the inverse of that chance. Values lie in small pages of the feature
store's format, and the oldest page goes first. What is kept depends only on the tenant's own events.
"""

import msgspec
import numpy as np

from redraft.compiled import Array, Struct, array_at, int64, kernel, leaf
from redraft.features.rows import Rows, mix
from redraft.impact import Evidence
from redraft.pool import NO_CLASS
from redraft.storage import with_columns
from redraftd.engine.columns import Places, pick, take
from redraftd.engine.events import Id
from redraftd.engine.join import feature_store
from redraftd.engine.join.ids import Ids, ids_of
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants.group import Group, Predictions
from redraftd.engine.tenants.sizes import Sizes
from redraftd.engine.tenants.table import BASELINE, MODEL, REVISED, TenantTable, VerdictTable, grown

# A tenant keeps a quarter of its labels, within these bounds. The fewest take less memory than a model.
FEWEST, MOST, MOST_BYTES = 512, 2048, 256 << 10
# A new page is half as large as those before it, within these bounds, so that little of a tenant's lies idle.
FIRST_PAGE, PAGE = 1024, 16 << 10
LONGEST = 32 << 10  # bytes in a record. A longer one would take the place of hundreds, and is left out.
SHORT = 48  # bytes in a record, below which a page is not filled
LEAST_CHANCE = 1 / 16  # less would make the estimate of a new term's false alarms too jumpy
LARGE = 4 * MOST  # labels. Beyond these, keeping every record would cost time for no more evidence.
HALVED_AT = 8192  # records, at which a tenant's counts are halved, so that they follow the stream

KEPT = np.dtype(
    [
        ("seq", np.int64),
        ("at", np.int32),  # where its values start,
        ("back", np.int32),  # and where their page ends
        ("weight", np.float32),
        ("costs", np.float32, 2),
        ("flagged_share", np.float32),  # of the tenant's records by then, labelled or not
        ("label", np.int8),  # NO_CLASS once it is withdrawn
        ("flagged", np.bool_),  # the frozen rule fires
        ("assumed", np.bool_),
    ],
    align=True,
)
STATE = np.dtype(
    [
        ("lessons", np.int64),
        ("sorts", np.float64, 2),  # lessons that were dull, and notable
        ("records", np.float64, 2),  # unflagged, and flagged
        ("count", np.int64),  # of its KEPT rows, those in use,
        ("room", np.int64),  # and all
        ("page", np.int64, 2),  # the start and the size of the last page,
        ("ends", np.int64, 2),  # and as the feature store has them
        ("addresses", np.int64, 2),  # of its KEPT rows and of its pages
        ("needed", np.int64),  # while a batch is written, the bytes of a record that waits for a new page
    ]
)


class SavedRecords(msgspec.Struct):
    state: np.ndarray  # one STATE
    kept: np.ndarray  # of KEPT
    pages: np.ndarray  # bytes


class RecentRecords:
    def __init__(self, sizes: Sizes) -> None:
        self._sizes, self._table = sizes, np.zeros(0, STATE)
        self._held: dict[int, tuple[Array, Array]] = {}  # the KEPT rows, and the pages

    def intake(self, steps: StepArray, ids: list[Id], made: Predictions, tenants: TenantTable) -> "Intake":
        """Choose among steps that the models have just taken."""
        self._table = grown(self._table, len(tenants))
        chosen, places = np.zeros(len(steps), KEPT), np.empty(len(steps), np.int64)
        places = places[: _choose(self._table, tenants, steps, made.verdicts, made.costs, chosen, places)]
        return Intake(self, steps, places, chosen, take(made.visible, places), pick(ids, places))

    def write(self, owners: Array, chosen: Array, rows: Rows, ids: Ids, start: int, end: int) -> None:
        left, full = np.arange(start, end), np.empty(end - start, np.int64)
        while len(left):
            waiting, count = _write(self._table, owners, chosen, rows, ids, left, full)
            left, tenants = left[:waiting], full[:count].tolist()
            for tenant in tenants:
                self._held[tenant] = _with_new_page(self._table, tenant, *self._held.get(tenant, _NOTHING))
            self._measure(tenants)

    def correct(self, tenant: int, seqs: Array, labels: Array) -> None:
        kept = self._kept(tenant)
        latest = dict(zip(seqs.tolist(), labels.tolist(), strict=True))
        for at in np.flatnonzero(np.isin(kept["seq"], seqs)).tolist():
            label = latest[int(kept["seq"][at])]
            kept["label"][at], kept["assumed"][at] = label if label <= 1 else NO_CLASS, False

    def count(self, tenant: int, after: int = 0) -> int:
        return int(np.count_nonzero(self._kept(tenant)["seq"] > after))

    def evidence(self, tenant: int, group: Group, after: int = 0, with_ids: bool = False) -> Evidence:
        """Of the records after a seq. Flagged records may get labels more often, and weigh less for it."""
        kept, pages = self._kept(tenant), self._held.get(tenant, _NOTHING)[1]
        share = float(kept["flagged_share"][-1]) if len(kept) else 0.0
        kept = kept[(kept["label"] != NO_CLASS) & (kept["seq"] > after)]
        sides, shares = kept["flagged"].astype(np.int64), np.array([1 - share, share]).clip(1e-6)
        totals, starts = np.bincount(sides, kept["weight"], 2), kept["at"].astype(np.int64)
        rows, costs = (
            feature_store.read(pages, starts, kept["back"].astype(np.int64)),
            group.setup.policy.costs,
        )
        return Evidence(
            rows=group.visible(rows),  # a field may have been excluded since
            labels=kept["label"] == 1,
            weights=kept["weight"] * shares[sides] / totals[sides],
            costs=kept["costs"].astype(np.float64) if costs.fields() else costs.of(rows),
            assumed=kept["assumed"],
            ids=feature_store.read_ids(pages, starts) if with_ids else None,
            unlabelled=float(shares[totals == 0].sum().round(5)),
        )

    def erase(self, tenant: int) -> None:
        if tenant < len(self._table):
            self._table[tenant] = np.zeros((), STATE)
            self._held.pop(tenant, None)
            self._measure([tenant])

    def save(self, tenant: int) -> SavedRecords | None:
        """A copy."""
        if tenant >= len(self._table) or not self._table["records"][tenant].any():
            return None
        state = self._table[tenant : tenant + 1].copy()
        state["addresses"] = 0
        kept, pages = self._held.get(tenant, _NOTHING)
        return SavedRecords(
            state, kept.view(np.uint8).copy().view(KEPT), pages.copy()
        )  # not column by column

    def load(self, tenant: int, saved: SavedRecords) -> None:
        self._table = grown(self._table, tenant + 1)
        self._table[tenant] = with_columns(saved.state, STATE)[0]
        if len(saved.kept):
            kept, pages = self._held[tenant] = with_columns(saved.kept, KEPT), saved.pages
            self._table["addresses"][tenant] = kept.ctypes.data, pages.ctypes.data
            self._measure([tenant])

    def _kept(self, tenant: int) -> Array:
        return self._held[tenant][0][: self._table["count"][tenant]] if tenant in self._held else _NOTHING[0]

    def _measure(self, tenants: list[int]) -> None:
        for tenant in tenants:
            kept, pages = self._held.get(tenant, _NOTHING)
            self._sizes.note_records(tenant, kept.nbytes + pages.nbytes)


_NOTHING = np.zeros(0, KEPT), np.zeros(0, np.uint8)


class Intake:
    """The records chosen from a batch. They go in by stages, so that a revision sees only those before it."""

    def __init__(
        self, store: RecentRecords, steps: StepArray, places: Places, chosen: Array, rows: Rows, ids: list[Id]
    ) -> None:
        self._store, self._steps, self._places = store, steps, places
        self._records = steps["tenant"][places], chosen, rows, ids_of(ids)
        self._corrections, self._done = np.flatnonzero(steps["corrects"]), 0

    def up_to(self, end: int) -> None:
        """Take in the steps before this one."""
        self._store.write(*self._records, *np.searchsorted(self._places, [self._done, end]).tolist())
        if len(self._corrections):
            due = self._steps[
                self._corrections[(self._corrections >= self._done) & (self._corrections < end)]
            ]
            for tenant in np.unique(due["tenant"]).tolist():
                own = due[due["tenant"] == tenant]
                self._store.correct(tenant, own["record"], own["label"])
        self._done = end


@leaf
def _choose(
    table: Array,
    tenants: TenantTable,
    steps: StepArray,
    verdicts: VerdictTable,
    costs: Array,
    chosen: Array,
    places: Places,
) -> int:
    """Fill a KEPT row in `chosen`, and its step in `places`, for each record to keep. Return how many."""
    count = 0
    for place, step in enumerate(steps):
        state, flagged = table[step.tenant], verdicts[place, BASELINE] == 1
        if step.predicts:
            _count(state.records, flagged)
        if not (step.learns and 0 <= step.label <= 1) or tenants[step.tenant].paused:
            continue
        notable = step.label == 1 or flagged or verdicts[place, REVISED] == 1 or verdicts[place, MODEL] == 1
        _count(state.sorts, notable)
        state.lessons += 1
        chance = _chance(state, notable)
        if mix(np.uint64(state.lessons)) / 2.0**64 <= chance:
            one, places[count] = chosen[count], place
            one.seq, one.label, one.flagged = step.record, step.label, flagged
            one.weight, one.assumed = (1 + step.unlearned) / chance, step.assumed or step.stands_in
            one.costs[0], one.costs[1] = costs[place, 0], costs[place, 1]
            one.flagged_share = state.records[1] / max(state.records[0] + state.records[1], 1.0)
            count += 1
    return count


@leaf
def _chance(state: Struct, notable: bool) -> float:
    """As many dull records are kept as notable ones. A large tenant keeps about a quarter of all at most."""
    if state.lessons <= FEWEST:
        return 1.0
    wanted = state.sorts[1]
    if state.lessons > LARGE:
        wanted = min(wanted, (state.sorts[0] + state.sorts[1]) / 8)
    return float(min(max(wanted / state.sorts[int(notable)], LEAST_CHANCE), 1.0))


@leaf
def _count(counts: Array, side: bool) -> None:
    counts[int(side)] += 1
    if counts[0] + counts[1] >= HALVED_AT:
        counts[0], counts[1] = counts[0] / 2, counts[1] / 2


@kernel
def _with_new_page(table: Array, tenant: int, kept: Array, old: Array) -> tuple[Array, Array]:
    """A tenant's KEPT rows and pages, with room for another page and less the oldest that can be spared."""
    state = table[tenant]
    needed, state.needed = state.needed, 0
    size = max(min(len(old) // 2, PAGE), FIRST_PAGE, min(4 * needed, PAGE), needed)
    wanted, first, cut = min(max(state.lessons // 4, FEWEST), MOST), 0, 0
    while first < state.count:
        following = first
        while following < state.count and kept[following].back == kept[first].back:
            following += 1
        if state.count - following < wanted and len(old) - cut + size <= MOST_BYTES:
            break
        first, cut = following, kept[first].back
    count, start = state.count - first, len(old) - cut
    room = 1 + size // max(start // count if count else needed // 4, SHORT)  # for records like those so far
    rows, pages = np.zeros(count + room + room // 4, KEPT), np.zeros(start + size, np.uint8)
    for place in range(count):
        rows[place] = kept[first + place]
        rows[place].at -= cut
        rows[place].back -= cut
    for at in range(np.uint64(start)):
        pages[at] = old[np.uint64(cut) + at]
    state.count, state.room = count, len(rows)
    state.page[0], state.page[1], state.ends[0], state.ends[1] = start, size, 0, size
    state.addresses[0], state.addresses[1] = rows.ctypes.data, pages.ctypes.data
    return rows, pages


@leaf
def _write(
    table: Array, owners: Array, chosen: Array, rows: Rows, ids: Ids, left: Places, full: Array
) -> tuple[int, int]:
    """Store the records at the places `left`, but for those of tenants that first need a new page.

    Those places move to the front of `left`, and those tenants into `full`. Returns the count of each.
    """
    waiting = count = 0
    for place in range(len(left)):
        row = left[place]
        state = table[owners[row]]
        if not state.needed:
            size = feature_store.most_bytes(rows, ids, row)
            if size > LONGEST:
                continue
            if state.count < state.room and state.ends[0] + size <= state.ends[1]:
                _append(state, chosen[row], rows, ids, row)
                continue
            state.needed, full[count], count = size, owners[row], count + 1
        left[waiting], waiting = row, waiting + 1
    return waiting, count


@leaf
def _append(state: Struct, chosen: Struct, rows: Rows, ids: Ids, row: int) -> None:
    kept = array_at(state.addresses[0], (int64(state.room),), KEPT)
    chosen.at, chosen.back = state.page[0] + state.ends[0], state.page[0] + state.page[1]
    kept[state.count] = chosen
    state.count += 1
    page = array_at(state.addresses[1] + state.page[0], (int64(state.page[1]),), np.uint8)
    no_cache = array_at(0, (0,), np.uint64), array_at(0, (0,), np.int64)
    feature_store.append(feature_store.OpenPage(page, state.ends, no_cache[0], no_cache[1]), rows, ids, row)
