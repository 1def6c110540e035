"""A deployment that de5f195 left in a crash, with a snapshot and a journal in each of two state partitions.

`write_state` in de5f195/write.py tells its story.
"""

import json
import subprocess
from urllib.parse import quote

import msgspec
import pytest

from redraft.rules import parse
from redraft.rules.witness import Witness, only_in
from tests.released import asking
from tests.released.files import FOLDER, assert_holds, read
from tests.support.cluster import DAY, Cluster
from tests.support.steering import detail, order
from tests.support.waiting import until
from tests.support.worker import COMMAND

STATE = read("state")
for answer in STATE["verdicts"]["créé"]:  # which has no labels, so its probability is this version's prior
    del answer["probability"]
PROBES, LEFT, TENANTS = STATE["probes"], STATE["left"], STATE["tenants"]
DELETED = ("gone", "erased")

# These tenants' journals teach the default kind, or hold late labels. What a replay of them learns, and when,
# is up to today's code, so only the counts that no model decides are compared.
RELEARNED = {"assuming", "busy", "crowded", "expired", "matured", "sought"}
LASTING_COUNTS = (
    *("records", "labelled", "baseline_mistakes", "waiting", "assumed", "censored"),
    *("expired", "overflowed", "unmatched", "repeats", "corrected", "frozen"),
)
UNCHANGED = [name for name in TENANTS if name not in RELEARNED]


def only(keys, facts):
    return {key: facts[key] for key in keys if key in facts}


def assert_same_rule(text, other):
    assert only_in(parse(text), parse(other)) == Witness()
    assert only_in(parse(other), parse(text)) == Witness()


def assert_whole(name, found):
    """`found` is what `redraft tenant show --json` says of the tenant."""
    released = TENANTS[name]
    assert_holds(found, only(["kind", "setup", "frozen", "pinned", "outdated"], released), name)
    counts = only(LASTING_COUNTS, released["counts"])
    if name == "sought":  # its labels find it after the restore, and no earlier record holds its own back
        counts["waiting"] = 0
    assert_holds(found["counts"], counts, name)
    facts = ["checkpoint", "time", "before", "until"]
    if name not in RELEARNED:
        facts += ["seq", "revision"]
        assert_holds(found, only(["rule", "revision", "seq", "counts"], released), name)
        pending = only(["pending", "pending_rule"], released["models"]["model"])
        if rule := pending.pop("pending_rule", None):  # it is printed with no condition that another implies
            assert_same_rule(found["models"]["model"]["pending_rule"], rule)
        assert_holds(found["models"]["model"], pending, name)
    checkpoints = [only(facts, one) for one in released["checkpoints"]]
    assert_holds(found["checkpoints"][: len(checkpoints)], checkpoints, f"{name}'s checkpoints")


def assert_joined(messages, released):
    """Each label was counted once, against the verdict that its record got."""
    for one in released:
        (found,) = [said for said in messages if (said["tenant"], said["id"]) == (one["tenant"], one["id"])]
        lasting = ["label", "record_seq", "baseline", "assumed"]
        verdicts = ["prediction", "mistake", "challengers"] if one["tenant"] in UNCHANGED else []
        assert_holds(found, only(lasting + verdicts, one), one["id"])


def assert_labelled(messages, records):
    labelled = [said["id"] for said in messages if "label" in said and said["id"].startswith("early")]
    assert sorted(labelled) == sorted(one["id"] for one in records)


# Without a broker


def blocks(chunks, span):
    """A chunk's first byte says whether it ends a block."""
    block = b""
    for number in range(*span):
        chunk = chunks[b"%d" % number]
        block += chunk[1:]
        if chunk[0]:
            yield block
            block = b""


def restored():
    cluster = Cluster(2, **STATE["config"])
    for task, chunks in enumerate(map(dict, STATE["partitions"])):
        head = json.loads(chunks[b"head"])
        manifest = msgspec.msgpack.decode(*blocks(chunks, head["manifest"]))
        cluster.parts[task] = {name: next(blocks(chunks, span)) for name, (span, _) in manifest.items()}
        cluster.journals[task] = list(blocks(chunks, head["journal"]))
    cluster.now = STATE["now"]
    cluster.restart()
    cluster.tick(1000)
    return cluster


@pytest.fixture(params=["as released", "after a crash", "after a snapshot"])
def cluster(request):
    """Today's code adds to the released journal, and its snapshot may keep released parts."""
    cluster = restored()
    if request.param == "after a snapshot":
        cluster.snapshot()
    if request.param != "as released":
        cluster.restart()
    return cluster


def test_every_tenant_is_whole_and_answers_as_it_did(cluster):
    for name in TENANTS:
        assert_whole(name, detail(cluster, name))
    for name in UNCHANGED:
        assert_holds(asking.verdicts(cluster, name, PROBES), STATE["verdicts"][name], name)
    assert [order(cluster, "freeze", name)["status"] for name in DELETED] == ["refused", "refused"]
    assert not cluster.out["dead-letters"]


