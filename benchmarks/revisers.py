"""CPU time and memory of the paper's revisers on simulated records, beside River's logistic regression.

python benchmarks/revisers.py
"""

import resource
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from river.linear_model import LogisticRegression

from redraft import kinds
from redraft.algebra.batch import as_rows
from redraft.pool import Steps
from redraft.revision import RevWinn
from redraft.rules import parse

rng = np.random.default_rng(0)


def stream(size: int, n: int, noise: float = 0.05) -> tuple[pd.DataFrame, pd.Series]:
    X = pd.DataFrame(rng.random((size, n)) < 0.4, columns=[f"x{i}" for i in range(n)])
    return X, (X.x0 | X.x2) ^ (rng.random(size) < noise)


def microseconds(call: Callable[[], Any], records: int) -> float:
    """Per record: the best of four calls after one to warm up."""
    times = []
    for _ in range(5):
        began = process_time()
        call()
        times.append(process_time() - began)
    return min(times[1:]) / records * 1e6


def pooled(kind: str, n: int, tenants: int, size: int, noise: float = 0.05, **options: Any) -> float:
    found = kinds.find(kind)
    pool = found.pool(parse("x0" if kind == "revwinnc" else "x0 or x1"), found.options(**options))
    slots = np.resize([pool.add() for _ in range(tenants)], size)
    X, y = stream(size, n, noise)
    yes, costs = np.ones(size, bool), np.full((size, 2), np.nan)
    steps = Steps(rng.permutation(slots), y.to_numpy(np.int64), yes, np.arange(size), ~yes, costs)
    return microseconds(partial(pool.run, as_rows(X), steps), size)


def one_by_one(model: Any, records: list[dict[str, bool]], labels: list[bool]) -> None:
    for x, y in zip(records, labels, strict=True):
        model.predict_one(x)
        model.learn_one(x, y)


def main() -> None:
    pooled("revwinn", 20, 1, 100)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    pooled("revwinn", 20, 100_000, 100_000)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"100,000 revwinn tenants and a record for each: peak memory grew by {grown:.0f} MB")

    X, y = stream(20_000, 20)
    records, labels = X.to_dict("records"), y.tolist()
    river = microseconds(partial(one_by_one, LogisticRegression(), records, labels), len(X))
    print(f"Microseconds to predict and learn a record of 20 fields. River, one by one: {river:.2f}")
    for what, time in {
        "RevWinn, one by one": microseconds(
            partial(one_by_one, RevWinn("x0 or x1"), records, labels), len(X)
        ),
        "RevWinn, a pandas table": microseconds(partial(RevWinn("x0 or x1").replay, X, y), len(X)),
        "revwinn pool, 1 tenant": pooled("revwinn", 20, 1, 50_000),
        "revwinn pool, 10,000 tenants": pooled("revwinn", 20, 10_000, 50_000),
        "revwinnc pool, 1 tenant": pooled("revwinnc", 20, 1, 50_000),
        "rev-k-pdnf pool, k = 1": pooled("rev-k-pdnf", 20, 1, 50_000, k=1),
    }.items():
        print(f"  {what}: {time:.2f} ({river / time:.1f} times as fast)")
    for n, k in (32, 1), (128, 1), (32, 2), (100, 2):
        clean, noisy = (pooled("rev-k-pdnf", n, 1, 3000, noise, k=k) for noise in (0, 0.05))
        print(f"rev-k-pdnf, n = {n}, k = {k}: {clean:.2f} on clean labels, {noisy:.2f} with 5% flipped")


if __name__ == "__main__":
    main()
