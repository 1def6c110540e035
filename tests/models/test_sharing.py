"""The sample, the weights and the trees that sharing is made of. The records are simulated."""

import random
from itertools import product

import numpy as np
import pytest
import xgboost

from redraft import storage
from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.rules import parse, terms
from redraft.rules.evaluate import Program
from redraft.sharing.boosting import fit_trees
from redraft.sharing.fitting import fit
from redraft.sharing.influence import influence
from redraft.sharing.levels import joined
from redraft.sharing.sample import Sample, records_of
from redraft.sharing.table import table_of
from redraft.sharing.trees import Trees


def simulated(seed, size):
    draw = np.random.default_rng(seed)
    values = [
        {"x": draw.normal(), "kind": f"k{draw.integers(6)}", "flag": bool(draw.integers(2)), "order_id": n}
        | ({"y": float(draw.integers(9))} if n % 3 else {})
        for n in range(size)
    ]
    labels = np.array([(one["x"] > 1) != (one["kind"] in ("k1", "k4") and "y" in one) for one in values])
    flagged = np.array([one["x"] > 0.5 for one in values])
    records = records_of(labels, flagged, np.full((size, 2), np.nan), draw.random(size))
    records["tenant"], records["arrived"] = draw.integers(0, 6, size), np.arange(size)
    return Sample.of(records, from_records(values)), values


def test_merging_keeps_every_record_as_it_was():
    (one, first), (other, second) = simulated(1, 30), simulated(2, 3)
    merged = Sample.merged([one, one.where(np.zeros(30, bool)), other])
    assert [merged.rows.record(row) for row in range(merged.size)] == first + second
    assert len(set(merged.rows.symbols())) == len(merged.rows.hashes)


@pytest.mark.parametrize("seed", range(5))
def test_splitting_keeps_every_record_and_no_text_of_another_part(seed):
    sample, values = simulated(seed, 40)
    counts = np.random.default_rng(seed).multinomial(40, [0.5, 0.05, 0, 0.4, 0.05])
    for part, count in zip(sample.split(counts), counts, strict=True):
        own, values = values[:count], values[count:]
        part.check()
        assert [part.rows.record(row) for row in range(part.size)] == own
        assert set(part.rows.symbols()) == {text for one in own for text in (*one, one["kind"])}
        assert part.sizes().tolist() == [16 * len(one) + len("".join(one) + one["kind"]) for one in own]


def test_a_sample_that_points_outside_itself_is_refused():
    sample, _ = simulated(1, 30)
    sample.check()
    sample.rows.cells["name"][7] = len(sample.rows.hashes)
    with pytest.raises(ValueError, match="impossible"):
        sample.check()


def test_thinning_keeps_its_bounds_and_biases_no_sum():
    sample, _ = simulated(1, 400)
    thinned = [sample.thinned(100, 1 << 20, seed).thinned(100, 4000, seed + 1000) for seed in range(300)]
    assert all(one.size <= 100 and one.bytes <= 4000 for one in thinned)
    positives = [one.records["weight"] @ one.records["label"] for one in thinned]
    assert np.mean(positives) == pytest.approx(sample.records["label"].sum(), rel=0.05)


def test_no_tenant_has_over_a_fifth_of_the_weight():
    records = simulated(1, 3000)[0].records
    records["weight"][records["tenant"] == 0] = 1000
    totals = np.bincount(records["tenant"].astype(int), records["weight"] * influence(records))
    assert totals[0] / totals.sum() == pytest.approx(0.2)


def test_the_kernel_scores_as_xgboost_does(monkeypatch):
    predict, leaves = xgboost.Booster.predict, {}

    def spy(booster, data, output_margin):
        scores = predict(booster, data, output_margin=output_margin)
        leaves[booster] = scores - data.get_base_margin()
        return scores

    monkeypatch.setattr(xgboost.Booster, "predict", spy)
    sample, _ = simulated(1, 700)
    table, flagged = table_of(sample, quorum=2), sample.records["flagged"]
    trees = fit_trees(table, np.ones(700))
    assert sorted(field.name for field in table.fields) == ["flag", "kind", "x", "y"]
    expected = np.take(trees.starts, flagged.astype(int)) + sum(leaves.values())
    assert trees.scores(sample.rows, flagged) == pytest.approx(expected, abs=1e-4)


