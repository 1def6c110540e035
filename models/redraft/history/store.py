"""The history of many tenants: its memory, its bound, and its stored forms."""

from bisect import bisect_left
from collections.abc import Iterator

import msgspec
import numpy as np

from redraft.compiled import Array, leaf
from redraft.history import blocks
from redraft.history.blocks import BLOCK, HEADER, INDEXED, NEVER, PAGE, USED, Arena, block_at
from redraft.history.panes import PANES_WORDS, SKETCHES_WORDS
from redraft.history.plan import MAX_EVENTS
from redraft.storage import Format

TRIMMED = 0.8  # of its limit, where a trim should leave history: it passes over all of it, so it must be rare
SAMPLE = 100_000  # blocks from which a trim finds its cut, which then misses by well under 1%


class Exported(msgspec.Struct):
    """One tenant's history."""

    clock: int
    words: np.ndarray  # int64: its blocks


EXPORTED = Format[Exported]("history", Exported)


class Store:
    def __init__(self) -> None:
        none = np.zeros(0, np.int64)
        self._words, self._unsaved, self.clocks = np.zeros(HEADER, np.int64), np.zeros(1, bool), none
        self._slots, self._counts = np.zeros(2, np.int64), np.array([HEADER, 0])
        self._compacted = 0  # the words in use after the last compaction

    @property
    def used(self) -> int:
        """Words."""
        return int(self._counts[USED])

    @property
    def size(self) -> int:
        """Bytes."""
        return 8 * (self.used + len(self._slots)) if self.used > HEADER else 0

    def arena(self, tenants: int = 0) -> Arena:
        """For kernels, until the next call of any other method."""
        if tenants > len(self.clocks):
            self.clocks = np.pad(self.clocks, (0, tenants - len(self.clocks)))
        return Arena(self._words, self._slots, self._counts, self._unsaved, self.clocks)

    def make_room(self, words: int) -> None:
        """For so many more words, and some hundreds of blocks."""
        if self.used + words > len(self._words) and 2 * self.used > 3 * self._compacted:
            self._compact(np.zeros_like(self.clocks))
        self._reserve(self.used + words)
        if 4 * (self._counts[INDEXED] + 512) > 3 * len(self._slots):
            self._index(int(self._counts[INDEXED]))

    def trim(self, limit: int) -> Array:
        """Come down to about `limit` bytes. Returns how many blocks each tenant lost.

        The tenants that hold the most give up the keys that they have not seen for longest.
        """
        self._compact(since := np.zeros_like(self.clocks))
        if self.size <= limit:
            return since
        sample = self._table()[self._live(one_in=1 + int(self._counts[INDEXED]) // SAMPLE)]
        sample = sample[np.lexsort((sample["key"], -sample["touched"], sample["tenant"]))]
        held = np.cumsum(sample["words"], dtype=np.int64)
        held -= (held - sample["words"])[np.searchsorted(sample["tenant"], sample["tenant"])]
        sample = sample[np.argsort(held, kind="stable")]  # each tenant's newest first, in turns
        over = sample[np.cumsum(sample["words"]) > sample["words"].sum() * (limit / self.size)]
        np.maximum.at(since, over["tenant"], over["touched"] + 1)
        return self._compact(since)

    def erase(self, tenant: int) -> None:
        """Leave no trace of a tenant, in memory or in the next `pages`."""
        if self.clocks[tenant : tenant + 1].any():
            self._compact(np.where(np.arange(len(self.clocks)) == tenant, NEVER, 0))
            self.clocks[tenant] = 0

    def export(self, tenant: int, limit: int = NEVER) -> tuple[bytes | None, int]:
        """A tenant's latest blocks, up to `limit` bytes, and how many others there are.

        Receipts stay behind, as do the records that wait for those labels.
        """
        if not self.clocks[tenant : tenant + 1].any():
            return None, 0
        places, table = self._live(tenant), self._table()
        places = places[table["kind"][places] != blocks.RECEIPT]
        count, touched, sizes = len(places), table["touched"][places], table["words"][places]
        if 8 * sizes.sum(dtype=np.int64) > limit:
            places = places[touched > _cut(touched, sizes, limit // 8)]
        places = places[np.argsort(table["key"][places])]
        words = np.empty(table["words"][places].sum(dtype=np.int64), np.int64)
        _gather(self.arena(), places, words)
        return EXPORTED.dump(Exported(int(self.clocks[tenant]), words)), count - len(places)

    def adopt(self, tenant: int, history: Exported) -> None:
        """Give a tenant that has no history what `opened` returned."""
        self.arena(tenant + 1).clocks[tenant], start = history.clock, self.used
        self._reserve(start + len(history.words))
        self._words[start : start + len(history.words)] = history.words
        self._counts[USED] += len(history.words)
        self._index(int(self._counts[INDEXED]) + _claim(self.arena(), start, tenant))

    def inherit(self, old: "Store", numbers: Array) -> None:
        """Copy tenants' history. `numbers` has the number here of each tenant of `old`, or -1 to leave it."""
        moved = np.flatnonzero(numbers[: len(old.clocks)] >= 0)
        self.arena(int(numbers.max(initial=-1)) + 1).clocks[numbers[moved]] = old.clocks[moved]
        places = old._live()
        headers = old._table()[places]
        owners = numbers[headers["tenant"]]
        places, sizes, owners = (column[owners >= 0] for column in (places, headers["words"], owners))
        if not len(places):
            return
        start, ends = self.used, self.used + np.cumsum(sizes, dtype=np.int64)
        self._reserve(int(ends[-1]))
        _gather(old.arena(), places, self._words[start : ends[-1]])
        self._table()["tenant"][ends - sizes] = owners
        self._counts[USED], self._unsaved[:] = ends[-1], True
        self._index(int(self._counts[INDEXED]) + len(places))

    def pages(self) -> Iterator[Array | None]:
        """Each page's words, or None if they are as they were at the last call."""
        for number in range(-(-self.used // PAGE) if self.size else 0):
            unsaved, self._unsaved[number] = self._unsaved[number], False
            yield self._words[number * PAGE : min((number + 1) * PAGE, self.used)] if unsaved else None

    def changed_bytes(self) -> int:
        return min(8 * PAGE * int(self._unsaved.sum()), self.size)

    def place(self, number: int, words: Array) -> None:
        """Put a page back. Call `reopen` after the last."""
        self._reserve(end := number * PAGE + len(words))
        self._words[number * PAGE : end] = words
        self._counts[USED] = max(self.used, end)

    def reopen(self) -> None:
        if self.size:
            self._compacted = self.used
            self._index(blocks.count(self.arena()))

    def _reserve(self, words: int) -> None:
        if words > len(self._words):
            # In place, so that the allocator can move a large array's pages without copying them.
            self._words.resize(words + words // 8, refcheck=False)
            self._unsaved.resize(len(self._words) // PAGE + 1, refcheck=False)

    def _compact(self, since: Array) -> Array:
        evicted = np.zeros_like(since)
        before, count = self.used, blocks.compact(self.arena(), since, evicted)
        self._compacted = self.used
        if self.used < before:
            self._words.resize(min(len(self._words), self.used + self.used // 2), refcheck=False)
            self._index(count)
        return evicted

    def _index(self, count: int) -> None:
        """List so many blocks anew, in slots that they fill to 70% at most."""
        self._slots = self._slots[:0].copy()  # so that the old and the new are never both held
        self._slots, self._counts[INDEXED] = (
            np.zeros(2 ** ((count + 1024) * 10 // 7).bit_length(), np.int64),
            0,
        )
        blocks.index_all(self.arena())

    def _live(self, tenant: int = -1, one_in: int = 1) -> Array:
        places = np.empty(self._counts[INDEXED], np.int64)
        return places[: blocks.list_live(self.arena(), tenant, one_in, places)]

    def _table(self) -> Array:
        """A view with a BLOCK at every word, which means something at the places of blocks."""
        return np.ndarray(len(self._words) - HEADER + 1, BLOCK, self._words, strides=8)


def _cut(touched: Array, sizes: Array, most: int) -> int:
    """The earliest seq such that the blocks touched after it have at most so many words."""
    seqs = range(int(touched.max()) + 1)
    return bisect_left(seqs, True, key=lambda seq: _words_after(touched, sizes, seq) <= most)


@leaf
def _words_after(touched: Array, sizes: Array, seq: int) -> int:
    total = 0
    for at in range(len(touched)):
        total += sizes[at] * (touched[at] > seq)
    return total


def opened(data: bytes) -> Exported:
    """What `Store.export` wrote, checked, since kernels trust every length in it."""
    history = EXPORTED.load(data)
    words = history.words
    if words.dtype != np.int64 or words.ndim != 1 or not 0 < history.clock < NEVER // 2:
        raise EXPORTED.damaged("it is not a list of blocks")
    none = np.zeros(0, np.int64)
    if not _is_sound(Arena(words, none, none, np.zeros(0, bool), none)):
        raise EXPORTED.damaged("a block has an impossible length")
    return history


@leaf
def _gather(arena: Arena, places: Array, words: Array) -> None:
    """Copy blocks, with nothing of their tenant's number or of events that have been dropped."""
    copy, at = Arena(words, arena.slots, arena.counts, arena.unsaved, arena.clocks), 0
    for place in places:
        block = block_at(arena, place)
        for offset in range(block.words):
            is_dropped = (
                block.kind == blocks.EVENTS and not 2 * block.first <= offset - HEADER < 2 * block.end
            )
            words[at + offset] = 0 if is_dropped and offset >= HEADER else arena.words[place + offset]
        block_at(copy, at).tenant = 0
        at += block.words


@leaf
def _claim(arena: Arena, place: int, tenant: int) -> int:
    count = 0
    while place < arena.counts[USED]:
        block_at(arena, place).tenant = tenant
        blocks.note_change(arena, place)
        place, count = place + block_at(arena, place).words, count + 1
    return count


@leaf
def _is_sound(arena: Arena) -> bool:
    place = 0
    while place + HEADER <= len(arena.words):
        block = block_at(arena, place)
        items = block.words - HEADER
        if block.kind == blocks.EVENTS:
            fits = (
                block.first < block.end <= min(items // 2, block.first + MAX_EVENTS)
                and items <= 4 * MAX_EVENTS
            )
        elif block.kind == blocks.RECEIPT:
            fits = 2 < items < MAX_EVENTS
        else:
            fits = items == (PANES_WORDS if block.kind == blocks.PANES else SKETCHES_WORDS)
        if not (fits and 0 <= block.touched < NEVER):
            return False
        place += block.words
    return place == len(arena.words)
