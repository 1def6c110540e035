"""Every served kind gives the same outputs on a broker, across restarts, as in the engine alone."""

import random

from redraft.algebra import registry
from tests.kafka.streams import RULE, assert_same, by_tenant, unbroken

EACH = 60  # records for each tenant


def stream(tenants):
    """Simulated records, with a count that is in the support of every distribution of numbers."""
    rng = random.Random(0)
    for number in range(EACH):
        for tenant in tenants:
            features = {"a": rng.random() < 0.3, "b": rng.random() < 0.3, "page": rng.choice("xyz")}
            features |= {"count": rng.randint(1, 9), "size": rng.randint(1, 500)}
            label = (features["a"] or features["count"] > 6) if rng.random() < 0.9 else None
            yield {"tenant": tenant, "id": f"r{number}", "features": features, "label": label}


def test_each_served_kind_survives_a_kill_and_a_restart(deploy):
    kinds = {name: kind for name in registry.names() if (kind := registry.kind(name)).pool}
    models = {name: {"kind": name} for name in kinds}
    models |= {f"{name}-window": {"kind": name, "window": 14, "panes": 3} for name in kinds}
    tenants = {tenant: {"model": model} for tenant, model in models.items()}
    deployment = deploy(model={"kind": "naive-bayes", "rule": RULE}, tenants=tenants, topics={"tasks": 2})
    records = list(stream(models))
    third = len(records) // 3
    expected = unbroken(deployment.config, [("instances", records)])["predictions"]
    for tenant, messages in by_tenant(expected).items():
        answer = kinds[models[tenant]["kind"]].answer or "prediction"
        assert len(messages) == EACH and len({str(message[answer]) for message in messages}) > 1, tenant

    deployment.send(records[:third])
    worker = deployment.start().ready()
    deployment.records("predictions", third)
    deployment.send(records[third : 3 * third // 2])
    worker.kill()
    worker = deployment.start().ready()
    deployment.send(records[3 * third // 2 : 2 * third])
    deployment.records("predictions", 2 * third)
    worker.stop()
    deployment.send(records[2 * third :])
    deployment.start().ready()

    assert_same(deployment.read("predictions", len(records)), expected)
    assert not deployment.records("dead-letters")
