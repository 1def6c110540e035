"""Tenants that learn from each other, across tasks. The streams are simulated."""

import json
import random

import pytest

from redraft.features.records import from_records
from redraft.features.rows import hash_texts
from redraft.rules import parse
from redraft.rules.evaluate import Program
from redraft.sharing.sample import Sample
from redraftd.cli.tenant.inspect import _portrait
from redraftd.engine import views
from redraftd.engine.routing import inbox
from tests.support.cluster import Cluster, record
from tests.support.steering import home, laid_bare, order

MODEL = {"rule": "amount > 800"}
SHOPS = [f"shop-{number}" for number in range(8)]


def usual(x):
    return x["amount"] > 800 or x["country"] == "NG"


def stream(seed, count, tenants=SHOPS, truth=usual, countries=("DE", "FR", "NG", "US"), labelled=True):
    draw = random.Random(seed)
    rows = [
        {"amount": round(draw.uniform(1, 1000), 2), "country": draw.choice(countries)} for _ in range(count)
    ]
    return [
        record(f"{seed}-{n}", truth(x) if labelled else None, draw.choice(tenants), x)
        for n, x in enumerate(rows)
    ]


def teach(run, *streams, after=lambda: None):
    """Send the records a hundred at a time, and make each fit that is due."""
    records = [one for records in streams for one in records]
    random.Random(0).shuffle(records)
    for start in range(0, len(records), 100):
        run.send("instances", *records[start : start + 100])
        run.fit()
        after()


def ask(run, tenant, amount, country):
    run.send("instances", record(None, None, tenant, {"amount": amount, "country": country}))
    return run.out["predictions"][-1]


def shared_entries(run):
    return [entry for entry in run.out["rules"] if entry["tenant"] == "_shared" and "command" not in entry]


def of(run, tenant):
    return [one for one in run.out["predictions"] if one["tenant"] == tenant]


def test_a_new_tenant_starts_from_what_all_have_learned():
    run = Cluster(3, model=MODEL, sharing=True)
    assert ask(run, "first", 5, "NG")["shared_version"] == 0
    teach(run, stream(1, 600))
    said = ask(run, "new", 5, "NG")
    assert (said["prediction"], said["revised"], said["baseline"]) == (True, True, False)
    assert said["probability"] > 0.9 and ask(run, "new", 5, "DE")["probability"] < 0.05
    assert said["terms"] == ['country == "NG"'] and said["shared_version"] > 0
    assert said["shared_revision"] == shared_entries(run)[-1]["revision"]
    assert views.rule(*home(run, "new"))["rule"] == shared_entries(run)[-1]["rule"]


def test_with_sharing_off_nothing_passes_between_tenants():
    together, alone = Cluster(2, model=MODEL), Cluster(2, model=MODEL)
    records = stream(1, 600)
    together.send("instances", *records)
    alone.send("instances", *(one for one in records if one["tenant"] == SHOPS[0]))
    assert of(together, SHOPS[0]) == of(alone, SHOPS[0]) and "shared_version" not in of(alone, SHOPS[0])[0]
    for task in together.tasks:
        task.tick(together.now, together.now)
        assert not task.drain().forwards
        assert not any(name.startswith("sharing") for name, _ in task.snapshot())


def test_a_tenant_that_stays_out_neither_gives_nor_takes():
    own, others = stream(2, 300, ["private"], lambda x: x["country"] == "FR"), stream(1, 600)
    run, alone = (
        Cluster(2, model=MODEL, sharing=True, tenants={"private": {"sharing": False}}),
        Cluster(model=MODEL),
    )
    teach(run, own, others)
    by_id = {one["id"]: one for one in own}
    alone.send("instances", *(by_id[one["id"]] for one in of(run, "private")))
    assert [one | {"time": 0} for one in of(run, "private")] == [
        one | {"time": 0} for one in of(alone, "private")
    ]
    assert senders(run) == set(hash_texts(SHOPS).tolist())


def senders(run):
    return set(
        Sample.merged([p for task in run.tasks for p in task.engine.owner.state.pieces])
        .records["tenant"]
        .tolist()
    )


