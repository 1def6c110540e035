"""Parallel training: learn each chunk apart, and merge the models in order."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import pairwise
from typing import Any, Protocol, Self, TypeVar

from redraft.algebra.batch import length, select
from redraft.errors import RedraftError


class Mergeable(Protocol):
    def empty(self) -> Self: ...
    def learn_many(self, X: Any, y: Any = None, *, start: int | None = None) -> Self: ...
    def __add__(self, other: Self) -> Self: ...
    def __iadd__(self, other: Self) -> Self: ...


M = TypeVar("M", bound=Mergeable)


def train(
    model: M, X: Any, y: Any = None, *, executor: Executor | None = None, chunks: int | None = None
) -> M:
    """A new model like `model`, of these records. By default there is a chunk for each processor."""
    count = (os.cpu_count() or 1) if chunks is None else chunks
    if count < 1:
        raise RedraftError("Training needs at least one chunk.")
    edges = even_edges(length(X, y), count)
    parts = (slice(first, end) for first, end in pairwise(edges) if first < end)
    return train_stream(
        model, ((select(X, at), select(y, at)) for at in parts), executor=executor, ahead=count
    )


def train_stream(
    model: M, chunks: Iterable[tuple[Any, Any]], *, executor: Executor | None = None, ahead: int = 8
) -> M:
    """As `train`, for any number of chunks of records and labels. At most `ahead` are held at once."""
    merged = model.empty()
    for part in _models(model.empty(), chunks, executor, ahead):
        merged += part
    return merged


def _models(
    empty: M, chunks: Iterable[tuple[Any, Any]], executor: Executor | None, ahead: int
) -> Iterator[M]:
    pending: deque[Future[M]] = deque()
    start = 0
    for X, y in chunks:
        if executor is None:
            yield _learn(empty, X, y, start)
        else:
            pending.append(executor.submit(_learn, empty, X, y, start))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        start += length(X, y)
    while pending:
        yield pending.popleft().result()


def _learn(empty: M, X: Any, y: Any, start: int) -> M:
    return empty.empty().learn_many(X, y, start=start)


def even_edges(records: int, parts: int) -> list[int]:
    """Where consecutive parts start and end. The first take the remainder, as in scikit-learn's KFold."""
    size, longer = divmod(records, parts)
    return [
        *range(0, longer * (size + 1), size + 1),
        *range(longer * (size + 1), records, size or 1),
        records,
    ]
