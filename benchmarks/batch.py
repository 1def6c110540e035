"""Naive Bayes, the distributions, cross-validation and parallel training, each beside its peer.

    python benchmarks/batch.py [cv] [bayes] [pool] [distributions] [jobs]

Records are simulated, with 20 numeric fields unless a line says otherwise. Times are the best of a few runs,
in CPU time on one thread, except for `jobs`, which times the whole command by the clock.
"""

import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from river import naive_bayes, proba
from scipy import stats
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from threadpoolctl import threadpool_limits

from redraft.algebra import Monoid, cross_validate, registry
from redraft.algebra.batch import as_rows
from redraft.algebra.laws import assert_same
from redraft.classifiers import FullBayes, NaiveBayes
from redraft.pool import Steps


def simulate(size: int) -> tuple[pd.DataFrame, Any]:
    random = np.random.default_rng(0)
    y = random.integers(2, size=size)
    return pd.DataFrame(random.normal(size=(size, 20)) + 0.3 * y[:, None]).add_prefix("f"), y


def best(work: Callable[[], Any], runs: int = 5) -> float:
    return min(repeat(work, timer=process_time, number=1, repeat=runs))


def report(what: str, ours: float, peer: str, theirs: float, records: int) -> None:
    ours, theirs = ours / records * 1e6, theirs / records * 1e6
    print(f"{what:52} {ours:8.3f} µs a record  {peer} {theirs:9.3f}  ratio {theirs / ours:7.1f}", flush=True)


def cv() -> None:
    X, y = simulate(100_000)
    times = {k: best(partial(cross_validate, NaiveBayes(), X, y, folds=k), 9) for k in (2, 10, 100)}
    print(f"100 folds take {times[100] / times[2]:.2f} times as long as 2")
    peer = partial(cross_val_predict, GaussianNB(), X.to_numpy(), y, cv=KFold(10))
    assert (peer() == cross_validate(NaiveBayes(), X, y).answers).mean() > 0.9999
    report("10 folds of 100,000", times[10], "scikit-learn", best(peer, 3), len(y))
    X, y = simulate(4000)
    ours = best(partial(cross_validate, NaiveBayes(), X, y, folds=4000), 9)
    theirs = best(partial(cross_val_predict, GaussianNB(), X.to_numpy(), y, cv=LeaveOneOut()), 1)
    report("leave-one-out of 4,000", ours, "scikit-learn", theirs, len(y))


def bayes() -> None:
    X, y = simulate(100_000)
    pairs = list(zip(X[:5000].to_dict("records"), y.tolist(), strict=False))

    def one_by_one(make: Any) -> None:
        model = make()
        for x, label in pairs:
            model.predict_one(x)
            model.learn_one(x, label)

    def in_batches(model: Any) -> None:
        for at in range(0, len(y), 10_000):
            model.predict_many(X[at : at + 10_000])
            model.learn_many(X[at : at + 10_000], y[at : at + 10_000])

    river = best(partial(one_by_one, naive_bayes.GaussianNB), 3)
    report("naive-bayes, one row at a time", best(partial(one_by_one, NaiveBayes)), "River", river, 5000)
    report(
        "naive-bayes, tables of 10,000", best(lambda: in_batches(NaiveBayes())), "River", river * 20, len(y)
    )
    for model, peer in (NaiveBayes, GaussianNB), (FullBayes, QuadraticDiscriminantAnalysis):
        ours = best(lambda model=model: model().learn_many(X, y).predict_many(X), 3)
        theirs = best(lambda peer=peer: peer().fit(X, y).predict(X), 3)
        report(f"{model.kind}, fit and predict", ours, "scikit-learn", theirs, len(y))


def pool() -> None:
    X, y = simulate(100_000)
    rows, kind, times = as_rows(X), registry.kind("naive-bayes"), []
    for tenants in 1, 10_000:
        served = kind.pool(None, kind.options())
        slots = np.random.default_rng(0).choice([served.add() for _ in range(tenants)], len(y))
        steps = Steps(slots, y, y >= 0, np.arange(len(y)), y < 0, np.full((len(y), 2), np.nan))
        times.append(best(partial(served.run, rows, steps)))
    report("naive-bayes served to 10,000 tenants", times[1], "one tenant", times[0], len(y))


def distributions() -> None:
    random = np.random.default_rng(0)
    positive, counts, table = (
        random.exponential(3, 100_000),
        random.integers(1, 9, 100_000),
        simulate(100_000)[0],
    )
    words = pd.DataFrame({"a": counts, "b": counts[::-1]}).astype(str)
    peers = {
        "normal": (positive, "SciPy", lambda x: stats.norm.logpdf(x, *stats.norm.fit(x))),
        "log-normal": (positive, "SciPy", lambda x: stats.lognorm.logpdf(x, *stats.lognorm.fit(x, floc=0))),
        "exponential": (positive, "SciPy", lambda x: stats.expon.logpdf(x, 0, x.mean())),
        "poisson": (counts, "SciPy", lambda x: stats.poisson.logpmf(x, x.mean())),
        "geometric": (counts, "SciPy", lambda x: stats.geom.logpmf(x, 1 / x.mean())),
        "binomial": (counts % 2, "SciPy", lambda x: stats.binom.logpmf(x, 1, x.mean())),
        "categorical": (words["a"], "River", lambda x: list(map(proba.Multinomial(Counter(x)), x))),
        "kernel-density": (
            positive[:3000, None],
            "scikit-learn",
            lambda x: KernelDensity(bandwidth="scott").fit(x).score_samples(x),
        ),
        "multivariate-normal": (
            table,
            "SciPy",
            lambda x: stats.multivariate_normal(x.mean(), np.cov(x.T)).logpdf(x),
        ),
    }
    for kind, (x, name, peer) in peers.items():
        ours = best(lambda kind=kind, x=x: registry.model(kind)().learn_many(x).surprise_many(x), 3)
        report(f"{kind}, fit and score", ours, name, best(partial(peer, x), 3), len(x))

    def one_by_one(score: Any, learn: Any, records: list[Any]) -> None:
        for x in records:
            learn(x)
            score(x)

    for kind, peer, records in (
        ("normal", proba.Gaussian(), positive[:5000].tolist()),
        ("categorical", proba.Multinomial(), words["a"][:5000].tolist()),
        ("multivariate-normal", proba.MultivariateGaussian(), table[:100].to_dict("records")),
    ):
        model = registry.model(kind)()
        ours = best(partial(one_by_one, model.pdf, model.learn_one, records), 3)
        theirs = best(partial(one_by_one, peer, peer.update, records), 3)
        report(f"{kind}, one row at a time", ours, "River", theirs, len(records))


def jobs() -> None:
    X, y = simulate(100_000)
    table = pa.table(X.round(4).assign(label=y))
    with TemporaryDirectory() as folder:
        with pyarrow.csv.CSVWriter(f"{folder}/large.csv", table.schema) as writer:
            for _ in range(100):
                writer.write(table)
        times = []
        for count in "1", "2":
            command = [
                sys.executable,
                "-m",
                "redraftd.cli",
                "train",
                "large.csv",
                "--out",
                count,
                "--jobs",
                count,
            ]
            start = perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            times.append(perf_counter() - start)
        assert_same(Monoid.load(Path(folder, "1")), Monoid.load(Path(folder, "2")))
    report("redraft train --jobs 2, 10 million rows of CSV", times[1], "one job", times[0], 10**7)


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in cv, bayes, pool, distributions, jobs:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