def test_no_value_that_only_one_tenant_sent_reaches_another():
    run = Cluster(2, model=MODEL | {"explain": True}, sharing=True)
    secretive = stream(
        2, 400, ["a"], lambda x: usual(x) or x["country"] == "Ruritania", ("DE", "NG", "Ruritania")
    )
    for one in secretive:
        one["features"]["secret_score"] = int(one["label"])
    teach(run, secretive, stream(1, 600))
    assert "Ruritania" in json.dumps(run.out["rules"]) or "secret_score" in json.dumps(run.out["rules"])
    seen_by_others = [
        one for sink in ("rules", "predictions") for one in run.out[sink] if one["tenant"] != "a"
    ]
    assert shared_entries(run) and "Ruritania" not in json.dumps(seen_by_others)
    assert "secret" not in json.dumps(seen_by_others)
    assert ask(run, "b", 5, "Ruritania")["probability"] == ask(run, "c", 5, "Atlantis")["probability"]


def test_a_pattern_found_at_one_tenant_protects_the_others():
    def truth(x):
        return x["amount"] > 800 or (x["amount"] < 50 and x["country"] == "US")

    run, attack = Cluster(2, model=MODEL, sharing=True), stream(2, 300, ["victim"], truth)
    for one in attack[::3]:
        one["features"] = {"amount": one["features"]["amount"] / 25, "country": "US"}
        one["label"] = True
    teach(run, attack, [one for one in stream(1, 600, truth=truth) if one["features"]["amount"] > 50])
    said = ask(run, SHOPS[0], 10, "US")
    assert said["prediction"] and said["revised"]


@pytest.mark.parametrize(
    "wrong", [lambda x: not usual(x), lambda x: x["amount"] > 200], ids=["flipped", "shifted"]
)
def test_one_large_mislabelled_tenant_steers_nobody(wrong):
    run = Cluster(2, model=MODEL, sharing=True)
    teach(run, stream(2, 3000, ["giant"], wrong), stream(1, 1000))
    probes = stream(3, 200, ["new"], labelled=False)
    run.send("instances", *probes)
    for verdict in "prediction", "revised":
        assert (
            sum(
                said[verdict] != usual(one["features"])
                for said, one in zip(of(run, "new"), probes, strict=True)
            )
            <= 6
        )


def test_a_tenant_that_differs_loses_little_and_keeps_its_own_rule():
    odd, mistakes = stream(2, 400, ["odd"], lambda x: x["amount"] > 800 or x["country"] == "FR"), []
    for sharing in False, True:
        run = Cluster(model=MODEL, sharing=sharing)
        teach(run, stream(1, 600))
        teach(run, odd, stream(3, 400))
        mistakes.append(run.counts("odd")["mistakes"])
    assert mistakes[1] <= mistakes[0] + 12
    assert [ask(run, "odd", 5, country)["revised"] for country in ("FR", "NG")] == [True, False]
    for tenant in "odd", SHOPS[0]:  # the rule that is shown is the one that gives the verdicts
        probes, rule = stream(4, 50, [tenant], labelled=False), parse(views.rule(*home(run, tenant))["rule"])
        run.send("instances", *probes)
        holds = Program([rule]).holds(from_records([one["features"] for one in probes]))[:, 0]
        assert [said["revised"] for said in of(run, tenant)[-50:]] == holds.tolist()


