"""Cross-validation in linear time.

Each fold is learned once. The model that leaves a fold out is the merge of the folds before it and those
after it, which takes three or four merges a fold, subtracts nothing and keeps the order of the records.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from math import isqrt
from operator import iadd
from typing import Any

import numpy as np

from redraft.algebra.batch import as_rows, length, select
from redraft.algebra.classifier import Classifier
from redraft.algebra.distribution import Distribution
from redraft.algebra.monoid import Monoid
from redraft.algebra.parallel import M, even_edges
from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.pool import NO_CLASS

BLOCK = 128  # folds; past this many, one more merge for each keeps memory to the root of their number


@dataclass(frozen=True)
class Validation:
    answers: Array  # each record's prediction or surprise, from the model that did not learn it
    records: int  # those with a label, if the model classifies
    mistakes: int | None  # if it classifies


def cross_validate(
    model: Any, X: Any, y: Any = None, *, folds: int = 10, seed: int | None = None
) -> Validation:
    """Validate a classifier or a distribution. Folds are consecutive, unless a `seed` shuffles them."""
    check_validates(model)
    edges = fold_edges(length(X, y), folds)
    if seed is not None:
        order = np.random.default_rng(seed).permutation(edges[-1])
        shuffled = cross_validate(model, select(X, order), select(y, order), folds=folds)
        return Validation(shuffled.answers[np.argsort(order)], shuffled.records, shuffled.mistakes)
    empty = model.empty()
    if isinstance(empty, Classifier):
        label = empty.labels(y)
        if (guess := empty.held_out(X, label, np.array(edges))) is not None:
            known = label != NO_CLASS
            return Validation(empty.named(guess), int(known.sum()), int((known & (guess != label)).sum()))
        y = empty.named(label)
    X = as_rows(X) if isinstance(model, Monoid) else X
    parts = [slice(first, end) for first, end in pairwise(edges)]
    models = [model.empty().learn_many(select(X, at), select(y, at), start=at.start) for at in parts]
    ask = "surprise_many" if isinstance(model, Distribution) else "predict_many"
    answers = np.concatenate(
        [getattr(rest, ask)(select(X, at)) for rest, at in zip(complements(models), parts, strict=True)],
        dtype=object if isinstance(model, Classifier) else None,
    )
    if isinstance(model, Distribution) or not getattr(model, "classifies", True):
        return Validation(answers, len(answers), None)
    records, mistakes = tally(answers, y)
    return Validation(answers, records, mistakes)


def leave_one_out(model: Any, X: Any, y: Any = None) -> Validation:
    return cross_validate(model, X, y, folds=length(X, y))


def complements(models: Sequence[M]) -> Iterator[M]:
    """For each model in turn, the merge of all the others. Suffixes are held for one block at a time."""
    size, before = max(BLOCK, isqrt(len(models))), models[0].empty()
    blocks = [models[first : first + size] for first in range(0, len(models), size)]
    later = [before.empty()]
    for block in reversed(blocks[1:]):
        later.append(reduce(iadd, block, before.empty()) + later[-1])
    for block in blocks:
        afters = [later.pop()]
        for model in reversed(block[1:]):
            afters.append(model + afters[-1])
        for model in block:
            yield before + afters.pop()
            before += model


def tally(predictions: Array, labels: Any) -> tuple[int, int]:
    """How many records have a label, and how many of those were not predicted."""
    truth = np.array(labels, object)
    known = np.not_equal(truth, np.array(None))
    return int(known.sum()), int((known & (truth != predictions.astype(object))).sum())


def fold_edges(records: int, folds: int) -> list[int]:
    if not 2 <= folds <= records:
        raise RedraftError(
            f"Cannot make {folds} folds of {records} records: choose from 2 to one for each record."
        )
    return even_edges(records, folds)


def check_validates(model: Any) -> None:
    if isinstance(model, Monoid) and not isinstance(model, Classifier | Distribution):
        raise RedraftError(
            f"{model.kind} cannot be cross-validated: it is not a classifier or a distribution."
        )
