"""A deployment's topics: their names, their settings, and making sure that they exist."""

import time
from collections import Counter
from dataclasses import dataclass

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType
from msgspec.structs import replace

from redraft.errors import RedraftError
from redraftd import logs
from redraftd.config import Config
from redraftd.kafka import clients
from redraftd.kafka.failures import ACL_ADVICE
from redraftd.kafka.topic_creation import REPLICAS, create_topics

DEFAULT_TASKS = 4
MIN_MESSAGE_BYTES = 16_384  # room for a head, or for a dead letter with its headers
HOUR_MS = 3_600_000
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}
# Compaction skips the segment that is being written, so segments must be small and short-lived.
_COMPACT = {
    "cleanup.policy": "compact",
    "segment.bytes": str(64 << 20),
    "segment.ms": str(HOUR_MS),
    "max.compaction.lag.ms": str(24 * HOUR_MS),
}
SOURCES = ("instances", "labels", "control", "inbox")
SINKS = ("predictions", "outcomes", "mistakes", "rules", "dead-letters")
ROLES = (*SOURCES, *SINKS, "state")
WRITTEN = (*SINKS, "inbox", "state")
SETTINGS: dict[str, dict[str, str]] = {role: {} for role in ROLES} | {
    "control": _FOR_EVER,
    "rules": _FOR_EVER,
    "mistakes": _COMPACT,
    "state": _COMPACT | {"delete.retention.ms": str(HOUR_MS)},
    "inbox": {"cleanup.policy": "delete", "retention.ms": str(7 * 24 * HOUR_MS)},
}


@dataclass(frozen=True)
class Layout:
    """The topics as they are in the cluster, by role."""

    names: dict[str, str]
    partitions: dict[str, int]
    tasks: int
    message_bytes: dict[str, int]  # by name, for the topics that the daemon writes

    def role_of(self, topic: str) -> str:
        return next(role for role, name in self.names.items() if name == topic)


def topic_names(config: Config) -> dict[str, str]:
    """Each role's topic, such as {"dead-letters": "fraud.dead-letters", ...}."""
    names = {
        role: getattr(config.topics, role.replace("-", "_")) or f"{config.name}.{role}" for role in ROLES
    }
    name, uses = Counter(names.values()).most_common(1)[0]
    if uses > 1:
        roles = " and ".join(role for role in ROLES if names[role] == name)
        raise RedraftError(f'topics: {roles} are both "{name}". Each needs a topic of its own.')
    return names


def topic_settings(config: Config, role: str) -> dict[str, str]:
    """What the role's topic is created with."""
    return SETTINGS[role] | config.topics.settings_of(role)


def transactional_id(config: Config, task: int | str) -> str:
    """No name holds a colon, so one deployment's ids are never a prefix of another's."""
    return f"{config.name}:{task}"


def default_tasks(partitions: int | None) -> int:
    """A divisor of the input's partition count, so that records keyed by tenant need no forwarding.

    >>> [default_tasks(count) for count in (None, 3, 12, 64, 29)]
    [4, 3, 12, 16, 29]
    """
    count = partitions or DEFAULT_TASKS
    return max((tasks for tasks in range(DEFAULT_TASKS, 17) if count % tasks == 0), default=count)


def ensure_topics(config: Config, roles: tuple[str, ...] = ROLES) -> Layout:
    """Create those of the roles' topics that are missing, and refuse any that would lose state."""
    names = topic_names(config)
    with clients.admin(config) as admin:
        found = _partitions(admin, names)
        if missing := [role for role in roles if role not in found]:
            tasks = found.get("state") or config.topics.tasks or default_tasks(found.get("instances"))
            _create(admin, config, {role: names[role] for role in missing}, tasks)
            found = _partitions(admin, names)
        if "state" not in roles:
            return Layout(names, found, found.get("state", 0), {})
        _check_replicas(admin, config, names["state"])
        settings = _settings(admin, [names[role] for role in WRITTEN])
    limits = {topic: int(values["max.message.bytes"]) for topic, values in settings.items()}
    layout = Layout(names, found, found["state"], limits)
    _check(layout, {topic: values["cleanup.policy"] for topic, values in settings.items()})
    return layout


