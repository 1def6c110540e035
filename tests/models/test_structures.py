"""The structures beside naive counts and exact optima."""

from collections import Counter
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from redraft.algebra.batch import Batch, as_rows
from redraft.algebra.laws import check_laws
from redraft.errors import RedraftError
from redraft.structures import BinPacking, KCenters, MarkovChain, Scheduling
from tests.models.streams import raw

seeds = pytest.mark.parametrize("seed", range(5))


@pytest.mark.parametrize("order", [1, 3])
def test_a_chain_merged_from_any_pieces_counts_every_transition(order):
    chance = np.random.default_rng(order)
    text = "".join(chance.choice(list("ab,"), 400))
    edges = [0, *np.sort(chance.integers(0, 400, 150)), 400]
    chain = sum(MarkovChain(order=order).learn_many(list(text[a:b])) for a, b in pairwise(edges))
    for context in product("ab,", repeat=order):
        after = Counter(text[i] for i in range(order, 400) if tuple(text[i - order : i]) == context)
        assert chain.transitions(*context) == {symbol: n / after.total() for symbol, n in after.items()}


def test_a_chain_publishes_what_most_often_followed():
    symbols = np.random.default_rng(0).choice(list("abcd"), 300).tolist()
    expected = []
    for t, symbol in enumerate(symbols):
        after = Counter(b for a, b in pairwise(symbols[:t]) if a == symbol)
        expected.append(max(sorted(after), key=after.get, default=None))
    assert MarkovChain().run(Batch.of(as_rows([{"n": 7, "page": s} for s in symbols]))) == expected


def test_a_chain_keeps_types_apart_and_skips_gaps():
    values = [1, "one", True, "true", None, "1", 2.5, "x" * 300, 0]
    chain = MarkovChain(field="s").learn_many([{"other": "a", "s": value} for value in values])
    assert [chain.predict_next(value) for value in (1.0, True, "true", "1", 2.5, 0)] == [
        "one",
        "true",
        "1",
        2.5,
        0,
        None,
    ]
    with pytest.raises(RedraftError, match="1 symbol"):
        chain.transitions(1, 2)


def test_a_full_chain_counts_its_overflow_and_goes_on_with_what_it_knows():
    chain = MarkovChain(capacity=10).learn_many([*"abac", *map(str, range(1000)), *"acac"])
    assert chain.describe() == {"transitions": 10, "overflow": 995}
    assert chain.transitions("a") == {"b": 0.25, "c": 0.75}


def centres(model):
    return [list(centre.values()) for centre in model.centres()]


@seeds
@pytest.mark.parametrize("capacity", [10, 1024])
def test_centres_are_within_twice_the_best_radius_and_a_cell(seed, capacity):
    chance = np.random.default_rng(seed)
    points = chance.normal(size=(24, 2)) + 8 * chance.integers(-1, 2, (24, 2))
    model = sum(KCenters(k=3, capacity=capacity).learn_many(part) for part in np.split(points, 3))
    distances = cdist(points, points)
    best = min(distances[list(chosen)].min(axis=0).max() for chosen in combinations(range(24), 3))
    side = model.describe()["cell_side"]
    assert (side > 0) == (capacity == 10)
    diagonal = 2 * side * 2**0.5  # the cells about zero are twice as wide
    assert cdist(points, centres(model)).min(axis=1).max() <= 2 * best + diagonal


def test_served_centres_equal_a_fresh_traversal():
    points, expected = np.random.default_rng(0).normal(size=(150, 3)), [None]
    for t in range(1, 150):
        chosen = points[:1]
        while len(chosen) < min(t, 4):
            chosen = np.vstack((chosen, points[cdist(points[:t], chosen).min(axis=1).argmax()]))
        expected.append(dict(zip("012", chosen[cdist(points[t : t + 1], chosen).argmin()], strict=True)))
    assert KCenters(k=4).run(Batch.of(as_rows(points))) == expected


