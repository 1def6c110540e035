"""Reading batches that kafka-python's builder wrote."""

import random
import struct
import tracemalloc

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import CorruptRecordException
from crc32c import crc32c
from kafka.record.default_records import DefaultRecordBatchBuilder

from redraftd.engine.headers import MAX_BYTES, unpack
from redraftd.kafka.batches import KEPT_BYTES, RECORD_BYTES, committed


def batch(offset, records, codec=0, producer=-1, flags=0):
    """Records are (offset within the batch, time, key, value)."""
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 1 << 30)
    for record in records:
        builder.append(*record, [("name", b"value")])
    data = bytearray(builder.build())
    data[22] |= flags
    return sealed(struct.pack(">q", offset) + data[8:])


def sealed(data):
    return bytes(data[:17] + struct.pack(">I", crc32c(data[21:])) + data[21:])


def marker(offset, producer, commit):
    return batch(offset, [(0, 1, struct.pack(">hh", 0, commit), b"")], producer=producer, flags=0x20)


def read(data, start=0, aborted=(), size=7):
    fetched, found = committed(TopicPartition("t", 0), start, 0, aborted, data), []
    while fetched.position != fetched.end:
        fetched.decode()
        some = fetched.peek(size)
        assert len(some.offsets) <= size
        found += zip(*some[:4], strict=True)
        fetched.drop(len(some.offsets))
    return found, fetched.position


def test_any_codec_gaps_nulls_and_a_cut_tail():
    rng = random.Random(2)
    for _ in range(40):
        data, expected, offset = b"", [], 2**33
        for _ in range(rng.randint(1, 5)):
            places = sorted(rng.sample(range(200), rng.randint(1, 30)))
            texts = [None, b"", b"k", b"v" * 300, b"w" * 70_000]
            records = [(place, rng.randrange(2**45), *rng.choices(texts, k=2)) for place in places]
            data += batch(offset, records, codec=rng.randrange(5))
            expected += [(offset + place, *rest) for place, *rest in records]
            offset += places[-1] + 1
        start, cut = rng.choice(expected)[0], batch(offset, records)[: rng.randrange(60)]
        found = read(data + cut, start, size=rng.choice([1, 7, 1000]))
        assert found == ([record for record in expected if record[0] >= start], offset)
        views = committed(TopicPartition("t", 0), start, 0, (), data + cut).views()
        assert list(views) == [(at, key, value) for at, _, key, value in expected if at >= start]


def test_headers_are_kept_up_to_a_size():
    def headers_of(*sent):
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, 0, 0, 1 << 30)
        for place, headers in enumerate(sent):
            builder.append(place, 1, None, b"v", headers)
        fetched = committed(TopicPartition("t", 0), 0, 0, (), bytes(builder.build()))
        fetched.decode()
        return list(map(unpack, fetched.peek(9).headers))

    several = [("é", b"x" * 200), ("", b""), ("é", b"\xff")]
    assert headers_of([], []) == []
    assert headers_of(several, [], [("a", None)], [("a", b"x" * MAX_BYTES)]) == [
        several,
        [],
        [("a", b"")],
        [],
    ]


@pytest.mark.parametrize("codec", range(5))
def test_a_batch_is_unpacked_in_pieces_and_a_huge_record_is_cut(codec):
    huge, values = b"h" * (RECORD_BYTES + 1), [b"%d" % (number % 7) * 100_000 for number in range(600)]
    values[0] = values[300] = values[599] = huge
    data = batch(5, [(place, 10 + place, b"key", value) for place, value in enumerate(values)], codec)
    fetched = committed(TopicPartition("t", 0), 0, 0, (), data + batch(605, [(0, 1, b"key", huge)], codec))
    expected = enumerate([*values, huge], 5)
    read(batch(0, [(0, 1, None, b"")]))  # compiles
    tracemalloc.start()
    try:
        for (offset, key, value), (place, whole) in zip(fetched, expected, strict=True):
            assert (offset, key) == (place, b"key")
            assert value == whole or (
                whole is huge and value == huge[: len(value)] and 0 < len(value) < KEPT_BYTES
            )
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def test_many_tiny_records_are_all_read():
    records = [(place, 1, None, b"") for place in range(40_000)]
    assert read(batch(0, records, codec=4), start=17, size=5000) == (records[17:], 40_000)


def test_only_the_aborted_transaction_of_a_producer_is_left_out():
    def one(offset, producer):
        return batch(offset, [(0, 1, None, b"")], producer=producer)

    log = [one(0, 7), marker(1, 7, 1), one(2, 7), one(3, 8), one(4, -1), one(5, 7), marker(6, 7, 0)]
    log += [one(7, 7), marker(8, 8, 1), marker(9, 7, 1)]
    found, end = read(b"".join(log), aborted=[(7, 2)])
    assert ([record[0] for record in found], end) == ([0, 3, 4, 7], 10)


def test_the_brokers_time_replaces_the_producers():
    found, _ = read(batch(0, [(0, 5, None, b""), (1, 9, None, b"")], flags=0x08))
    assert [record[1] for record in found] == [9, 9]


def test_damage_is_refused_or_read_within_bounds():
    rng, good = random.Random(4), batch(0, [(place, 1, b"key", b"value") for place in range(5)])
    with pytest.raises(CorruptRecordException, match="checksum"):
        read(good[:-1] + b"?")
    refused = 0
    for _ in range(2000):
        data = bytearray(good)
        data[rng.randrange(57, len(data))] = rng.randrange(256)
        try:
            found, _ = read(sealed(data))
        except CorruptRecordException:
            refused += 1
        else:
            assert all(text is None or text in data for record in found for text in record[2:])
    assert refused > 100
