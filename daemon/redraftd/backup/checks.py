"""What a restore refuses, since it would lose what a deployment has learned or publish something twice."""

import time
from typing import Any

from kafka import errors

from redraft.errors import RedraftError
from redraftd.backup.file import Backup, Topic
from redraftd.config import Config
from redraftd.engine.control.commands import moment
from redraftd.kafka import clients
from redraftd.kafka.state_format import Head
from redraftd.kafka.topics import SINKS, topic_names

INPUTS = "instances", "labels", "control"
COORDINATOR_SECONDS = 30
_NO_COORDINATOR = (
    errors.CoordinatorNotAvailableError,
    errors.CoordinatorLoadInProgressError,
    errors.NotCoordinatorError,
)


def require_stopped(config: Config) -> None:
    if _members(config):
        raise RedraftError(
            f'"{config.name}" is running. Stop all of its workers first. One that was killed counts until '
            "its kafka.session_timeout_ms has passed."
        )


def _members(config: Config) -> list[Any]:
    """A new cluster has no group coordinator until a moment after somebody has asked for one."""
    deadline = time.monotonic() + COORDINATOR_SECONDS
    with clients.admin(config) as admin:
        while True:
            try:
                return list(admin.describe_groups([config.name])[config.name]["members"])
            except _NO_COORDINATOR:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)


def require_own_outputs(config: Config, backup: Backup) -> None:
    """Of a copy under another name, beside which the original may run."""
    header, names = backup.header, topic_names(config)
    shared = {names[role] for role in SINKS} & {header.topics[role].name for role in SINKS}
    if shared and config.name != header.deployment:
        raise RedraftError(
            f'The backup is of "{header.deployment}", which publishes to {min(shared)} too. '
            "A copy under another name needs output topics of its own."
        )


def require_nothing_newer(backup: Backup, heads: dict[int, Head | None], topics: dict[str, Topic]) -> None:
    """`heads` are those in the state topic, by partition, with None for one that cannot be read."""
    first, saved = heads.get(0), backup.header.heads
    if first and first.restoring and first.backup == backup.id:  # this restore has passed before
        return
    for task, head in heads.items():
        if not head or not (head.backup == backup.id or head in saved[task : task + 1]):
            raise RedraftError(
                f"{topics['state'].name} holds other state than the backup does, as it would if a worker has "
                "run since. To keep that state, take a new backup. To discard it, add --rewind: input that "
                "came after the backup is then read again, and its outputs are published a second time."
            )
    if first and heads.keys() >= set(range(first.tasks)):
        return
    for role in SINKS:
        then, now = backup.header.topics[role], topics[role]
        if then.id == now.id and now.end > then.end:
            raise RedraftError(
                f"{now.name} has been written to since the backup. A restore reads the input from the "
                "backup's offsets, so those outputs would be published a second time. "
                "Add --rewind to accept that."
            )


def require_same_inputs(backup: Backup, topics: dict[str, Topic]) -> None:
    """Another topic may hold copies of what the backup has learned, unless one of the two was empty."""
    for role in INPUTS:
        then, now = backup.header.topics[role], topics[role]
        if then.id != now.id and then.end and now.end:
            raise RedraftError(
                f"{now.name} is not the topic that the backup read its {role} from, so the backup's offsets "
                f"mean nothing in it. Set the consumer group's offsets to {moment(backup.header.time)}, or "
                "leave them unset to read it all, and add --new-inputs."
            )
