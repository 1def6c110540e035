"""A worker that starts beside others: of its own deployment, or of one that it collides with."""

import pytest

from tests.kafka import toy
from tests.support.waiting import until


@pytest.mark.parametrize("role", ["instances", "predictions"])
def test_one_name_with_other_topics_is_refused_until_the_first_has_stopped(deploy, role):
    deployment = deploy(topics={"tasks": 2})
    first = deployment.start(command=toy.COMMAND).ready()
    deployment.configure(topics={"tasks": 2, role: f"other-{deployment.name}"})
    refusal = deployment.start(command=toy.COMMAND).refusal()
    assert f"{deployment.name}.{role} for its {role}, and this worker has other-" in refusal
    assert not deployment.workers.pop().logs("restored")
    assert [log["event"] for log in first.logs() if log["event"] in ("released", "task-dropped")] == []

    first.kill()
    deployment.send([{"tenant": tenant} for tenant in "abcdef"])
    deployment.start(command=toy.COMMAND)
    assert len(deployment.read("predictions", 6)) == 6


def test_another_deployments_inbox_is_refused_though_nothing_was_ever_forwarded(deploy):
    first = deploy(topics={"tasks": 2})
    first.start(command=toy.COMMAND).ready()
    second = deploy(topics={"tasks": 2, "inbox": first.topics["inbox"]})
    for _ in range(2):  # a refused start leaves nothing that lets the next one in
        worker = second.start(command=toy.COMMAND)
        assert f'is the inbox of the deployment "{first.name}"' in worker.refusal()
        assert not worker.logs("restored")
    assert not first.records("inbox")


def test_a_new_worker_is_ready_only_when_every_task_is_in_service(deploy, tmp_path):
    deployment, gate = deploy(topics={"tasks": 4}), tmp_path / "gate"
    old = deployment.start(command=toy.COMMAND).ready()
    gate.touch()
    first = deployment.start({"TOY_GATE": str(gate)}, toy.COMMAND)
    until(lambda: first.request("/readyz") == (503, "Restored 0 of 1 tasks.\n"))
    assert not first.logs("ready")
    gate.unlink()
    first.ready()

    gate.touch()  # a rollout stops an old worker and starts the next new one at once
    old.stop()
    until(lambda: first.request("/readyz") == (503, "Restored 2 of 4 tasks.\n"))
    second = deployment.start(command=toy.COMMAND)
    until(lambda: second.logs("ready"))
    assert len(first.logs("restored")) + len(second.logs("restored")) == 4


def test_a_new_worker_waits_for_a_task_that_another_is_restoring(deploy, tmp_path):
    deployment = deploy(topics={"tasks": 2})
    (gate := tmp_path / "gate").touch()
    first = deployment.start({"TOY_GATE": str(gate)}, toy.COMMAND)
    until(lambda: first.logs("assigned"))
    second = deployment.start(command=toy.COMMAND)
    until(lambda: second.logs("restored") and len(second.logs("assigned")) > 2)
    assert second.request("/readyz") == (503, "Waiting until every task of the group is in service.\n")
    gate.unlink()
    second.ready()
