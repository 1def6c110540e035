"""`redraft serve` around a toy task, whose records tell it what to do to the host.

Run as `python -m tests.kafka.toy serve --config FILE`. Each tenant keeps a count and an order-sensitive hash.
"""

import asyncio
import json
import os
import random
import sys
import time
import zlib
from collections import defaultdict
from types import SimpleNamespace

from redraft.storage import Copied
from redraftd.engine.join.quotas import Quota
from redraftd.engine.messages import Commit, Outgoing
from redraftd.engine.routing.partitioner import partition_of

COMMAND = (sys.executable, "-m", "tests.kafka.toy")


class Toy:
    engine = SimpleNamespace(join=None, owner=SimpleNamespace(job=lambda: None))
    outdated, counted = list, dict
    notices = SimpleNamespace(due=lambda now: ())
    early_label_share = float

    def __init__(self, config, number, count, memory):
        self.number, self.count = number, count
        self.tenants, self.ballast, self.changed = {}, {}, set()
        self.wants_snapshot = self.reporting = False
        self.labels = 0
        self._clear()

    def fits_needed(self, records):
        return []

    def _clear(self):
        self.outputs, self.forwards, self.journal = defaultdict(Outgoing), defaultdict(list), []

    def start(self):
        self._clear()

    def receive(self, messages):
        for value in messages.values:
            record = json.loads(value)
            if record.get("hang") and messages.source != "inbox":
                time.sleep(record["hang"])
            home = partition_of(record["tenant"].encode(), self.count)
            if home == self.number:
                self.journal.append(record)
                self._apply(record)
            else:
                self.forwards[home].append(value)

    def _apply(self, record):
        tenant = record["tenant"]
        count, digest = self.tenants.get(tenant, (0, 0))
        self.tenants[tenant] = count, digest = count + 1, zlib.crc32(repr(record.get("id")).encode(), digest)
        self.tenants.pop(record.get("delete"), None)
        self.labels += "label" in record
        self.reporting |= "report" in record
        self.wants_snapshot |= "snapshot" in record
        for name, size in record.get("ballast", {}).items():
            self.ballast[name] = random.Random(name).randbytes(size)
            self.changed.add(name)
        answer = {"id": record.get("id"), "count": count, "digest": digest, "pad": "x" * record.get("pad", 0)}
        if "weigh" in record:
            answer["ballast"] = {name: zlib.crc32(data) for name, data in self.ballast.items()}
        self._publish("predictions", tenant, answer)

    def _publish(self, sink, tenant, answer):
        self.outputs[sink].keys.append(tenant.encode())
        self.outputs[sink].values.append(json.dumps({"tenant": tenant, **answer}).encode())

    def tick(self, now_ms, labels_read_to_ms, quota):
        if self.reporting:
            self._publish("outcomes", "tick", {"read_to": labels_read_to_ms, "labels": self.labels})

    def drain(self):
        commit = Commit(
            self.outputs, self.forwards, json.dumps(self.journal).encode() if self.journal else b""
        )
        self._clear()
        return commit

    def replay(self, block):
        for record in json.loads(block):
            self._apply(record)

    def copy_state(self):
        yield "tenants", Copied.of(json.dumps(self.tenants).encode())
        for name, data in self.ballast.items():
            yield name, Copied.of(data) if name in self.changed else None
        self.changed, self.wants_snapshot = set(), False

    @staticmethod
    def unpack(name, data):
        return name, data

    def load_unpacked(self, part):
        name, data = part
        if name == "tenants":
            self.tenants = json.loads(data)
        else:
            self.ballast[name] = data

    def changed_bytes(self):
        return sum(len(self.ballast[name]) for name in self.changed)


if __name__ == "__main__":
    from redraftd.cli import main, serve
    from redraftd.kafka import changelog, runner, watermarks, worker

    restore = changelog.Changelog.restore

    async def gated(*arguments):
        """A restore lasts for as long as the file TOY_GATE does. A standby is not held up."""
        while os.path.exists(os.environ.get("TOY_GATE", "")):
            await asyncio.sleep(0.05)
        return await restore(*arguments)

    changelog.Changelog.restore = gated
    worker.code_digest = lambda: os.environ.get("TOY_CODE", "toy")
    runner.Task, serve.warm_up = Toy, lambda config: None
    watermarks.WorkerQuota.quota = lambda *_: Quota()
    main()
