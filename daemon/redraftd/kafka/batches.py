"""Kafka's record batches (format 2) as columns of messages.

aiokafka's reader makes an object for each record, and stops for good at a header whose name is not UTF-8.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np
from aiokafka import TopicPartition
from aiokafka.errors import CorruptRecordException
from crc32c import crc32c

from redraft.compiled import Array, leaf
from redraft.errors import RedraftError
from redraftd.engine.headers import MAX_BYTES as MAX_HEADER_BYTES
from redraftd.kafka.compression import pieces

# Base offset, length, leader epoch, format and checksum; then what the checksum covers: attributes, last
# offset, first and last timestamps, producer, its epoch, first sequence number and the count of records.
FRAME, HEADER = struct.Struct(">qiibI"), struct.Struct(">hiqqqhii")
BATCH_OVERHEAD = FRAME.size + HEADER.size
UNCOUNTED = 12  # the length leaves out itself and the base offset
FORMAT = 2
CODEC, APPEND_TIME, TRANSACTIONAL, MARKER = 0x07, 0x08, 0x10, 0x20  # attributes
NULL = -1
DECODE_BYTES, DECODE_RECORDS = 2 << 20, 16_384  # at a time: a few of the engine's slices
RECORD_BYTES = 8 << 20  # a longer record is cut short as it is read, unless the reader asks for more
KEPT_BYTES = 4096  # of such a record
_ABORT = b"\0\0\0\0"  # a marker's key


class Records(NamedTuple):
    offsets: list[int]
    times: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]
    headers: list[bytes]  # packed; or empty, if no record has any


class _Batch(NamedTuple):
    offset: int
    time: int
    records: int
    attributes: int
    data: memoryview


class _Decoded(NamedTuple):
    records: Records
    mean_bytes: int = 0
    is_cut: bool = False  # then it is one record, and `mean_bytes` is its whole size


@dataclass
class Fetched:
    """The committed records of a partition from offset `start` up to `end`, decoded as they are taken."""

    partition: TopicPartition
    start: int
    end: int
    size: int = 0
    time: int | None = None  # the last batch's latest timestamp
    stable: int = 0  # how far the partition could have been read
    batches: list[_Batch] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.position = self.start  # everything before it has been dropped
        self.ready = _Decoded(_no_records())
        self._decoded: Iterator[_Decoded] | None = None

    def decode(self, longest: int = RECORD_BYTES) -> None:
        """Do a bounded piece of work, unless records are `ready`. It may leave none."""
        if self.ready.records.offsets:
            return
        self._decoded = self._decoded or _decode(self.batches, longest)
        if (decoded := next(self._decoded, None)) is None:
            self.position = self.end
        else:
            self.ready = decoded
            self.drop(bisect_left(decoded.records.offsets, self.start))  # a fetch begins with a whole batch

    def peek(self, count: int) -> Records:
        offsets, times, keys, values, headers = self.ready.records
        return Records(offsets[:count], times[:count], keys[:count], values[:count], headers[:count])

    def drop(self, count: int) -> None:
        if count:
            self.position = max(self.position, self.ready.records.offsets[count - 1] + 1)
            for column in self.ready.records:
                del column[:count]

    @property
    def resumes_at(self) -> int:
        """Where to fetch next. An empty fetch means that no record is left before the stable offset."""
        return self.end if self.size else max(self.start, self.stable)

    def pieces(self) -> Iterator[Records]:
        """Take every record."""
        while self.position != self.end:
            self.decode()
            some = self.peek(DECODE_RECORDS)
            self.drop(len(some.offsets))
            if some.offsets:
                yield some

    def __iter__(self) -> Iterator[tuple[int, bytes | None, bytes | None]]:
        """Take every offset, key and value."""
        for some in self.pieces():
            yield from zip(some.offsets, some.keys, some.values, strict=True)

    def views(self) -> Iterator[tuple[int, bytes | memoryview | None, bytes | memoryview | None]]:
        """The same for large records, which are not copied unless the topic compresses them."""
        if any(batch.attributes & CODEC for batch in self.batches):
            yield from self
            return
        for first, _, count, _, data in self.batches:
            for _ in range(count):
                _, further, key, value = _fields(data)
                data = data[_first_length(data) :]
                if first + further >= self.start:
                    yield first + further, key, value


def committed(
    partition: TopicPartition, start: int, stable: int, aborted: Iterable[tuple[int, int]], raw: bytes
) -> Fetched:
    """A partition's part of a fetch response, less its markers and aborted transactions.

    `aborted` has each such transaction's producer and first offset.
    """
    data, at = memoryview(raw), 0
    fetched = Fetched(partition, start, start, len(data), stable=stable)
    coming = sorted(((first, producer) for producer, first in aborted), reverse=True)
    aborting = set()
    while at + FRAME.size <= len(data):
        offset, length, _, version, checksum = FRAME.unpack_from(data, at)
        if version != FORMAT:
            raise RedraftError(f"{partition.topic} holds messages in a format from before Kafka 0.11.")
        body, at = data[at + FRAME.size : at + UNCOUNTED + length], at + UNCOUNTED + length
        if at > len(data):  # a response may end in part of a batch
            break
        if len(body) < HEADER.size or crc32c(body) != checksum:
            raise CorruptRecordException(f"Bad checksum in {partition} at offset {offset}")
        attributes, last, first_time, last_time, producer, _, _, count = HEADER.unpack_from(body)
        time = last_time if attributes & APPEND_TIME else first_time
        batch, fetched.end = _Batch(offset, time, count, attributes, body[HEADER.size :]), offset + last + 1
        while coming and coming[-1][0] < fetched.end:
            aborting.add(coming.pop()[1])
        if attributes & MARKER:
            if producer in aborting and _ABORT in next(_decode([batch], RECORD_BYTES)).records.keys:
                aborting.remove(producer)
        elif count and not (attributes & TRANSACTIONAL and producer in aborting):
            fetched.batches.append(batch)
            fetched.time = last_time
    return fetched


def warm_up() -> None:
    _varint(np.frombuffer(b"\0", np.uint8), 0)
    _decode_whole(b"", [(0, 0, 0, 0)])


def _no_records() -> Records:
    return Records([], [], [], [], [])


Head = tuple[int, int, int, int]  # a batch's offset, time, count of records not yet decoded, and attributes


def _decode(batches: list[_Batch], longest: int) -> Iterator[_Decoded]:
    """It holds `DECODE_BYTES` and one record at a time, however far the batches unpack."""
    heads: list[Head] = []
    held: list[bytes | memoryview] = []
    size, needed, skipping = 0, DECODE_BYTES, 0
    for batch in batches:
        heads.append(batch[:4])
        for piece in pieces(batch.attributes & CODEC, batch.data):
            if skipping:
                piece, skipping = piece[skipping:], max(0, skipping - len(piece))
                yield _Decoded(_no_records())
            held.append(piece)
            size += len(piece)
            while size >= needed:
                data = b"".join(held)
                if (length := _first_length(data)) > longest:
                    decoded, used = _decode_cut(data, heads, length), length
                elif length > size:
                    held, needed = [data], length
                    break
                else:
                    decoded, used = _decode_whole(data, heads)
                held, skipping = [data[used:]], max(0, used - size)
                size, needed = len(held[0]), DECODE_BYTES
                del data
                yield decoded
    data = b"".join(held)
    while data:
        decoded, used = _decode_whole(data, heads)
        data = data[used:]
        yield decoded
    if any(count for _, _, count, _ in heads):
        raise CorruptRecordException(f"Bad count of records at offset {heads[0][0]}")


def _first_length(data: bytes | memoryview) -> int:
    return sum(_varint(np.frombuffer(data, np.uint8), 0))


def _decode_whole(data: bytes, heads: list[Head]) -> tuple[_Decoded, int]:
    """The whole records at the start of `data`, and their bytes. They are counted off `heads`."""
    table = np.array(heads, np.int64).reshape(-1, 4)
    offsets, times = np.empty((2, DECODE_RECORDS), np.int64)
    spans = np.empty((DECODE_RECORDS, 2), np.int64)
    packed = np.empty(5 + len(data) + 10 * DECODE_RECORDS, np.uint8)
    used, count, length = _scan(np.frombuffer(data, np.uint8), table, offsets, times, spans, packed)
    if data and not count:
        raise CorruptRecordException(f"Bad record at or after offset {heads[0][0] if heads else 'the last'}")
    heads[:] = table[table[:, 2] != 0].tolist()
    texts = msgspec.msgpack.decode(packed[:length].data)
    headers = [data[start:end] for start, end in spans[:count].tolist()] if spans[:count].any() else []
    records = Records(offsets[:count].tolist(), times[:count].tolist(), texts[::2], texts[1::2], headers)
    return _Decoded(records, used // max(count, 1)), used


def _decode_cut(data: bytes, heads: list[Head], length: int) -> _Decoded:
    """The start of a record that is too long to hold."""
    (offset, time, count, attributes), kept = heads[0], memoryview(data)[:KEPT_BYTES]
    heads[:1] = [(offset, time, count - 1, attributes)] if count > 1 else []
    later, further, *views = _fields(kept)
    texts = [None if view is None else bytes(view) for view in views]
    time += 0 if attributes & APPEND_TIME else later
    return _Decoded(Records([offset + further], [time], texts[:1], texts[1:], []), length, is_cut=True)


def _fields(record: memoryview) -> tuple[int, int, memoryview | None, memoryview | None]:
    """Its time and offset within its batch, its key and its value. It may be cut short."""
    data, texts = np.frombuffer(record, np.uint8), list[memoryview | None]()
    at, later = _varint(data, _varint(data, 0)[0] + 1)
    at, further = _varint(data, at)
    for _ in "key", "value":
        at, size = _varint(data, at)
        texts.append(None if size == NULL else record[at : at + size])
        at += max(size, 0)
    return later, further, texts[0], texts[1]


@leaf
def _scan(
    data: Array, heads: Array, offsets: Array, times: Array, spans: Array, packed: Array
) -> tuple[int, int, int]:
    """Write keys and values in turn as a MessagePack array, which is the quickest way to Python's bytes.

    `spans` gets where each record's headers start and end, or zeros.
    It stops before a record that is not whole, and returns the bytes read, the records and the bytes written.
    """
    used, row, filled, batch = 0, 0, 5, 0
    while batch < len(heads) and row < len(offsets):
        if heads[batch, 2] <= 0:
            batch += 1
            continue
        at, size = _varint(data, used)
        if not 0 < size <= len(data) - at:
            break
        end = at + size
        at, later = _varint(data, at + 1)
        at, further = _varint(data, at)
        offsets[row] = heads[batch, 0] + further
        times[row] = heads[batch, 1] + (0 if heads[batch, 3] & APPEND_TIME else later)
        for _ in range(2):
            at, size = _varint(data, at)
            if not NULL <= size <= end - at:
                return 0, 0, 0
            if size == NULL:
                packed[filled] = 0xC0
                filled += 1
            else:
                filled, at = _copy(packed, _tag(packed, filled, 0xC6, size), data, at, size)
        is_kept = 1 < end - at <= MAX_HEADER_BYTES  # a count of none takes one byte
        spans[row, 0], spans[row, 1] = at * is_kept, end * is_kept
        used, row = end, row + 1
        heads[batch, 2] -= 1
    _tag(packed, 0, 0xDD, 2 * row)
    return used, row, filled


@leaf
def _varint(data: Array, at: int) -> tuple[int, int]:
    """Read a zigzag varint. A broken one ends past the data."""
    number = shift = 0
    while at < len(data) and shift < 64:
        byte: Any = np.int64(data[at])
        number, at, shift = number | (byte & 0x7F) << shift, at + 1, shift + 7
        if byte < 0x80:
            return at, (number >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(number & 1)
    return len(data) + 2, 0


@leaf
def _tag(packed: Array, at: int, tag: int, size: int) -> int:
    packed[at] = tag
    for place in range(4):
        packed[at + 1 + place] = size >> 24 - 8 * place & 0xFF
    return at + 5


@leaf
def _copy(out: Array, at: int, source: Array, start: int, size: int) -> tuple[int, int]:
    for step in range(size):  # unsigned indices cannot count from the end, which lets the loop be vectorised
        out[np.uint64(at + step)] = source[np.uint64(start + step)]
    return at + size, start + size
