"""The models' bound in bytes."""

import numpy as np
import pytest

from redraftd.engine.tenants import model_memory
from tests.support.cluster import Cluster, late, record
from tests.support.steering import command, detail, exported, laid_bare, stream, verdicts

MODEL = {"rule": "a or b"}
SMALL = {"model_bytes": 2_000_000}


def junk(count):
    return [record(f"p{n}", True, f"pay{n}", {"a": True, "amount": n}) for n in range(count)]


def test_what_a_tenant_keeps_of_the_rules_topic_counts_too():
    run = Cluster(model=MODEL)
    run.send("instances", record())
    sizes, draw = run.tasks[0].engine.models.sizes, np.random.default_rng(0)
    before = sizes.total
    run.send("control", *(command("freeze", why=draw.bytes(500).hex()) for _ in range(20)))
    assert sizes.total - before > 15_000
    run.send("control", command("delete"))
    assert sizes.total == 0


def test_ids_as_tenants_are_refused_and_the_others_go_on():
    run, alone = Cluster(2, SMALL, model=MODEL), Cluster(model=MODEL)
    for c in run, alone:
        c.send("instances", *stream(0, 100))
    run.send("instances", *junk(600))
    run.tick(1000)
    admitted = sum(len(task.engine.tenants.numbers) for task in run.tasks) - 1
    assert 50 < admitted == 600 - len(run.out["dead-letters"]) < 500
    assert "limits.memory" in run.out["dead-letters"][0]["reason"]
    assert verdicts(run, stream(1, 500)) == verdicts(alone, stream(1, 500))
    assert run.memory.models.held < SMALL["model_bytes"]
    (notice,) = [one for one in run.tasks[0].notices.due(run.now) if one.event == "models-full"]
    assert "an id is probably being taken for the tenant" in notice.message


def test_tenants_that_grow_pause_and_any_memory_replays_that():
    run, draw, names = (
        Cluster(shares=SMALL, model=MODEL),
        np.random.default_rng(0),
        [f"t{n}" for n in range(64)],
    )
    run.send("instances", *(record(label=False, tenant=name) for name in names))
    for _ in range(3):
        for name in names:
            rows = [dict(zip("cdefghijklmnopqr", row, strict=True)) for row in draw.random((40, 16)).tolist()]
            run.send("instances", *(record(None, row["c"] > 0.5, name, row) for row in rows))
            assert run.memory.models.held < SMALL["model_bytes"]
        run.tick(1000)
    assert (run.counts("t0")["paused"], run.counts("t0")["labelled"], run.out["dead-letters"]) == (
        True,
        121,
        [],
    )
    assert "learning-paused" in [one.event for one in run.tasks[0].notices.due(run.now)]
    before = [exported(run, name) for name in names]
    for run.shares in {"model_bytes": 100_000}, {}:
        run.restart()
        assert [exported(run, name) for name in names] == before
    run.tick(1000)
    assert not run.counts("t0")["paused"]


def test_a_state_that_is_too_large_starts_parked_and_answers_alike():
    run, roomy = Cluster(model=MODEL), Cluster(model=MODEL)
    for c in run, roomy:
        c.send("instances", *junk(200), *stream(0, 100))
        c.snapshot()
        c.send("instances", *junk(400)[200:])
    run.shares = {"model_bytes": 100_000}
    run.restart()
    assert len(run.tasks[0].engine.models.parked.tenants) > 380
    assert run.memory.models.held < roomy.memory.models.held * 0.5
    probes = stream(1, 50, labelled=False) + stream(1, 5, tenant="pay300", labelled=False)
    assert verdicts(run, probes) == verdicts(roomy, probes)
    run.snapshot()
    run.restart()
    assert exported(run, "pay7") == exported(roomy, "pay7")


def test_many_deletions_share_one_repack_and_one_snapshot(monkeypatch):
    run = Cluster(model=MODEL)
    run.send(
        "instances", *(record("r", None, f"pay{n}", {"card": f"secret{n}"}) for n in range(300)), record("r")
    )
    run.send("labels", *(late("early", True, f"pay{n}") for n in range(300)), late("early", True))
    task, repacks = run.tasks[0], []
    repack = task.engine.join.pending._repack
    monkeypatch.setattr(task.engine.join.pending, "_repack", lambda pages: repacks.append(repack(pages)))
    for start in 0, 100, 200:
        run.send("control", *(command("delete", f"pay{n}") for n in range(start, start + 100)))
        run.tick(1000)
        assert not task.wants_snapshot
    run.tick(1000)
    assert task.wants_snapshot
    run.snapshot()
    assert len(repacks) == 1
    assert not any(b"secret" in laid_bare(part) for part in run.parts[0].values())
    assert (len(task.engine.join.early.labels), detail(run)["counts"]["waiting"]) == (1, 1)


@pytest.mark.parametrize("cause", ["commands", "records"])
def test_a_sweep_over_parked_tenants_leaves_them_parked(monkeypatch, cause):
    run = Cluster(model=MODEL)
    run.send("instances", *junk(100))
    run.snapshot()
    run.shares = {"model_bytes": 100_000}
    run.restart()
    monkeypatch.setattr(model_memory, "PARKED_AT_ONCE", 5)
    if cause == "commands":
        run.send("control", *(command("freeze", f"pay{n}") for n in range(100)))
    else:
        run.send("instances", *(record(tenant=f"pay{n}") for n in range(100)))
    assert len(run.tasks[0].engine.models.parked.tenants) == 100
    run.restart()
    assert len(run.tasks[0].engine.models.parked.tenants) == 100
