"""The host on a real broker, around a toy task that can be told to be large, slow or talkative."""

import json
import random
import time
import zlib
from contextlib import closing

import pytest
from kafka import KafkaProducer
from kafka.partitioner.default import murmur2

from tests.kafka import toy
from tests.support.brokers import quotas
from tests.support.waiting import FULL, until


def place(key, partitions):
    return (murmur2(key) & 0x7FFFFFFF) % partitions


def live(deployment):
    """What compaction would leave of the state topic."""
    latest = {(record.partition, record.key): record.value for record in deployment.records("state")}
    return {key: value for key, value in latest.items() if value is not None}


def test_any_names_codecs_and_partition_counts_even_as_they_grow(deploy):
    deployment = deploy()
    deployment.configure(topics={"instances": f"Payments_{deployment.name}", "tasks": 4})
    deployment.create_topics(instances=2, predictions=5)
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = KafkaProducer(bootstrap_servers=deployment.address, compression_type=codec, linger_ms=50)
        with closing(producer):
            for number in range(50):
                value = json.dumps({"tenant": f"t{number % 10}", "id": f"{codec}{number}"})
                producer.send(deployment.topics["instances"], value.encode())
    worker = deployment.start(command=toy.COMMAND)
    deployment.records("predictions", 200)
    deployment.grow("instances", 7)
    deployment.grow("state", 6)
    deployment.send([{"tenant": f"t{number}"} for number in range(10)], partition=6)
    deployment.records("predictions", 210)
    worker.stop()
    deployment.configure(topics={"instances": deployment.topics["instances"]})
    deployment.send([{"tenant": f"t{number}"} for number in range(10)])
    assert deployment.start(command=toy.COMMAND).ready().logs("assigned")[0]["tasks"] == [0, 1, 2, 3]

    records = deployment.records("predictions", 220)
    assert all(record.partition == place(record.key, 5) for record in records)
    counts = sorted((record.key, json.loads(record.value)["count"]) for record in records)
    assert counts == [(b"t%d" % tenant, count) for tenant in range(10) for count in range(1, 23)]