@pytest.mark.parametrize(
    ("countries", "relation", "rule"),
    [
        (("NG",), "follows", 'amount > 800 or country == "NG"'),
        (("NG", "FR"), "widens", 'amount > 800 or country in ["FR", "NG"]'),
        ((), "narrows", "amount > 800"),
        (("FR",), "replaces", 'amount > 800 or country == "FR"'),
    ],
)
def test_each_departure_from_the_shared_rule_is_a_revision(countries, relation, rule):
    def verdicts(rule, records):
        return Program([parse(rule)]).holds(from_records([one["features"] for one in records]))[:, 0].tolist()

    run = Cluster(model=MODEL, sharing=True)
    teach(run, stream(1, 600))
    records = stream(2, 400, ["own"], lambda x: x["amount"] > 800 or x["country"] in countries)
    run.send("instances", *records)
    entries = [entry for entry in run.out["rules"] if entry["tenant"] == "own"]
    rules = [shared_entries(run)[-1]["rule"], *(entry["rule"] for entry in entries)]
    assert [entry["previous"] for entry in entries] == rules[:-1] and bool(entries) == (relation != "follows")
    assert all(entry["changes"] and entry["fixes"] > entry["causes"] for entry in entries)
    holds = [verdicts(one, records) for one in rules]
    for place, said in enumerate(of(run, "own")):  # the rules topic alone gives every verdict
        assert said["revised"] == holds[said["revision"]][place] == bool(said["terms"])
    assert holds[-1] == verdicts(rule, records)

    detail = views.detail(*home(run, "own"))
    assert (detail["rule"], detail["shared"]["relation"]) == (rules[-1], relation)
    shown = "\n".join(_portrait(detail))
    assert f"Baseline: {MODEL['rule']}\nShared:   revision 1: {rules[0]}\nOwn:      " in shown
    assert all(edit in shown for edit in detail["shared"]["own_edits"])


def test_a_tenant_returns_to_the_shared_rule_in_a_revision():
    run = Cluster(model=MODEL, sharing=True)
    teach(run, stream(2, 200, ["old"], lambda x: x["amount"] > 500))
    order(run, "freeze", "old")
    teach(run, stream(1, 900))
    order(run, "unfreeze", "old")
    assert views.rule(*home(run, "old"))["shared"]["relation"] == "replaces"
    run.send("instances", *stream(3, 100, ["old"]))
    last = [entry for entry in run.out["rules"] if entry["tenant"] == "old"][-1]
    assert last["shared"]["relation"] != "replaces" and last["rule"] == views.rule(*home(run, "old"))["rule"]


def test_a_field_that_no_rule_may_name_still_helps_a_new_tenant():
    run = Cluster(model=MODEL | {"exclude_from_rules": ["country"]}, sharing=True)
    teach(run, stream(1, 600, truth=lambda x: x["amount"] > 600 or x["country"] == "NG"))
    said = ask(run, "new", 5, "NG")
    assert said["prediction"] and not said["revised"]
    assert shared_entries(run) and "country" not in json.dumps(run.out["rules"])


def test_corrected_labels_reach_the_shared_sample():
    run, records = Cluster(3, model=MODEL, sharing=True), stream(1, 600)
    teach(run, records)
    assert ask(run, "new", 5, "NG")["revised"]
    run.send("instances", *(unsent := stream(2, 50)))
    run.send(
        "labels",
        *(
            {"tenant": one["tenant"], "id": one["id"], "label": one["features"]["amount"] > 800}
            for one in records + unsent
        ),
    )
    run.restart()
    run.fit()
    sample = Sample.merged([piece for task in run.tasks for piece in task.engine.owner.state.pieces])
    assert sample.size == 650 and (sample.records["label"] == sample.records["flagged"]).all()
    said = ask(run, "newer", 5, "NG")
    assert said["probability"] < 0.05 and not said["revised"]


def test_fits_grow_rare_while_they_would_not_pay_and_a_new_pattern_brings_one():
    run, draw = Cluster(model=MODEL, sharing=True), random.Random(0)
    (task,) = run.tasks

    def fits(seed, truth):
        before = task.engine.owner.state.version.number
        for part in range(4):
            run.send(
                "instances", *stream(seed + part, 700, truth=lambda x: truth(x) != (draw.random() < 0.1))
            )
            run.fit()
        return task.engine.owner.state.version.number - before

    run.send("instances", *stream(1, 8000, truth=lambda x: usual(x) != (draw.random() < 0.1)))
    for _ in range(4):  # a tick sends only so many
        run.fit()
    assert fits(10, usual) <= 1 < fits(20, lambda x: usual(x) or x["country"] == "FR")


def test_the_samples_count_against_the_memory():
    shared, apart = Cluster(model=MODEL, sharing=True), Cluster(model=MODEL)
    for run in shared, apart:
        teach(run, stream(1, 600))
    (task,), (other,) = shared.tasks, apart.tasks
    extra = [one.memory.fullness() * one.config.limits.budget.model_bytes for one in (task, other)]
    beside = [held - one.engine.models.sizes.total for held, one in zip(extra, (task, other), strict=True)]
    assert beside[0] > 600 * 2 * 16 and abs(beside[1]) < 1  # two values of 16 bytes in each record


