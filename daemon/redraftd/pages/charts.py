"""The geometry of a line chart, which the macro `chart` draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

Point = tuple[float, float]
STEPS = 5  # between an axis's ticks, at most: more would crowd a narrow chart


class Series(NamedTuple):
    """A line, or marked points. Each style has its own colour, and its own dashes or shape."""

    name: str
    points: Sequence[Point]
    style: int
    marked: bool = False
    titles: Sequence[str] = ()  # of the marked points


class Tick(NamedTuple):
    at: float
    text: str


class Axis(NamedTuple):
    """It starts at 0."""

    title: str
    is_share: bool = False

    def ticks(self, most: float) -> list[Tick]:
        """Round numbers, up to the first that reaches `most`.

        >>> [tick.text for tick in Axis("", is_share=True).ticks(0.07)]
        ['0%', '2%', '4%', '6%', '8%']
        """
        most = most if most > 0 else 1
        power = 10.0 ** math.floor(math.log10(most / STEPS))
        step = next(digit * power for digit in (1, 2, 5, 10) if digit * power * STEPS >= most * (1 - 1e-9))
        values = (place * step for place in range(math.ceil(most / step - 1e-9) + 1))
        return [Tick(value, f"{100 * value:g}%" if self.is_share else _short(value)) for value in values]


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    width: int = 880

    height: ClassVar[int] = 330
    left: ClassVar[int] = 68
    top: ClassVar[int] = 12
    bottom: ClassVar[int] = 280

    @property
    def right(self) -> int:
        return self.width - 26

    @cached_property
    def x_ticks(self) -> list[Tick]:
        return self.x.ticks(max((x for one in self.series for x, _ in one.points), default=0))

    @cached_property
    def y_ticks(self) -> list[Tick]:
        return self.y.ticks(max((y for one in self.series for _, y in one.points), default=0))

    def across(self, x: float) -> float:
        return round(self.left + (self.right - self.left) * x / self.x_ticks[-1].at, 1)

    def up(self, y: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * max(y, 0) / self.y_ticks[-1].at, 1)

    def path(self, series: Series) -> str:
        return " ".join(f"{self.across(x)},{self.up(y)}" for x, y in series.points)


def _short(value: float) -> str:
    for size, letter in (1e12, "T"), (1e9, "B"), (1e6, "M"):
        if value >= size:
            return f"{value / size:g}{letter}"
    return f"{value:,g}"
