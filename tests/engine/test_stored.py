import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.partitioner.default import murmur2

from redraft.errors import RedraftError
from redraftd.engine.routing.partitioner import partition_of
from tests.support.cluster import Cluster, late, record


@settings(deadline=None, derandomize=True)
@given(st.binary(max_size=40), st.integers(1, 100))
def test_a_tenant_lives_where_kafka_would_put_its_key(key, partitions):
    assert partition_of(key, partitions) == (murmur2(key) & 0x7FFFFFFF) % partitions


def test_damaged_state_gets_a_clear_error():
    run = Cluster(model={"kind": "revwinn", "rule": "a"})
    run.send("instances", record("r"), record("s", True))
    run.snapshot()
    run.send("labels", late("r", True))
    draw = random.Random(0)
    for _ in range(300):
        store, key = draw.choice([*((run.parts[0], name) for name in run.parts[0]), (run.journals[0], 0)])
        whole, at = store[key], draw.randrange(len(store[key]))
        store[key] = whole[:at] + draw.choice(
            [b"", bytes([whole[at] ^ 1 << draw.randrange(8)]) + whole[at + 1 :]]
        )
        with pytest.raises(RedraftError, match="stored state"):
            run.restart()
        store[key] = whole


def test_what_is_learned_while_a_snapshot_is_compressed_stays_out_of_it():
    runs = [Cluster(model={"rule": "a > 5"}) for _ in range(2)]
    lessons = [record(n, n % 10 > 3, features={"a": n % 10}) for n in range(200)]
    for run in runs:
        run.send("instances", *lessons[:150])
    expected, copies = dict(runs[0].tasks[0].snapshot()), dict(runs[1].tasks[0].copy_state())
    runs[1].send("instances", *lessons[150:])
    assert {name: part.dump() for name, part in copies.items()} == expected
