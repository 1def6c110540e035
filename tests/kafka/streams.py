"""Simulated records, and what the engine makes of them with no Kafka in between."""

import json
import random
from collections import defaultdict

from redraftd.engine.messages import Messages
from redraftd.engine.task import Task

RULE = "a or b"
FLAGS = "abcdef"


def instances(count, tenants, seed=0):
    """Each tenant has its own true rule, near `RULE`, and a few wrong labels."""
    rng = random.Random(seed)
    truths = {f"tenant-{number}": ["a", rng.choice(FLAGS[1:])] for number in range(tenants)}
    for number, tenant in enumerate(rng.choices(list(truths), k=count)):
        features = {flag: rng.random() < 0.3 for flag in FLAGS} | {"amount": round(rng.uniform(2, 900), 2)}
        label = any(features[flag] for flag in truths[tenant]) != (rng.random() < 0.02)
        yield {"tenant": tenant, "id": f"r{number}", "features": features, "label": label}


def unbroken(config, batches):
    """The outputs of one task that never stops, by topic. A batch is a source and its values."""
    task, outputs = Task(config, 0, 1), defaultdict(list)
    task.start()
    for source, values in batches:
        if values:
            count, encoded = (
                len(values),
                [one if isinstance(one, bytes) else json.dumps(one).encode() for one in values],
            )
            task.receive(Messages(source, source, 0, [0] * count, [1] * count, [None] * count, encoded))
    for sink, messages in task.drain().outputs.items():
        outputs[sink] = [json.loads(value) for value in messages.values]
    return outputs


def by_tenant(messages, without=("time",)):
    """Each tenant's messages in order, less the fields that come from a clock."""
    grouped = defaultdict(list)
    for message in messages:
        grouped[message["tenant"]].append({key: message[key] for key in message.keys() - without})
    return grouped


def assert_same(found, expected, without=("time",)):
    found, expected = by_tenant(found, without), by_tenant(expected, without)
    assert found.keys() == expected.keys()
    for tenant in expected:
        for one, other in zip(found[tenant], expected[tenant], strict=True):
            assert one == other, (one, other)
