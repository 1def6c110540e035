"""A deployment moves to a second Apache Kafka cluster. It runs only with FULL_TESTS=1."""

import time
from contextlib import closing

import pytest
from kafka.structs import OffsetAndMetadata

from redraft.errors import RedraftError
from redraftd.cli.backup import backup
from redraftd.cli.restore import restore
from tests.backup.simulated import MODEL, payments
from tests.backup.test_kafka import send
from tests.kafka.streams import assert_same, unbroken
from tests.support.brokers import throwaway_broker
from tests.support.cluster import DAY
from tests.support.deployment import Deployment
from tests.support.waiting import FULL

pytestmark = pytest.mark.skipif(not FULL, reason="needs FULL_TESTS=1")
COUNT = 3000


@pytest.fixture(scope="module")
def second_broker(tmp_path_factory):
    with throwaway_broker(tmp_path_factory.mktemp("second")) as running:
        yield running


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_outputs_go_on_in_another_cluster(deploy, second_broker, tmp_path, is_mirrored):
    start = int(1000 * time.time()) - DAY
    (first, labels), (second, more_labels) = (
        payments(1, COUNT, start),
        payments(2, COUNT, start + 1000 * COUNT),
    )
    before = [("instances", first), ("labels", labels[: COUNT // 2])]
    after = [("labels", labels[COUNT // 2 :]), ("instances", second), ("labels", more_labels)]
    old, file = deploy(model=MODEL), tmp_path / "backup"
    worker = old.start().ready()
    for step in before:
        send(old, *step)
    worker.stop()
    backup(file, config=old.path)

    (folder := tmp_path / "new").mkdir()
    with closing(Deployment(second_broker.address, folder, name=old.name, model=MODEL)) as new:
        if is_mirrored:  # from part of the way through, so that the offsets differ
            for role, values in before:
                new.send(values[100:], role)
            with pytest.raises(RedraftError, match="--new-inputs"):
                restore(file, config=new.path)
            partitions = [*new.partitions("instances"), *new.partitions("labels")]
            ends = new.admin.list_partition_offsets(dict.fromkeys(partitions, -1))
            new.admin.alter_group_offsets(
                new.name, {at: OffsetAndMetadata(end.offset, "", -1) for at, end in ends.items()}
            )
        restore(file, config=new.path, new_inputs=is_mirrored)
        new.start().ready()
        for step in after:
            send(new, *step)
        expected = unbroken(old.config, before + after)
        for sink in "predictions", "outcomes":
            assert_same(old.read(sink) + new.read(sink), expected[sink])