def test_centres_number_rows_and_columns_alike():
    points = 1e9 + np.random.default_rng(0).normal(size=(3000, 20))
    model = KCenters(capacity=100).learn_many(points)
    assert model.describe()["cells"] <= 100
    assert model.predict_many(points).tolist() == cdist(points, centres(model)).argmin(axis=1).tolist()
    points[::3, 2], points[5] = np.nan, np.nan
    assert model.predict_many(points).tolist() == model.predict_many(points.tolist()).tolist()
    assert model.predict_one({"colour": "red"}) is None


def test_units_choose_and_scale_fields():
    records = [{"km": 0, "m": 0, "id": 1e12}, {"km": 0, "m": 900, "id": 0}, {"km": 2, "m": 0, "id": 5}]
    model = KCenters(k=2, units={"km": 1, "m": 1000}).learn_many(records)
    assert model.centres() == [{"km": 0, "m": 0}, {"km": 2, "m": 0}]


@pytest.mark.parametrize("model", [KCenters(capacity=20), MarkovChain(field="colour", order=2)], ids=repr)
def test_laws_hold_on_raw_records(model):
    records, labels = raw(300)
    check_laws(model, *((records[a:b], labels[a:b]) for a, b in ((0, 130), (130, 140), (140, 300))))


def fewest_bins(sizes, capacity):
    """For each subset, the fewest bins, and then the least in the last."""
    best = [(1, 0)]
    for subset in range(1, 1 << len(sizes)):
        before = [(best[subset ^ 1 << i], size) for i, size in enumerate(sizes) if subset >> i & 1]
        best.append(min((n, used + s) if used + s <= capacity else (n + 1, s) for (n, used), s in before))
    return best[-1][0]


def assert_each_once(groups, sizes):
    assert sorted(item for group in groups for item in group) == list(enumerate(sizes))


@seeds
def test_packing_is_within_eleven_ninths_of_the_optimum(seed):
    for sizes in np.random.default_rng(seed).integers(15, 60, (6, 10)).tolist():
        bins = sum(BinPacking(capacity=100).learn_many(part) for part in (sizes[:4], sizes[4:])).bins()
        assert_each_once(bins, sizes)
        assert max(sum(item.size for item in items) for items in bins) <= 100
        assert len(bins) <= 11 / 9 * fewest_bins(sizes, 100) + 1


def test_packing_meets_its_known_worst_case():
    # Six bins of 51 + 26 + 23 and three of 27 + 27 + 23 + 23 are full.
    assert len(BinPacking(capacity=100).learn_many([51, 27, 26, 23, 23] * 6).bins()) == 11


def test_packing_takes_the_tightest_bin_forgives_rounding_and_lists_what_cannot_fit():
    assert BinPacking(capacity=20).learn_many([12, 10, 9, 1]).bins() == [[(0, 12)], [(1, 10), (2, 9), (3, 1)]]
    packing = BinPacking().learn_many([0.05] * 20 + [1.5])
    assert (len(packing.bins()), packing.oversized()) == (1, [(20, 1.5)])


@seeds
def test_a_schedule_is_within_four_thirds_of_the_optimum(seed):
    assignments = np.array(list(product(range(3), repeat=8)))
    for sizes in np.random.default_rng(seed).integers(3, 12, (6, 8)):
        best = np.max([(assignments == processor) @ sizes for processor in range(3)], axis=0).min()
        jobs = sum(Scheduling(processors=3).learn_many(part.tolist()) for part in np.split(sizes, 2))
        assert_each_once(jobs.schedule(), sizes)
        assert best <= jobs.makespan() and 9 * jobs.makespan() <= 11 * best  # 4/3 - 1/9


def test_a_schedule_meets_its_known_worst_case():
    assert Scheduling(processors=3).learn_many([5, 5, 4, 4, 3, 3, 3]).makespan() == 11  # the best is 9


@pytest.mark.parametrize(
    ("record", "message"), [({"size": -1}, "-1"), ({"size": "big"}, "big"), ({"sizes": 1}, 'mean "sizes"')]
)
def test_an_item_without_a_size_is_refused(record, message):
    with pytest.raises(RedraftError, match=message):
        Scheduling(field="size").learn_many([{"size": 1}, record])
