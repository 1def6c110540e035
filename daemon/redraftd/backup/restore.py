"""Putting a backup into a deployment's topics.

1. Everything that can be refused is refused.
2. Each task's earlier owners are fenced, and its head is marked `restoring`, after which no worker starts.
3. The old state is tombstoned, and the backup's state and inbox are written.
4. One transaction clears the marks and sets the consumer group's offsets.

So a restore that is cut off leaves nothing that a worker would run, and can simply be repeated.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile
from typing import NamedTuple

from aiokafka import TopicPartition
from msgspec import structs

from redraft.errors import RedraftError
from redraftd.backup import checks
from redraftd.backup.cluster import connected, topics_now
from redraftd.backup.file import Backup, Kind, Topic
from redraftd.backup.resize import resize
from redraftd.config import Config
from redraftd.engine.messages import Commit
from redraftd.kafka import inbox_owner
from redraftd.kafka.changelog import TRANSACTION_BYTES, Changelog, head_record
from redraftd.kafka.outputs import place
from redraftd.kafka.protocol import Client, Offsets
from redraftd.kafka.send_window import SendWindow
from redraftd.kafka.state_format import Head
from redraftd.kafka.stored_state import Tail
from redraftd.kafka.topics import Layout, ensure_tasks
from redraftd.kafka.writer import Writer


class Restored(NamedTuple):
    tasks: int
    lost: dict[str, int]  # by input topic, the offsets after the backup's that Kafka has deleted


async def restore(
    config: Config, backup: Backup, tasks: int | None, rewind: bool, new_inputs: bool
) -> Restored:
    if tasks and config.topics.tasks not in (None, tasks):
        raise RedraftError(f"--tasks is {tasks}, but topics.tasks is {config.topics.tasks}. Make them agree.")
    tasks = tasks or config.topics.tasks or len(backup.header.heads)
    checks.require_own_outputs(config, backup)
    checks.require_stopped(config)
    layout = ensure_tasks(config, tasks, grow=False)
    async with connected(config) as client:
        topics, heads = await topics_now(config, client), await _heads(client, layout, config.name)
    if not rewind:
        checks.require_nothing_newer(backup, heads, topics)
    if not new_inputs:
        checks.require_same_inputs(backup, topics)
    with ExitStack() as files:
        content = backup
        if tasks != len(backup.header.heads):
            content = await resize(config, backup, tasks, files.enter_context(TemporaryFile()))
        layout = replace(ensure_tasks(config, tasks, grow=True), tasks=tasks)
        offsets = _input_offsets(backup, topics)
        async with connected(config) as client:
            await _write(config, layout, backup.id, content, heads, offsets)
            return Restored(tasks, await _lost(client, offsets))


async def _heads(client: Client, layout: Layout, deployment: str) -> dict[int, Head | None]:
    heads: dict[int, Head | None] = {}
    for at in client.partitions(layout.names["state"]):
        heads |= await _head(client, at, deployment)
    return heads


async def _head(client: Client, at: TopicPartition, deployment: str) -> dict[int, Head | None]:
    """Empty if the partition has none. It is None if it is damaged, or of a later Redraft."""
    try:
        head = await (await Tail.of(client, at, stable=True)).head()
    except RedraftError:
        return {at.partition: None}
    if head:
        head.require_owner(at.topic, deployment)
    return {at.partition: head} if head else {}


def _input_offsets(backup: Backup, topics: dict[str, Topic]) -> Offsets:
    same = {topics[role].name for role in checks.INPUTS if topics[role].id == backup.header.topics[role].id}
    stored = (item for head in backup.header.heads for item in head.next_offsets().items())
    return {at: offset for at, offset in stored if at.topic in same}


async def _write(
    config: Config, layout: Layout, id: str, content: Backup, heads: dict[int, Head | None], offsets: Offsets
) -> None:
    """`heads` are those that the checks saw."""
    window, partitions = SendWindow(TRANSACTION_BYTES), range(layout.partitions["state"])
    async with Writer(config, layout, "restore", window) as writer:
        await inbox_owner.claim(writer, config.name)
        checks.require_stopped(config)
        for task in partitions:
            async with Writer(config, layout, task, window) as fence:
                changelog = Changelog(fence, layout, config.name, task, backup=id)
                if (await _head(fence.client, changelog.partition, config.name)).get(task) != heads.get(task):
                    raise RedraftError("A worker ran during the restore. Stop it, and run the command again.")
                await changelog.commit({}, b"", {}, {})
        # Whatever the inbox holds by now is in the backup, or was sent after it.
        offsets = offsets | await writer.client.ends(writer.client.partitions(layout.names["inbox"]))
        finished = {}
        for task in partitions:
            changelog = Changelog(writer, layout, config.name, task, backup=id)
            await changelog.clear()
            head = None
            if task < layout.tasks:
                journal = (one.data for one in content.entries(task, Kind.JOURNAL))
                own = {at: offset for at, offset in offsets.items() if at.partition % layout.tasks == task}
                head = structs.replace(
                    await changelog.fill(_parts(content, task), journal, own), restoring=False
                )
                for messages in _unread(content, task, window):
                    await writer.commit(place(Commit({}, {task: messages}, b""), task, layout, writer.client))
            finished[changelog.partition] = head_record(head)
        await writer.commit(finished, offsets)


async def _parts(content: Backup, task: int) -> AsyncIterator[tuple[str, bytes]]:
    for entry in content.entries(task, Kind.PART):
        yield entry.name, entry.data


def _unread(content: Backup, task: int, window: SendWindow) -> Iterator[list[bytes]]:
    """A task's inbox, a transaction at a time."""
    messages, size = [], 0
    for entry in content.entries(task, Kind.INBOX):
        messages.append(entry.data)
        if (size := size + len(entry.data)) >= window.size():
            yield messages
            messages, size = [], 0
    if messages:
        yield messages


async def _lost(client: Client, offsets: Offsets) -> dict[str, int]:
    lost: dict[str, int] = {}
    for at, start in (await client.starts(offsets)).items():
        if start > offsets[at]:
            lost[at.topic] = lost.get(at.topic, 0) + start - offsets[at]
    return lost
