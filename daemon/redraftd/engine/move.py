"""Moving state between tasks, when a restore changes their number.

A new task starts empty, and inherits from each old task that shares tenants with it. A tenant's row and its
`SavedTenant` go as they are. Every other store has an `inherit` method, and `Snapshots` lists those stores.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

from redraft.compiled import Array


class Move(NamedTuple):
    """What one new task takes from one old task."""

    old: Array  # the tenants that move, by their numbers in the old task
    new: Array  # the same tenants, by their numbers in the new one
    numbers: Array  # for each number in the old task, the new number or -1
    takes_key: Callable[[str], bool]  # whether this name's home was the old task, and is the new one
    takes_partition: Callable[[int], bool]  # likewise, for what was read from this partition
    takes_rest: bool  # true for one of an old task's heirs, which gets what has neither key nor partition
    fraction: float  # of an amount that the old task's heirs divide

    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.old.tolist(), self.new.tolist(), strict=True))


class Movable(Protocol):
    def inherit(self, old: Self, move: Move) -> None:
        """Add this move's share of `old`, and leave `old` as it is, since other tasks inherit from it too."""
