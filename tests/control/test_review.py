"""Pending revisions: their evidence, rejecting them, and deciding only on what was seen."""

import json
import random

import msgspec
import numpy as np
import pytest

from redraft.errors import RedraftError
from redraftd.cli.tenant.wording import proposal
from redraftd.engine import views
from tests.support.cluster import Cluster, late, record
from tests.support.evidence import WORLDS, judged
from tests.support.steering import detail, exported, home, laid_bare, order, stream

MANUAL = {"rule": "a", "approve": "manual"}


def plain(value):
    return json.loads(msgspec.json.encode(value))


def pending(cluster, tenant="acme"):
    """As the list has it."""
    task, number = home(cluster, tenant)
    return plain(task.engine.reviews.pending(number))


def examined(cluster, tenant="acme"):
    return plain(views.pending(*home(cluster, tenant)))["pending"][0]


def tried(cluster, rule, tenant="acme"):
    task, number = home(cluster, tenant)
    return plain(task.engine.reviews.tried(number, rule))


def decide(cluster, verb, seen):
    return order(cluster, verb, seen["tenant"], revision=seen["revision"], digest=seen["digest"])


def revisions(cluster):
    return [entry for entry in cluster.out["rules"] if "changes" in entry]


def payments(seed, count, truth, new=0.1):
    draw = random.Random(seed)
    rows = [
        {"amount": round(draw.uniform(0, 1000), 2), "age": draw.randrange(18, 90), "new": draw.random() < new}
        for _ in range(count)
    ]
    return [record(f"{seed}-{n}", bool(truth(**row)), features=row) for n, row in enumerate(rows)]


def test_a_small_tenants_evidence_is_a_plain_count_of_its_records():
    records = payments(0, 300, lambda amount, age, new: amount > 700 or new)
    c = Cluster(model={"rule": "amount > 500", "costs": {"false_positive": 2, "false_negative": "amount"}})
    order(c, "set-rule", rule="amount > 500", create=True)
    order(c, "freeze")
    c.send("instances", *records)
    expected = dict.fromkeys(["flags", "catches", "false_alarms", "cost"], 0)
    for one in records:
        row, label = one["features"], one["label"]
        change = ((row["amount"] > 800 or row["age"] < 25) - (row["amount"] > 500)) * 1000 / len(records)
        expected["flags"] += change
        expected["catches" if label else "false_alarms"] += change
        expected["cost"] += change * (-row["amount"] if label else 2)
    impact = tried(c, "amount > 800 or age < 25")
    assert impact["records"] == 300
    for name, change in expected.items():
        assert impact[name]["change"] == pytest.approx(change, rel=1e-3)
        assert impact[name]["low"] < change < impact[name]["high"]
    by_id = {one["id"]: one for one in records}
    assert len({(one["label"], one["after"]) for one in impact["examples"]}) == 4
    for one in impact["examples"]:
        assert (one["features"], one["label"]) == (by_id[one["id"]]["features"], by_id[one["id"]]["label"])
        assert one["before"] == (one["features"]["amount"] > 500) != one["after"]
    assert tried(c, "amount > 900")["flags"]["high"] < 0
    assert tried(c, "amount > 500")["cost"] == {"change": 0, "low": 0, "high": 0}


def test_evidence_does_not_depend_on_batches_restarts_or_other_tenants():
    records = payments(1, 1500, lambda amount, age, new: amount > 950 or (new and age < 40))
    messages = [one | {"label": None} if n % 3 else one for n, one in enumerate(records)]
    labels = [late(one["id"], one["label"]) for one in records]
    outputs = []
    for size in 500, 37:
        c = Cluster(model={"rule": "amount > 900", "approve": "manual"})
        for start in range(0, 1500, 500):
            for source, part in ("instances", messages), ("labels", labels):
                for at in range(start, start + 500, size):
                    c.send(source, *part[at : min(at + size, start + 500)])
                if size == 37:
                    c.send("instances", *stream(start, 40, tenant="other"))
                    c.snapshot() if source == "labels" else None
                    c.restart()
        own = [entry for entry in revisions(c) if entry["tenant"] == "acme"]
        outputs.append((own, pending(c), examined(c)))
    assert outputs[0] == outputs[1]
    own, listed, looked_at = outputs[0]
    assert listed == {name: own[-1][name] for name in listed}
    assert isinstance(own[-1]["evidence"], int)
    by_id = {one["id"]: one["features"] for one in records}
    assert (
        [one["features"] for one in looked_at["impact"]["examples"]]
        == [by_id[one["id"]] for one in looked_at["impact"]["examples"]]
        != []
    )


