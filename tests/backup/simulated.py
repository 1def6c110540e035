"""Simulated payments that leave something in every store: windows, late and early labels, and revisions."""

import random

from tests.support.cluster import late, record

TENANTS = [f"shop-{number}" for number in range(24)]
MODEL = {
    "rule": {
        "large": "amount > 800",
        "busy": "count(by card within 1h) > 6",
        "known": "positives(by card within 1d) > 3",
    }
}


def payments(seed, count, start, tenants=TENANTS):
    """Records with no labels, a second apart from the time `start`, and a label for each."""
    draw, records, labels = random.Random(seed), [], []
    for number in range(count):
        tenant, id = draw.choice(tenants), f"{seed}-{number}"
        values = {
            "amount": round(draw.uniform(1, 1000), 2),
            "country": draw.choice(["DE", "FR", "NG"]),
            "card": f"c{draw.randrange(12)}",
        }
        records.append(record(id, None, tenant, values, time=start + 1000 * number))
        labels.append(late(id, values["amount"] > 800 or values["country"] == "NG", tenant))
    return records, labels
