"""Writes the simulated example files again."""

import csv
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from redraftd.demo.payments import SHOPS, Payments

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


if __name__ == "__main__":
    write("payments.csv", one_shop())
    write("shops.csv", four_shops())
