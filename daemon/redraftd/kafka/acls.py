"""The permissions that a deployment needs on a cluster with an authorizer."""

import msgspec

from redraftd.config import Config
from redraftd.kafka.topics import SINKS, SOURCES, WRITTEN, topic_names, transactional_id


class Acl(msgspec.Struct):
    resource: str  # topic, group or transactional-id
    name: str
    operations: list[str]
    pattern: str = "literal"


def daemon_acls(config: Config) -> list[Acl]:
    needs = {"Read": (*SOURCES, "state"), "Write": WRITTEN, "DescribeConfigs": WRITTEN}
    return [
        *_on_topics(config, needs),
        Acl("group", config.name, ["Read"]),
        Acl("transactional-id", transactional_id(config, ""), ["Write"], "prefixed"),
    ]


def operator_acls(config: Config) -> list[Acl]:
    """For `send`, `tenant`, `tail`, `explain`, `replay` and `console`."""
    inputs = ("instances", "labels", "control")
    return _on_topics(config, {"Read": (*inputs, *SINKS), "Write": inputs})


def _on_topics(config: Config, needs: dict[str, tuple[str, ...]]) -> list[Acl]:
    create = ["Create"] if config.topics.create else []
    return [
        Acl("topic", name, operations + create)
        for role, name in topic_names(config).items()
        if (operations := [operation for operation, roles in needs.items() if role in roles])
    ]
