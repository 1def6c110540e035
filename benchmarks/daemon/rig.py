"""Processes on one deployment's topics, fed by librdkafka and watched from outside."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.daemon.streams import Message, Stream
from benchmarks.daemon.taught import store_taught
from redraftd.broker import Broker
from tests.support.deployment import Deployment
from tests.support.waiting import until

RATE = 5000  # records a second, in steady running
PEERS = {
    "bare": "Bare copy loop",
    "logistic": "Quix, River's logistic regression",
    "pipeline": "Quix, River's pipeline",
    "bayes": "Quix, River's naive Bayes",
    "logistic-stored": "Quix with its state store, River's logistic regression",
    "pipeline-stored": "Quix with its state store, River's pipeline",
}


class Rig:
    def __init__(self, broker: Broker, deployment: Deployment) -> None:
        self.broker, self.deployment = broker, deployment
        self.processes: list[psutil.Process] = []
        self.sent_bytes = 0

    def start(self, workers: int = 1) -> None:
        started = [self.deployment.start() for _ in range(workers)]
        self.processes = [psutil.Process(worker.process.pid) for worker in started]
        for worker in started:
            worker.ready()
        if workers > 1:
            until(
                lambda: all(len(worker.logs("assigned")[-1]["tasks"]) == 4 // workers for worker in started)
            )
            for worker in started:
                worker.ready()

    def producer(self, **settings: Any) -> Producer:
        return Producer(
            {"bootstrap.servers": self.broker.address, "partitioner": "murmur2_random", **settings}
        )

    def reader(self, role: str) -> Consumer:
        """Of what is committed to a topic from now on."""
        settings = {"bootstrap.servers": self.broker.address, "group.id": "reader", "fetch.wait.max.ms": 10}
        reader, ends = Consumer(settings), [TopicPartition(*at) for at in self.deployment.partitions(role)]
        reader.assign(
            [TopicPartition(at.topic, at.partition, reader.get_watermark_offsets(at)[1]) for at in ends]
        )
        reader.poll(1)
        return reader

    def backlog(self, messages: Iterable[Message]) -> float:
        """Send in one transaction, which shows it all at once. Returns the CPU seconds that it then takes."""
        settings = {"transactional.id": "feeder", "transaction.timeout.ms": 900_000, "linger.ms": 50}
        producer = self.producer(**settings)
        producer.init_transactions()
        producer.begin_transaction()
        for count, (role, key, value) in enumerate(messages, 1):
            producer.produce(self.deployment.topics[role], value, key)
            self.sent_bytes += len(value)
            if not count % 50_000:
                producer.flush()
        producer.flush()
        before = self.cpu()
        producer.commit_transaction()
        until(self._caught_up, 900, "the backlog to be read")
        return self.cpu() - before

    def trickle(self, stream: Stream, done: Event) -> int:
        """Send `RATE` records a second until it is `done`. Returns how many."""
        producer, began, sent = self.producer(), time.monotonic(), 0
        while True:
            for role, key, value in replace(stream, records=2000).messages(seed=10**6 + sent):
                if not sent % 50 and done.wait(max(0, began + sent / RATE - time.monotonic())):
                    producer.flush()
                    return sent
                producer.produce(self.deployment.topics[role], value, key)
                sent += 1
            producer.poll(0)  # or its reports of delivery would fill its queue

    def cpu(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def peak_gib(self) -> float:
        status = Path(f"/proc/{self.processes[0].pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 2**20

    def _caught_up(self) -> bool:
        assert all(process.status() != psutil.STATUS_ZOMBIE for process in self.processes), "A process ended."
        time.sleep(0.1)
        return bool(
            self.deployment.lag() <= 8
        )  # a peer does not commit past the markers that end each partition


@contextmanager
def local_broker() -> Iterator[Broker]:
    with (
        TemporaryDirectory() as folder,
        Broker(Path(folder), settings={"file.delete.delay.ms": 100}) as broker,
    ):
        yield broker


@contextmanager
def running(
    broker: Broker, subject: str, stream: Stream, workers: int = 1, taught: bool = False, **keys: Any
) -> Iterator[Rig]:
    """`subject` is a peer, or a kind for Redraft to serve. If `taught`, it starts as if after the stream."""
    with ExitStack() as stack:
        if stream.avro:
            keys["input"] = {"registry": {"url": stack.enter_context(_registry(stream))}}
        model = {} if subject in PEERS else stream.model(subject) | keys.pop("model", {})
        folder = Path(stack.enter_context(TemporaryDirectory()))
        deployment = Deployment(
            broker.address, folder, model=model, kafka={"session_timeout_ms": 10_000}, **keys
        )
        layout = deployment.create_topics()
        if taught:
            store_taught(deployment.config, layout, stream)
        stack.callback(deployment.disconnect)
        stack.callback(deployment.admin.delete_topics, list(deployment.topics.values()))
        stack.callback(lambda: [worker.kill() for worker in deployment.workers])
        rig = Rig(broker, deployment)
        if subject in PEERS:
            command = [
                sys.executable,
                "-m",
                "benchmarks.daemon.peers",
                subject,
                broker.address,
                deployment.name,
                str(folder),
            ]
            peer = stack.enter_context(subprocess.Popen(command))
            stack.callback(peer.kill)
            rig.processes = [psutil.Process(peer.pid)]
        else:
            rig.start(workers)
        yield rig


@contextmanager
def _registry(stream: Stream) -> Iterator[str]:
    from tests.formats.mock_registry import MockRegistry

    with MockRegistry() as registry:
        registry.register({"schema": json.dumps(stream.schema())})
        yield registry.url
