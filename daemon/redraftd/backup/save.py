"""Copying a deployment to a file, as it was at one moment. It only reads, so workers may run meanwhile."""

import asyncio
import time
from typing import IO

from aiokafka import TopicPartition

from redraft.errors import RedraftError
from redraftd.backup.cluster import connected, topics_now
from redraftd.backup.file import BackupWriter, Header, Kind
from redraftd.config import Config
from redraftd.engine.task import wall_clock
from redraftd.kafka.protocol import Client, Offsets
from redraftd.kafka.state_format import Damaged, Head
from redraftd.kafka.stored_state import StoredState, Tail
from redraftd.kafka.topics import ROLES, Layout, ensure_topics
from redraftd.kafka.writer import TRANSACTION_MS

# Kafka aborts a crashed worker's transaction within its timeout, and looks for such ones every 10 seconds.
PATIENCE_SECONDS = TRANSACTION_MS // 1000 + 30
POLL_SECONDS = 0.002  # the shorter a try, the likelier that no task forwards during it


async def save(config: Config, file: IO[bytes]) -> tuple[Header, int]:
    """Returns the backup's header and its size."""
    layout = ensure_topics(config, roles=())
    if missing := [layout.names[role] for role in ROLES if role not in layout.partitions]:
        raise RedraftError(f'Kafka has no deployment "{config.name}" to back up: {missing[0]} is missing.')
    async with connected(config) as client:
        topics = await topics_now(config, client)  # before the cut, so that no later output is overlooked
        ends, now = await _cut(client, layout), wall_clock()
        tails, heads = await _heads(client, layout, ends, config.name)
        writer = BackupWriter(file, header := Header(config.name, now, topics, heads))
        for task, head in enumerate(heads):
            try:
                async for name, data in StoredState(tails[task], head).blocks():
                    writer.add(task, Kind.PART if name else Kind.JOURNAL, data, name)
            except Damaged as error:
                if await (await Tail.of(client, tails[task].partition, stable=True)).head() == head:
                    raise
                raise RedraftError(
                    f"Kafka compacted the state of task {task} while it was being read. Run the command "
                    "again, and if that keeps happening, stop the workers first."
                ) from error
        for task, head in enumerate(heads):
            inbox = TopicPartition(layout.names["inbox"], task)
            start = max(head.next_offsets().get(inbox, 0), (await client.starts([inbox]))[inbox])
            async for _, _, value in client.records(inbox, start, ends[inbox]):
                writer.add(task, Kind.INBOX, value or b"")
    writer.finish()
    return header, writer.size


async def _cut(client: Client, layout: Layout) -> Offsets:
    """Ends of the state and of the inbox that no transaction straddles.

    Tasks affect each other only through the inbox. If nothing was written to it from before the state's ends
    were noted until the transactions that were open then had ended, every forward in it comes from a
    transaction within those ends, and every such transaction has all its forwards in it.
    """
    state, inbox = (client.partitions(layout.names[role]) for role in ("state", "inbox"))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        before = await client.ends(inbox, stable=True)
        ends = await client.ends(state)
        while time.monotonic() < deadline:
            closed = await client.ends(state, stable=True)
            if await client.ends(inbox) != before:
                break
            if all(closed[at] >= ends[at] for at in state):
                return ends | before
            await asyncio.sleep(POLL_SECONDS)
        await asyncio.sleep(POLL_SECONDS)
    raise RedraftError(
        f"For {PATIENCE_SECONDS} seconds there was no moment at which no task was forwarding records, so a "
        "backup would not be consistent. Stop the workers, and run the command again."
    )


async def _heads(
    client: Client, layout: Layout, ends: Offsets, deployment: str
) -> tuple[list[Tail], list[Head]]:
    """Each task's last commit within `ends`."""
    state, tails, heads = layout.names["state"], list[Tail](), list[Head]()
    starts = await client.starts(client.partitions(state))
    while not heads or len(heads) < heads[0].tasks:
        at = TopicPartition(state, len(heads))
        tails.append(Tail(client, at, starts.get(at, 0), ends.get(at, 0)))
        if (head := await tails[-1].head()) is None:
            raise RedraftError(
                f"Partition {at.partition} of {state} holds no state, so a backup would not be whole. "
                "Its task has not run yet, or its state is lost."
            )
        head.require_finished()
        head.require_owner(state, deployment)
        heads.append(head)
    return tails, heads
