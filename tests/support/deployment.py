"""A deployment under a random name, seen through a client that shares no code with the daemon."""

import json
import uuid
from contextlib import closing, suppress
from functools import cached_property

import yaml
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from redraftd.config import parse
from redraftd.kafka.topics import SOURCES, ensure_topics, topic_names
from tests.support.waiting import until
from tests.support.worker import COMMAND, Worker


class Deployment:
    def __init__(self, address, folder, **keys):
        self.address, self.folder = address, folder
        self.name = keys.get("name", f"t{uuid.uuid4().hex[:8]}")
        self.path = folder / f"{self.name}.yaml"
        self.keys = {
            "name": self.name,
            "kafka": {"bootstrap_servers": address, "session_timeout_ms": 3000},
            "http": {"host": "127.0.0.1"},
        }
        self.workers = []
        self.configure(**keys)

    def configure(self, **keys):
        """Rewrite the file, for the workers started from now on. `kafka` and `http` are merged."""
        self.keys |= keys | {key: self.keys[key] | keys.get(key, {}) for key in ("kafka", "http")}
        self.path.write_text(yaml.safe_dump(self.keys, sort_keys=False))
        self.config = parse(self.keys)
        self.topics = topic_names(self.config)

    def create_topics(self, **partitions):
        """Create every topic: those named here with that many partitions, the rest as the daemon would."""
        if partitions:
            wanted = {self.topics[role]: {"num_partitions": count} for role, count in partitions.items()}
            self.admin.create_topics(wanted, wait_for_metadata=True)
        return ensure_topics(self.config)

    def start(self, environment=None, command=COMMAND):
        log_path = self.folder / f"{self.name}-{len(self.workers)}.log"
        self.workers.append(Worker(self.path, log_path, environment, command))
        return self.workers[-1]

    @cached_property
    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    @cached_property
    def producer(self):
        self.create_topics()
        return KafkaProducer(bootstrap_servers=self.address, linger_ms=20, batch_size=1 << 16)

    def send(self, values, role="instances", key=None, partition=None):
        """A dictionary goes as JSON, keyed by its tenant unless `key` is given. Bytes go as they are."""
        sent = []
        for value in values:
            tenant = value.get("tenant") if isinstance(value, dict) else None
            data = json.dumps(value).encode() if isinstance(value, dict) else value
            its_key = key or (tenant.encode() if isinstance(tenant, str) else None)
            sent.append(self.producer.send(self.topics[role], data, its_key, partition=partition))
        self.producer.flush()
        assert all(future.succeeded() for future in sent)

    def records(self, role, count=0, seconds=120):
        """Every committed record of a topic, after waiting until there are at least `count`."""
        self.producer  # noqa: B018 - the topics must exist
        topic, records = self.topics[role], []
        options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        with closing(
            KafkaConsumer(bootstrap_servers=self.address, fetch_max_wait_ms=100, **options)
        ) as reader:
            partitions = [TopicPartition(topic, number) for number in reader.partitions_for_topic(topic)]
            reader.assign(partitions)

            def caught_up():
                assert not any((worker.process.poll() or 0) > 0 for worker in self.workers), "A worker failed"
                ends = reader.end_offsets(partitions)
                while any(reader.position(partition) < end for partition, end in ends.items()):
                    for batch in reader.poll(100, max_records=100_000).values():
                        records.extend(batch)
                return len(records) >= count

            until(caught_up, seconds, f"{count} records in {topic}")
        return records

    def read(self, role, count=0, seconds=120):
        """The same, as JSON values. A tombstone is None."""
        return [record.value and json.loads(record.value) for record in self.records(role, count, seconds)]

    def alter(self, role, settings):
        resource = ConfigResource(ConfigResourceType.TOPIC, self.topics[role], settings)
        self.admin.alter_configs([resource], incremental=True)
        wanted = settings.items()

        def applied():
            found = self.admin.describe_configs([resource], config_filter="all")["topic"][resource.name]
            return all(found[key]["value"] == value for key, value in wanted)

        until(applied)

    def partitions(self, role):
        (topic,) = self.admin.describe_topics([self.topics[role]])
        return [TopicPartition(topic["name"], number) for number in range(len(topic["partitions"]))]

    def lag(self):
        """Offsets that the consumer group has not committed, as a lag monitor sees them."""
        partitions = [partition for source in SOURCES for partition in self.partitions(source)]

        def ask():
            with suppress(errors.RetriableError):  # a broker has just started, or a leader has moved
                group = self.admin.list_group_offsets({self.name: None})[self.name]
                return group, self.admin.list_partition_offsets(dict.fromkeys(partitions, -1))

        committed, ends = until(ask)
        return sum(end.offset - (committed[at].offset if at in committed else 0) for at, end in ends.items())

    def grow(self, role, count):
        self.admin.create_partitions({self.topics[role]: count})
        until(lambda: len(self.partitions(role)) == count)
        self.disconnect()  # a new producer knows the new partitions

    def delete_records(self, role, before=-1, which=slice(None)):
        """Up to an offset, as retention would. By default, all records of all partitions."""
        if role == "state":  # Kafka deletes from no topic that is only compacted
            self.alter(role, {"cleanup.policy": "compact,delete"})
        self.admin.delete_records(dict.fromkeys(self.partitions(role)[which], before))
        if role == "state":
            self.alter(role, {"cleanup.policy": "compact"})

    def stored_bytes(self, broker, role):
        """The topic's segments, as they are on the broker's disk."""
        while True:
            with suppress(FileNotFoundError):  # the cleaner has just replaced one
                segments = broker.data.glob(f"topics/{self.topics[role]}-*/*.log")
                return b"".join(path.read_bytes() for path in segments)

    def compact(self, broker, role, doomed):
        """Hurry compaction on until the bytes `doomed` are gone."""
        eager = {"segment.ms": "100", "max.compaction.lag.ms": "100", "delete.retention.ms": "100"}
        self.alter(role, eager | {"min.cleanable.dirty.ratio": "0.0"})

        def gone():
            for _, number in self.partitions(role):  # a write rolls the segment
                self.send([None], role, key=b"nudge", partition=number)
            return doomed not in self.stored_bytes(broker, role)

        until(gone)

    def transaction(self, name="other"):
        """A producer of somebody else's, with a transaction open."""
        producer = KafkaProducer(bootstrap_servers=self.address, transactional_id=name, linger_ms=20)
        producer.init_transactions()
        producer.begin_transaction()
        return closing(producer)

    def close(self):
        for worker in self.workers:
            worker.kill()
            print(f"--- {worker.log_path.name}\n{worker.output()[-6000:]}")  # shown if the test failed
        self.disconnect()

    def disconnect(self):
        """Close this object's own clients. They connect again when they are next used."""
        for client in ("admin", "producer"):
            if client in vars(self):
                vars(self).pop(client).close()
