"""Simulated payments. Every tenant starts from one rule, which fits each of them differently."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from redraft.features.records import from_records
from redraft.history.entities import plan_for
from redraft.history.store import Store
from redraft.history.stream import push
from redraft.pool import NO_CLASS
from redraft.rules import parse
from redraft.rules.evaluate import Program

RULES = {"large and unverified": "amount > 500 and not verified", "many attempts": "attempts >= 4"}
RULE = " or ".join(RULES.values())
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
# This one needs `model.entities: [card]`, so a deployment that is only fed does not get it.
CARD_SHOP = Shop(
    "fraud shows only in a card's history", f"{RULE} or amount / mean(amount by card within 30d) > 3"
)
DEMO_SHOPS = SHOPS | {"market": CARD_SHOP}
CARDS = 200


class Payments:
    """One tenant's endless stream of instances."""

    def __init__(self, tenant: str, truth: str, run: str = "", seed: int = 0) -> None:
        self.tenant, self.run = tenant, run
        self.random = np.random.default_rng([seed, *tenant.encode()])
        self.truth = Program([parse(truth)])
        self.windows, self.history = plan_for([parse(truth)]), Store()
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
        if self.windows:  # each card has its usual amount
            cards = random.integers(0, CARDS, count)
            columns["amount"] = (random.lognormal(2.5 + 3 * cards / CARDS, 0.8)).round(2)
            columns["card"] = np.char.add("card-", cards.astype(str))
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        records = [dict(zip(columns, row, strict=True)) for row in values]
        rows = from_records(records)
        if self.windows:
            now, unknown = np.ones(count, np.int64), np.full(count, NO_CLASS)
            rows = push(self.history, self.windows, 0, rows, now, unknown, self.made + 1)
        labels = self.truth.holds(rows)[:, 0] ^ (random.random(count) < NOISE)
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