def test_labels_and_records_still_meet(cluster):
    cluster.send("labels", *LEFT["labels"])
    cluster.send("instances", *LEFT["records"])
    assert_joined(cluster.out["outcomes"], STATE["outcomes"] + STATE["found"])
    assert_labelled(cluster.out["predictions"] + cluster.out["outcomes"], LEFT["records"])


def test_waiting_records_fall_due_and_are_learned_once(cluster):
    """Naive Bayes ends up the same in whatever order it learns, so its answers show what it was taught."""
    cluster.send("labels", *LEFT["labels"])
    cluster.tick(31 * DAY)
    for name, counts in STATE["counts when due"].items():
        assert_holds(detail(cluster, name)["counts"], only(LASTING_COUNTS, counts), name)
    for name, verdicts in STATE["verdicts when due"].items():
        assert_holds(asking.verdicts(cluster, name, PROBES), verdicts, name)


def test_what_was_done_once_is_not_done_again(cluster):
    for command in LEFT["commands"]:
        cluster.send("control", command)
        assert cluster.out["rules"][-1]["status"] == "repeated"
    for replay in LEFT["replays"]:
        cluster.send("control", replay)
        assert_holds(cluster.out["rules"][-1], {"replayed": 0, "repeated": 1})


def test_an_unfinished_upload_goes_on(cluster):
    cluster.send("control", LEFT["last part"])
    assert_holds(cluster.out["rules"][-1], {"tenant": "resumed", "command": "import", "status": "applied"})


@pytest.mark.parametrize(("outcome", "verdicts"), STATE["rollbacks"])
def test_a_rollback_reaches_each_checkpoint(outcome, verdicts):
    cluster, name = restored(), outcome["tenant"]
    cluster.snapshot()
    cluster.restart()
    assert_holds(order(cluster, "rollback", name, checkpoint=outcome["to"]["checkpoint"]), outcome)
    assert_holds(asking.verdicts(cluster, name, PROBES), verdicts, name)


# On Kafka


def test_a_worker_takes_the_deployment_up(deploy):
    century = "5200w"  # so that nothing in these files expires, whenever the test runs
    labels = STATE["config"]["labels"] | {"wait": century}
    deployment = deploy(**STATE["config"] | {"labels": labels, "checkpoints": {"keep": century}})
    for task, records in enumerate(STATE["partitions"]):
        for key, value in records:
            deployment.producer.send(deployment.topics["state"], value, key, partition=task)
        for topic, partition, offset in json.loads(dict(records)[b"head"])["offsets"]:
            deployment.send([b"already read"] * offset, topic.partition(".")[2], partition=partition)
    worker = deployment.start().ready()

    def get(path):
        status, text = worker.request(f"/v1/tenants{quote(path)}")
        assert status == 200, text
        return json.loads(text)

    def redraft(*words):
        options = ["--config", deployment.path, "--why", "a test", "--json"]
        return json.loads(subprocess.check_output([*COMMAND, "tenant", *words, *options]))

    def assert_scores(name, verdicts):
        for probe, released in zip(PROBES, verdicts, strict=True):
            _, text = worker.request(f"/v1/tenants/{name}/score", json.dumps({"features": probe}).encode())
            assert_holds(json.loads(text), only(released.keys() - {"tenant", "id"}, released), name)

    assert_joined(deployment.read("outcomes", len(STATE["found"])), STATE["found"])
    assert [one["tenant"] for one in get("")["tenants"]] == list(TENANTS)
    for name in TENANTS:
        assert_whole(name, get(f"/{name}"))
    for name in UNCHANGED:
        assert_holds(get(f"/{name}/history")["history"], STATE["history"][name], f"{name}'s history")
    deployment.send(probe for name in UNCHANGED for probe in asking.probes_for(name, PROBES))
    predictions = deployment.read("predictions", len(UNCHANGED) * len(PROBES))
    for name in UNCHANGED:
        assert_holds([said for said in predictions if said["tenant"] == name], STATE["verdicts"][name], name)

    deployment.send(LEFT["labels"], "labels")
    deployment.send(LEFT["records"])
    labelled = TENANTS["acme"]["labelled"] + len(LEFT["records"])
    labelled += sum(label["tenant"] == "acme" for label in LEFT["labels"])
    until(lambda: get("/acme/counts")["labelled"] == labelled and not deployment.lag())
    outcomes = deployment.read("outcomes")
    assert_joined(outcomes, STATE["outcomes"])
    assert_labelled(deployment.read("predictions") + outcomes, LEFT["records"])

    assert redraft("import", FOLDER / "export.json", "--tenant", "copy")["status"] == "applied"
    assert_holds(get("/copy"), only(["rule", "revision", "setup", "labelled", "mistakes"], TENANTS["acme"]))
    assert_scores("copy", STATE["verdicts"]["acme"])

    released, verdicts = STATE["rollbacks"][0]
    assert_holds(redraft("rollback", "acme", "--checkpoint", str(released["to"]["checkpoint"])), released)
    assert_scores("acme", verdicts)
    worker.stop()
    assert not deployment.records("dead-letters")
    assert not [log for log in worker.logs() if log["level"] == "error"]