def test_values_stay_out_of_the_rules_topic_and_go_with_their_tenant():
    c = Cluster(model=MANUAL | {"exclude": ["email"]})
    records = stream(0, 300)
    for n, one in enumerate(records):
        one["features"] |= {"email": f"hidden-{n}", "note": f"private-{n}"}
    c.send("instances", *records, *stream(1, 300, tenant="other"))
    assert "private" in json.dumps(examined(c))
    assert "hidden" not in json.dumps(examined(c))
    assert "private" not in json.dumps([c.out["rules"], pending(c), examined(c, "other")])
    with pytest.raises(RedraftError, match="excluded field email"):
        tried(c, 'email contains "x"')
    with pytest.raises(RedraftError, match="lack the window"):
        tried(c, "count(by a within 1h) > 2")
    order(c, "delete")
    c.snapshot()
    assert not any(b"private" in laid_bare(part) for part in c.parts[0].values())
    c.send("instances", *stream(2, 5))
    assert (pending(c), tried(c, "b")["records"]) == (None, 5)


def test_a_corrected_label_corrects_the_evidence():
    c = Cluster(model=MANUAL)
    c.send("instances", *(record(n, False, features={"a": False, "b": n < 2}) for n in range(10)))
    assert tried(c, "b")["catches"]["change"] == 0
    c.send("labels", late(1, True))
    assert tried(c, "b")["catches"]["change"] == 100


def test_the_records_kept_are_bounded_in_bytes():
    c = Cluster(model=MANUAL)
    wide = [
        record(n, n % 2 == 0, features={"a": True, "text": f"{n}" * (n % 9000)}) for n in range(1000, 1200)
    ]
    c.send("instances", *wide, record("huge", True, features={"a": True, "text": "x" * 100_000}))
    task, number = home(c)
    assert 200_000 < task.engine.reviews.recent.save(number).pages.nbytes <= 256 << 10
    assert tried(c, "false")["examples"][0]["features"] in [one["features"] for one in wide[-2:]]


@pytest.mark.parametrize(
    ("rule", "unwanted"),
    [("amount > 900", "a new term"), ("amount > 400", "a threshold"), ("amount > 900 or age > 70", "a drop")],
)
def test_a_rejected_edit_stays_away_and_another_comes(rule, unwanted):
    def truth(amount, age, new):
        return amount > 900 or (unwanted == "a new term" and age > 70)

    c = Cluster(model={"rule": rule, "approve": "manual"})
    c.send("instances", *payments(0, 600, truth, new=0))
    seen = pending(c)
    outcome = decide(c, "reject", seen)
    assert (outcome["status"], outcome["rule"], outcome["rejected"]["rule"]) == (
        "applied",
        rule,
        seen["rule"],
    )
    assert decide(c, "approve", seen)["status"] == "refused"
    count = len(revisions(c))
    for seed in 1, 2, 3:
        c.snapshot() if seed == 2 else None
        c.restart()
        c.send("instances", *payments(seed, 600, truth, new=0))
    assert (len(revisions(c)), pending(c)) == (count, None)

    c.send("instances", *payments(4, 1500, lambda **row: truth(**row) or row["new"]))
    other = pending(c)
    assert other["revision"] > seen["revision"]
    assert decide(c, "approve", other)["status"] == "applied"
    for one in payments(5, 300, truth):
        row = one["features"]
        if eval(seen["rule"], {}, row) != eval(rule, {}, row) and not row["new"]:
            assert eval(other["rule"], {}, row) == eval(rule, {}, row)
    assert "new" in other["rule"]


def test_a_rejection_lapses_after_many_labels():
    c = Cluster(model=MANUAL)
    c.send("instances", *stream(0, 200))
    decide(c, "reject", pending(c))
    c.send("instances", *stream(1, 4900))
    assert pending(c) is None
    c.send("instances", *stream(2, 600))
    assert pending(c)["rule"] == "a or c"


def _imported(c):
    other = Cluster(model=MANUAL)
    other.send("instances", *stream(1, 200, "ad"))
    order(c, "import", file=exported(other), replace=True)


@pytest.mark.parametrize(
    "upheaval",
    [
        lambda c: order(c, "rollback", revision=0),
        lambda c: (order(c, "reset"), c.snapshot(), c.restart(), order(c, "reset")),
        lambda c: (order(c, "set-rule", rule="a"), c.restart()),
        _imported,
    ],
    ids=["rollback", "resets", "set-rule", "import"],
)
@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_number_is_not_given_to_another_revision(upheaval, verb):
    c = Cluster(model=MANUAL)
    c.send("instances", *stream(0, 200, "ac"))
    seen = pending(c)
    upheaval(c)
    c.send("instances", *stream(1, 200, "ad"))
    assert (pending(c)["revision"], pending(c)["rule"]) == (seen["revision"] + 1, "a or d")
    outcome = order(c, verb, revision=seen["revision"])
    assert (outcome["status"], detail(c)["rule"]) == ("refused", "a")
    assert order(c, verb, revision=pending(c)["revision"])["status"] == "applied"


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_the_digest_tells_a_deleted_tenants_revision_from_its_namesakes(verb):
    c = Cluster(model=MANUAL)
    c.send("instances", *stream(0, 200, "ac"))
    seen = pending(c)
    order(c, "delete")
    c.send("instances", *stream(1, 200, "ad"))
    assert (pending(c)["revision"], pending(c)["rule"]) == (seen["revision"], "a or d")
    assert "not the one that you saw" in decide(c, verb, seen)["reason"]
    assert decide(c, verb, pending(c))["status"] == "applied"


