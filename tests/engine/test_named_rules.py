"""Named rules and their scorecards, against counts made from the published messages."""

import json
import random

import pytest
import yaml

from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.rules import parse
from redraft.rules.evaluate import Program
from redraftd.config.file import dump_rules, load, load_rules
from redraftd.engine import views
from redraftd.engine.tenants.rule_names import trace_origins
from tests.support.cluster import Cluster, late, record
from tests.support.steering import detail, exported, home, order, stream

RULES = {"large": "amount > 80", "<b> née: 'x'": "a and b or c and d", "useless": "e and f"}


def payments(seed, count, tenant="acme"):
    """Simulated. The threshold is too high, one rule is worthless, and a cause is missing."""
    chance = random.Random(seed)
    for n in range(count):
        row = {name: chance.random() < 0.25 for name in "abcdef"}
        row |= {"amount": chance.randrange(100), "stolen": chance.random() < 0.1}
        label = row["amount"] > 65 or (row["a"] and row["b"]) or (row["c"] and row["d"]) or row["stolen"]
        yield record(f"{seed}-{n}", label, tenant, row)


def play(cluster, cut, restarts=False):
    """Labels come late. Some are wrong at first, some of those are corrected, and some never come."""
    chance, records = random.Random(1), list(payments(0, 1500))
    for start in range(0, len(records), 100):
        block = records[start : start + 100]
        labels = [late(r["id"], r["label"] != (chance.random() < 0.03)) for r in block[:-3]]
        labels += [late(r["id"], r["label"]) for r in records[max(start - 100, 0) : start : 3]]
        for source, messages in ("instances", [r | {"label": None} for r in block]), ("labels", labels):
            for at in range(0, len(messages), cut):
                cluster.send(source, *messages[at : at + cut])
            if restarts and start % 300 == 0:
                if source == "instances":
                    cluster.snapshot()
                cluster.restart()
    return cluster


@pytest.fixture(scope="module")
def played():
    return play(Cluster(model={"rule": RULES}), 1000)


def counted(cluster, name):
    labels = {outcome["id"]: outcome["label"] for outcome in cluster.out["outcomes"]}
    fired = [said for said in cluster.out["predictions"] if name in said["rules"]]
    caught = [said for said in fired if labels.get(said["id"]) is True]
    return {
        "fired": len(fired),
        "labelled": sum(said["id"] in labels for said in fired),
        "caught": len(caught),
        "false_alarms": sum(labels.get(said["id"]) is False for said in fired),
        "only_catches": sum(said["rules"] == [name] for said in caught),
    }


def test_scorecards_agree_with_the_published_messages(played):
    cards = detail(played)["scorecards"]
    assert any("corrects" in outcome for outcome in played.out["outcomes"])
    assert [card["name"] for card in cards][:3] == list(RULES)
    for card in cards[:3]:
        assert card | counted(played, card["name"]) == card
        assert (card["records"], card["precision"]) == (1500, card["caught"] / card["labelled"])
    (added,) = [card for card in cards[3:] if card["rule"] == "stolen"]
    assert added["name"].startswith("added-")
    assert 0 < added["only_catches"] < added["caught"] <= added["fired"] < added["records"] < 1500


def test_names_follow_their_terms_through_revisions(played):
    rules = detail(played)["rules"]
    assert rules["large"].startswith("amount >")
    assert rules["large"] != RULES["large"]
    assert rules["useless"] == "false"
    assert all(bool(said["rules"]) == said["revised"] for said in played.out["predictions"])
    rows = [one["features"] for one in payments(5, 60)]
    task, tenant = home(played)
    holds = Program(list(map(parse, rules.values()))).holds(from_records(rows))
    for row, fired in zip(rows, holds, strict=True):
        said = views.score(task.engine, tenant, from_records([row]), played.now)
        assert list(said["rules"]) == [name for name, fires in zip(rules, fired, strict=True) if fires]


def test_batch_cuts_and_restarts_change_nothing(played):
    other = play(Cluster(model={"rule": RULES}), 7, restarts=True)
    assert other.out["predictions"] == played.out["predictions"]
    assert detail(other)["scorecards"] == detail(played)["scorecards"]


def test_names_and_scorecards_survive_export_and_import(played):
    other = Cluster(model={"rule": "a"})
    assert order(other, "import", file=exported(played))["status"] == "applied"
    other.restart()
    assert all(detail(other)[key] == detail(played)[key] for key in ("rules", "scorecards"))


def test_the_printed_map_can_be_pasted_back(played):
    rules = detail(played)["rules"] | {"no": "false", "7": "a", "two\nlines\x1b" * 9: 'g == "x: #y"'}
    printed = dump_rules(rules)
    assert all(line.isprintable() for line in printed)
    other = Cluster(model=yaml.safe_load("\n".join(printed)))
    other.send("instances", record())
    assert detail(other)["rules"] == rules
    names = home(other)[0].engine.models.groups[0].names
    assert names.name(len(rules)) not in rules


