"""Each record counts once, whatever happens to the workers and the broker. FULL_TESTS=1 runs it at length."""

import json
import random
import time
import zlib
from collections import Counter, deque
from contextlib import suppress
from functools import partial

import pytest
from kafka.errors import KafkaConnectionError

from redraft.sharing.fitting import Version
from redraft.storage import encode
from redraftd.engine.routing import inbox
from redraftd.engine.warm_up import warm_up
from tests.kafka.streams import RULE, assert_same, by_tenant, instances, unbroken
from tests.support.brokers import quotas, three_brokers
from tests.support.deployment import Deployment
from tests.support.waiting import FULL, until

RECORDS, KILLS, TENANTS, TASKS = (200_000, 10, 100, 4) if FULL else (12_000, 2, 100, 4)
KINDS = ["revwinn", "rev-k-pdnf", "naive-bayes", "rule"]  # the tenants take these in turn
COUNTS = ("labelled", "mistakes", "baseline_mistakes", "false_positives", "false_negatives")


class Ordeal:
    """Sends a stream a portion at a time, and breaks something while each portion is being worked on."""

    def __init__(self, deployment, broker, stream, brief=False):
        self.deployment, self.broker, self.rng = deployment, broker, random.Random(7)
        self.faults = [*[self.kill] * KILLS, self.join, self.pause, self.leave, self.restart_broker]
        if brief:
            self.faults = [self.kill, self.join, self.leave]
        size = len(stream) // (len(self.faults) + 1) + 1
        self.portions = deque(stream[start : start + size] for start in range(0, len(stream), size))
        self.partitions = deployment.create_topics().partitions
        self.first = self.second = None

    def run(self):
        self.send()  # before any worker has started
        self.first = self.deployment.start().ready()
        for fault in self.faults:
            fault()
        assert not self.portions
        until(lambda: self.deployment.lag() == 0, 300, "the group to read everything")
        self.first.stop()
        assert not any(
            log["event"] in ("state-lost", "offsets-lost") or "trace" in log for log in self.logs()
        )

    def send(self):
        """Odd tenants are placed as librdkafka would. An aborted transaction goes in among the records."""
        deployment, portion, sent = self.deployment, self.portions.popleft(), []
        with deployment.transaction() as doomed:
            for place, (role, value) in enumerate(portion):
                key, topic = value["tenant"].encode(), deployment.topics[role]
                partition = zlib.crc32(key) % self.partitions[role] if key[-1] % 2 else None
                sent.append(
                    deployment.producer.send(topic, json.dumps(value).encode(), key, partition=partition)
                )
                if place % 50 == 0:
                    aborted = json.dumps(value | {"id": f"aborted-{value['id']}"}).encode()
                    doomed.send(topic, aborted, key, partition=partition)
                    if place == 0:
                        doomed.flush()
            deployment.producer.flush()
            doomed.flush()
            doomed.abort_transaction()  # which releases all that it held back, so the workers are busy now
        assert all(future.succeeded() for future in sent)
        time.sleep(self.rng.uniform(0, 0.15))

    def kill(self):
        self.send()
        self.first.kill()
        self.first = self.deployment.start().ready()

    def join(self):
        self.second = self.deployment.start()
        until(lambda: self.second.logs("connected"))
        self.send()
        self.wait_for_shares(self.first, self.second)

    def pause(self):
        self.send()
        self.second.pause()
        self.wait_for_shares(self.first)
        until(lambda: self.deployment.lag() == 0)
        self.second.resume()
        self.wait_for_shares(self.first, self.second)

    def leave(self):
        self.send()
        self.second.stop()
        self.wait_for_shares(self.first)

    def restart_broker(self):
        self.send()
        self.deployment.disconnect()
        self.broker.stop(crash=FULL)
        try:
            until(lambda: self.first.status("/readyz") == 503)
            assert self.first.status("/healthz") == 200
        finally:
            self.broker.start()
        self.first.ready()

    def wait_for_shares(self, *workers):
        def shared():
            shares = [next(reversed(worker.logs("assigned")), {"tasks": []})["tasks"] for worker in workers]
            return all(shares) and sorted(task for share in shares for task in share) == list(range(TASKS))

        until(shared)
        for worker in workers:
            worker.ready()

    def logs(self):
        return [log for worker in self.deployment.workers for log in worker.logs()]


