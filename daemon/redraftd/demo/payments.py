"""Simulated payments. Every tenant starts from one rule, which fits each of them differently."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from redraft.features.records import from_records
from redraft.rules import parse
from redraft.rules.evaluate import Program

RULE = "amount > 500 and not verified or attempts >= 4"
NOISE = 0.005  # the share of labels that are wrong


@dataclass(frozen=True)
class Shop:
    flaw: str
    truth: str  # what makes a payment fraud here; the daemon never sees this


SHOPS = {
    "airline": Shop("the limit is too low", "amount > 900 and not verified or attempts >= 4"),
    "arcade": Shop(
        "one term is too broad", "amount > 500 and not verified or attempts >= 4 and not verified"
    ),
    "bookshop": Shop("a kind of fraud is missed", f'{RULE} or channel == "phone" and account_days < 90'),
    "grocer": Shop("the rule is right", RULE),
}


class Payments:
    """One tenant's endless stream of instances."""

    def __init__(self, tenant: str, truth: str, run: str = "", seed: int = 0) -> None:
        self.tenant, self.run = tenant, run
        self.random = np.random.default_rng([seed, *tenant.encode()])
        self.truth = Program([parse(truth)])
        self.made = 0

    def take(self, count: int) -> list[dict[str, Any]]:
        random = self.random
        columns = {
            "amount": random.lognormal(5.7, 0.9, count).round(2),
            "verified": random.random(count) < 0.65,
            "attempts": random.geometric(0.58, count),
            "channel": random.choice(["web", "app", "phone"], count, p=[0.45, 0.35, 0.2]),
            "account_days": random.exponential(300, count).astype(int),
            "items": random.integers(1, 9, count),
        }
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        records = [dict(zip(columns, row, strict=True)) for row in values]
        labels = self.truth.holds(from_records(records))[:, 0] ^ (random.random(count) < NOISE)
        first, self.made = self.made, self.made + count
        return [
            {
                "tenant": self.tenant,
                "id": f"{self.tenant}-{self.run}{number}",
                "features": record,
                "label": label,
            }
            for number, (record, label) in enumerate(zip(records, labels.tolist(), strict=True), first + 1)
        ]