def test_trees_learn_a_sum_of_many_fields_whatever_their_outliers():
    values = np.random.default_rng(0).normal(size=(1500, 8))
    labels, silent = values.sum(axis=1) > 0, np.zeros(1500, bool)
    values[::500] = 1e300
    rows = from_records([dict(zip("abcdefgh", row, strict=True)) | {"same": 1} for row in values.tolist()])
    records = records_of(labels, silent, np.full((1500, 2), np.nan), np.full(1500, 0.5))
    trees = fit_trees(table_of(Sample.of(records, rows).where(np.arange(1500) < 500), 1), np.ones(500))
    assert ((trees.scores(rows, silent) > 0) != labels)[500:].mean() < 0.06


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("splits", lambda array: array + 100),
        ("splits", lambda array: array[:, :5]),
        ("projection", lambda array: array[1:]),
        ("leaves", lambda array: array * np.nan),
        ("thresholds", lambda array: array.astype(np.float64)),
    ],
)
def test_stored_trees_are_checked(name, damage):
    trees, stored = fit_trees(table_of(simulated(1, 100)[0], 2), np.ones(100)), storage.Format("trees", Trees)
    fields = {field: getattr(trees, field) for field in Trees.__struct_fields__}
    assert stored.load(stored.dump(fields)).leaves.tolist() == trees.leaves.tolist()
    with pytest.raises(RedraftError, match="damaged"):
        stored.load(stored.dump(fields | {name: damage(fields[name])}))


def test_a_draft_needs_the_support_of_later_records():
    (sample, _), expert = simulated(1, 1500), parse("x > 0.5")
    draft = fit(sample.where(np.arange(1500) < 1000), expert, expert, None, (), False).draft
    assert fit(sample, expert, expert, draft, (), False).proposal.rule == draft.rule
    sample.records["label"][1000:] = sample.records["flagged"][1000:]
    assert fit(sample, expert, expert, draft, (), False).proposal is None
    assert (
        "kind" in draft.rule and "kind" not in fit(sample, expert, expert, None, ("kind",), False).draft.rule
    )


@pytest.mark.parametrize(("relation", "join"), [("widens", np.logical_or), ("narrows", np.logical_and)])
def test_joined_rules_keep_their_meaning_and_have_no_term_that_cannot_fire(relation, join):
    draw = random.Random(0)
    conditions = [
        "x > 1",
        "x > 2",
        "x <= 1",
        "x < 3",
        'k == "a"',
        'k in ["a", "b"]',
        'k != "a"',
        "f",
        "not f",
    ]
    grid = product([None, 0, 1.5, 2.5, 4], [None, "a", "b", "c"], [None, False, True])
    rows = from_records([dict(zip("xkf", values, strict=True)) for values in grid])
    for _ in range(100):
        shared, own = (
            " or ".join(" and ".join(draw.sample(conditions, draw.randint(1, 2))) for _ in range(3))
            for _ in range(2)
        )
        both = parse(joined(shared, own, relation))
        holds = Program([parse(shared), parse(own), both]).holds(rows)
        assert (join(holds[:, 0], holds[:, 1]) == holds[:, 2]).all()
        assert all(Program(term).holds(rows).all(axis=1).any() for term in terms(both))


def test_a_word_or_an_item_needs_two_tenants_and_an_address_is_never_named():
    draw, size = np.random.default_rng(0), 900
    tenants, cases = draw.integers(0, 3, size), draw.integers(0, 12, size)
    private = (cases == 1) & (tenants == 0)
    values = [
        {
            "note": f"order {row} was sent to the depot and is now "
            + ("refunded" if case == 0 else "closed"),
            "tags": ["own" if is_own else "plain", "vpn" if case == 2 else f"tier{row % 9}"],
            "from": "ann@example.com" if case == 3 else f"shop{row % 7}",
        }
        for row, (case, is_own) in enumerate(zip(cases, private, strict=True))
    ]
    records = records_of(private | np.isin(cases, (0, 2, 3)), np.zeros(size), np.full((size, 2), np.nan), 0.5)
    records["tenant"] = tenants
    found = fit(Sample.of(records, from_records(values)), parse("false"), parse("false"), None, (), False)
    words = {feature.argument for feature in found.trees.derived}
    assert {"refunded", "vpn"} <= words and "own" not in words
    assert 'tags contains "vpn"' in found.draft.rule and "@" not in found.draft.rule


@pytest.mark.parametrize(("surprise", "is_dropped"), [(0.9, False), (0.1, True)])
def test_a_rare_catch_is_dear_only_until_the_models_catch_far_more(surprise, is_dropped):
    size = 12_000
    flagged, labels = np.arange(size) < 300, np.arange(size) >= size - 80
    labels[:300:20] = True
    values = [{"x": int(row < 300), "y": int(row >= size - 80)} for row in range(size)]
    records = records_of(labels, flagged, np.full((size, 2), np.nan), labels * (1 - surprise))
    records["tenant"] = np.arange(size) % 7
    draft = fit(
        Sample.of(records, from_records(values)), parse("x > 0"), parse("x > 0"), None, (), False
    ).draft
    assert ("x > 0" not in draft.rule) == is_dropped


def test_trees_get_an_hour_that_matters_every_day_and_not_one_burst():
    hours = np.arange(2400) // 10
    rows = from_records([{"at": 1_767_225_600 + 360 * row} for row in range(len(hours))])
    for labels, expected in (hours % 24 < 3, ["hour"]), ((hours > 50) & (hours < 54), []):
        records = records_of(labels, np.zeros(rows.size), np.full((rows.size, 2), np.nan), 0.5)
        assert [one.function for one in table_of(Sample.of(records, rows), quorum=1).derived] == expected
