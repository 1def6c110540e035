"""One record's windows: reading them from its keys' events, and then adding the record to those.

A key's events are in order of time. A record whose label may come later leaves a *receipt* with its time and
keys, by which the label finds those events.
"""

import numpy as np

from redraft.compiled import Array, accessor, array_at, inner, int64
from redraft.features.rows import mix
from redraft.history import blocks, panes
from redraft.history import plan as p
from redraft.history.blocks import EVENTS, HEADER, NEVER, RECEIPT, Arena, Block, block_at, find, items_of
from redraft.history.plan import EXACT, LATENESS, MAX_EVENTS, Tables
from redraft.pool import NO_CLASS

# In a series of LABELS, `value` is four times the record's seq, plus 2 if it is labelled, plus 1 if positive.
EVENT = np.dtype([("time", np.int64), ("value", np.float64)])
# A busy key folds all but this many events when it has twice as many, so that slight disorder costs nothing.
UNFOLDED = 8
_TIME, _LABEL, _KEYS = range(3)  # a receipt's words
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # spreads seqs, so that receipts' keys are not those of series


@accessor
def _events(block: Block) -> Array:
    return array_at(items_of(block), (max(block.words - HEADER, 0) // 2,), EVENT)


@inner
def _bits(label: int) -> int:
    return 0 if label == NO_CLASS else 2 + (label == 1)


@inner
def _value(holds: int, stored: float) -> float:
    """An event's value in a pane: for a label 1 or 0, or NaN while it has none."""
    if holds != p.LABELS:
        return stored
    return float(int64(stored) & 1) if int64(stored) & 2 else np.nan


@inner
def _after(block: Block, time: int) -> int:
    """The first event that is later than `time`."""
    events, low, high = _events(block), int64(block.first), int64(block.end)
    if low == high or events[high - 1].time <= time:
        return high
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if events[middle].time <= time else (low, middle)
    return low


@inner
def _panes_kind(holds: int) -> int:
    return blocks.SKETCHES if holds == p.HASHES else blocks.PANES


@inner
def _panes(arena: Arena, block: Block, holds: int, within: int) -> Block:
    return block_at(arena, find(arena, block.tenant, panes.pane_key(block.key, within), _panes_kind(holds)))


@inner
def read(arena: Arena, plan: Tables, given: Array, tenant: int, time: int, values: Array) -> None:
    """Fill `values`, one for each window and NaN where missing. `given` has an INPUT for each series."""
    total = array_at(plan.total.ctypes.data, (1,), panes.PANE)[0]
    for number in range(len(plan.series)):
        series, key = plan.series[number], given[number].key
        if not key:
            for place in range(series.first, series.end):
                values[place] = np.nan
            continue
        block = block_at(arena, find(arena, tenant, key, EVENTS))  # the block at 0 is empty
        start = end = _after(block, time)
        for place in range(series.first, series.end):
            window, distinct = plan.windows[place], 0.0
            if window.within == NEVER:
                values[place] = (time - _events(block)[end - 1].time) / 1000 if end > block.first else np.nan
                continue
            if window.folds:
                # A window holds the one before it, so without panes only the older events are added.
                summed, start = start, _after(block, time - window.within - 1)
                if summed == end or block.folded or series.holds == p.HASHES:
                    summed = end
                    _start_sum(arena, plan, series.holds, block, time, window.within)
                if series.holds == p.HASHES:
                    distinct = _distinct(plan, total, _events(block)[start:end])
                else:
                    _add_up(total, series.holds, _events(block)[start:summed])
            elif window.function == p.DISTINCT:  # the same window, with its length in other units
                distinct = values[place - 1]
            numerator = given[number].value if window.numerator == p.OWN else values[window.numerator]
            value = _result(window.function, total, time, numerator, distinct)
            if window.function == p.STREAK or window.function == p.STREAK_AGE:
                count, first = _streak(arena, block, time, window.within, start, end)
                value = count if window.function == p.STREAK else (time - first) / 1000 if count else np.nan
            values[place] = value if np.isfinite(value) else np.nan


@inner
def _start_sum(arena: Arena, plan: Tables, holds: int, block: Block, time: int, within: int) -> None:
    """Leave the sum of a window's panes in `plan.total`, and any sketch of them in `plan.registers`."""
    total = array_at(plan.total.ctypes.data, (1,), panes.PANE)[0]
    panes.clear(total)
    if block.folded:
        registers = plan.registers[: panes.REGISTERS * (holds == p.HASHES)]
        panes.merge_between(_panes(arena, block, holds, within), time - within, time, total, registers)


@inner
def _add_up(total: panes.Pane, holds: int, events: Array) -> None:
    valued, added, least, most = total.valued, total.total, total.least, total.most  # locals are faster
    for at in range(len(events)):
        value = _value(holds, events[at].value)
        if not np.isnan(value):
            valued, added, least, most = valued + 1, added + value, min(least, value), max(most, value)
    total.valued, total.total, total.least, total.most = valued, added, least, most
    if len(events):
        total.count, total.last = total.count + len(events), max(total.last, events[len(events) - 1].time)


@inner
def _distinct(plan: Tables, folded: panes.Pane, events: Array) -> float:
    if not folded.count:
        return _count_distinct(events, plan.seen)
    for at in range(len(events)):
        panes.sketch(plan.registers, events[at].value)
    return panes.estimate(plan.registers)


@inner
def _streak(arena: Arena, block: Block, time: int, within: int, start: int, end: int) -> tuple[float, int]:
    """The positive labels in a window since its last negative one, and the time of the first."""
    events, count, first = _events(block), 0.0, 0
    for at in range(end - 1, start - 1, -1):
        label = _value(p.LABELS, events[at].value)
        if label == 0:
            return count, first
        if label == 1:
            count, first = count + 1, events[at].time
    if not block.folded:
        return count, first
    return panes.streak(_panes(arena, block, p.LABELS, within), time, within, count, first)


@inner
def _count_distinct(events: Array, seen: Array) -> float:
    size, count = 2, 0
    while size < 2 * len(events):
        size *= 2
    for slot in range(size):
        seen[slot] = -1
    for at in range(len(events)):
        hashed = int64(events[at].value)
        slot = hashed & size - 1
        while seen[slot] != hashed and seen[slot] != -1:
            slot = (slot + 1) & size - 1
        count += seen[slot] != hashed
        seen[slot] = hashed
    return float(count)


@inner
def _result(function: int, total: panes.Pane, time: int, numerator: float, distinct: float) -> float:
    """NaN or infinite where there is none."""
    if function == p.COUNT:
        return float(total.count)
    if function == p.SINCE:
        return float((time - total.last) / 1000) if total.count else np.nan
    if function == p.SUM or function == p.POSITIVES:
        return float(total.total)
    if function == p.MEAN or function == p.POSITIVE_RATE:
        return float(total.total / total.valued)
    if function == p.RATIO:
        return float(numerator / (total.total / total.valued))
    return distinct if function == p.DISTINCT else float(total.least if function == p.MIN else total.most)


@inner
def has_room(arena: Arena, plan: Tables) -> bool:
    """For any one record. Past a load of 3/4, linear probing gets slow."""
    blocks_needed = arena.counts[blocks.INDEXED] + len(plan.series) + len(plan.windows) + 1
    has_words = arena.counts[blocks.USED] + plan.most_words <= len(arena.words)
    return bool(has_words and 4 * blocks_needed <= 3 * len(arena.slots))


@inner
def prefetch(arena: Arena, near: Array, near_tenant: int, far: Array, far_tenant: int) -> None:
    """Start loading the blocks of a coming record, and the slots of a later one."""
    for number in range(len(near)):
        blocks.prefetch_block(arena, near_tenant, near[number].key)
        blocks.prefetch_slot(arena, far_tenant, far[number].key)


@inner
def add(arena: Arena, plan: Tables, given: Array, tenant: int, time: int, seq: int, label: int) -> None:
    """Add a record, with its class or NO_CLASS. There must be room."""
    arena.clocks[tenant] = max(arena.clocks[tenant], time)
    for number in range(len(plan.series)):
        series, key = plan.series[number], given[number].key
        if not (key and given[number].counts):
            continue
        place = blocks.find_or_allocate(arena, tenant, key, EVENTS, 2)
        place = _make_room(arena, place, time - series.longest - LATENESS)
        block = block_at(arena, place)
        events, at = _events(block), int64(block.end)
        while at > block.first and events[at - 1].time > time:
            events[at] = events[at - 1]
            at -= 1
        events[at].time = time
        events[at].value = 4 * seq + _bits(label) if series.holds == p.LABELS else given[number].value
        block.end += 1
        blocks.renew(arena, place, seq, series.keep)
        if _is_busy(arena, block, series.holds, series.longest):
            _fold(arena, plan, number, block)


@inner
def _make_room(arena: Arena, place: int, horizon: int) -> int:
    """Drop the events before `horizon` but the last, for `since`. Returns the place of a block with room."""
    block = block_at(arena, place)
    events, first, end = _events(block), int64(block.first), int64(block.end)
    while (end - first > 1 and events[first + 1].time < horizon) or end - first >= MAX_EVENTS:
        first += 1
    if end < len(events):
        block.first = first
        return place
    size = end - first
    if 4 * size > 3 * len(events):  # or else sliding down frees enough
        place = blocks.allocate(arena, block.tenant, block.key, EVENTS, 4 * size)
    moved = block_at(arena, place)
    for at in range(size):
        _events(moved)[at] = events[first + at]
    moved.first, moved.end, moved.folded = 0, size, block.folded
    return place


@inner
def _is_busy(arena: Arena, block: Block, holds: int, longest: int) -> bool:
    """Whether it has events to fold, and more than EXACT in its longest window."""
    size = int64(block.end) - int64(block.first)
    if not longest or size < (2 * UNFOLDED if block.folded else EXACT + 1):
        return False
    start = _events(block)[block.end - 1].time - longest
    count = int64(block.end) - _after(block, start - 1)
    count += panes.count_since(_panes(arena, block, holds, longest), start)
    return bool(count > EXACT)


@inner
def _fold(arena: Arena, plan: Tables, number: int, block: Block) -> None:
    series, events, end = plan.series[number], _events(block), int64(block.end) - UNFOLDED
    kind, sketched = _panes_kind(series.holds), series.holds == p.HASHES
    for window in range(series.first, series.end):
        if not plan.windows[window].folds:
            continue
        within = plan.windows[window].within
        key, words = (
            panes.pane_key(block.key, within),
            panes.SKETCHES_WORDS if sketched else panes.PANES_WORDS,
        )
        place = blocks.find_or_allocate(arena, block.tenant, key, kind, words)
        for at in range(int64(block.first), end):
            value = _value(series.holds, events[at].value)
            panes.fold(block_at(arena, place), within, events[at].time, value, sketched)
        blocks.renew(arena, place, block.touched, within + LATENESS)
    block.first, block.folded = end, True


@inner
def _receipt_key(seq: int) -> np.uint64:
    return mix(np.uint64(seq) * _GOLDEN)


@accessor
def _receipt(block: Block) -> Array:
    return array_at(items_of(block), (block.words - HEADER,), np.int64)


@inner
def await_label(
    arena: Arena, plan: Tables, given: Array, tenant: int, time: int, seq: int, label: int
) -> None:
    """After `add`, for a record whose label may yet come or be corrected."""
    count = longest = 0
    for number in range(len(plan.series)):
        if plan.series[number].reads_labels and given[number].key and given[number].counts:
            count, longest = count + 1, max(longest, plan.series[number].longest)
    if not count:
        return
    place = blocks.allocate(arena, tenant, _receipt_key(seq), RECEIPT, _KEYS + count)
    receipt, at = _receipt(block_at(arena, place)), _KEYS
    receipt[_TIME], receipt[_LABEL] = time, _bits(label)
    for number in range(len(plan.series)):
        if plan.series[number].reads_labels and given[number].key and given[number].counts:
            receipt[at] = given[number].key
            at += 1
    blocks.renew(arena, place, seq, longest + LATENESS)


@inner
def relabel(arena: Arena, plan: Tables, tenant: int, seq: int, label: int) -> None:
    """Give the record with this seq a label, or another one, from now on."""
    place = find(arena, tenant, _receipt_key(seq), RECEIPT)
    if not place:
        return
    receipt = _receipt(block_at(arena, place))
    time, old, new = receipt[_TIME], receipt[_LABEL], _bits(label)
    receipt[_LABEL] = new
    blocks.note_change(arena, place)
    for at in range(_KEYS, len(receipt)):
        key = np.uint64(receipt[at])
        if not _relabel_event(arena, find(arena, tenant, key, EVENTS), time, 4 * seq + old, 4 * seq + new):
            for within in plan.lengths:
                place = find(arena, tenant, panes.pane_key(key, within), blocks.PANES)
                _relabel_pane(arena, place, time // panes.width_of(within) % panes.RING, time, old, new)


@inner
def _relabel_event(arena: Arena, place: int, time: int, old: int, new: int) -> bool:
    block = block_at(arena, place)
    for at in range(_after(block, time - 1), _after(block, time)):
        if _events(block)[at].value == old:
            _events(block)[at].value = new
            blocks.note_change(arena, place)
            return True
    return False


@inner
def _relabel_pane(arena: Arena, place: int, number: int, time: int, old: int, new: int) -> None:
    pane = panes.pane_at(block_at(arena, place), number)
    if place and pane.count and pane.first <= time <= pane.last:
        pane.valued += (new >> 1) - (old >> 1)
        pane.total += (new & 1) - (old & 1)
        blocks.note_change(arena, place)
