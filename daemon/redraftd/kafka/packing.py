"""Columns of messages as Kafka's record batches (format 2).

aiokafka's builder takes a call for each record and has a slow checksum, so a kernel lays the records out,
and `Batch` stands in for the builder in `send_batch`.
"""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.record.util import encode_varint_py
from crc32c import crc32c

from redraft.compiled import Array, leaf
from redraftd.engine.messages import Headers, Outgoing
from redraftd.kafka import batches
from redraftd.kafka.batches import BATCH_OVERHEAD, FORMAT, FRAME, HEADER, NULL, TRANSACTIONAL, UNCOUNTED, copy

RECORD_OVERHEAD = 32  # at most, in bytes

Column = tuple[Array, Array]  # the bytes end to end, and each one's size


class Batch:
    def __init__(self, keys: Column, values: Column, headers: Column, attributes: int) -> None:
        self._count, self._attributes = len(keys[1]), attributes
        room = sum(len(data) for data, _ in (keys, values, headers)) + RECORD_OVERHEAD * self._count
        buffer = np.empty(BATCH_OVERHEAD + room, np.uint8)
        self._data = buffer[: _lay_out(*keys, *values, *headers, buffer, BATCH_OVERHEAD)].data

    def _set_producer_state(self, producer_id: int, producer_epoch: int, base_sequence: int) -> None:
        data, count, now = self._data, self._count, int(time.time() * 1000)
        sequence = base_sequence & 0x7FFFFFFF  # Kafka wraps to 0, and aiokafka to a negative number
        producer = producer_id, producer_epoch, sequence
        HEADER.pack_into(data, FRAME.size, self._attributes, count - 1, now, now, *producer, count)
        FRAME.pack_into(data, 0, 0, len(data) - UNCOUNTED, -1, FORMAT, crc32c(data[FRAME.size :]))

    def _build(self) -> memoryview:
        return self._data

    def record_count(self) -> int:
        return self._count

    def closed(self) -> bool:
        return True

    def close(self) -> None:
        pass


def size_of(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    """At least the bytes that a message takes in a batch."""
    return RECORD_OVERHEAD + len(key or b"") + len(value or b"") + len(_encode(headers))


def sizes_of(messages: Outgoing) -> Array:
    """At least the bytes that each message takes."""
    return _total(_sizes(messages.keys), _sizes(messages.values), _sizes(_headers(messages)))


def build(producer: AIOKafkaProducer, messages: Outgoing, limit: int) -> Iterator[Batch]:
    """Batches of at most `limit` bytes, for an idempotent producer. Each message must fit in one."""
    attributes = TRANSACTIONAL if producer._txn_manager.transactional_id else 0
    columns = [(items, _sizes(items)) for items in (messages.keys, messages.values, _headers(messages))]
    ends = np.cumsum(_total(*(sizes for _, sizes in columns)))
    start = 0
    while start < len(ends):
        full = (ends[start - 1] if start else 0) + limit - BATCH_OVERHEAD
        end = max(start + 1, int(np.searchsorted(ends, full, "right")))
        keys, values, headers = (_column(items[start:end], sizes[start:end]) for items, sizes in columns)
        yield Batch(keys, values, headers, attributes)
        start = end


def warm_up() -> None:
    empty = _column([b""], _sizes([b""]))
    Batch(empty, empty, empty, 0)
    batches.warm_up()


def _headers(messages: Outgoing) -> Sequence[bytes]:
    return list(map(_encode, messages.headers)) or [_encode([])] * len(messages.values)


def _encode(headers: Headers) -> bytes:
    out = bytearray()
    encode_varint_py(len(headers), out.append)
    for text in (text for name, value in headers for text in (name.encode(), value)):
        encode_varint_py(len(text), out.append)
        out += text
    return bytes(out)


def _sizes(items: Sequence[bytes | None]) -> Array:
    try:
        return np.fromiter(map(len, items), np.int64, len(items))  # type: ignore[arg-type]
    except TypeError:
        return np.array([NULL if item is None else len(item) for item in items], np.int64)


def _total(keys: Array, values: Array, headers: Array) -> Array:
    return keys + values + headers + RECORD_OVERHEAD  # type: ignore[no-any-return]


def _column(items: Sequence[bytes | None], sizes: Array) -> Column:
    return np.frombuffer(b"".join(filter(None, items)), np.uint8), sizes


@leaf
def _lay_out(
    keys: Array,
    key_sizes: Array,
    values: Array,
    value_sizes: Array,
    headers: Array,
    header_sizes: Array,
    out: Array,
    at: int,
) -> int:
    key_at = value_at = header_at = 0
    for row in range(len(key_sizes)):
        key, value, header = key_sizes[row], value_sizes[row], header_sizes[row]
        size = 2 + _width(row) + _width(key) + max(key, 0) + _width(value) + max(value, 0) + header
        at = _put(out, at, size)
        out[at] = out[at + 1] = 0  # no attributes, and the batch's timestamp
        at = _put(out, at + 2, row)
        at, key_at = copy(out, _put(out, at, key), keys, key_at, max(key, 0))
        at, value_at = copy(out, _put(out, at, value), values, value_at, max(value, 0))
        at, header_at = copy(out, at, headers, header_at, header)
    return at


@leaf
def _width(number: int) -> int:
    width, rest = 1, (number << 1 ^ number >> 63) >> 7
    while rest:
        width, rest = width + 1, rest >> 7
    return width


@leaf
def _put(out: Array, at: int, number: int) -> int:
    """Write a zigzag varint."""
    rest = number << 1 ^ number >> 63
    while rest > 0x7F:
        out[at] = rest & 0x7F | 0x80
        at, rest = at + 1, rest >> 7
    out[at] = rest
    return at + 1
