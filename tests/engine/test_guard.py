"""A tenant falls back on the frozen rule, and earns its place again. Its model repeats the last label."""

import pytest

from redraft.features.records import from_records
from redraftd.engine import views
from tests.support.cluster import late, record
from tests.support.steering import home, order


def send(run, *pairs):
    """Records with a value of `a`, which the frozen rule follows, and a label."""
    run.send("instances", *(record(None, label, features={"a": a}) for a, label in pairs))


def turns(run):
    return [entry["command"] for entry in run.out["rules"] if entry.get("who") == "guard"]


@pytest.fixture
def fallen(cluster):
    run = cluster(model={"rule": "a"})
    send(run, *[(True, True), (False, False)] * 20)
    return run


def test_a_model_that_does_clearly_worse_stops_deciding(fallen):
    wrong = [one["mistake"] for one in fallen.out["predictions"]]
    assert (sum(wrong), any(wrong[14:])) == (13, False)
    assert [one.get("fallback") for one in fallen.out["predictions"][13:15]] == [None, True]
    assert turns(fallen) == ["fall-back"]
    assert {"fallback": True, "fallbacks": 1, "model_mistakes": 39}.items() <= fallen.counts().items()
    assert [notice.event for notice in fallen.tasks[0].notices.due(fallen.now)] == ["fallback"]
    task, tenant = home(fallen)
    assert views.score(task.engine, tenant, from_records([{"a": True}]), 1)["prediction"] is True


def test_it_decides_again_once_it_does_clearly_better(fallen):
    fallen.snapshot(), fallen.restart()
    send(fallen, *[(True, False)] * 6)
    assert turns(fallen) == ["fall-back"]
    send(fallen, *[(True, False)] * 2)
    assert turns(fallen) == ["fall-back", "resume"]
    assert fallen.out["predictions"][-1]["prediction"] is False


def test_a_new_model_starts_with_a_clean_slate(fallen):
    order(fallen, "reset")
    assert fallen.counts()["fallback"] is False


def test_cheap_false_alarms_between_dear_catches_are_no_failure(cluster):
    run = cluster(model={"rule": "a", "costs": {"false_negative": 100}})
    send(run, (False, True))
    order(run, "freeze")
    send(run, *([(False, False)] * 40 + [(False, True)]) * 2)
    assert not turns(run)


def test_one_dear_miss_proves_nothing(cluster):
    run = cluster(model={"rule": "a", "costs": {"false_negative": 100}})
    send(run, *[(True, False)] * 50, (True, True))
    assert not turns(run)


def test_a_leap_in_flags_that_no_label_justifies(cluster):
    run = cluster(model={"rule": "a"})
    send(run, *[(False, False)] * 1000, (False, True))
    run.send("instances", *(record(n, features={"a": False}) for n in range(500)))
    assert sum(one["prediction"] for one in run.out["predictions"]) < 20
    assert "leapt" in run.out["rules"][-1]["why"]
    run.send("labels", *(late(n, True) for n in range(500)))
    send(run, (False, True), (False, True))
    assert turns(run) == ["fall-back", "resume"]


def test_a_burst_may_risk_half_of_what_was_saved(cluster):
    run = cluster(model={"rule": "a"})
    send(run, *[(False, True)] * 121, *[(False, False)] * 15_000)  # 120 saved, and one lost
    send(run, (False, True))
    before = len(run.out["predictions"])
    run.send("instances", *(record(n, features={"a": False}) for n in range(500)))
    assert 59 < sum(one["prediction"] for one in run.out["predictions"][before:]) < 59 + 20
    assert "leapt" in run.out["rules"][-1]["why"]
