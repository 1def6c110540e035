"""Settings that need no relearning apply at once, and nothing slips past approval."""

import pytest

from tests.support.cluster import Cluster, late, record
from tests.support.steering import REVWINN, detail, exported, order, stream, verdicts

SHADOW = {"rule": "a or b", "decide": "frozen"}
LIVE = SHADOW | {"decide": "rule", "approve": "manual", "explain": True}


def in_force(cluster, since=0):
    revisions = [one for one in cluster.out["rules"][since:] if one.get("model") == "model"]
    assert revisions, "the stream must call for a revision"
    return [one["revision"] for one in revisions if not one["pending"]]


@pytest.mark.parametrize(
    "way", ["plain", "restart", "pinned", "outdated", "imported", "rolled back", "reset"]
)
def test_going_live_keeps_what_was_learned_and_holds_every_revision(way):
    c = Cluster(model=SHADOW, challengers={"other": {"rule": "a"}})
    if way == "pinned":
        order(c, "set-rule", rule="b or a", create=True)
    c.send("instances", *stream(0, 600))
    c.tick(1000)
    before, file = detail(c), exported(c)
    assert before["revision"] > 0
    c.restart(
        model=LIVE | ({"rule": "f"} if way == "outdated" else {}),
        challengers={"other": {"rule": "a", "explain": True}},
        on_change="restart" if way == "restart" else "keep",
    )
    after = detail(c)
    assert (after["rule"], after["outdated"]) == (before["rule"], way == "outdated")
    assert exported(c)["content"]["models"] == file["content"]["models"]
    if way == "imported":
        assert order(c, "import", file=file, replace=True)["revision"] == 0
        assert detail(c)["models"]["model"]["pending_rule"] == before["rule"]
    elif way == "rolled back":
        assert order(c, "rollback", revision=before["revision"])["rule"] == before["rule"]
    elif way == "reset":
        order(c, "reset")
    c.restart()
    setup, rule, since = detail(c)["setup"], detail(c)["rule"], len(c.out["rules"])
    assert [setup["model"][key] for key in ("decide", "approve", "explain")] == ["rule", "manual", True]
    assert setup["challengers"]["other"]["explain"]
    c.send("instances", *stream(1, 2000, truth="de"))
    assert (in_force(c, since), detail(c)["rule"]) == ([], rule)


def test_a_promoted_challengers_revisions_wait_for_approval():
    c = Cluster(model=LIVE, challengers={"other": {"rule": "a"}})
    c.send("instances", *stream(0, 600))
    theirs = detail(c)["models"]["other"]
    c.restart(model=LIVE | {"rule": "a"})
    c.snapshot()
    c.restart()
    assert (detail(c)["rule"], detail(c)["models"]["model"]["pending_rule"]) == ("a", theirs["rule"])
    assert order(c, "approve", revision=theirs["revision"])["rule"] == theirs["rule"]


@pytest.mark.parametrize(
    ("model", "change"),
    [
        ({"kind": "naive-bayes"}, {"smoothing": 500}),
        ({"kind": "naive-bayes", "window": 200, "panes": 2}, {"smoothing": 500}),
        ({"kind": "knn"}, {"k": 99, "search": "naive", "scale": False}),
        ({"kind": "perceptron"}, {"average": False}),
        ({"kind": "decision-tree"}, {"depth": 1, "leaf": 9, "pruning": 0, "bins": 8}),
        ({"kind": "boosting"}, {"rounds": 2, "depth": 1, "rate": 1, "bins": 8}),
    ],
)
def test_a_changed_option_answers_as_if_it_had_always_been_so(model, change):
    changed, always = Cluster(model=model), Cluster(model=model | change)
    for c in changed, always:
        c.send("instances", *stream(0, 300))
    before = verdicts(changed, stream(2, 20, labelled=False))
    changed.restart(model=model | change)
    probes = [one | {"id": f"again-{one['id']}"} for one in stream(2, 20, labelled=False)]
    assert before != verdicts(changed, probes) == verdicts(always, probes)


@pytest.mark.parametrize(
    ("name", "more"),
    [("reset", {}), ("set-rule", {"rule": "a or d"}), ("rollback", {"revision": 0}), ("restart", {})],
)
def test_figures_side_by_side_cover_the_same_records(name, more):
    c = Cluster(model=REVWINN | {"decide": "frozen"})
    c.send("instances", *stream(0, 200), record("late", features={"c": True}))
    model = REVWINN | {"decide": "frozen"} | ({"rule": "b or e"} if name == "restart" else {})
    c.restart(model=model, challengers={"new": {"rule": "c", "kind": "revwinn"}}, on_change="restart")
    c.send("instances", *stream(1, 100))
    if name != "restart":
        order(c, name, **more)
    c.send("instances", *stream(2, 100))
    c.send("labels", late("late", True))
    labelled = [one for one in c.out["predictions"] + c.out["outcomes"] if "label" in one]

    def mistakes(said):
        return {
            f"{key}_mistakes": sum(one[key] != one["label"] for one in said) for key in ("baseline", "model")
        }

    assert mistakes(labelled).items() <= c.counts().items()
    scored = [one for one in labelled if one.get("challengers", {}).get("new") is not None]
    own = sum(one["challengers"]["new"] != one["label"] for one in scored)
    assert c.counts()["challengers"]["new"] == {"labelled": 200, "mistakes": own} | mistakes(scored)
    order(c, "import", "copy", file=exported(c))
    assert c.counts("copy")["challengers"] == c.counts()["challengers"]


def test_a_file_that_does_not_fit_a_pinned_rule_stops_nobody():
    c = Cluster(model=SHADOW)
    rule = " or ".join(f"count(by card within {hours}h) > 5" for hours in range(1, 101))
    order(c, "set-rule", rule=rule, create=True)
    order(c, "set-rule", "other", rule="a", create=True)
    for _ in range(2):
        c.restart(model=LIVE | {"entities": ["p", "q", "r"]})
        own, other = (detail(c, name)["setup"]["model"] for name in ("acme", "other"))
        assert (own["decide"], own["approve"], len(own["entities"])) == ("rule", "manual", 0)
        assert other["entities"] == ["p", "q", "r"]
    (refusal,) = [entry for entry in c.out["rules"] if entry["status"] == "refused"]
    assert refusal["tenant"] == "acme" and "172 windows" in refusal["reason"]
