"""Ways in which stream processors have failed, tried on a real broker. For `kill -9`, see test_crashes."""

import json
import re
import socket
import time
import zlib

import pytest
from kafka.partitioner.default import murmur2

from redraftd.config import Config
from redraftd.kafka.status import STUCK_SECONDS, UNASSIGNED_SECONDS, Status
from tests.kafka import toy
from tests.kafka.streams import RULE, assert_same, instances, unbroken
from tests.support.deployment import Deployment
from tests.support.waiting import FULL, until

MODEL = {"kind": "revwinn", "rule": RULE}


def test_an_emptied_state_partition_is_reported_and_nothing_is_predicted_twice(deploy):
    deployment = deploy(model=MODEL, topics={"tasks": 1})
    records = list(instances(40, 2))
    deployment.send(records[:20])
    worker = deployment.start()
    deployment.read("predictions", 20)
    worker.stop()
    deployment.delete_records("state")
    deployment.send(records[20:])
    worker = deployment.start().ready()

    assert sorted(one["id"] for one in deployment.read("predictions", 40)) == sorted(
        one["id"] for one in records
    )
    assert [log["level"] for log in worker.logs("state-lost")] == ["error"]


def test_state_at_offset_0_is_restored_although_an_aborted_transaction_and_its_marker_follow(deploy):
    deployment = deploy(model=MODEL, topics={"tasks": 1})

    def head(offset):
        offsets = [[deployment.topics["instances"], 0, offset]]
        return {"version": 1, "deployment": deployment.name, "tasks": 1, "offsets": offsets}

    deployment.send([head(3)], "state", key=b"head")
    with deployment.transaction(f"{deployment.name}:0") as crashed:  # the worker's fencing aborts this
        for _ in range(20):
            crashed.send(deployment.topics["state"], json.dumps(head(4)).encode(), b"head")
        crashed.flush()
        deployment.send(instances(5, 1))
        deployment.start()
        assert [one["id"] for one in deployment.read("predictions", 2)] == ["r3", "r4"]


def test_compaction_leaves_no_byte_of_what_was_deleted_and_its_gaps_stop_no_restore(deploy, broker):
    deployment = deploy(topics={"tasks": 1})
    worker = deployment.start(command=toy.COMMAND)
    deployment.send([{"tenant": "kept"}, {"tenant": "doomed", "snapshot": True}])
    deployment.read("predictions", 2)
    deployment.send([{"tenant": "doomed"}])
    deployment.read("predictions", 3)
    assert b"doomed" in deployment.stored_bytes(broker, "state")
    deployment.send([{"tenant": "kept", "delete": "doomed", "snapshot": True}])
    deployment.read("predictions", 4)
    deployment.compact(broker, "state", b"doomed")
    worker.kill()
    deployment.send([{"tenant": "kept"}, {"tenant": "doomed"}])
    deployment.start(command=toy.COMMAND)

    assert [(one["tenant"], one["count"]) for one in deployment.read("predictions", 6)[4:]] == [
        ("kept", 3),
        ("doomed", 1),
    ]


def test_32_partitions_of_which_half_are_empty_all_restore(deploy):
    deployment = deploy(model=MODEL, topics={"tasks": 32})
    records = [one for one in instances(2000, 200) if murmur2(one["tenant"].encode()) % 2]
    deployment.send(records[:500])
    worker = deployment.start().ready()
    deployment.read("predictions", 500)
    worker.stop()
    deployment.delete_records("state", which=slice(0, None, 2))
    deployment.send(records[500:])
    worker = deployment.start().ready()

    expected = unbroken(deployment.config, [("instances", records)])["predictions"]
    assert_same(deployment.read("predictions", len(records)), expected)
    restores = worker.logs("restored")
    assert [log["message"].rpartition(": ")[2] for log in restores] == [f"{n} of 32." for n in range(1, 33)]
    assert {log["task"] for log in restores if log["snapshot_bytes"]} == set(range(1, 32, 2))


def test_a_worker_is_alive_but_not_ready_during_a_restore_and_another_may_join(deploy, tmp_path):
    deployment = deploy(topics={"tasks": 2})
    records = [{"tenant": tenant, "id": number} for number in range(2) for tenant in "abcdefgh"]
    deployment.send(records[:8])
    worker = deployment.start(command=toy.COMMAND)
    deployment.read("predictions", 8)
    worker.stop()
    deployment.send(records[8:])

    (gate := tmp_path / "gate").touch()
    first = deployment.start({"TOY_GATE": str(gate)}, toy.COMMAND)
    until(lambda: first.request("/readyz") == (503, "Restored 0 of 2 tasks.\n"))
    assert first.status("/healthz") == 200
    second = deployment.start(command=toy.COMMAND)
    until(lambda: second.logs("restored"))
    gate.unlink()

    answers = deployment.read("predictions", 16)
    assert sorted((one["tenant"], one["count"], one["digest"]) for one in answers if one["id"]) == [
        (tenant, 2, zlib.crc32(b"01")) for tenant in "abcdefgh"
    ]
    assert [len(worker.ready().logs("restored")) for worker in (first, second)] == [1, 1]


