"""Shares the tasks among the workers. Partition p of every source belongs to task p mod S.

Workers of two versions meet in a rolling upgrade. So a new field's default is what an older worker means by
leaving it out, and an older worker ignores it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata

ROUNDS = 16  # the most in which a worker gives up all of a deployment's tasks

Progress = Literal["restoring", "ready", "failed"]  # of a standby


class Claim(msgspec.Struct):
    """What a worker says when it joins."""

    url: str
    held: tuple[int, ...] = ()
    generation: int = -1  # of its last assignment
    idle: tuple[int, ...] = ()  # those of its tasks that it is restoring or giving up
    version: int = 1  # of the state that it writes
    topics: dict[str, str] = {}  # by role
    task_count: int | None = None
    leaving: bool = False  # it is stopping, and would first hand its tasks over in turn
    code: str = ""  # its digest
    standbys: dict[int, Progress] = {}  # by task


class Share(msgspec.Struct):
    """What it is told."""

    tasks: list[int]
    owners: list[str | None]
    releasing: bool  # another worker is waiting for a task that this one holds
    settled: bool | None = None  # every task is in service, and stays where it is
    refusal: str | None = None  # how it differs from the deployment that has the group
    relieved: bool = False  # it is leaving, and others will take its tasks
    standbys: list[int] = []  # others' tasks that it is to restore, since they will come to it
    followed: list[int] = []  # the tasks that it holds for which another has a standby


def share_out(claims: Mapping[str, Claim], count: int) -> dict[str, Share]:
    """Balance the tasks and move as few as possible.

    A task that must leave a live worker goes to nobody. That worker gives it up and joins again, and only
    then does it move. If the next owner runs the same code, the task first waits for a standby there. If
    not, the old owner snapshots it, so that the other code has no journal to replay.

    While any task is out of service, none that is in service moves. A worker gives up only a few at a time,
    so that none waits for the others' snapshots and restores.
    """
    newest_last = sorted(claims, key=lambda member: (claims[member].generation, member))
    holders = {task: member for member in newest_last for task in claims[member].held if task < count}
    serving = {task for task, member in holders.items() if task not in claims[member].idle}
    latest = max(claim.version for claim in claims.values())
    staying = {member: claim for member, claim in claims.items() if not claim.leaving}
    if not any(claim.version == latest for claim in staying.values()):
        staying = dict(claims)
    heirs = _next_owners(staying, holders, serving, count)
    shares = {member: Share([], [], False, relieved=member not in staying) for member in claims}
    moves_left = dict.fromkeys(claims, (len(serving) == count) * (1 + count // ROUNDS))
    for task, heir in sorted(heirs.items(), reverse=True):
        if (holder := holders.get(task, heir)) == heir:
            shares[heir].tasks.insert(0, task)
            continue
        progress, is_waiting = claims[heir].standbys.get(task), False
        is_alike = claims[heir].code == claims[holder].code != "" and not claims[heir].leaving
        if is_alike and (progress or task in serving):
            shares[heir].standbys.append(task)
            shares[holder].followed += [task] * (progress != "failed")
            is_waiting = progress in (None, "restoring")
        if task in serving and (is_waiting or not moves_left[holder]):
            shares[holder].tasks.insert(0, task)
        else:
            shares[holder].releasing = True
            moves_left[holder] -= task in serving
    urls = {task: claims[member].url for member, share in shares.items() for task in share.tasks}
    for share in shares.values():
        share.owners = [urls.get(task) for task in range(count)]
        share.settled = len(serving) == count and heirs == holders
    return shares


def _next_owners(
    claims: Mapping[str, Claim], holders: Mapping[int, str], serving: set[int], count: int
) -> dict[int, str]:
    """Where each task is to end up. One that has a standby is the first to go, and goes there."""
    standbys = {task: member for member in sorted(claims) for task in claims[member].standbys}
    first_to_stay = sorted(holders, key=lambda task: (task not in serving, task in standbys, task))
    held = {member: [task for task in first_to_stay if holders[task] == member] for member in claims}
    quotas = _quotas(claims, held, count)
    tasks = {member: held[member][: quotas[member]] for member in claims}
    free = set(range(count)).difference(*tasks.values())
    for task in sorted(free, key=lambda task: (task not in standbys, task in holders, task)):
        with_room = [member for member in quotas if len(tasks[member]) < quotas[member]]
        if task in standbys and (standbys[task] in with_room or task not in holders):
            tasks[standbys[task]].append(task)
        else:
            tasks[min(with_room, key=lambda member: len(tasks[member]))].append(task)
    return {task: member for member in claims for task in tasks[member]}


def _quotas(claims: Mapping[str, Claim], held: Mapping[str, list[int]], count: int) -> dict[str, int]:
    """An older worker gains no task, since it could not read what a newer one has written."""
    members = sorted(claims, key=lambda member: (-len(held[member]), member))
    latest, even = max(claim.version for claim in claims.values()), _evenly(count, members)
    older = {one: min(even[one], len(held[one])) for one in members if claims[one].version < latest}
    return older | _evenly(count - sum(older.values()), [one for one in members if one not in older])


def _evenly(count: int, members: Sequence[str]) -> dict[str, int]:
    return {member: len(range(rank, count, len(members))) for rank, member in enumerate(members)}


class Assignor:
    """`share_out` as aiokafka's assignor interface. It runs on the consumer's thread."""

    name = "redraft"

    def __init__(self, claim: Claim) -> None:
        self.claim = self.sent = claim  # for the next join, and as of the last
        self.share = Share([], [], False)

    def metadata(self, topics: Iterable[str]) -> Any:
        self.sent = self.claim
        return ConsumerProtocolMemberMetadata(0, sorted(topics), msgspec.json.encode(self.sent))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        """The member that has been assigned most lately says what the deployment is."""
        claims = {member: msgspec.json.decode(said.user_data, type=Claim) for member, said in members.items()}
        first = max(claims, key=lambda member: (claims[member].generation, member))
        sources, count = members[first].subscription, claims[first].task_count or self.claim.task_count
        assert count
        shares = {}
        for member, claim in claims.items():
            if refusal := _difference(claim, members[member].subscription, claims[first], sources):
                shares[member] = Share([], [], False, refusal=refusal)
        shares |= share_out({member: claims[member] for member in claims.keys() - shares.keys()}, count)
        assignments = {}
        for member, share in shares.items():
            partitions = [
                (topic, [p for p in cluster.partitions_for_topic(topic) or () if p % count in share.tasks])
                for topic in members[member].subscription
            ]
            assignments[member] = ConsumerProtocolMemberAssignment(0, partitions, msgspec.json.encode(share))
        return assignments

    def on_assignment(self, assignment: Any) -> None:
        self.share = msgspec.json.decode(assignment.user_data, type=Share)


def _difference(claim: Claim, sources: list[str], first: Claim, its_sources: list[str]) -> str | None:
    for role, topic in claim.topics.items():
        if first.topics.get(role, topic) != topic:
            return f"{first.url} has {first.topics[role]} for its {role}, and this worker has {topic}"
    if others := set(its_sources) - set(sources):
        return f"{first.url} reads {min(others)}, and this worker does not"
    return None