def test_a_large_snapshot_is_incremental_and_survives_being_interrupted(deploy):
    parts, size = (100, 10_000_000) if FULL else (8, 5_000_000)
    ballast = {f"part{number}": size for number in range(parts)}
    deployment = deploy(topics={"tasks": 1})
    deployment.send([{"tenant": "a", "ballast": ballast, "snapshot": True}])

    def written():
        (offset,) = deployment.admin.list_partition_offsets({deployment.partitions("state")[0]: -1}).values()
        return offset.offset

    worker = deployment.start(command=toy.COMMAND)
    until(lambda: written() > 25)  # the first of the snapshot's transactions holds 17 chunks
    worker.kill()
    deployment.start(command=toy.COMMAND).ready().stop()
    before = written()
    deployment.send([{"tenant": "a", "weigh": True}])
    worker = deployment.start(command=toy.COMMAND).ready()
    answer = deployment.read("predictions", 2)[-1]
    worker.stop()

    assert answer["ballast"] == {name: zlib.crc32(random.Random(name).randbytes(size)) for name in ballast}
    assert [(log["journal_bytes"], log["snapshot_bytes"] // size) for log in worker.logs("restored")] == [
        (0, parts)
    ]
    assert written() - before < 20  # no unchanged part was written again
    assert parts * size < sum(map(len, live(deployment).values())) < 1.01 * parts * size


def test_records_flow_during_a_snapshot_and_none_is_lost_at_any_point_of_it(deploy, broker):
    deployment, sent = deploy(topics={"tasks": 1}), 1
    deployment.send([{"tenant": "a", "ballast": {"part": 12 << 20}, "snapshot": True}])  # past any burst

    def heads():
        return [json.loads(one.value) for one in deployment.records("state") if one.key == b"head"]

    def has(condition):
        nonlocal sent
        deployment.send([{"tenant": "a"}])
        sent += 1
        return condition(heads())

    with quotas(broker.address, producer_byte_rate=256 << 10):
        worker = deployment.start(command=toy.COMMAND)
        until(lambda: has(lambda heads: len({head["journal"][1] for head in heads if head["staged"]}) > 1))
        worker.kill()
    worker = deployment.start(command=toy.COMMAND)
    deployment.send([{"tenant": "a", "ballast": {"more": 30 << 20}, "snapshot": True}])
    until(lambda: has(lambda heads: heads[-1]["manifest"][0] and not heads[-1]["staged"]))
    worker.kill()
    deployment.send([{"tenant": "a"}])
    deployment.start(command=toy.COMMAND)
    assert [one["count"] for one in deployment.read("predictions", sent + 2)] == list(range(1, sent + 3))


def test_a_message_that_is_too_large_stops_nothing(deploy):
    deployment = deploy(topics={"tasks": 1})
    worker = deployment.start(command=toy.COMMAND).ready()
    deployment.send([{"tenant": "a", "id": 1, "pad": 3_000_000}, {"tenant": "a", "id": 2}])
    deployment.read("predictions", 1)
    deployment.alter("predictions", {"max.message.bytes": "20000"})
    deployment.send(
        [{"tenant": "a", "id": number, "pad": 30_000 if number == 3 else 9000} for number in range(3, 9)]
    )

    assert [answer["id"] for answer in deployment.read("predictions", 6)] == [2, 4, 5, 6, 7, 8]
    cut, whole = deployment.records("dead-letters", 2)
    assert dict(cut.headers)["cause"] == dict(whole.headers)["cause"] == b"unpublishable"
    assert int(dict(cut.headers)["truncated"]) > 3_000_000
    assert json.loads(whole.value)["id"] == 3
    assert worker.logs("message-too-large")


def test_records_that_kafka_deleted_unread_are_counted_aloud(deploy):
    deployment = deploy(topics={"tasks": 1})
    deployment.start(command=toy.COMMAND).ready().stop()
    deployment.send([{"tenant": "a", "id": number} for number in range(10)])
    deployment.delete_records("instances", before=7)
    worker = deployment.start(command=toy.COMMAND)

    assert [answer["id"] for answer in deployment.read("predictions", 3)] == [7, 8, 9]
    assert [(log["level"], log["count"]) for log in worker.logs("offsets-lost")] == [("error", 7)]


def test_a_label_that_another_worker_has_not_forwarded_holds_time_back(deploy):
    deployment = deploy(topics={"tasks": 2}, kafka={"session_timeout_ms": 15_000})
    first = deployment.start(command=toy.COMMAND).ready()
    second = deployment.start(command=toy.COMMAND)
    (theirs,) = (log["task"] for log in until(lambda: second.logs("restored")))
    until(lambda: first.logs("assigned")[-1]["tasks"] == [1 - theirs] and len(first.logs("assigned")) >= 3)
    tenant = next(name for name in "abcdefgh" if place(name.encode(), 2) != theirs)
    deployment.send([{"tenant": tenant, "report": True}])
    until(lambda: deployment.read("outcomes", 1)[-1]["read_to"])

    second.pause()
    deployment.send([{"tenant": tenant, "label": True}], "labels", partition=theirs)
    sent_ms = time.time() * 1000
    ticks = deployment.read("outcomes", len(deployment.read("outcomes")) + 4)
    assert ticks[-1]["read_to"] <= sent_ms
    second.resume()
    until(lambda: deployment.read("outcomes")[-1]["read_to"] > sent_ms)
    assert all(tick["labels"] == 1 for tick in deployment.read("outcomes") if tick["read_to"] > sent_ms)


@pytest.mark.parametrize(
    ("key", "change", "words"),
    [
        (b"head", lambda head: head | {"version": 99}, "format 99"),
        (b"head", lambda head: head | {"deployment": "other"}, 'holds the state of "other"'),
        (b"0", lambda head: None, "damaged: 1 of its records are gone"),
    ],
)
def test_state_that_cannot_be_trusted_is_refused(deploy, key, change, words):
    deployment = deploy(topics={"tasks": 1})
    head = {"version": 1, "deployment": deployment.name, "tasks": 1, "journal": [0, 1], "next": 1}
    deployment.send([b"\x01[]"], "state", key=b"0")
    deployment.send([head], "state", key=b"head")
    deployment.send([change(head)], "state", key=key)
    assert words in deployment.start(command=toy.COMMAND).refusal()


def test_a_header_whose_name_is_not_text_stops_nothing(deploy):
    class Binary(str):
        def encode(self, *_):
            return b"\xff\xfe"

    deployment = deploy(topics={"tasks": 1})
    deployment.producer.send(
        deployment.topics["instances"], b'{"tenant": "a"}', headers=[(Binary(), b"")]
    ).get()
    deployment.start(command=toy.COMMAND)
    assert len(deployment.read("predictions", 1)) == 1


def test_in_a_backlog_labels_do_not_outrun_older_records(deploy):
    deployment = deploy(topics={"tasks": 1})
    bulk = {"tenant": "a", "bulk": "x" * 400_000}
    deployment.send([bulk | {"id": "record"}] * 60)
    deployment.send([bulk | {"id": "label"}] * 25, "labels")
    deployment.start(command=toy.COMMAND)
    order = [answer["id"] for answer in deployment.read("predictions", 85)]
    assert order[-14:] == ["label"] * 14  # all but one fetch of them