def ensure_tasks(config: Config, tasks: int, grow: bool) -> Layout:
    """As `ensure_topics`, for a restore. With `grow`, the state and the inbox get enough partitions."""
    config = replace(config, topics=replace(config.topics, tasks=tasks))
    layout = ensure_topics(config)
    short = [layout.names[role] for role in ("state", "inbox") if layout.partitions[role] < tasks]
    if not (grow and short):
        return layout
    with clients.admin(config) as admin:
        try:
            admin.create_partitions(dict.fromkeys(short, tasks))
        except errors.AuthorizationError:
            raise RedraftError(
                f"{' and '.join(short)} must have {tasks} partitions, and this login may not add any. "
                f"Add them with kafka-topics.sh --alter --partitions {tasks}, and run the command again."
            ) from None
        while min(_partitions(admin, {name: name for name in short}).values()) < tasks:
            time.sleep(0.1)  # brokers hear of it a moment after the controller
        admin.wait_for_topics(short, timeout_ms=60_000)
    return ensure_topics(config)


def _partitions(admin: KafkaAdminClient, names: dict[str, str]) -> dict[str, int]:
    counts = {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics([*names.values()])}
    return {role: counts[name] for role, name in names.items() if counts.get(name)}


def _create(admin: KafkaAdminClient, config: Config, missing: dict[str, str], tasks: int) -> None:
    if not config.topics.create:
        raise RedraftError(f"Missing or hidden by ACLs: {', '.join(missing.values())}. {ACL_ADVICE}")
    settings = {name: topic_settings(config, role) for role, name in missing.items()}
    chosen = {name: config.topics.settings_of(role) for role, name in missing.items()}
    create_topics(admin, settings, chosen, tasks, config.topics.replicas)


def _check_replicas(admin: KafkaAdminClient, config: Config, state: str) -> None:
    (topic,) = admin.describe_topics([state])
    replicas = min(len(partition["replica_nodes"]) for partition in topic["partitions"])
    if replicas < (
        wanted := config.topics.replicas or min(REPLICAS, len(admin.describe_cluster()["brokers"]))
    ):
        logs.warning(
            "under-replicated",
            f"{state} has a replication factor of {replicas}, where it could have {wanted}. Raise it with "
            "kafka-reassign-partitions.sh, or accept it by setting topics.replicas.",
        )


def _settings(admin: KafkaAdminClient, topics: list[str]) -> dict[str, dict[str, str]]:
    keys = {"cleanup.policy": None, "max.message.bytes": None}
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic, keys) for topic in topics]
    found = admin.describe_configs(resources, config_filter="all").get("topic", {})
    if hidden := [topic for topic in topics if not found.get(topic)]:
        raise RedraftError(f"Cannot read the settings of {', '.join(hidden)}. {ACL_ADVICE}")
    return {topic: {key: entry["value"] for key, entry in found[topic].items()} for topic in topics}


def _check(layout: Layout, policies: dict[str, str]) -> None:
    state, inbox = layout.names["state"], layout.names["inbox"]
    if policies[state] != "compact":
        raise RedraftError(
            f"{state} has cleanup.policy={policies[state]}, so Kafka would delete the models. "
            "Set it to compact."
        )
    if "compact" in policies[inbox]:
        raise RedraftError(f"{inbox} is compacted, so Kafka would drop records. Set cleanup.policy=delete.")
    for topic, limit in layout.message_bytes.items():
        if limit < MIN_MESSAGE_BYTES:
            raise RedraftError(
                f"{topic} has max.message.bytes={limit}. It needs at least {MIN_MESSAGE_BYTES}."
            )
