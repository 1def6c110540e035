"""Each classifier and structure beside its River and scikit-learn counterparts, in CPU time.

    python benchmarks/counterparts.py [KIND ...]

Both sides get the same simulated records, as dictionaries or as a pandas table, and reading them is timed.
`numbers` has 20 numeric fields. `mixed` has 14 of different magnitudes, 4 of text and 2 Booleans.
A peer gets a scaler and a one-hot encoder only where its model needs them. Everything runs on one thread.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from time import process_time
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
from river import cluster, compose, ensemble, linear_model, neighbors, preprocessing, tree
from sklearn import cluster as sk_cluster
from sklearn import ensemble as sk_ensemble
from sklearn import linear_model as sk_linear
from sklearn import neighbors as sk_neighbors
from sklearn import tree as sk_tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from redraft.algebra import registry
from redraft.algebra.batch import as_rows

STREAM, BATCH = 5000, 1000  # records predicted and learned, and how many at a time
TABLE = 3000  # rows fitted and predicted. No sample overflows, so both sides fit all of them.
LARGE = 100_000  # for the kinds that never sample
LONG = 300_000
TREE = tree.HoeffdingTreeClassifier

# By kind: whether it needs scaled numbers, River's model, and scikit-learn's.
PEERS: dict[str, tuple[bool, Callable[..., Any] | None, Callable[[], Any]]] = {
    "decision-stump": (
        False,
        partial(TREE, max_depth=1),
        partial(sk_tree.DecisionTreeClassifier, max_depth=1),
    ),
    "decision-tree": (False, TREE, partial(sk_tree.DecisionTreeClassifier, max_depth=16)),
    "knn": (True, neighbors.KNNClassifier, sk_neighbors.KNeighborsClassifier),
    "nearest-centroid": (True, None, sk_neighbors.NearestCentroid),
    "perceptron": (True, linear_model.Perceptron, partial(sk_linear.Perceptron, max_iter=1, tol=None)),
    "bagging": (
        False,
        lambda **options: ensemble.BaggingClassifier(TREE(**options), seed=0),
        partial(sk_ensemble.BaggingClassifier, sk_tree.DecisionTreeClassifier(max_depth=16)),
    ),
    "boosting": (
        False,
        lambda **options: ensemble.AdaBoostClassifier(TREE(**options), seed=0),
        partial(
            sk_ensemble.AdaBoostClassifier, sk_tree.DecisionTreeClassifier(max_depth=3), learning_rate=0.5
        ),
    ),
    "k-centers": (False, partial(cluster.KMeans, 8, seed=0), partial(sk_cluster.KMeans, 8, random_state=0)),
}


def simulate(shape: str, size: int) -> tuple[pd.DataFrame, pd.Series]:
    chance = np.random.default_rng(0)
    z = chance.normal(size=(size, 20))
    table = pd.DataFrame(z).add_prefix("f")
    if shape == "mixed":
        table *= 10.0 ** (np.arange(20) % 5)
        for column in range(4):
            table[f"f{column}"] = np.array(list("abcdefgh"))[np.clip(2 * z[:, column] + 4, 0, 7).astype(int)]
        table[["f4", "f5"]] = z[:, 4:6] > 0
    score = z[:, 0] + z[:, 4] + z[:, 6] * z[:, 7] + z[:, 8] + chance.normal(size=size) / 2
    return table, pd.Series(score > 0)


def seconds(work: Callable[[], object], times: int = 3) -> float:
    return min(repeat(work, timer=process_time, repeat=times, number=1))


def row_by_row(make: Callable[[], Any], records: list[Any], labels: list[bool] | None) -> None:
    model = make()
    for number, x in enumerate(records):
        model.predict_one(x)
        model.learn_one(x, labels[number]) if labels else model.learn_one(x)


def in_batches(make: Callable[[], Any], records: list[Any], labels: list[bool] | None) -> None:
    model = make()
    for first in range(0, len(records), BATCH):
        rows = as_rows(records[first : first + BATCH])
        model.run(model.batch(rows, labels and labels[first : first + BATCH], first))


def river_peer(kind: str, texts: list[str]) -> Any:
    scaled, make, _ = PEERS[kind]
    assert make
    if not scaled:
        return make(nominal_attributes=texts) if texts else make()
    scaler = preprocessing.StandardScaler()
    if not texts:
        return scaler | make()
    return (compose.Discard(*texts) | scaler) + (
        compose.Select(*texts) | preprocessing.OneHotEncoder()
    ) | make()


def sklearn_peer(kind: str, texts: list[str]) -> Any:
    scaled, _, make = PEERS[kind]
    if not texts:
        return make_pipeline(StandardScaler(), make()) if scaled else make()
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts
    rest = StandardScaler() if scaled else "passthrough"
    return make_pipeline(make_column_transformer(encoder, remainder=rest), make())


def cell(ours: float, theirs: float | None, size: int) -> str:
    ratio = f" ({theirs / ours:.1f}×)" if theirs else ""
    return f"{float(f'{1e6 * ours / size:.2g}'):g} µs{ratio}"


def compare(kind: str, shape: str) -> None:
    make, labelled = registry.model(kind), kind != "k-centers"
    table, y = simulate(shape, STREAM)
    texts = list(table.select_dtypes("str"))
    records, labels = table.to_dict("records"), y.tolist() if labelled else None
    row_by_row(make, records[:50], labels)  # compiles
    river = None
    if PEERS[kind][1]:
        river = seconds(lambda: row_by_row(lambda: river_peer(kind, texts), records, labels), 1)
    cells = [
        cell(seconds(partial(way, make, records, labels)), river, STREAM) for way in (in_batches, row_by_row)
    ]

    size = TABLE if (hasattr(make().options, "capacity") and labelled) or kind == "bagging" else LARGE
    table, y = simulate(shape, 2 * size)
    old, new, y = table[:size], table[size:], y[:size] if labelled else None

    def fit() -> Any:
        model = make().learn_many(old, y)
        model.predict_one(records[0])  # what predicts is built on first use
        return model

    ours, theirs = fit(), sklearn_peer(kind, texts)
    cells.append(cell(seconds(fit), seconds(lambda: theirs.fit(old, y)), size))
    cells.append(cell(seconds(lambda: ours.predict_many(new)), seconds(lambda: theirs.predict(new)), size))
    print(f"| `{kind}` | {shape} | {' | '.join(cells)} |", flush=True)


def long_stream(kind: str) -> None:
    """A tree is refitted ever more seldom, so its cost depends on the length of the stream."""
    table, y = simulate("numbers", LONG)
    records, labels, make = table.to_dict("records"), y.tolist(), registry.model(kind)
    ours = seconds(lambda: in_batches(make, records, labels), 1)
    theirs = seconds(lambda: row_by_row(lambda: river_peer(kind, []), records, labels), 1)
    print(f"{kind}, {LONG:,} records of numbers in batches, beside River: {cell(ours, theirs, LONG)}")


def count_pairs(symbols: list[str]) -> None:
    """A Markov chain as one would write it with the standard library."""
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    last = None
    for symbol in symbols:
        counts[symbol].most_common(1)
        counts[last][symbol] += 1
        last = symbol


def without_counterparts() -> None:
    chance = np.random.default_rng(0)
    symbols = chance.choice(list("abcdefghijklmnopqrst"), LARGE).tolist()
    records, sizes = [{"event": symbol} for symbol in symbols], chance.uniform(0.05, 0.7, LARGE)
    chain, packing, jobs = map(registry.model, ("markov-chain", "bin-packing", "scheduling"))
    ours, theirs = seconds(lambda: in_batches(chain, records, None)), seconds(lambda: count_pairs(symbols))
    print(f"markov-chain, in batches, beside collections.Counter: {cell(ours, theirs, LARGE)}")
    print(f"bin-packing: {cell(seconds(lambda: packing().learn_many(sizes).bins()), None, LARGE)}")
    print(f"scheduling: {cell(seconds(lambda: jobs().learn_many(sizes).schedule()), None, LARGE)}")


def main() -> None:
    print("| Kind | Records | In batches (River) | Row by row (River) | Fit (sklearn) | Predict (sklearn) |")
    print("|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for kind in sys.argv[1:] or PEERS:
            for shape in ("numbers", "mixed") if kind != "k-centers" else ("numbers",):
                compare(kind, shape)
    print()
    for kind in sys.argv[1:] or PEERS:
        if kind in ("decision-stump", "decision-tree", "bagging", "boosting"):
            long_stream(kind)
    if not sys.argv[1:]:
        without_counterparts()


if __name__ == "__main__":
    main()
