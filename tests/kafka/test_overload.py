"""Input that is huge, brokers that throttle, and one tenant that floods."""

import json
import random
from contextlib import closing

import pytest
from kafka import KafkaProducer
from kafka.partitioner.default import murmur2

from redraftd.engine.task import wall_clock
from tests.kafka import toy
from tests.kafka.streams import RULE
from tests.support.brokers import quotas
from tests.support.waiting import FULL, until

MODEL = {"kind": "revwinn", "rule": RULE}


def tenant_of(task, tasks):
    return next(name for name in "abcdefghijklm" if (murmur2(name.encode()) & 0x7FFFFFFF) % tasks == task)


def send_as_one_batch(deployment, values, codec):
    deployment.create_topics()
    deployment.alter("instances", {"max.message.bytes": str(100 << 20)})  # Snappy shrinks little
    sizes = dict.fromkeys(["batch_size", "max_request_size"], 2**31 - 1)
    options = {"compression_type": codec, "linger_ms": 60_000, "delivery_timeout_ms": 300_000}
    with closing(KafkaProducer(bootstrap_servers=deployment.address, **options, **sizes)) as producer:
        sent = [producer.send(deployment.topics["instances"], value, b"a") for value in values]
        producer.flush()
    assert all(future.succeeded() for future in sent)


@pytest.mark.parametrize("codec", ["zstd", "gzip", "lz4", "snappy"] if FULL else ["zstd"])
def test_a_batch_that_unpacks_to_far_more_than_memory_is_read_in_pieces(deploy, codec):
    deployment = deploy(model=MODEL, topics={"tasks": 1})
    worker = deployment.start().ready()
    count, before = 8000 if FULL and codec == "zstd" else 1200, worker.peak_bytes()
    legal, huge = (b'{"features": {"a": true}%s}' % (b" " * size) for size in (250_000, 20 << 20))
    send_as_one_batch(deployment, [legal] * 5 + [huge] + [legal] * count, codec)

    assert len(deployment.read("predictions", count + 5)) == count + 5
    assert worker.peak_bytes() - before < 150 << 20
    (letter,) = deployment.records("dead-letters")
    headers = dict(letter.headers)
    assert (letter.key, headers["cause"], headers["offset"]) == (b"a", b"limit", b"5")
    assert huge.startswith(letter.value) and 0 <= int(headers["truncated"]) - len(huge) < 32


def test_a_restore_goes_on_at_the_pace_of_a_fetch_quota(deploy, broker):
    deployment = deploy(topics={"tasks": 1})
    deployment.send([{"tenant": "a", "ballast": {"part": 14 << 20}, "snapshot": True}])
    worker = deployment.start(command=toy.COMMAND)
    deployment.read("predictions", 1)
    worker.stop()
    deployment.send([{"tenant": "a"}])
    with quotas(broker.address, consumer_byte_rate=1 << 20):
        worker = deployment.start(command=toy.COMMAND)
        assert deployment.read("predictions", 2)[-1]["count"] == 2
    assert worker.logs("restored")[0]["snapshot_bytes"] > 14 << 20
    assert not worker.logs("task-dropped")


def test_transactions_and_snapshots_shrink_to_a_produce_quota(deploy, broker):
    """Whole, the backlog would make one transaction for each task, and so would the snapshot."""
    count, tenants = 40_000 if FULL else 4000, [tenant_of(task, 4) for task in range(4)]
    deployment = deploy()
    deployment.send([{"tenant": tenants[0], "ballast": {"part": count * 400}, "snapshot": True}])
    deployment.send({"tenant": tenants[number % 4], "pad": 500} for number in range(count))
    with quotas(broker.address, producer_byte_rate=256 << 10):
        worker = deployment.start(command=toy.COMMAND)
        assert len(deployment.read("predictions", count + 1, seconds=400)) == count + 1
    assert not worker.logs("task-dropped")
    heads = [json.loads(one.value) for one in deployment.records("state") if one.key == b"head" and one.value]
    assert len({head["next"] for head in heads if head["next"] > head["journal"][1]}) > 1  # mid-snapshot


@pytest.mark.parametrize("inbox_bytes", [1_048_588, 20_000])
def test_a_huge_key_on_a_forwarded_record_costs_its_neighbours_nothing(deploy, inbox_bytes):
    deployment, rng = deploy(model=MODEL, topics={"tasks": 2}), random.Random(1)
    deployment.create_topics()
    deployment.alter("inbox", {"max.message.bytes": str(inbox_bytes)})
    key = rng.randbytes(900_000)
    records = [
        {"tenant": tenant_of(1, 2), "id": n, "features": {}, "noise": rng.randbytes(1000).hex()}
        for n in range(301)
    ]
    deployment.send(records[:150], partition=0)
    deployment.send(records[150:151], key=key, partition=0)
    deployment.send(records[151:], partition=0)
    deployment.start()

    expected = [n for n in range(301) if n != 150 or inbox_bytes > len(key)]
    assert [int(one["id"]) for one in deployment.read("predictions", len(expected))] == expected
    letters = [
        (one.key, json.loads(one.value), dict(one.headers)["offset"])
        for one in deployment.records("dead-letters")
    ]
    assert letters == ([] if 150 in expected else [(key, records[150], b"150")])


def test_labels_of_other_tasks_do_not_wait_behind_a_burst(deploy):
    deployment = deploy(topics={"tasks": 2})
    busy, quiet = tenant_of(0, 2), tenant_of(1, 2)
    deployment.send([{"tenant": busy, "bulk": "x" * 400_000, "hang": 0.02}] * 400)
    deployment.start(command=toy.COMMAND).ready()
    for number in range(1, 4):
        deployment.send([{"tenant": quiet, "label": True}], "labels")
        until(lambda: sum(one["tenant"] == quiet for one in deployment.read("predictions")) == number)  # noqa: B023
    assert len(deployment.read("predictions")) < 350


def test_labels_wait_for_another_tasks_backlog_before_they_overflow(deploy):
    """The labels all lie in the partition of a task that has no instances to keep in step with."""
    count, tenant = 60_000, tenant_of(0, 2)
    deployment = deploy(model=MODEL, topics={"tasks": 2}, limits={"early_labels": 20_000})
    deployment.create_topics()
    start = wall_clock() - count  # Kafka's retention would delete old timestamps at its next check
    with deployment.transaction() as producer:
        for number in range(count):
            named, time = {"tenant": tenant, "id": number}, start + number
            record = named | {"features": {"a": True}, "bulk": "x" * 1500}
            label = named | {"label": True, "bulk": "x" * 200}
            for partition, (role, value) in enumerate([("instances", record), ("labels", label)]):
                data = json.dumps(value).encode()
                producer.send(deployment.topics[role], data, partition=partition, timestamp_ms=time)
        producer.commit_transaction()
    deployment.start()
    until(lambda: deployment.lag() == 0)
    assert deployment.read("mistakes")[-1]["labelled"] == count
