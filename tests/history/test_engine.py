"""Windows in the engine: with repeats, late labels, restarts, commands and the limit."""

import random

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from redraft.features.records import from_records
from redraft.features.tables import from_table
from redraft.history.stream import push
from redraft.rules import parse
from redraft.rules.spelling import DERIVED
from redraftd.engine import views
from redraftd.engine.control import commands
from redraftd.engine.control.export import Export
from tests.engine.conftest import cluster  # noqa: F401
from tests.history import reference
from tests.history.reference import EVERY_WINDOW, HOUR, Seen
from tests.support.cluster import START, Cluster, late, record
from tests.support.steering import command, exported

BURST = "count(by card within 1h)"


def present(prediction):
    return {name: value for name, value in prediction["history"].items() if value is not None}


def pay(run, *ids, tenant="acme", card="c", **more):
    run.send("instances", *(record(id, None, tenant, {"card": card}, **more) for id in ids))
    return run.out["predictions"][-1].get("history") if run.out["predictions"] else None


@pytest.mark.parametrize("seed", range(3))
def test_predictions_hold_the_definitions_values_whatever_the_upheaval(cluster, seed):  # noqa: F811
    draw, run = random.Random(seed), cluster(model={"rule": EVERY_WINDOW}, labels={"wait": "9999d"})
    messages, expected = reference.payments_and_labels(draw, 300, disorder=seed)
    while messages:
        source, size = messages[0][0], draw.randint(1, 30)
        batch = [messages.pop(0)[1] for _ in range(size) if messages and messages[0][0] == source]
        run.send(source, *batch)
        draw.choice([run.snapshot, run.restart, run.tick, run.tick, run.tick])()
    assert {(one["tenant"], one["id"]): present(one) for one in run.out["predictions"]} == expected


def test_a_late_label_is_learned_with_the_values_that_were_scored(cluster):  # noqa: F811
    run = cluster(model={"rule": f"{BURST} >= 2"})
    pay(run, 1, 2, 3)
    run.send("labels", late(1, False), late(2, True))
    assert [values[DERIVED + BURST] for values, _ in run.lessons()] == [0, 1]
    assert [one["baseline"] for one in run.out["predictions"]] == [False, False, True]
    assert [one.get("history") for one in run.out["predictions"]] == [None, None, {BURST: 2}]


def test_a_field_that_poses_as_a_window_is_dropped(cluster):  # noqa: F811
    run = cluster(model={"rule": f"{BURST} >= 2"})
    run.send("instances", record(1, True, features={BURST: 9, DERIVED + BURST: 9}))
    assert run.out["predictions"][0]["baseline"] is False
    assert run.lessons() == [({BURST: 9}, 1)]


def test_history_is_scored_exported_and_deleted_with_its_tenant(cluster):  # noqa: F811
    run = cluster(model={"rule": f"{BURST} >= 0"})
    pay(run, 1, 2)
    for later, count in (0, 2), (0, 2), (HOUR + 1, 0):
        assert views.score(run.tasks[0].engine, 0, from_records([{"card": "c"}]), START + later)[
            "history"
        ] == {BURST: count}
    run.send("control", command("import", "twin", file=exported(run, "acme")), command("delete", "acme"))
    run.snapshot()
    run.restart()
    assert (pay(run, 3, tenant="twin"), pay(run, 3)) == ({BURST: 2}, {BURST: 0})


def test_a_history_too_large_for_an_import_is_exported_in_part_and_imports(cluster):  # noqa: F811
    run, size = cluster(model={"rule": f"{BURST} >= 0"}, limits={"memory": "512Mi"}), 250_000
    cards, times = from_table(pa.table({"card": np.arange(size)})), START - np.arange(size)[::-1]
    pay(run, 1)
    engine = run.tasks[0].engine
    push(engine.join.history, engine.models.groups[0].windows, 0, cards, times, np.full(size, -1), 2)
    file = msgspec.convert(exported(run, "acme"), Export)
    run.send("control", *commands.write(commands.Import(tenant="twin", who="-", why="-", file=file)))
    assert 0 < file.content.history_left_out < size
    assert [pay(run, card, tenant="twin", card=card, time=START)[BURST] for card in (0, size - 1)] == [0, 1]


def test_a_rule_that_names_no_amount_gains_a_condition_on_the_usual_amount():
    draw, run = random.Random(0), Cluster(model={"rule": 'country == "XX"', "entities": ["card"]})
    records = []
    for number in range(1500):
        card, is_fraud = draw.randrange(12), draw.random() < 0.06
        features = {"card": f"c{card}", "country": "FR", "amount": 3**card * draw.uniform(1, 2) * 9**is_fraud}
        records.append(record(number, is_fraud, features=features, time=START - (1500 - number) * 60_000))
    run.send("instances", *records)
    assert "amount / mean(amount by card within 30d) >" in run.out["rules"][-1]["rule"]
    last = [one for one in run.out["predictions"] if one["revised"]][-1]
    assert last["history"]["mean(amount by card within 30d)"] > 0


def test_an_unchanged_history_is_not_written_again(cluster):  # noqa: F811
    run = cluster(model={"rule": f"{BURST} >= 0"})
    pay(run, 1)
    assert [dict(run.tasks[0].snapshot())["history/0"] is None for _ in range(2)] == [False, True]


def test_old_records_fill_history_and_get_no_prediction(cluster):  # noqa: F811
    run = cluster(model={"rule": f"{BURST} >= 0", "publish_from": "2027-01-15T08:00:00Z"})
    assert pay(run, 1, 2, time=START - 1000) is None
    assert pay(run, 3, time=START) == {BURST: 2}


def test_a_time_in_the_future_expires_nothing(cluster):  # noqa: F811
    run = cluster(model={"rule": f"{BURST} >= 0"})
    pay(run, 1, time=START)
    pay(run, 2, time=START + 9999 * HOUR)
    assert pay(run, 3, time=START) == {BURST: 2}


def test_past_the_limit_the_loss_is_counted_and_a_restart_repeats_it(cluster):  # noqa: F811
    run = cluster(model={"rule": f"{BURST} >= 0"}, limits={"history_bytes": 200_000})
    run.send("instances", *(record(None, True, features={"card": card}) for card in range(5000)))
    run.tick()
    evicted = run.counts()["evicted"]
    run.restart()
    assert run.tasks[0].engine.join.history.size <= 200_000
    assert [pay(run, card, card=card)[BURST] for card in (evicted - 1, evicted)] == [0, 1]


def test_the_reviser_moves_a_windows_threshold():
    draw, run, earlier = random.Random(0), Cluster(model={"rule": f"{BURST} >= 2"}), []
    for number in range(800):
        earlier.append(now := Seen(START - (800 - number) * 60_000, {"card": f"c{draw.randrange(15)}"}))
        now.label = reference.window(earlier[:-1], now, *reference.WINDOWS[BURST]) >= 6
    run.send("instances", *(record(None, one.label, features=one.fields, time=one.time) for one in earlier))
    assert parse(run.out["rules"][-1]["rule"]) == parse(f"{BURST} >= 6")
