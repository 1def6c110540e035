"""A deployment's topics: their names, their settings, and making sure that they exist."""

from collections import Counter
from dataclasses import dataclass

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.kafka import clients

DEFAULT_TASKS = 4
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
SETTINGS: dict[str, dict[str, str]] = {role: {} for role in ROLES} | {
    "control": _FOR_EVER,
    "rules": _FOR_EVER,
    "mistakes": _COMPACT,
    "state": _COMPACT,
}


@dataclass(frozen=True)
class Layout:
    """The topics as they are in the cluster, by role."""

    names: dict[str, str]
    partitions: dict[str, int]

    @property
    def tasks(self) -> int:
        return self.partitions["state"]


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
        layout = Layout(names, found)
        if "state" in roles:
            _check(admin, config, layout)
    return layout


def _partitions(admin: KafkaAdminClient, names: dict[str, str]) -> dict[str, int]:
    counts = {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics([*names.values()])}
    return {role: counts[name] for role, name in names.items() if counts.get(name)}


def _create(admin: KafkaAdminClient, config: Config, missing: dict[str, str], tasks: int) -> None:
    advice = "`redraft topics` lists the topics and ACLs needed."
    if not config.topics.create:
        raise RedraftError(f"Missing or hidden by ACLs: {', '.join(missing.values())}. {advice}")
    replicas = config.topics.replicas or min(3, len(admin.describe_cluster()["brokers"]))
    wanted = {
        name: {"num_partitions": tasks, "replication_factor": replicas, "configs": SETTINGS[role]}
        for role, name in missing.items()
    }
    results = admin.create_topics(wanted, raise_errors=False)["topics"]
    fine = (errors.NoError.errno, errors.TopicAlreadyExistsError.errno)  # another worker may be starting too
    if failed := [result for result in results if result["error_code"] not in fine]:
        which = ", ".join(sorted(result["name"] for result in failed))
        raise RedraftError(f"Cannot create {which}: {failed[0]['error_message'].rstrip('.')}. {advice}")
    admin.wait_for_topics(wanted, timeout_ms=60_000)


def _check(admin: KafkaAdminClient, config: Config, layout: Layout) -> None:
    state, inbox = layout.names["state"], layout.names["inbox"]
    if config.topics.tasks not in (None, layout.tasks):
        raise RedraftError(
            f"topics.tasks is {config.topics.tasks}, but {state} has {layout.tasks} partitions, one for each "
            "task. The number of tasks is fixed for good: remove the setting."
        )
    if layout.partitions["inbox"] < layout.tasks:
        raise RedraftError(
            f"{inbox} has {layout.partitions['inbox']} partitions and {state} has {layout.tasks}. "
            "Each needs one for every task."
        )
    resource = ConfigResource(ConfigResourceType.TOPIC, state, {"cleanup.policy": None})
    settings = admin.describe_configs([resource], config_filter="all")["topic"][state]
    if (policy := settings["cleanup.policy"]["value"]) != "compact":
        raise RedraftError(
            f"{state} has cleanup.policy={policy}, so Kafka would delete the models. Set it to compact."
        )
