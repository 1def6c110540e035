"""Best-fit decreasing, which uses at most 11/9 of the fewest bins, plus a constant (Johnson et al., 1974)."""

from bisect import bisect_left, insort
from typing import Annotated, Any

import msgspec

from redraft.structures._items import Item, ItemOptions, Items, listed

SLACK = 1e-12  # of a bin, so that rounding does not keep the tenth 0.1 out of a bin of 1


class BinPacking(Items):
    """Packs items into few bins of one capacity.

    >>> packing = BinPacking(capacity=10).learn_many([3, 7, 5]) + BinPacking(capacity=10).learn_many([4])
    >>> [[item.size for item in items] for items in packing.bins()]
    [[7.0, 3.0], [5.0, 4.0]]
    """

    kind = "bin-packing"
    examples = ({"capacity": 10},)

    class Options(ItemOptions, frozen=True):
        capacity: Annotated[float, msgspec.Meta(gt=0, le=1e300, description="What one bin holds.")] = 1.0

    def bins(self) -> list[list[Item]]:
        """The items in each bin. Those that are `oversized` are in none."""
        capacity, items = self.options.capacity, self.items(up_to=self.options.capacity)
        bins: list[list[Item]] = []
        gaps: list[tuple[float, int]] = []  # the room left in each open bin, and its number, the least first
        for item in items:
            tightest = bisect_left(gaps, (item.size, 0))
            if tightest < len(gaps):
                room, number = gaps.pop(tightest)
            else:
                room, number = capacity + capacity * SLACK, len(bins)
                bins.append([])
            bins[number].append(item)
            if room - item.size >= items[-1].size:
                insort(gaps, (room - item.size, number))
        return bins

    def oversized(self) -> list[Item]:
        """The items that are larger than a bin."""
        return self.items(above=self.options.capacity)

    def results(self) -> list[dict[str, Any]]:
        bins = [{"bin": number} | listed(items) for number, items in enumerate(self.bins())]
        return bins + [{"bin": None} | listed([item]) for item in self.oversized()]

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"bins": len(self.bins()), "oversized": len(self.oversized())}