def test_one_tenant_has_one_model_however_it_is_keyed_and_bad_records_stop_nothing(deploy):
    deployment = deploy(model=MODEL | {"rule": "a or amount > 800"})
    deployment.create_topics(instances=5)
    good = [one | {"tenant": "acme"} for one in instances(40, 1)]
    assert zlib.crc32(b"acme") % 5 != (murmur2(b"acme") & 0x7FFFFFFF) % 5
    bad = [b"not JSON", b'{"features": {"amount": "plenty"}}', None]
    deployment.send(good[:5])
    deployment.send([*bad, *good[5:10]], key=b"acme")
    deployment.send(good[10:20], partition=zlib.crc32(b"acme") % 5)
    deployment.send([json.dumps(one).encode() for one in good[20:30]])  # no key
    deployment.send(good[30:], key=b"an order's number")
    deployment.start()

    predictions = deployment.read("predictions", 40)
    by_id = {one["id"]: one for one in good}
    applied = [by_id.pop(one["id"]) for one in predictions]
    assert_same(predictions, unbroken(deployment.config, [("instances", applied)])["predictions"])
    letters = sorted(deployment.records("dead-letters", 3), key=lambda letter: dict(letter.headers)["offset"])
    assert [(letter.key, letter.value) for letter in letters] == [(b"acme", value) for value in bad]
    assert [int(dict(letter.headers)["offset"]) for letter in letters] == [5, 6, 7]
    assert all({"reason", "topic", "partition"} <= dict(letter.headers).keys() for letter in letters)


def test_the_rule_answers_before_any_label_and_strange_features_get_a_finite_probability(deploy):
    deployment = deploy(
        model=MODEL, tenants={"bayes": {"model": {"kind": "naive-bayes"}}}, topics={"tasks": 1}
    )
    deployment.send([{"tenant": "new", "features": {"a": a, "b": False}} for a in (True, False)])
    deployment.send([{"tenant": "bayes", "features": {"a": True, "x": 1.5}, "label": True}] * 10)
    deployment.send([{"tenant": "bayes", "features": one} for one in ({"x": 1e300}, {"never": "seen"}, {})])
    deployment.start()

    predictions = deployment.read("predictions", 15)
    assert [one["prediction"] for one in predictions if one["tenant"] == "new"] == [True, False]
    probabilities = [one["probability"] for one in predictions if one["tenant"] == "bayes"]
    assert all(0 <= probability <= 1 for probability in probabilities[1:])


def test_a_stuck_worker_is_not_alive_and_an_idle_one_is(deploy):
    deployment = deploy(topics={"tasks": 1})
    worker = deployment.start(command=toy.COMMAND).ready()
    assert worker.status("/healthz") == 200
    deployment.send([{"tenant": "a", "hang": 600}])
    until(lambda: worker.request("/healthz", seconds=2)[0] != 200)


def test_a_loop_that_waits_for_ever_or_a_group_that_never_assigns_is_not_alive():
    now = time.monotonic()
    assert Status(Config(), polled_at=now, joining_since=now).why_not_alive() is None
    assert "stuck" in Status(Config(), polled_at=now - STUCK_SECONDS - 1).why_not_alive()
    assert "no assignment" in Status(Config(), joining_since=now - UNASSIGNED_SECONDS - 1).why_not_alive()


def test_with_no_broker_a_worker_says_so_once_and_is_alive_but_not_ready(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        deployment = Deployment(address, tmp_path)
        try:
            worker = deployment.start(command=toy.COMMAND)
            until(worker.logs)
            assert (worker.status("/healthz"), worker.status("/readyz")) == (200, 503)
            worker.stop()
        finally:
            deployment.close()
    assert [log["event"] for log in worker.logs()] == ["unreachable", "stopping"]
    assert address in worker.logs()[0]["message"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"model": {"kind": "revwinn", "rule": "a or"}}, "model.rule"),
        ({"topics": {"tasks": 3}}, "made for 2 tasks"),
    ],
)
def test_a_bad_configuration_is_refused(deploy, keys, words):
    deployment = deploy(model=MODEL, topics={"tasks": 2})
    deployment.create_topics()
    deployment.path.write_text(json.dumps(deployment.keys | keys))
    worker = deployment.start()
    assert words in worker.refusal()
    assert not worker.logs()


def test_a_window_forgets_a_huge_value_and_endless_categories_stop_growing(deploy):
    tenants = {"window": {"model": {"kind": "normal", "window": 3}}, "fresh": {"model": {"kind": "normal"}}}
    deployment = deploy(model={"kind": "naive-bayes"}, tenants=tenants, topics={"tasks": 1})
    for tenant, values in ("window", [1e9, 0.1, 0.2, 0.3, 0.25]), ("fresh", [0.1, 0.2, 0.3, 0.25]):
        deployment.send([{"tenant": tenant, "features": {"x": x}} for x in values])
    worker = deployment.start().ready()
    surprises = {one["tenant"]: one["surprise"] for one in deployment.read("predictions", 9)}
    assert surprises["window"] == pytest.approx(surprises["fresh"])

    seen, half = [], 500_000 if FULL else 10_000
    for start in 0, half:
        values = range(start, start + half)
        deployment.send({"tenant": "many", "features": {"x": f"v{n}"}, "label": n % 2} for n in values)
        until(lambda: deployment.lag() == 0)
        seen.append(json.loads(worker.request("/v1/tenants/many")[1])["models"]["model"])
    assert seen[1]["bytes"] == seen[0]["bytes"]
    assert seen[1]["overflow"] > seen[0]["overflow"] > 0


def test_10_000_tenants_make_few_series_and_a_deleted_one_leaves_none(deploy):
    deployment = deploy(model=MODEL, metrics={"tenants": 20, "watch": ["doomed"]}, topics={"tasks": 1})
    deployment.send({"tenant": name, "features": {}} for name in ["doomed", *map(str, range(10_000))])
    worker = deployment.start().ready()
    until(lambda: deployment.lag() == 0)

    def named():
        return set(re.findall(r'tenant="(\w+)"', worker.request("/metrics")[1]))

    assert "doomed" in named()
    assert len(named()) <= 21
    deployment.send([{"command": "delete", "tenant": "doomed", "who": "a test", "why": "gone"}], "control")
    until(lambda: "doomed" not in named())
