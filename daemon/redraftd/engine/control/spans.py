"""A set of offsets, as sorted runs that do not touch."""

from bisect import bisect_left, bisect_right

Span = tuple[int, int]  # from and up to


def holds(spans: list[Span], offset: int) -> bool:
    place = bisect_right(spans, offset, key=lambda span: span[0])
    return place > 0 and offset < spans[place - 1][1]


def add(spans: list[Span], start: int, end: int) -> None:
    """
    >>> add(spans := [(0, 2), (4, 5), (9, 10)], 2, 4); spans
    [(0, 5), (9, 10)]
    """
    first = bisect_left(spans, start, key=lambda span: span[1])
    last = bisect_right(spans, end, key=lambda span: span[0])
    if first < last:
        start, end = min(start, spans[first][0]), max(end, spans[last - 1][1])
    spans[first:last] = [(start, end)]
