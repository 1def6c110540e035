"""One value's place among the constants that a rule compares it with, as clauses for a SAT solver."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

LAST = "\U0010ffff"  # text with a prefix comes before the prefix followed by this


class Scale:
    """Has the variables "at least c" and "above c" for each constant c. They are all numbers, or all text."""

    def __init__(self, variable: Callable[[], int], present: int) -> None:
        self._variable = variable
        self._marks: dict[Any, tuple[int, int]] = {}
        self.present = present
        self.fits = variable()  # the value has the constants' type
        self.boolean = True  # until a constant is not true or false

    def mark(self, constant: bool | float | str) -> tuple[int, int]:
        """The variables "at least" and "above"."""
        self.boolean &= isinstance(constant, bool)
        if constant not in self._marks:
            self._marks[constant] = self._variable(), self._variable()
        return self._marks[constant]

    def clauses(self, alone: bool) -> Iterator[list[int]]:
        """What ties the variables together, once all are marked. If `alone`, no other type is in play."""
        self.boolean &= alone
        if alone:
            yield [self.fits]
        if self.boolean:
            false, true = self.mark(False), self.mark(True)
            yield from ([false[0]], [-false[1], true[0]], [-true[1]])
        chain = [variable for constant in sorted(self._marks) for variable in self._marks[constant]]
        yield from ([lower, -higher] for lower, higher in pairwise(chain))

    def value(self, true: set[int]) -> bool | float | str | None:
        """A plain value that gives the variables these values."""
        if self.present not in true:
            return None
        low = max((constant for constant, (least, _) in self._marks.items() if least in true), default=None)
        high = min(
            (constant for constant, (least, _) in self._marks.items() if least not in true), default=None
        )
        if low is not None and self._marks[low][1] not in true:
            return bool(low) if self.boolean else low
        if isinstance(low, str) or isinstance(high, str):
            stem = str(low or "").rstrip(LAST)
            texts = ["other", "Other", "Another", *(stem + end for end in ("x", "0", " ", "zz", "~")), ""]
            texts += [stem[:-1] + chr(ord(last) + 1) for last in stem[-1:] if last != "\ud7ff"]
            inside = (text for text in texts if (low is None or low < text) and (high is None or text < high))
            return next(inside, "")
        return _between(-math.inf if low is None else low, math.inf if high is None else high)


def _between(low: float, high: float) -> float:
    """A number with few digits."""
    if math.isinf(low):
        return -_between(-high, math.inf) + 0.0
    if math.isinf(high):
        return math.floor(low) + max(1.0, abs(low) / 1e9)
    middle = low / 2 + high / 2
    return next((number for digits in range(17) if low < (number := round(middle, digits)) < high), middle)
