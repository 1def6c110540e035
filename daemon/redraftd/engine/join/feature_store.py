"""The raw values of waiting records, packed into pages that do not change once they are full.

A page holds records from its front and field names from its back. A record is its number of cells, its id as
a JSON line, and its cells. A cell is a reference to a name with a type tag, and then its value. The reference
is 0 for the name that follows the last cell's, as it mostly is. Counts and prices are varints of hundredths.

A page depends on nothing else, so a snapshot stores it once. It is reused or given back when it is empty.
"""

from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from redraft.compiled import Array, int64, kernel, leaf
from redraft.features.records import FULL, intern
from redraft.features.rows import BOOLEAN, CELL, NUMBER, Rows
from redraftd.engine.columns import Places
from redraftd.engine.events import Id
from redraftd.engine.join.ids import Ids

Addresses: TypeAlias = Array  # int64: a page's number times PAGE, plus an offset; 0 is no address

PAGE = 2**20  # above the default limit on a record, and small enough to write in one go
_BOOLEAN, _HUNDREDTHS, _FLOAT, _TEXT = range(4)
_SIZE_BYTES = 3  # after each name
_FRONT, _BACK = range(2)
_NAME_SLOTS = 4096  # of the cache of names; one that falls out is only stored again


class OpenPage(NamedTuple):
    """The page being filled."""

    page: Array
    ends: Array  # of the records and of the names
    hashes: Array  # a cache of the names on it. Without one, they are searched, which suits a small page.
    places: Array


