"""A backup file: a signature, frames, and the SHA-256 of all that, which is also the backup's id.

A frame is a task's number, a `Kind`, a length, and a stored value. The first holds the header.
"""

import hashlib
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import IO

import msgspec

from redraft.errors import RedraftError
from redraft.storage import Format
from redraftd.kafka.state_format import VERSION, Head

SIGNATURE = b"Redraft backup\n"
_FRAME = struct.Struct(">IBQ")
_DIGEST_BYTES = hashlib.sha256().digest_size
_READ_BYTES = 1 << 20


class Kind(IntEnum):
    HEADER = 0
    PART = 1  # of a snapshot
    JOURNAL = 2  # one block
    INBOX = 3  # a message that its task had not read


class Topic(msgspec.Struct):
    name: str
    id: str  # differs in another cluster, and when a topic is made again, since offsets then mean nothing
    end: int  # the sum of its partitions' end offsets


class Header(msgspec.Struct):
    deployment: str
    time: int  # milliseconds since 1970
    topics: dict[str, Topic]  # by role
    heads: list[Head]  # by task


class Entry(msgspec.Struct):
    data: bytes
    name: str = ""  # of a part


HEADER, ENTRY = Format[Header]("backup", Header), Format[Entry]("backup", Entry)


class BackupWriter:
    def __init__(self, file: IO[bytes], header: Header) -> None:
        self._file, self._digest, self.size = file, hashlib.sha256(), 0
        self._write(SIGNATURE)
        self._frame(0, Kind.HEADER, HEADER.dump(header))

    def add(self, task: int, kind: Kind, data: bytes, name: str = "") -> None:
        self._frame(task, kind, ENTRY.dump(Entry(data, name)))

    def finish(self) -> None:
        self._write(self._digest.digest())
        self._file.flush()

    def _frame(self, task: int, kind: Kind, data: bytes) -> None:
        self._write(_FRAME.pack(task, kind, len(data)))
        self._write(data)

    def _write(self, data: bytes) -> None:
        self._digest.update(data)
        self.size += self._file.write(data)


class Backup:
    """Opening one checks all of it. Entries are then read one at a time."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, end = file, file.seek(0, os.SEEK_END) - _DIGEST_BYTES
        if self._read(0, len(SIGNATURE)) != SIGNATURE:
            raise RedraftError(f"{name} is not a backup. `redraft backup` writes one.")
        digest = hashlib.sha256()
        for start in range(0, end, _READ_BYTES):
            digest.update(self._read(start, min(_READ_BYTES, end - start)))
        if end < len(SIGNATURE) + _FRAME.size or self._read(end, _DIGEST_BYTES) != digest.digest():
            raise RedraftError(f"{name} is cut short or altered: its checksum does not match.")
        self.id = digest.hexdigest()
        # By task and kind, each frame's start and length.
        self._frames: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        start = len(SIGNATURE)
        while start < end:
            task, kind, length = _FRAME.unpack(self._read(start, _FRAME.size))
            self._frames[task, kind].append((start + _FRAME.size, length))
            if (start := start + _FRAME.size + length) > end:
                raise HEADER.damaged("a frame runs past its end")
        self.header = HEADER.load(b"".join(self._read(*frame) for frame in self._frames[0, Kind.HEADER]))
        if any(head.version > VERSION for head in self.header.heads):
            raise RedraftError(f"{name} holds the state of a later Redraft. Restore it with that version.")

    def entries(self, task: int, kind: Kind) -> Iterator[Entry]:
        return (ENTRY.load(self._read(*frame)) for frame in self._frames[task, kind])

    def _read(self, start: int, length: int) -> bytes:
        self._file.seek(start)
        return self._file.read(length)