@pytest.mark.parametrize("labels", [400, 4000], ids=["too few positives for trees", "with trees"])
def test_a_new_tenants_first_probability_is_the_fleets_rate(labels):
    run, records = Cluster(model={"rule": "amount > 999"}, sharing=True), stream(1, labels)
    for place, one in enumerate(records):
        one["label"] = place % 400 == 0
    for start in range(0, labels, 400):
        run.send("instances", *records[start : start + 400])
        run.fit()
    said = [ask(run, f"new-{n}", 10 * n, "DE")["probability"] for n in range(100)]
    assert 0.5 / 400 < sum(said) / 100 < 2 / 400


def test_a_deleted_tenant_is_in_no_later_version():
    run = Cluster(3, model=MODEL, sharing=True)
    gone = stream(2, 300, ["gone"], countries=("DE", "NG", "Ruritania"))
    teach(run, gone, stream(3, 300, ["kept"], countries=("DE", "NG")), stream(1, 300, countries=("DE", "FR")))
    assert ask(run, "new", 5, "NG")["revised"]  # two tenants have sent it
    (owner,) = [task for task in run.tasks if task.engine.owner.state.seen]
    teach(run, stream(4, 1, ["gone"]))
    run.send("instances", *stream(5, 500, ["gone"]))
    run.tick()
    under_way, before = owner.engine.owner.job(), owner.engine.owner.state.version.number
    order(run, "delete", "gone")
    owner.sharing.finish(under_way(), run.now)
    assert owner.engine.owner.state.version.number == before

    run.fit()
    said = ask(run, "newer", 5, "NG")
    assert said["shared_version"] == before + 1 and not said["revised"]
    assert "NG" not in shared_entries(run)[-1]["rule"] and hash_texts(["gone"])[0] not in senders(run)
    run.snapshot()
    assert not any(b"Ruritania" in laid_bare(part) for parts in run.parts for part in parts.values())


def test_a_shared_revision_is_one_approval_and_can_be_rolled_back():
    run = Cluster(3, model=MODEL | {"approve": "manual"}, sharing=True)
    teach(run, stream(1, 600))
    entry = shared_entries(run)[-1]
    assert entry["pending"] and entry["fixes"] > entry["causes"] and not ask(run, "new", 5, "NG")["revised"]
    assert order(run, "approve", "_shared", revision=entry["revision"] + 1)["status"] == "refused"
    assert order(run, "approve", "_shared", revision=entry["revision"])["rule"] == entry["rule"]
    run.restart()
    assert all(ask(run, tenant, 5, "NG")["revised"] for tenant in ["new", *SHOPS])

    assert order(run, "rollback", "_shared", revision=99)["status"] == "refused"
    assert order(run, "rollback", "_shared", revision=0)["rule"] == MODEL["rule"]
    run.restart(model=MODEL, sharing=True)
    teach(run, stream(2, 700))
    assert shared_entries(run)[-1]["pending"] and not ask(run, "newer", 5, "NG")["revised"]
    order(run, "rollback", "_shared", revision=entry["revision"])
    assert ask(run, "newer", 5, "NG")["shared_revision"] == entry["revision"]


def test_a_manual_tenant_gets_no_shared_revision_that_nobody_approved():
    manual = {"approve": "manual", "decide": "rule"}
    run = Cluster(model=MODEL, sharing=True, tenants={"bank": {"model": manual}})
    teach(run, stream(1, 600))
    said = ask(run, "bank", 5, "NG")
    assert ask(run, "new", 5, "NG")["revised"] and not said["prediction"] and "shared_revision" not in said
    run.restart(model=MODEL | manual, sharing=True)
    assert not ask(run, "bank", 5, "NG")["prediction"]
    assert views.rule(*home(run, "bank"))["rule"] == MODEL["rule"]


