"""Every label feed at once, each a tenant of one deployment, under default settings."""

import json
import time
from collections import defaultdict

import numpy as np
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.feeds import FEEDS, Labeller, Payments
from tests.support.waiting import FULL, until

DAYS, WAIT = 70 if FULL else 42, 30
SEEDS, SIZES = (range(5), {0.005: 600, 0.2: 150}) if FULL else ([0], {0.2: 100})


class Client:
    """librdkafka, which is quick enough for a million records."""

    def __init__(self, deployment):
        self.deployment, self.verdicts, self.counts = deployment, defaultdict(dict), {}
        address = {"bootstrap.servers": deployment.address}
        self.producer = Producer(address | {"partitioner": "murmur2", "queue.buffering.max.messages": 10**6})
        self.consumer = Consumer(address | {"group.id": "unused", "fetch.wait.max.ms": 50})
        partitions = [*deployment.partitions("predictions"), *deployment.partitions("mistakes")]
        self.consumer.assign([TopicPartition(*partition, 0) for partition in partitions])

    def send(self, role, values):
        for value in values:
            self.producer.produce(self.deployment.topics[role], json.dumps(value), value["tenant"])
        self.producer.flush()

    def read_until(self, holds):
        def read():
            while messages := self.consumer.consume(10_000, 0.02):
                for one in map(json.loads, (message.value() for message in messages)):
                    if "prediction" in one:
                        self.verdicts[one["tenant"]][one["id"]] = one["prediction"]
                    else:
                        self.counts[one["tenant"]] = one
            return holds()

        until(read, 120)


@pytest.mark.timeout(3600)
def test_no_week_is_worse_than_the_frozen_rule(deploy):
    labellers = {}
    for feed in FEEDS if FULL else ["chargebacks", "reviews"]:
        for share, size in SIZES.items():
            for seed in SEEDS:
                name = f"{feed}, {share}, {seed}"
                labellers[name] = Labeller(Payments.of(seed, share, DAYS, size), FEEDS[feed], seed, name)
    deployment = deploy(
        tenants={name: {"model": {"rule": one.payments.rule}} for name, one in labellers.items()}
    )
    deployment.create_topics()
    worker, client = deployment.start().ready(), Client(deployment)

    def has_predicted():
        return all(
            len(client.verdicts[name]) == one.payments.day(day).stop for name, one in labellers.items()
        )

    def has_matured():
        limits = {name: (WAIT + 1) * one.payments.per_day for name, one in labellers.items()}
        return all(client.counts[name]["waiting"] <= limit for name, limit in limits.items())

    for day in range(DAYS):
        client.send("labels", [label for one in labellers.values() for label in one.labels(day)])
        client.send(
            "instances", [r for name, one in labellers.items() for r in one.payments.records(day, name)]
        )
        client.read_until(has_predicted)
        for name, one in labellers.items():
            today = one.payments.day(day)
            one.see(day, [client.verdicts[name][number] for number in range(today.start, today.stop)])
        if day > WAIT and day % 7 == 6:  # a day passes faster here than a worker's tick
            time.sleep(0.2)
            client.read_until(has_matured)
    client.consumer.close()

    worse = []
    for name, one in labellers.items():
        verdicts = [client.verdicts[name][number] for number in range(len(one.payments.fraud))]
        ours, frozen = (
            one.payments.weekly_mistakes(verdicts),
            one.payments.weekly_mistakes(one.payments.frozen),
        )
        print(f"{name}: worst {max(ours - frozen):+}, {ours[-1]}/{frozen[-1]}")
        worse += [name] * bool(np.any(ours > 1.05 * frozen + 5))
        assert ours[-1] < frozen[-1] or "0.005" in name
    assert len(worse) <= 5 and all("0.005" in name for name in worse), worse  # see docs/benchmarks.md
    until(lambda: any("reviews, 0.2, 0" in log["tenants"] for log in worker.logs("label-feed")))
