"""`backtest --share`, on simulated tenants that are each too small to find their pattern."""

import random

import pytest


@pytest.mark.parametrize("late", [(), ("--time", "time", "--delay", "50m")], ids=["at once", "late"])
def test_small_tenants_find_together_what_none_finds_alone(backtest, table, late):
    draw, rows = random.Random(0), []
    for number in range(1500):
        amount, age = draw.randrange(1000), draw.randrange(100)
        when = {"time": 1_767_225_600 + 60 * number} if late else {}
        label = int(amount > 900 or age < 20)
        rows.append(when | {"shop": f"s{draw.randrange(150)}", "amount": amount, "age": age, "label": label})
    options = table(rows), "--rule", "amount > 900", "--tenant-column", "shop", *late
    apart, shared = backtest(*options), backtest(*options, "--share")

    assert any("--share" in note for note in apart["notes"]) and "--share" not in str(shared["notes"])
    assert shared["mistakes"] < 0.3 * apart["mistakes"]
    assert shared["rule"].startswith("amount > 900 or age <= ")
    versions = [said["shared_version"] for said in shared["predictions"]]
    assert versions == sorted(versions) and versions[0] == 0 < versions[-1] <= shared["shared"]["version"]


def test_the_shared_rule_gains_a_condition_on_an_entitys_history(backtest, shown, table):
    draw, rows = random.Random(0), []
    for number in range(2000):
        card, is_fraud = draw.randrange(100), number > 300 and draw.random() < 0.08
        amount = round(10 * 1.07**card * draw.uniform(0.8, 1.2) * (6 if is_fraud else 1), 2)
        where = {"time": 1_767_225_600 + 60 * number, "shop": f"s{card % 50}", "card": f"c{card}"}
        rows.append(where | {"amount": amount, "label": is_fraud})
    options = "--rule", "amount > 20000", "--tenant-column", "shop", "--time", "time", "--entity", "card"
    shared = backtest(table(rows), *options, "--share")
    assert "amount / mean(amount by card within 30d) > " in shared["rule"]
    wrong = [said["revised"] != row["label"] for said, row in zip(shared["predictions"], rows, strict=True)]
    assert sum(wrong[-500:]) < 10
    assert "as it ended" not in shown(table(rows), *options, "--share")  # for each tenant that follows it