class ClusterOrdeal(Ordeal):
    """Its `broker` is three. Each goes down in turn, which moves leaders and coordinators."""

    def __init__(self, deployment, brokers, stream):
        super().__init__(deployment, brokers, stream)
        self.faults[:6] = [
            partial(self.lose_broker, one, crash) for crash in (True, False) for one in brokers
        ]
        self.faults[-1] = self.kill

    def lose_broker(self, broker, crash):
        deployment = self.deployment
        self.send()
        deployment.disconnect()
        broker.stop(crash)
        until(lambda: self.fewest_in_sync() == 2)
        until(lambda: deployment.lag() == 0, 300, "the work to go on without the broker")
        broker.start()
        until(lambda: self.fewest_in_sync() == 3)
        deployment.disconnect()
        deployment.admin.elect_leaders(0, raise_errors=False)  # the preferred ones

    def fewest_in_sync(self):
        with suppress(KafkaConnectionError):  # it asked the one that is down
            topics = self.deployment.admin.describe_topics()
            return min(len(partition["isr_nodes"]) for topic in topics for partition in topic["partitions"])


def make(deploy, **partitions):
    tenants = {f"tenant-{n}": {"model": {"kind": KINDS[n // 2 % len(KINDS)]}} for n in range(TENANTS)}
    deployment = deploy(model={"kind": KINDS[0], "rule": RULE}, tenants=tenants, topics={"tasks": TASKS})
    deployment.create_topics(**partitions)
    return deployment


def final_counts(messages):
    return {message["tenant"]: [message[name] for name in COUNTS] for message in messages}


@pytest.mark.parametrize("partitions", [4, 3, 7] if FULL else [7])
def test_every_prediction_is_seen_once_and_equals_an_unbroken_runs(deploy, broker, partitions):
    compare_with_an_unbroken_run(make(deploy, instances=partitions, labels=3), Ordeal, broker)


@pytest.mark.skipif(not FULL, reason="starts three brokers")
@pytest.mark.timeout(1800)
def test_so_it_is_on_three_brokers_whose_leaders_change(tmp_path):
    with three_brokers(tmp_path) as brokers:
        address = ",".join(broker.address for broker in brokers)
        deployment = make(partial(Deployment, address, tmp_path), instances=7, labels=3)
        try:
            compare_with_an_unbroken_run(deployment, ClusterOrdeal, brokers)
        finally:
            deployment.close()


@pytest.mark.skipif(not FULL, reason="runs at the quotas' pace")
@pytest.mark.timeout(1800)
def test_so_it_is_under_both_quotas(deploy, broker):
    with quotas(broker.address, producer_byte_rate=256 << 10, consumer_byte_rate=1 << 20):
        compare_with_an_unbroken_run(make(deploy, instances=7, labels=3), Ordeal, broker, RECORDS // 4)


def compare_with_an_unbroken_run(deployment, ordeal, broker, count=RECORDS):
    records = list(instances(count, TENANTS))
    expected = unbroken(deployment.config, [("instances", records)])
    ordeal(deployment, broker, [("instances", record) for record in records]).run()

    assert len(expected["predictions"]) == count
    assert_same(deployment.read("predictions"), expected["predictions"])
    assert_same(deployment.read("rules"), expected["rules"])
    assert final_counts(deployment.read("mistakes")) == final_counts(expected["mistakes"])
    assert not deployment.records("dead-letters")


def with_late_labels(repeats):
    """The records and the labels by id, and a stream of both in which labels are shuffled, and some early."""
    rng, records, labels, timed = random.Random(3), {}, {}, []
    for place, record in enumerate(instances(RECORDS // 2, TENANTS)):
        records[record["id"]] = record
        labels[record["id"]] = {"tenant": record["tenant"], "id": record["id"], "label": record.pop("label")}
        timed.append((place, "instances", record))
        for _ in range(1 + (rng.random() < repeats)):
            timed.append((place + rng.uniform(-0.02, 0.2) * RECORDS, "labels", labels[record["id"]]))
    return records, labels, [entry[1:] for entry in sorted(timed, key=lambda entry: entry[0])]


def test_labels_that_are_late_shuffled_and_repeated_are_learned_once(deploy, broker):
    deployment = make(deploy, instances=3, labels=7)
    records, labels, stream = with_late_labels(repeats=0.2)
    unbroken(
        deployment.config, [("instances", list(records.values())[:1000])]
    )  # compiles, once for all workers
    Ordeal(deployment, broker, stream, brief=not FULL).run()

    predictions, outcomes = deployment.read("predictions"), deployment.read("outcomes")
    assert Counter(message["id"] for message in predictions) == Counter(records.keys())
    assert Counter(one["id"] for one in predictions + outcomes if "label" in one) == Counter(records.keys())
    expected = unbroken(deployment.config, in_applied_order(predictions, outcomes, records, labels))
    numbering = ("time", "seq", "record_seq")  # the replay leaves out the repeats
    assert_same(predictions, expected["predictions"], numbering)
    assert_same(outcomes, expected["outcomes"], numbering)
    assert final_counts(deployment.read("mistakes")) == final_counts(expected["mistakes"])


def test_with_sharing_the_outputs_equal_a_replay_that_takes_up_the_same_versions(deploy, broker):
    deployment = deploy(model={"rule": "a"}, sharing=True, topics={"tasks": TASKS})
    deployment.create_topics(instances=7, labels=3)
    records, labels, stream = with_late_labels(repeats=0)
    for id in list(records)[::3]:  # these come with their labels, so that fits begin early
        records[id]["label"] = labels.pop(id)["label"]
    stream = [(role, value) for role, value in stream if role == "instances" or value["id"] in labels]
    warm_up(deployment.config)  # compiles, once for all workers
    ordeal = Ordeal(deployment, broker, stream, brief=not FULL)
    ordeal.faults.insert(1, lambda: until(lambda: len(published_versions(deployment)) > 1))
    ordeal.run()

    predictions, outcomes = deployment.read("predictions"), deployment.read("outcomes")
    assert Counter(message["id"] for message in predictions) == Counter(records.keys())
    assert Counter(one["id"] for one in predictions + outcomes if "label" in one) == Counter(records.keys())
    versions, batches = published_versions(deployment), []
    used = sorted({message["shared_version"] for message in predictions + outcomes})
    assert len(used) > 1
    for number in used:
        batches.append(("inbox", [inbox.FORMAT.dump(inbox.Shared(versions[number]))]))
        under_it = (
            [one for one in sent if one["shared_version"] == number] for sent in (predictions, outcomes)
        )
        batches += in_applied_order(*under_it, records, labels)
    expected = unbroken(deployment.config, batches)
    assert_same(predictions, expected["predictions"])
    assert_same(outcomes, expected["outcomes"])
    assert_same([one for one in deployment.read("rules") if one["tenant"] != "_shared"], expected["rules"])
    assert final_counts(deployment.read("mistakes")) == final_counts(expected["mistakes"])
    assert not deployment.records("dead-letters")


def published_versions(deployment):
    versions = {0: Version()}
    for record in deployment.records("inbox"):
        if isinstance(message := inbox.FORMAT.load(record.value), inbox.Shared):
            known = versions.setdefault(message.version.number, message.version)
            assert encode(known) == encode(message.version)  # no number is used twice
    return versions


def in_applied_order(predictions, outcomes, records, labels):
    """Batches that give each tenant its events in the order of `seq`."""
    queues = []
    for messages in by_tenant(predictions + outcomes).values():
        queues.append(events := deque())
        for message in sorted(messages, key=lambda message: message["seq"]):
            if "label" in message and message["id"] in labels:
                events.append(("labels", labels[message["id"]]))
            if "record_seq" not in message:
                events.append(("instances", records[message["id"]]))
    while any(queues):
        for source in ("labels", "instances"):
            batch = []
            for events in queues:
                while events and events[0][0] == source:
                    batch.append(events.popleft()[1])
            yield source, batch
