import shlex

import pytest

from redraft.errors import RedraftError
from redraftd.cli.topics import topics
from redraftd.config import parse
from redraftd.kafka.topics import ensure_topics, topic_names


def test_new_topics_follow_the_partitions_of_the_input(deploy):
    layout = deploy().create_topics(instances=3)
    assert (layout.tasks, set(layout.partitions.values()), len(layout.partitions)) == (3, {3}, 10)


def test_a_state_topic_that_kafka_would_expire_is_refused(deploy):
    with pytest.raises(RedraftError, match=r"state has cleanup\.policy=delete"):
        deploy(topics={"tasks": 1}).create_topics(state=1)


def test_missing_topics_are_named_where_none_may_be_created(deploy):
    deployment = deploy(topics={"create": False})
    with pytest.raises(RedraftError, match=rf"{deployment.name}\.dead-letters.*redraft topics"):
        ensure_topics(deployment.config)
    assert not [name for name in deployment.admin.list_topics() if name.startswith(deployment.name)]


def test_no_topic_has_two_roles():
    with pytest.raises(RedraftError, match='instances and predictions are both "x"'):
        topic_names(parse({"topics": {"instances": "x", "predictions": "x"}}))


def test_printed_commands_keep_a_principal_as_one_word(capsys):
    topics(principal="User:CN=a b;c")
    commands = [shlex.split(line, comments=True) for line in capsys.readouterr().out.splitlines()]
    assert sum(command[:1] == ["kafka-topics.sh"] for command in commands) == 10
    assert sum("User:CN=a b;c" in command for command in commands) == 12
