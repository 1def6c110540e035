"""Budgets, on simulated records whose probability is one of their fields."""

import msgspec
import numpy as np
import pytest

from redraft import kinds
from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.pool import Kind, Pool, Verdicts
from redraftd.backtest.plan import amended
from redraftd.config import parse
from redraftd.engine import views
from tests.support.cluster import Cluster, late, record
from tests.support.steering import exported, home, order


class Oracle(Pool):
    runs_together = True

    def __init__(self, rule, options):
        pass

    def add(self, saved=None):
        return 0

    def save(self, slot):
        return b"-"

    def drop(self, slot):
        pass

    def describe(self, slot):
        return {"bytes": 0}

    def run(self, rows, steps):
        return Verdicts((rows.numbers("p") > 0.5).astype(np.int64), rows.numbers("p"))


@pytest.fixture(autouse=True)
def oracle(monkeypatch):
    find, kind = kinds.find, Kind("oracle", "", msgspec.defstruct("Options", []), Oracle)
    monkeypatch.setattr(kinds, "find", lambda name: kind if name == "oracle" else find(name))


def run(chances, owners=("acme",), tasks=1, tenants=(), fields=(), **model):
    """Each record is sent to its own task, and a second passes after every 500."""
    cluster = Cluster(tasks, model={"kind": "oracle", "budget": "5%"} | model, tenants=dict(tenants))
    columns = {"p": chances} | dict(fields)
    records = [
        record(n, None, owners[n % len(owners)], {name: float(own[n]) for name, own in columns.items()})
        for n in range(len(chances))
    ]
    for start in range(0, len(records), 500):
        cluster.send("instances", *records[start : start + 500])
        cluster.tick(1000)
    return cluster


def column(cluster, name="prediction"):
    return np.array(
        [said.get(name, False) for said in sorted(cluster.out["predictions"], key=lambda s: s["id"])]
    )


def allowed(records, share=0.05):
    return share * records + np.minimum(share * records / 25, 100) + 1e-6


def is_within(flags, share=0.05):
    return bool((np.cumsum(flags) <= allowed(np.arange(1, len(flags) + 1), share)).all())