def test_the_evidence_says_when_a_revision_passes_the_budget():
    c, records = Cluster(model=MANUAL | {"budget": "30%"}), stream(0, 200, "ac")
    c.send("instances", *records)
    impact = examined(c)["impact"]
    shares = [np.mean([any(map(one["features"].get, rule)) for one in records]) for rule in ("a", "ac")]
    assert [impact["share_before"], impact["share_after"]] == pytest.approx(shares)
    assert "more than the budget of 30%" in " ".join(proposal(pending(c)))
    c.restart(model=MANUAL | {"budget": "90%"})
    assert "budget" not in " ".join(proposal(pending(c)))


def test_approving_twice_or_too_slowly_puts_nothing_else_into_force():
    c = Cluster(model=MANUAL)
    c.send("instances", *stream(0, 200, "ac"))
    first = pending(c)
    assert decide(c, "approve", first)["rule"] == "a or c"
    assert "is in force already" in decide(c, "approve", first)["reason"]
    c.send("instances", *stream(1, 600, "acd"))
    second = pending(c)
    assert decide(c, "approve", first)["status"] == "refused"
    c.send("instances", *stream(2, 2000, "acde"))
    assert "superseded" in decide(c, "approve", second)["reason"]
    assert detail(c)["rule"] == "a or c"

    order(c, "freeze")
    third = pending(c)
    c.send("instances", *stream(3, 900, "f"))
    assert examined(c)["impact"]["held_out"]
    assert decide(c, "approve", third)["rule"] == third["rule"]


def test_a_rollback_lists_the_revision_that_it_brings_back():
    c = Cluster(model=MANUAL)
    c.send("instances", *stream(0, 200))
    seen, undo = pending(c), order(c, "reset")["undo"]
    assert pending(c) is None
    order(c, "rollback", checkpoint=undo)
    assert decide(c, "approve", pending(c))["rule"] == seen["rule"]


def test_the_shared_rule_has_evidence_and_can_be_rejected():
    c = Cluster(model=MANUAL, sharing=True)

    def shared(truth, seeds):
        for seed in seeds:
            c.send(
                "instances", *(one for n in range(10) for one in stream(seed * 10 + n, 20, truth, f"t{n}"))
            )
            c.fit()
        return plain(c.tasks[0].engine.owner.waiting())

    seen = shared("ac", range(3))
    assert seen["rule"] == "a or c"
    assert seen["impact"]["catches"]["low"] < 1000 * 0.75 * 0.25 < seen["impact"]["catches"]["high"]
    assert "examples" not in seen["impact"]
    assert order(c, "reject", "_shared", revision=seen["revision"], digest="stale")["status"] == "refused"
    c.restart()
    assert shared("ac", []) == seen
    assert decide(c, "reject", seen)["status"] == "applied"
    c.snapshot()
    c.restart()
    assert shared("ac", range(3, 6)) is None
    other = shared("acd", range(6, 20))
    assert "d" in other["rule"].split()
    assert not eval(other["rule"], {}, dict.fromkeys("abdef", False) | {"c": True})
    own = pending(c, "t0")
    assert decide(c, "approve", other)["rule"] == other["rule"]
    assert decide(c, "approve", own)["status"] == "refused"  # it would now replace the shared rule
    assert pending(c, "t0")["previous"] == other["rule"]
    assert decide(c, "approve", pending(c, "t0"))["status"] == "applied"


@pytest.mark.parametrize("world", WORLDS)
def test_the_intervals_hold_what_really_follows(world):
    said, truth = judged(WORLDS[world], 8)
    changes, lows, highs = np.moveaxis(said, 2, 0)
    assert len(said) >= 8
    assert ((lows <= truth) & (truth <= highs)).mean() >= 0.88
    assert np.corrcoef(changes[:, 0], truth[:, 0])[0, 1] > 0.8
    assert (highs - lows)[:, 0].mean() < 10 * np.sqrt(np.mean(np.square(changes - truth)[:, 0])), "Too wide"


def test_a_large_tenants_thinned_sample_keeps_the_streams_proportions():
    c = Cluster(model={"rule": "amount > 700", "approve": "manual"})
    c.send("instances", *payments(0, 16_000, lambda amount, age, new: amount > 700 or new))
    impact = tried(c, "amount > 900 or age < 36")
    assert 2048 <= impact["records"] < 2600
    # A quarter of all records are under 36, and a tenth are new.
    for name, change in {"flags": 25, "catches": 17.5 - 150, "false_alarms": 157.5}.items():
        assert impact[name]["low"] < change < impact[name]["high"]
