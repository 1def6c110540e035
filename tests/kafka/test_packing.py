import random
from types import SimpleNamespace

from kafka.record import MemoryRecords

from redraftd.engine.messages import Outgoing
from redraftd.kafka.batches import BATCH_OVERHEAD
from redraftd.kafka.packing import build, size_of

PRODUCER = SimpleNamespace(_txn_manager=SimpleNamespace(transactional_id="t"))


def test_another_client_reads_back_what_was_packed_and_no_batch_is_over_the_limit():
    rng = random.Random(5)

    def text():
        return rng.randbytes(rng.choice([0, 1, 5, 63, 64, 200, 8191, 8192]))

    for trial in range(30):
        count = rng.choice([1, 2, 70, 300])
        keys, values = (
            [None if trial % 2 and rng.random() < 0.3 else text() for _ in range(count)] for _ in "kv"
        )
        headers = [[("né", text())] * rng.randrange(3) if trial % 3 else [] for _ in range(count)]
        limit = BATCH_OVERHEAD + max(map(size_of, keys, values, headers)) * rng.choice([1, 3, 1000])
        found = []
        for batch in build(PRODUCER, Outgoing(keys, values, headers if trial % 3 else []), limit):
            batch._set_producer_state(7, 3, -(2**31) + 5)  # aiokafka's number after 2**31 + 5 records
            assert len(batch._build()) <= limit
            read = MemoryRecords(bytes(batch._build())).next_batch()
            assert read.validate_crc()
            assert (read.is_transactional, read.producer_id, read.base_sequence) == (True, 7, 5)
            records = list(read)
            assert [record.offset for record in records] == list(range(batch.record_count()))
            found += [(record.key, record.value, record.headers) for record in records]
        assert found == list(zip(keys, values, headers, strict=True))