class FeatureStore:
    def __init__(self) -> None:
        self.bytes = np.zeros(0, np.uint8)
        self.written = np.zeros(0, np.int64)  # records per page; 0 if the page is free
        self.live = np.zeros(0, np.int64)
        self.unsaved: set[int] = set()
        self._open = -1
        self._ends = np.zeros(2, np.int64)
        self._hashes, self._places = np.zeros(_NAME_SLOTS, np.uint64), np.zeros(_NAME_SLOTS, np.int64)

    def page(self, number: int) -> Array:
        return self.bytes[number * PAGE : (number + 1) * PAGE]

    def put(self, rows: Rows, ids: Ids, places: Places) -> Addresses:
        """Store these rows and return their addresses, or 0 for one that is larger than a page."""
        addresses = np.zeros(len(places), np.int64)
        done = 0
        while done < len(places):
            if self._open < 0:
                self._open_page()
            page = OpenPage(self.page(self._open), self._ends, self._hashes, self._places)
            stored = _write(page, self._open * PAGE, rows, ids, places[done:], addresses[done:])
            self.written[self._open] += stored
            self.live[self._open] += stored
            self.unsaved.add(self._open)
            done += stored
            if done < len(places) and self.written[self._open]:
                self.close()
            elif done < len(places):
                done += 1
        return addresses

    def get(self, addresses: Addresses) -> Rows:
        return read(self.bytes, addresses, (addresses // PAGE + 1) * PAGE)

    def ids(self, addresses: Addresses) -> list[Id]:
        return read_ids(self.bytes, addresses)

    def release(self, addresses: Addresses) -> None:
        self.live -= np.bincount(addresses // PAGE, minlength=len(self.live))
        emptied = self.live == 0
        if self._open >= 0:
            emptied[self._open] = False
        self.written[emptied] = 0

    def close(self) -> None:
        """Add nothing more to the page being filled."""
        self._open = -1

    def gaps(self) -> Array:
        """For each page that is full, the share of its records that wait no longer."""
        gaps: Array = (self.written - self.live) / self.written.clip(1)
        if self._open >= 0:
            gaps[self._open] = 0
        return gaps

    def shrink(self) -> Array:
        """Fill the free pages with the last ones, and give up the rest. Returns how far each page moved."""
        is_used = self.written > 0
        if self._open >= 0:
            is_used[self._open] = True
        count, shifts = int(is_used.sum()), np.zeros(len(is_used), np.int64)
        last, free = count + np.flatnonzero(is_used[count:]), np.flatnonzero(~is_used[:count])
        for old, new in zip(last.tolist(), free.tolist(), strict=True):
            self.page(new)[:] = self.page(old)
        shifts[last], self.written[free], self.live[free] = free - last, self.written[last], self.live[last]
        if self._open >= 0:
            self._open += int(shifts[self._open])
        self.unsaved = {number for number in self.unsaved if number < count} | set(free.tolist())
        self.bytes.resize(count * PAGE, refcheck=False)
        self.written, self.live = self.written[:count], self.live[:count]
        return shifts

    def live_bytes(self) -> int:
        """About how much the records that still wait take up."""
        sizes = np.full(len(self.live), PAGE)
        if self._open >= 0:
            sizes[self._open] = self._ends[_FRONT]
        return int((sizes * self.live / self.written.clip(1)).sum())

    def place(self, number: int, written: int, content: Any) -> None:
        """Put a stored page back."""
        self._reserve(number + 1)
        self.page(number)[:] = content
        self.written[number] = written

    def _reserve(self, pages: int) -> None:
        if pages > len(self.live):
            self.bytes.resize(pages * PAGE, refcheck=False)
            self.written, self.live = (
                np.pad(counts, (0, pages - len(counts))) for counts in (self.written, self.live)
            )

    def _open_page(self) -> None:
        self.written[self.live == 0] = 0
        free = np.flatnonzero(self.written == 0)
        self._open = int(free[0]) if len(free) else len(self.live)
        self._reserve(self._open + 1)
        self.page(self._open)[:] = self._hashes[:] = 0
        self._ends[:] = 1, PAGE  # no address is 0


@leaf
def _write(open: OpenPage, base: int, rows: Rows, ids: Ids, places: Places, addresses: Addresses) -> int:
    """Store rows until the page is full, and return how many."""
    for done, row in enumerate(places):
        if open.ends[_FRONT] + most_bytes(rows, ids, row) > open.ends[_BACK]:
            return done
        addresses[done] = base + open.ends[_FRONT]
        append(open, rows, ids, row)
    return len(places)


@leaf
def most_bytes(rows: Rows, ids: Ids, row: int) -> int:
    """The room that a page must have for a record."""
    most = 8 + ids.bounds[row + 1] - ids.bounds[row]
    for cell in rows.cells[rows.start[row] : rows.start[row + 1]]:
        most += 16 + _length(rows, cell.name) + (_length(rows, cell.text) if cell.text >= 0 else 0)
    return int(most)


@leaf
def append(open: OpenPage, rows: Rows, ids: Ids, row: int) -> None:
    page, cells = open.page, rows.cells[rows.start[row] : rows.start[row + 1]]
    at = _put_number(page, open.ends[_FRONT], len(cells))
    at = _put_text(page, at, ids.chars, ids.bounds[row], ids.bounds[row + 1])
    following = 0
    for cell in cells:
        if len(open.hashes):
            place = _cached_name(open, rows, cell.name)
        else:
            place = _found_name(open, rows, cell.name, following)
        name = 0 if place == following else place + 1 << 2
        following = place + _SIZE_BYTES + _length(rows, cell.name)
        hundredths = int(cell.number * 100 + 0.5) if 0 <= cell.number < 2**40 else 0
        if cell.text >= 0:
            at = _put_number(page, at, name | _TEXT)
            at = _put_text(page, at, rows.chars, rows.bounds[cell.text], rows.bounds[cell.text + 1])
        elif hundredths / 100 == cell.number:
            at = _put_number(page, at, name | (_BOOLEAN if cell.text == BOOLEAN else _HUNDREDTHS))
            at = _put_number(page, at, hundredths)
        else:
            at = _put_number(page, at, name | _FLOAT)
            bits = np.float64(cell.number).view(np.int64)
            for offset in range(8):
                page[at + offset] = bits >> 8 * offset
            at += 8
    open.ends[_FRONT] = at


@leaf
def _length(rows: Rows, symbol: int) -> int:
    return int(rows.bounds[symbol + 1] - rows.bounds[symbol])


@leaf
def _cached_name(open: OpenPage, rows: Rows, symbol: int) -> int:
    """Where a name ends, counted from the back of the page. It is added if the cache does not have it."""
    hashed = rows.hashes[symbol]
    slot = np.int64(hashed & np.uint64(_NAME_SLOTS - 4))
    for _ in range(3):
        if open.hashes[slot] != hashed and open.hashes[slot]:
            slot += 1
    if open.hashes[slot] != hashed:
        open.hashes[slot], open.places[slot] = hashed, _add_name(open, rows, symbol)
    return int(open.places[slot])


@leaf
def _found_name(open: OpenPage, rows: Rows, symbol: int, likely: int) -> int:
    """Likewise, by a search that starts at the `likely` place and goes round."""
    page, size, used = open.page, _length(rows, symbol), len(open.page) - open.ends[_BACK]
    place, searched = likely, 0
    while searched < used:
        place *= place < used
        end = len(page) - place - _SIZE_BYTES
        own = _get_number(page, end)[0]
        if own == size and _are_equal(page, end - size, rows.chars, rows.bounds[symbol], size):
            return int(place)
        place, searched = place + _SIZE_BYTES + own, searched + _SIZE_BYTES + own
    return _add_name(open, rows, symbol)


@leaf
def _are_equal(one: Array, start: int, other: Array, other_start: int, size: int) -> bool:
    """Unsigned places, and no early exit, let long names be compared in vectors."""
    differences = np.uint8(0)
    for offset in range(size):
        differences |= one[np.uint64(start + offset)] ^ other[np.uint64(other_start + offset)]
    return not differences


@leaf
def _add_name(open: OpenPage, rows: Rows, symbol: int) -> int:
    place, size, end = (
        len(open.page) - open.ends[_BACK],
        _length(rows, symbol),
        open.ends[_BACK] - _SIZE_BYTES,
    )
    _put_number(open.page, end, size)
    for offset in range(size):
        open.page[end - size + offset] = rows.chars[rows.bounds[symbol] + offset]
    open.ends[_BACK] = end - size
    return int(place)


@leaf
def _put_number(page: Array, at: int, number: int) -> int:
    while number > 127:
        page[at] = number & 127 | 128
        at, number = at + 1, number >> 7
    page[at] = number
    return at + 1


@leaf
def _put_text(page: Array, at: int, chars: Array, start: int, end: int) -> int:
    at = _put_number(page, at, end - start)
    for offset in range(end - start):
        page[at + offset] = chars[start + offset]
    return at + end - start


@leaf
def _get_number(pages: Array, at: int) -> tuple[int, int]:
    number = shift = 0
    while pages[at] > 127:
        number |= (int64(pages[at]) & 127) << shift
        at, shift = at + 1, shift + 7
    return number | int64(pages[at]) << shift, at + 1


def read_ids(pages: Array, addresses: Addresses) -> list[Id]:
    return msgspec.json.Decoder().decode_lines(_read_ids(pages, addresses).data)


@kernel
def _read_ids(pages: Array, addresses: Addresses) -> Array:
    """As JSON lines."""
    total = 0
    for address in addresses:
        total += _get_number(pages, _get_number(pages, address)[1])[0]
    lines, line = np.empty(total, np.uint8), 0
    for address in addresses:
        size, at = _get_number(pages, _get_number(pages, address)[1])
        for offset in range(size):
            lines[line + offset] = pages[at + offset]
        line += size
    return lines


@kernel
def read(pages: Array, addresses: Addresses, backs: Addresses) -> Rows:
    """The records at these addresses, each on a page that ends at its place in `backs`."""
    start = np.zeros(len(addresses) + 1, np.int64)
    for row, address in enumerate(addresses):
        start[row + 1] = start[row] + _get_number(pages, address)[0]
    cells = np.empty(start[-1], CELL)
    room = 1024
    while True:
        hashes, bounds, chars = (
            np.empty(room, np.uint64),
            np.zeros(room + 1, np.int64),
            np.empty(32 * room, np.uint8),
        )
        used = _fill(
            pages, addresses, backs, Rows(start, cells, hashes, bounds, chars), np.zeros(2 * room, np.int32)
        )
        if used >= 0:
            return Rows(start, cells, hashes[:used], bounds[: used + 1], chars[: bounds[used]])
        room *= 8


@leaf
def _fill(pages: Array, addresses: Addresses, backs: Addresses, rows: Rows, table: Array) -> int:
    """Unpack the records, and return the number of symbols, or -1 if there is no room for them."""
    symbols = 0
    for row, address in enumerate(addresses):
        back = backs[row]
        size, at = _get_number(pages, _get_number(pages, address)[1])
        at, name = at + size, back
        for cell in rows.cells[rows.start[row] : rows.start[row + 1]]:
            tagged, at = _get_number(pages, at)
            end = (back + 1 - (tagged >> 2) if tagged >> 2 else name) - _SIZE_BYTES
            name = end - _get_number(pages, end)[0]
            cell.name = intern(rows, table, symbols, pages, name, end)
            symbols += cell.name == symbols
            if tagged & 3 == _FLOAT:
                bits = 0
                for offset in range(8):
                    bits |= int64(pages[at + offset]) << 8 * offset
                cell.text, cell.number, at = NUMBER, np.int64(bits).view(np.float64), at + 8
            elif tagged & 3 == _TEXT:
                size, at = _get_number(pages, at)
                cell.text, cell.number, at = intern(rows, table, symbols, pages, at, at + size), 0, at + size
                symbols += cell.text == symbols
            else:
                cell.text = BOOLEAN if tagged & 3 == _BOOLEAN else NUMBER
                hundredths, at = _get_number(pages, at)
                cell.number = hundredths / 100
            if cell.name == FULL or cell.text == FULL:
                return -1
    return symbols