def test_under_manual_approval_labels_do_not_change_the_rule_in_force():
    run = Cluster(model=MODEL | {"approve": "manual"}, sharing=True)
    teach(run, stream(1, 600))
    shared = order(run, "approve", "_shared", revision=shared_entries(run)[-1]["revision"])["rule"]

    def in_force():
        verdicts = [ask(run, "odd", 5, country)["revised"] for country in ("FR", "NG")]
        return verdicts, views.rule(*home(run, "odd"))["rule"]

    run.send("instances", *stream(2, 400, ["odd"], lambda x: x["amount"] > 800 or x["country"] == "FR"))
    assert in_force() == ([False, True], shared)
    pending = [entry for entry in run.out["rules"] if entry["tenant"] == "odd"][-1]
    own = order(run, "approve", "odd", revision=pending["revision"])["rule"]
    run.send("instances", *stream(3, 200, ["odd"]))
    assert in_force() == ([True, False], own)


def test_a_rejected_departure_is_not_proposed_again():
    run = Cluster(model=MODEL | {"approve": "manual"}, sharing=True)
    teach(run, stream(1, 600))
    shared = order(run, "approve", "_shared", revision=shared_entries(run)[-1]["revision"])["rule"]
    run.send("instances", *stream(2, 100, ["odd"], lambda x: x["amount"] > 800))
    (pending,) = [entry for entry in run.out["rules"] if entry["tenant"] == "odd"]
    assert (pending["previous"], pending["rule"]) == (shared, MODEL["rule"])
    assert order(run, "reject", "odd", revision=1, digest=pending["digest"])["rule"] == shared
    run.send("instances", *stream(3, 300, ["odd"], lambda x: x["amount"] > 800))
    assert run.out["rules"][-1]["command"] == "reject" and ask(run, "odd", 5, "NG")["revised"]


def test_a_tenant_that_is_set_aside_names_nothing_shared():
    run = Cluster(model=MODEL, sharing=True)
    teach(run, stream(1, 600))
    task, number = home(run, SHOPS[0])
    task.engine.models.fail(number, "model", "run", ValueError("broken"))
    said = ask(run, SHOPS[0], 900, "NG")
    assert said["fallback"] and not said["terms"] and not {"shared_version", "shared_revision"} & said.keys()


def test_snapshots_and_restarts_change_nothing():
    def outputs(rate):
        run, draw = Cluster(3, model=MODEL, sharing=True), random.Random(0)

        def upset():
            for action in run.snapshot, run.restart:
                if draw.random() < rate:
                    action()

        teach(run, stream(1, 800), after=upset)
        return run.out["predictions"], run.out["rules"]

    assert outputs(0.5) == outputs(0)


def test_turning_it_on_keeps_a_tenants_rule_and_turning_it_off_forgets_the_rest():
    run = Cluster(2, model=MODEL)
    teach(run, stream(2, 300, ["old"], lambda x: x["amount"] > 500))
    rule = views.rule(*home(run, "old"))["rule"]
    run.restart(model=MODEL, sharing=True)
    teach(run, stream(1, 600))
    assert shared_entries(run) and views.rule(*home(run, "old"))["rule"] == rule != MODEL["rule"]
    run.restart(model=MODEL, sharing=True, tenants={SHOPS[0]: {"sharing": False}})
    assert senders(run) == set(hash_texts(SHOPS[1:]).tolist())
    run.restart(model=MODEL)
    assert (
        not senders(run)
        and "shared_version" not in (said := ask(run, "new", 5, "NG"))
        and not said["prediction"]
    )


def test_a_burst_of_long_records_is_bounded_and_sent_in_pieces_that_fit_kafka():
    run = Cluster(model=MODEL, sharing=True)
    (task,) = run.tasks
    for seed in range(8):
        records = stream(seed, 100)
        for one in records:
            one["features"]["note"] = random.Random(one["id"]).randbytes(4000).hex()
        run.send("instances", *records)
        assert sum(piece.bytes for piece in task.engine.member.state.unsent) <= 2 << 20
    task.tick(run.now, run.now)
    (sent,) = task.drain().forwards[0]
    assert len(sent) < 500_000 and inbox.FORMAT.load(sent).sample.size > 10
