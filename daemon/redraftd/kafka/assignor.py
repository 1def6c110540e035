"""Shares the tasks among the workers. Partition p of every source belongs to task p mod S."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


class Claim(msgspec.Struct):
    """What a worker says when it joins."""

    url: str
    held: tuple[int, ...] = ()
    generation: int = -1  # of its last assignment


class Share(msgspec.Struct):
    """What it is told."""

    tasks: list[int]
    owners: list[str | None]
    releasing: bool  # another worker is waiting for a task that this one holds


def share_out(claims: Mapping[str, Claim], count: int) -> dict[str, Share]:
    """Balance the tasks and move as few as possible.

    A task that must leave a live worker goes to nobody. That worker snapshots it and joins again, and only
    then does it move. So the new owner, which may run newer code, has no journal to replay.
    """
    newest_last = sorted(claims, key=lambda member: (claims[member].generation, member))
    holders = {task: member for member in newest_last for task in claims[member].held if task < count}
    held = {member: sorted(task for task in holders if holders[task] == member) for member in claims}
    members = sorted(claims, key=lambda member: (-len(held[member]), member))
    quotas = {member: len(range(rank, count, len(members))) for rank, member in enumerate(members)}
    free = [task for task in range(count) if task not in holders]
    tasks, owners = {}, list[str | None]([None] * count)
    for member in members:
        kept = held[member][: quotas[member]]
        room = quotas[member] - len(kept)
        tasks[member], free = kept + free[:room], free[room:]
        for task in tasks[member]:
            owners[task] = claims[member].url
    return {member: Share(tasks[member], owners, len(held[member]) > quotas[member]) for member in members}


class Assignor:
    """`share_out` as aiokafka's assignor interface. It runs on the consumer's thread."""

    name = "redraft"

    def __init__(self, tasks: int, url: str) -> None:
        self._tasks = tasks
        self.claim = Claim(url)
        self.share = Share([], [], False)

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(0, sorted(topics), msgspec.json.encode(self.claim))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        claims = {member: msgspec.json.decode(said.user_data, type=Claim) for member, said in members.items()}
        assignments = {}
        for member, share in share_out(claims, self._tasks).items():
            partitions = [
                (
                    topic,
                    [p for p in cluster.partitions_for_topic(topic) or () if p % self._tasks in share.tasks],
                )
                for topic in members[member].subscription
            ]
            assignments[member] = ConsumerProtocolMemberAssignment(0, partitions, msgspec.json.encode(share))
        return assignments

    def on_assignment(self, assignment: Any) -> None:
        self.share = msgspec.json.decode(assignment.user_data, type=Share)
