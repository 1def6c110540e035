"""A task's state in its partition of the compacted topic: a snapshot, and a journal of what came after.

Every transaction rewrites the record `head`, which is the authority. All other records are numbered chunks,
each written once and later tombstoned. The head names the manifest's chunks and the journal's, and the
manifest names the chunks of each part of the snapshot.

The journal grows while a snapshot is written, so the snapshot's chunks are numbered well past it. At its end,
the blocks that came meanwhile are written again as the new journal. So whatever a head names lies in the
partition in the order of its numbers.
"""

from collections.abc import Iterable
from itertools import chain

import msgspec
from aiokafka import TopicPartition
from msgspec.structs import replace

from redraft.errors import RedraftError
from redraft.storage import Format
from redraftd.kafka.protocol import Offsets
from redraftd.migrations.changelog import name_the_manifests_fields

VERSION = 2  # of the head. It rises whenever an earlier worker could not read what the head names.
HEAD = b"head"
MORE, LAST = b"\0", b"\1"  # a chunk's first byte says whether it ends a block

Span = tuple[int, int]  # chunk numbers, from and up to


class Versioned(msgspec.Struct):
    version: int


class Head(Versioned):
    deployment: str
    tasks: int
    offsets: list[tuple[str, int, int]] = []  # the next to read, by topic and partition
    manifest: Span = (0, 0)
    journal: Span = (0, 0)
    next: int = 0  # any chunks up to this belong to an unfinished snapshot,
    staged: int = 0  # from this or the journal's end, whichever is later
    backup: str = ""  # the id of the backup that this is, until a worker has run the task
    restoring: bool = False  # that backup is not yet whole in the topic

    def next_offsets(self) -> Offsets:
        return {TopicPartition(topic, number): offset for topic, number, offset in self.offsets}

    def continues(self, earlier: "Head") -> bool:
        """Whether it names the same snapshot, and no less of the journal."""
        return self.manifest == earlier.manifest and self.journal[1] >= earlier.journal[1]

    def since(self, earlier: "Head") -> "Head":
        """One that names only the journal's growth."""
        return replace(self, manifest=(0, 0), journal=(earlier.journal[1], self.journal[1]))

    def require_finished(self) -> None:
        if self.restoring:
            raise RedraftError(
                f'A restore of "{self.deployment}" has not finished. If it was interrupted, run '
                "`redraft restore` again."
            )

    def require_owner(self, topic: str, deployment: str, tasks: int | None = None) -> None:
        if self.deployment != deployment or tasks not in (None, self.tasks):
            raise RedraftError(
                f'{topic} holds the state of "{self.deployment}", with {self.tasks} tasks. '
                "Each deployment needs a state topic of its own."
            )


class Damaged(RedraftError):
    def __init__(self, partition: TopicPartition, why: str) -> None:
        super().__init__(
            f"Partition {partition.partition} of {partition.topic} is damaged: {why.rstrip('.')}. "
            "Restore it from a backup, or empty it to start its tenants afresh."
        )


class Part(msgspec.Struct):
    chunks: Span
    size: int
    offsets: list[int] = []  # of the chunks, as they were written. Without them a reader must search.


class Manifest(msgspec.Struct):
    parts: dict[str, Part]


MANIFEST = Format[Manifest]("snapshot's manifest", Manifest, migrations=[name_the_manifests_fields])


def chunk_keys(spans: Iterable[Span]) -> list[bytes]:
    return [b"%d" % number for number in chain.from_iterable(range(*span) for span in spans)]