def of_the_best(values, flags):
    return values[flags].sum() / np.sort(values)[-len(values) // 20 :].sum()


SHAPES = {
    "common": lambda chance: chance.random(10_000),
    "rare": lambda chance: chance.beta(0.1, 10, 10_000),
    "all alike": lambda chance: np.full(10_000, 0.3),
    "three values": lambda chance: chance.choice([0.01, 0.4, 0.9], 10_000, p=[0.8, 0.18, 0.02]),
    "bursts": lambda chance: chance.beta(0.5, 5, 10_000) ** np.where(np.arange(10_000) % 1000 > 900, 0.5, 1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_spent_on_the_likeliest_records_and_passed_by_no_more_than_the_overdraft(shape):
    chances = SHAPES[shape](np.random.default_rng(0))
    cluster = run(chances)
    flags = column(cluster)
    assert is_within(flags)
    assert flags.mean() > 0.042
    assert of_the_best(chances, flags) > 0.93
    assert (column(cluster, "held_back") == ((chances > 0.5) & ~flags)).all()
    assert (cluster.counts()["flags"], cluster.counts()["held_back"]) == (
        flags.sum(),
        column(cluster, "held_back").sum(),
    )


def test_it_follows_scores_that_fall_for_good_and_saves_only_so_much():
    chances = np.random.default_rng(0).random(14_000) * np.repeat([1, 0.01, 1], [4000, 8000, 2000])
    flags = column(run(chances, budget="20%"))
    assert is_within(flags, 0.2)
    assert flags[8000:12_000].mean() > 0.19
    assert flags[12_000:].sum() <= 0.2 * 2000 + 400


def test_a_short_stream_spends_most_of_it_and_a_long_one_repays_the_overdraft():
    flags = column(run(np.random.default_rng(9).random(12_000)))
    assert all(flags[:length].mean() > 0.04 for length in range(600, 3000, 100))
    assert flags.mean() == pytest.approx(0.05, rel=0.015)


def test_weak_records_leave_credit_for_a_burst():
    chance = np.random.default_rng(8)
    chances = np.where(chance.random(8000) < 0.02, 0.9, chance.random(8000) / 100)
    chances[-50:] = 0.9
    flags = column(run(chances))
    assert is_within(flags)
    assert flags[-50:].all()


def test_tiny_tenants_share_one_budget_unless_they_have_their_own():
    owners = [f"shop-{n}" for n in range(500)] + ["safe"] * 300 + ["free"] * 200
    chances, places = np.random.default_rng(1).random(8000), np.arange(8000) % 1000
    safe, free = (places >= 500) & (places < 800), places >= 800
    chances[safe] *= 0.1
    flags = column(run(chances, owners, tenants={"free": {"budget": "none"}}))
    assert (flags[free] == (chances[free] > 0.5)).all()
    assert is_within(flags[~free])
    assert flags[safe].sum() <= 1
    assert flags[~free].mean() > 0.047

    flags = column(run(chances, owners, tenants={"safe": {"budget": "10%"}}, budget_scope="tenant"))
    assert not flags[places < 500].any()
    assert is_within(flags[free])
    assert is_within(flags[safe], 0.1)
    assert flags[safe].mean() > 0.09


def test_costs_set_the_order_and_no_flag_is_added_at_a_loss():
    chance = np.random.default_rng(2)
    chances, amounts = chance.beta(0.5, 5, 8000), chance.lognormal(4, 1.5, 8000)
    saved = chances * amounts - (1 - chances) * 5
    flags = column(
        run(chances, fields={"amount": amounts}, costs={"false_positive": 5, "false_negative": "amount"})
    )
    assert of_the_best(saved, flags) > 0.93
    flags = column(run(chances[:3000], costs={"false_positive": 1}))
    assert flags.any()
    assert (chances[:3000][flags] > 0.5).all()


def test_always_spends_the_budget_and_is_never_held_back():
    chance = np.random.default_rng(3)
    chances, luck = chance.random(6000), chance.random(6000)
    flags = column(run(chances, fields={"x": luck}, always="x < 0.03", never="x > 0.5"))
    assert flags[luck < 0.03].all()
    assert not flags[luck > 0.5].any()
    chosen = np.flatnonzero(flags & (luck >= 0.03))
    assert len(chosen) > 80
    assert (np.cumsum(flags)[chosen] <= allowed(chosen + 1)).all()


def test_a_rule_within_its_budget_keeps_its_flags_and_gets_no_more():
    chances = np.random.default_rng(4).random(3000)
    flags = column(run(chances, rule="p < 0.02", decide="frozen"))
    assert not flags[chances >= 0.02].any()
    assert (flags == (chances < 0.02))[300:].all()


def test_tasks_pass_credit_to_those_with_the_likeliest_records():
    owners = [f"shop-{n}" for n in range(40)]
    risky = np.array([Cluster(4).tasks[0].partitioner.homes(owners) == 2] * 500).ravel()
    chances = np.random.default_rng(5).random(len(risky)) * np.where(risky, 1, 0.1)
    cluster = run(chances, owners, tasks=4)
    flags = column(cluster)
    assert (np.cumsum(flags)[499::500] <= allowed(500 * np.arange(1, 41))).all()
    assert flags[10_000:].mean() > 0.047  # some credit is on its way, and the receiver builds up a buffer
    assert of_the_best(chances[5000:], flags[5000:]) > 0.93

    def state():
        return [(task.engine.budgets.common.tolist(), repr(task.budget.state)) for task in cluster.tasks]

    before = repr(state())
    for _ in "journal", "snapshot":
        cluster.restart()
        assert repr(state()) == before
        cluster.snapshot()


def test_credit_beyond_a_tasks_buffer_is_spent():
    cluster = run(np.random.default_rng(11).random(500), tasks=2)
    task = home(cluster)[0]
    task.engine.budgets.common[["extra", "transfer"]] = 0.01, 50
    cluster.send("instances", *(record(f"more-{n}", features={"p": 0.0}) for n in range(200)))
    credit = task.engine.budgets.common["credit"][0]
    cluster.tick(1000)
    assert task.engine.budgets.common["credit"][0] == pytest.approx(credit + 50 - 2 * 0.01 * 200)


def test_many_tasks_save_no_more_at_the_start_than_one():
    owners = [f"shop-{n}" for n in range(97)]
    assert column(run(np.random.default_rng(10).random(10_000), owners, tasks=8)).mean() > 0.048


def play(decide, cut, restarts=False):
    """Three groups on the default kind, of which two share a budget. The labels turn against the models."""
    chance = np.random.default_rng(6)
    cluster = Cluster(
        model={"rule": "x > 0.8", "budget": "10%", "decide": decide},
        tenants={"b": {"model": {"rule": "y > 0.7"}}, "c": {"budget": "20%"}},
        labels={"remember": 150},
    )
    for block in range(12):
        owners, (xs, ys) = chance.choice([*"aaabc"], 200).tolist(), chance.random((2, 200)).tolist()
        ids, truths = range(200 * block, 200 * block + 200), [x > (0.5 if block < 8 else 0.8) for x in xs]
        records = [
            record(id, truth if id % 2 else None, owner, {"x": x, "y": y})
            for id, truth, owner, x, y in zip(ids, truths, owners, xs, ys, strict=True)
        ]
        labels = [late(*one) for one in zip(ids, truths, owners, strict=True)][::2]
        for source, messages in ("instances", records), ("labels", labels):
            for at in range(0, len(messages), cut):
                cluster.send(source, *messages[at : at + cut])
            if restarts and block % 3 == 0:
                if source == "instances":
                    cluster.snapshot()
                cluster.restart()
    return cluster


@pytest.mark.parametrize("decide", ["model", "rule"])
def test_batch_cuts_and_restarts_change_nothing_and_every_verdict_is_bound(decide):
    whole, cut = play(decide, 1000), play(decide, 13, restarts=True)
    for topic in "predictions", "outcomes":
        assert sorted(whole.out[topic], key=lambda s: s["id"]) == sorted(
            cut.out[topic], key=lambda s: s["id"]
        )
    own = column(whole, "tenant") == "c"
    assert column(whole, "revision").max() > 0
    assert column(whole, "fallback").any()
    assert not (column(whole, "fallback") & column(whole) & ~column(whole, "baseline")).any()
    for flags in column(whole), column(whole, "revised"):
        assert is_within(flags[~own], 0.1)
        assert is_within(flags[own], 0.2)
        assert flags[~own].mean() > 0.07  # some is still being saved
    said = [one for topic in ("predictions", "outcomes") for one in whole.out[topic] if one["tenant"] == "a"]
    assert whole.counts("a")["mistakes"] == sum(
        one["prediction"] != one["label"] for one in said if "label" in one
    )
    assert {one["id"] for one in whole.out["outcomes"] if one["prediction"]} <= set(
        np.flatnonzero(column(whole))
    )


def test_a_score_over_http_spends_nothing():
    cluster = run(np.random.default_rng(7).random(2000))
    task, tenant = home(cluster)
    before = task.engine.budgets.common.tobytes()
    sure, unsure = (views.score(task.engine, tenant, from_records([{"p": p}]), 1) for p in (0.999, 0.6))
    assert (sure["prediction"], unsure["prediction"], unsure["held_back"]) == (True, False, True)
    assert views.Newcomers(cluster.config).score("new", from_records([{"p": 0.999}]), task.engine)[
        "prediction"
    ]
    assert task.engine.budgets.common.tobytes() == before


def test_an_imported_tenant_comes_under_the_budget():
    file = exported(run([0.9], budget="none"))
    cluster = run([0.9], ["other"])
    assert order(cluster, "import", file=file)["status"] == "applied"
    cluster.send("instances", record("next", features={"p": 0.9}))
    assert cluster.out["predictions"][-1]["held_back"]


def test_the_command_line_leaves_a_tenants_own_budget_alone():
    config = amended(parse({"tenants": {"a": {"budget": 0.1}, "b": {}}}), {"budget": "2%"}, ())
    budgets = [(one.budget, one.budget_scope) for one in (config.setup(name).policy for name in "ab")]
    assert budgets == [(0.1, "tenant"), (0.02, "deployment")]


@pytest.mark.parametrize("budget", [2, "0%", "100%", "nan", "lots", True, [1], "-1%"])
def test_a_budget_that_is_no_share_is_refused(budget):
    with pytest.raises(RedraftError, match=r"model.budget: Give a share from 0\.01%"):
        parse({"model": {"budget": budget}}).setup()
