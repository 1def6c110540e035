"""Writes the simulated example files again."""

import csv
import random
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path

from redraftd.demo.payments import RULE, SHOPS, Payments

START = datetime(2026, 1, 1, tzinfo=UTC)


def write(name: str, rows: list[dict[str, object]]) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {key: str(value).lower() if type(value) is bool else value for key, value in row.items()}
            )


def one_shop() -> list[dict[str, object]]:
    """The rule has two flaws here: its limit is too low, and it misses a kind of fraud."""
    truth = 'amount > 800 and not verified or attempts >= 4 or channel == "phone" and account_days < 90'
    return [one["features"] | {"label": one["label"]} for one in Payments("shop", truth).take(5000)]


def four_shops() -> list[dict[str, object]]:
    """Half a year, in which fraud is reported up to two weeks late and good payments never are."""
    rng, rows = random.Random(0), []
    streams = [Payments(tenant, shop.truth).take(1500) for tenant, shop in SHOPS.items()]
    for number, one in enumerate(one for turn in zip(*streams, strict=True) for one in turn):
        time = START + timedelta(minutes=43 * number)
        reported = f"{time + timedelta(days=rng.uniform(0, 14)):%Y-%m-%d %H:%M}" if one["label"] else ""
        outcome = {"outcome": "fraud" if one["label"] else "good", "reported": reported}
        rows.append({"shop": one["tenant"], "time": f"{time:%Y-%m-%d %H:%M}"} | one["features"] | outcome)
    return rows


def card_payments() -> list[dict[str, object]]:
    """Four months of raw payments. At the arcade, stolen cards are used several times within minutes."""
    rng, payments = random.Random(0), []
    truths = {"airline": SHOPS["airline"].truth, "arcade": RULE, "grocer": RULE}
    for shop, truth in truths.items():
        for number, one in enumerate(Payments(shop, truth).take(2500)):
            time = START + timedelta(days=rng.uniform(0, 120))
            card, fields = f"c{rng.randrange(400)}", one["features"]
            payments.append((time, shop, card, fields, one["label"]))
            if shop == "arcade" and number % 40 == 0:
                for _ in range(rng.randint(3, 6)):
                    time += timedelta(minutes=rng.uniform(1, 8))
                    amount = round(rng.lognormvariate(5.7, 0.9), 2)
                    payments.append((time, shop, card, fields | {"amount": amount}, True))
    rows = []
    for number, (time, shop, card, fields, fraud) in enumerate(sorted(payments, key=itemgetter(0)), 1):
        reported = time + timedelta(days=rng.uniform(1, 14))
        rows.append(
            {"payment": f"p{number}", "shop": shop, "time": f"{time:%Y-%m-%d %H:%M}", "card": card}
            | {name: fields[name] for name in ("amount", "verified", "attempts")}
            | {"chargeback": True if fraud else "", "reported": f"{reported:%Y-%m-%d %H:%M}" if fraud else ""}
        )
    return rows


if __name__ == "__main__":
    write("payments.csv", one_shop())
    write("shops.csv", four_shops())
    write("cards.csv", card_payments())
