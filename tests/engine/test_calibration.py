"""A young tenant's probabilities, beside the true ones of a simulated stream. `pytest -s` prints them."""

import numpy as np
import pytest

from tests.support.cluster import Cluster, record

TENANTS, RECORDS = 60, 100


@pytest.mark.parametrize("labelled", [True, False], ids=["labels at once", "no labels yet"])
@pytest.mark.parametrize("rate", [0.002, 0.2])
def test_probabilities_are_near_the_truth_from_the_first_records(rate, labelled):
    """The rule flags as many records as are positive, and is right about 60% of them."""
    draw = np.random.default_rng(0)
    values = draw.random((TENANTS, RECORDS, 2))
    flagged = values[..., 0] > 1 - rate
    truth = np.where(flagged, 0.6, 0.8 * rate / (1 - rate) * values[..., 1])
    labels = draw.random(truth.shape) < truth
    run = Cluster(model={"rule": f"a > {1 - rate}"})
    run.send(
        "instances",
        *(
            record(f"{at}", bool(labels[at]) if labelled else None, f"t{at[0]}", {"a": a, "b": b})
            for at in np.ndindex(truth.shape)
            for a, b in [values[at].tolist()]
        ),
    )
    said = np.reshape([one["probability"] for one in run.out["predictions"]], truth.shape)
    excess = truth * np.log(truth / said) + (1 - truth) * np.log((1 - truth) / (1 - said))
    for span, most in (slice(0, 1), 0.1), (slice(1, 10), 0.1 if rate > 0.1 else 0.035), (slice(10, 100), 0.1):
        means = [one[:, span][~flagged[:, span]].mean() for one in (said, truth)]
        print(span, f"said {means[0]:.4f}, true {means[1]:.4f}, excess log loss {excess[:, span].mean():.4f}")
        assert excess[:, span].mean() < most
    assert abs(means[0] - means[1]) < max(0.006, 0.2 * means[1])
