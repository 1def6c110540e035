"""Commands on the default kind, which revises its rule."""

import pytest

from redraft.rules import parse, terms
from redraftd.cli.tenant.wording import story
from redraftd.kafka.audit import rule_at
from tests.support.cluster import Cluster
from tests.support.steering import detail, exported, order, stream, verdicts


def teach(c, truth, seeds):
    for seed in seeds:
        c.send("instances", *stream(seed, 50, truth))
        c.tick(1000)


def fields(rule):
    return "".join(sorted(str(condition) for term in terms(parse(rule)) for condition in term))


@pytest.mark.parametrize("keep", [Cluster.restart, Cluster.snapshot])
def test_a_revision_waits_for_approval(keep):
    c = Cluster(2, model={"rule": "a", "approve": "manual"})
    teach(c, "ac", range(12))
    pending = c.out["rules"][-1]
    assert (pending["pending"], fields(pending["rule"]), detail(c)["rule"]) == (True, "ac", "a")
    assert "not waiting" in order(c, "approve", revision=pending["revision"] + 1)["reason"]
    assert order(c, "approve", revision=pending["revision"])["rule"] == pending["rule"]
    keep(c), c.restart()
    c.send("instances", *stream(99, 30, "ac"))
    assert all(said["revised"] == said["label"] for said in c.out["predictions"][-30:])
    assert c.out["predictions"][-1]["revision"] == c.counts()["revision"] == pending["revision"]
    assert next(story(pending)).endswith("(pending)")


def test_a_rollback_to_a_revision_forgets_the_evidence_for_later_ones():
    c, twin = (Cluster(model={"rule": "a"}) for _ in "ab")
    teach(c, "ac", range(12))
    good = detail(c)
    teach(c, "e", range(20, 60))
    assert fields(good["rule"]) == "ac" != fields(detail(c)["rule"])
    c.restart()
    outcome = order(c, "rollback", revision=good["revision"])
    assert (outcome["revision"], outcome["rule"]) == (good["revision"], good["rule"])
    teach(twin, "ac", range(outcome["to"]["seq"] // 50))
    order(twin, "import", "copy", file=exported(twin))
    assert exported(c)["content"]["models"] == exported(twin, "copy")["content"]["models"]
    teach(c, "ac", range(70, 80))
    assert detail(c)["rule"] == good["rule"]
    assert order(c, "rollback", revision=0)["rule"] == "a"
    assert verdicts(c, stream(99, 1)) == verdicts(Cluster(model={"rule": "a"}), stream(99, 1))


def test_the_audit_finds_the_rule_of_every_prediction():
    """Revision numbers repeat here. Each rule is judged by the verdict that was published with its number."""
    c, records = Cluster(model={"rule": "a"}), []
    for seed, (truth, name, more) in enumerate(
        [
            ("ac", "set-rule", {"rule": "b"}),
            ("bd", "rollback", {"checkpoint": 1}),
            ("acf", "reset", {}),
            ("ae", "freeze", {}),
        ]
    ):
        records += stream(seed, 700, truth)
        c.send("instances", *records[-700:])
        c.tick(1000)
        order(c, name, **more)
    rules = set()
    for one, said in zip(records, c.out["predictions"], strict=True):
        _, rule = rule_at(c.out["rules"], said, "not the rule")
        assert eval(rule, {"true": True, "false": False}, one["features"]) == said["revised"]
        rules.add((said["revision"], rule))
    assert len(rules) > len(dict(rules)) > 1
