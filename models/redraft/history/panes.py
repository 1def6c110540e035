"""A busy key's events, merged into panes of equal width.

A pane is a monoid's sum of its events. A window adds up the panes that lie wholly within it, so it can lack
the events of one pane at its old end, and never holds one from outside. For `distinct`, each pane also has
the registers of a HyperLogLog, which merge by their maximum.
"""

from typing import Any, TypeAlias

import numpy as np

from redraft.compiled import Array, accessor, array_at, inner, int64
from redraft.features.rows import mix
from redraft.history.blocks import Block, items_of

PANES_PER_WINDOW = 32
RING = PANES_PER_WINDOW + 2  # a window can start and end within a pane
REGISTERS = 1024  # for a standard error of 1.04 / sqrt(1024), which is 3.3%

PANE = np.dtype(
    [
        *[("first", "i8"), ("last", "i8"), ("count", "i8")],  # of its events
        *[("valued", "i8"), ("total", "f8"), ("least", "f8"), ("most", "f8")],  # of those that have a value
    ]
)
Pane: TypeAlias = Any  # one PANE, as a kernel sees it
PANES_WORDS = RING * PANE.itemsize // 8
SKETCHES_WORDS = PANES_WORDS + RING * REGISTERS // 8

_INVERSE_POWERS = 0.5 ** np.arange(256)
_ALPHA = 0.7213 / (1 + 1.079 / REGISTERS)  # Flajolet, Fusy, Gandouet and Meunier's correction of the bias


@inner
def pane_key(key: np.uint64, within: int) -> np.uint64:
    return mix(key ^ np.uint64(within))


@inner
def width_of(within: int) -> int:
    return -(-within // PANES_PER_WINDOW)


@inner
def pane_at(block: Block, number: int) -> Pane:
    return array_at(items_of(block), (RING,), PANE)[number]


@accessor
def registers_of(block: Block, number: int) -> Array:
    return array_at(items_of(block) + 8 * PANES_WORDS + number * REGISTERS, (REGISTERS,), np.uint8)


@inner
def clear(pane: Pane) -> None:
    pane.count = pane.valued = 0
    pane.first, pane.last, pane.total, pane.least, pane.most = 2**62, -(2**62), 0, np.inf, -np.inf


@inner
def add(pane: Pane, time: int, value: float) -> None:
    """NaN is no value."""
    pane.first, pane.last, pane.count = min(pane.first, time), max(pane.last, time), pane.count + 1
    if not np.isnan(value):
        pane.valued, pane.total = pane.valued + 1, pane.total + value
        pane.least, pane.most = min(pane.least, value), max(pane.most, value)


@inner
def fold(block: Block, within: int, time: int, value: float, sketched: bool) -> None:
    """Add an event to its pane, unless a later pane has taken that place in the ring."""
    width = width_of(within)
    number = time // width % RING
    pane, start = pane_at(block, number), time - time % width
    if not pane.count or pane.last < start:
        clear(pane)
        for register in range(REGISTERS * sketched):
            registers_of(block, number)[register] = 0
    if not pane.count or pane.last < start + width:
        add(pane, time, value)
        if sketched:
            sketch(registers_of(block, number), value)


@inner
def merge_between(block: Block, start: int, end: int, merged: Pane, registers: Array) -> None:
    """Merge the panes between two times into `merged`, which is clear, and any sketches into `registers`."""
    for register in range(len(registers)):
        registers[register] = 0
    last, count, valued, total, least, most = merged.last, 0, 0, 0.0, np.inf, -np.inf  # locals are faster
    for number in range(RING if block.words else 0):
        pane = pane_at(block, number)
        if pane.count and start <= pane.first and pane.last <= end:
            last, count, valued = max(last, pane.last), count + pane.count, valued + pane.valued
            total, least, most = total + pane.total, min(least, pane.least), max(most, pane.most)
            for register in range(len(registers)):
                registers[register] = max(registers[register], registers_of(block, number)[register])
    merged.last, merged.count, merged.valued = last, count, valued
    merged.total, merged.least, merged.most = total, least, most


@inner
def count_since(block: Block, start: int) -> int:
    count = 0
    for number in range(RING if block.words else 0):
        pane = pane_at(block, number)
        count += pane.count * (pane.first >= start)
    return count


@inner
def streak(block: Block, time: int, within: int, count: float, first: int) -> tuple[float, int]:
    """Carry a streak's count and first time back through a window's panes, until one has a value of 0."""
    for back in range(RING if block.words else 0):
        pane = pane_at(block, (time // width_of(within) - back) % RING)
        if time - within <= pane.first and pane.last <= time:
            if pane.total < pane.valued:
                break
            if pane.total:
                count, first = count + pane.total, pane.first
    return count, first


@inner
def sketch(registers: Array, hashed: float) -> None:
    """`hashed` is a whole number of 52 random bits."""
    register, rest, rank = int64(hashed) % REGISTERS, int64(hashed) // REGISTERS | 1 << 42, 1
    while not rest & 1:
        rest, rank = rest >> 1, rank + 1
    registers[register] = max(registers[register], rank)


@inner
def estimate(registers: Array) -> float:
    total, empty = 0.0, 0
    for register in range(REGISTERS):
        total += _INVERSE_POWERS[registers[register]]
        empty += registers[register] == 0
    raw = _ALPHA * REGISTERS**2 / total
    return float(np.rint(REGISTERS * np.log(REGISTERS / empty) if empty and raw < 2.5 * REGISTERS else raw))