def test_a_new_name_keeps_the_model_and_a_new_rule_starts_again():
    cluster = Cluster(model={"rule": RULES})
    cluster.send("instances", *payments(2, 500))
    before = detail(cluster)
    cluster.restart(model={"rule": dict(zip("xyz", RULES.values(), strict=True))})
    after = detail(cluster)
    assert after["revision"] == before["revision"] > 0
    assert after["scorecards"][0] == before["scorecards"][0] | {"name": "x"}

    cluster.send("instances", record("old", features={"amount": 99}))
    order(cluster, "set-rule", rule={"huge": "amount > 95", "odd": "e"})
    cluster.send("instances", record("new", True, features={"amount": 99}))
    cluster.send("labels", late("old", True))
    cluster.restart()
    huge, odd = detail(cluster)["scorecards"]
    assert (huge["name"], huge["records"], huge["caught"], odd["fired"]) == ("huge", 1, 1, 0)


@pytest.mark.parametrize("keys", [{"decide": "frozen"}, {"kind": "naive-bayes"}])
def test_rules_that_are_not_revised_are_scored_as_written(keys):
    cluster, records = Cluster(model={"rule": RULES, **keys}), list(payments(3, 400))
    cluster.send("instances", *records)
    card = detail(cluster)["scorecards"][0]
    assert card["rule"] == RULES["large"]
    assert card["fired"] == card["caught"] == sum(one["features"]["amount"] > 80 for one in records)


def test_a_plain_rule_has_a_scorecard_for_each_term():
    cluster = Cluster(model={"rule": "a or b and c"})
    cluster.send("instances", record(1, True, features={"a": True}))
    assert "rules" not in cluster.out["predictions"][0]
    cards = [(card["name"], card["rule"], card["only_catches"]) for card in detail(cluster)["scorecards"]]
    assert cards == [("term-1", "a", 1), ("term-2", "b and c", 0)]


def test_shared_terms_are_traced_to_the_rules_that_they_came_from():
    expert, first = parse("x > 5 and a or y > 2"), parse("z == 1 or x > 7 and a or y > 2 and b")
    origins = trace_origins(expert, parse("false"), [], first)
    assert origins == [~0, 0, 1]
    assert trace_origins(expert, first, origins, parse("w or x > 9 and a or z == 1 and c")) == [~1, 0, ~0]


def test_names_hold_under_a_shared_rule():
    cluster = Cluster(model={"rule": RULES}, sharing=True)
    for turn in range(8):
        cluster.send(
            "instances", *(r for n in range(20) for r in payments(100 * turn + n, 20, f"{turn}/{n}"))
        )
        cluster.fit()
    cluster.restart()
    plain = dict.fromkeys([*"abcdef", "stolen"], False) | {"amount": 1}
    cluster.send("instances", *(record(features=plain | own) for own in ({"amount": 75}, {"stolen": True})))
    moved, added = (said["rules"] for said in cluster.out["predictions"][-2:])
    assert moved == ["large"]
    assert [detail(cluster)["rules"][name] for name in added] == ["stolen"]
    assert added[0].startswith("shared-")


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"fine": "a", "broken": "amount >"}, 'The rule "broken": '),
        ({"list": ["a"]}, '"list" must be one condition'),
        ({" ": "a"}, "needs a name of 1 to 128"),
        ({}, "must be 1 to 256"),
        ({f"r{n}": " and ".join(f"x{k} > {n}" for k in range(5)) for n in range(100)}, '"r91" passes that'),
    ],
)
def test_errors_name_the_rule(rule, problem):
    with pytest.raises(RedraftError, match=problem):
        Cluster(model={"rule": rule}).send("instances", record())
    outcome = order(Cluster(), "set-rule", rule=json.loads(json.dumps(rule)), create=True)
    assert outcome["status"] == "refused"
    assert problem in outcome["reason"]


@pytest.mark.parametrize("others", [{}, {"other": {"model": {"rule": {"good": "b", "useless": "d"}}}}])
def test_an_unrelated_condition_does_not_inherit_a_name(others):
    """The search finds it cheapest to swap the one condition of a useless rule for the missing cause."""
    cluster = Cluster(model={"rule": {"good": "a", "useless": "b"}}, tenants=others)
    records = stream(0, 600, "ac")
    for at in range(0, 600, 200):
        cluster.send("instances", *records[at : at + 200], *stream(at, 9, tenant="other"))
        cluster.snapshot()
        cluster.restart()
    assert detail(cluster)["rules"] == {"good": "a", "useless": "false", "replacement-2": "c"}
    said = [one for one in cluster.out["predictions"] if one["tenant"] == "acme"]
    names = {"a": "good", "b": "useless", "c": "replacement-2"}
    assert [set(one["rules"]) for one in said] == [set(map(names.get, one["terms"])) for one in said]
    assert {card["name"]: card["fired"] for card in detail(cluster)["scorecards"]} == {
        name: sum(name in one["rules"] for one in said) for name in names.values()
    }


def test_a_name_with_no_condition_is_refused(tmp_path):
    (rules := tmp_path / "rules.yaml").write_text("large: amount > 5\nnew:\n")
    (config := tmp_path / "redraft.yaml").write_text("model:\n  rule:\n    large: amount > 5\n    new:\n")
    for read in lambda: load_rules(rules), lambda: load(config).setup():
        with pytest.raises(RedraftError, match='"new" must be one condition'):
            read()
