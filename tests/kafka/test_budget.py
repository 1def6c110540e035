"""Named rules under the deployment's budget, which its tasks divide through the inbox."""

from itertools import count

import pytest

from redraftd.kafka.audit import audit
from tests.support.waiting import FULL, until

SIZE = 1000


@pytest.mark.skipif(not FULL, reason="it starts two workers, and tests/engine covers the logic")
def test_credit_follows_the_risk_and_a_crash_spends_none_twice(deploy):
    """One tenant in ten is always worth a flag. Its task alone could not afford half of them."""
    deployment = deploy(model={"rule": {"large": "x > 5"}, "decide": "frozen", "budget": "9%"})
    starts = count(0, SIZE)

    def most_are_flagged():
        start = next(starts)
        deployment.send(
            {"tenant": f"shop-{id % 10}", "id": id, "features": {"x": 0 if id % 10 else 9}}
            for id in range(start, start + SIZE)
        )
        flagged = [said["id"] for said in deployment.read("predictions", start + SIZE) if said["prediction"]]
        assert len(flagged) <= 0.09 * (start + SIZE) * 1.04  # with the overdraft
        return sum(id >= start for id in flagged) > 0.07 * SIZE

    for _ in range(2):
        worker = deployment.start().ready()
        until(most_are_flagged)
        worker.kill()
    said = audit(deployment.config, "shop-0", "0", None)["prediction"]
    assert (said["held_back"], said["rules"]) == (True, ["large"])
