import json
import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.reviser.test_derived import TAGS, notes
from tests.support.cluster import Cluster

START = datetime(2026, 3, 28)
FIELDS = ["note", "paid", "tags"]


def test_a_rule_reads_the_time_that_its_windows_run_on(backtest, table):
    """One record an hour, through the night on which Berlin's clocks go forward."""
    rows = []
    for hour in range(48):
        local = (hour + 1 + (hour >= 25)) % 24
        rows.append(
            {"at": (START + timedelta(hours=hour)).isoformat(), "card": "a", "note": f"try {hour % 3}"}
            | {"label": local < 6 and hour % 3 == 2}
        )
    rule = """hour(at, "Europe/Berlin") < 6 and note matches "\\d$"
        and count(by card within 90m where note matches "^try [1]" and weekday(at) >= 5) > 0"""
    report = backtest(table(rows), "--time", "at", "--rule", rule)
    assert report["baseline_mistakes"] == 0


def test_each_ignored_field_is_named_with_the_reason(backtest, shown, table):
    draw = random.Random(0)
    rows = [
        {
            "at": 1 + row,
            "amount": draw.random(),
            "ref": f"{draw.getrandbits(60):x}",
            "till_id": draw.randrange(5),
            "row": row,
            "currency": "EUR",
            "fee": 2,
            "opened": f"0{draw.randint(1, 9)}/0{draw.randint(1, 9)}/{draw.randint(1950, 2020)}",
            "secret": draw.random(),
            "blank": "",
            "paid": (START + timedelta(hours=row)).isoformat(),
            "note": " ".join(f"{draw.getrandbits(40):x}" for _ in range(8)),
            **{f"x{number}": draw.random() for number in range(250)},
            "label": draw.random() < 0.3,
        }
        for row in range(60)
    ]
    arguments = table(rows), "--time", "at", "--exclude", "secret"
    reasons = backtest(*arguments)["ignored_fields"]
    expected = {"at": "record's time", "ref": "id-like", "till_id": "named like an id", "row": "only rises"}
    expected |= {"currency": "constant", "fee": "constant", "opened": "unclear", "secret": "excluded"}
    expected |= {"blank": "empty", "x249": "too many fields"}
    assert {name: part for name, part in expected.items() if part in reasons.get(name, "")} == expected
    assert not reasons.keys() & {"amount", "x0", "label"}
    assert "Ignored (constant): currency, fee." in shown(*arguments)


def test_times_and_text_that_are_learned_from_are_not_called_ignored(backtest, table):
    rows = [
        {
            "paid": (START + timedelta(hours=row)).isoformat(),
            "note": f"order {row} came late",
            "label": row % 2,
        }
        for row in range(60)
    ]
    assert backtest(table(rows))["ignored_fields"] == {}


@pytest.mark.parametrize(
    ("key", "is_learned", "is_named"),
    [("exclude", True, True), ("exclude_from_rules", True, False), ("exclude", False, False)],
)
def test_excluding_a_field_covers_what_is_derived_from_it(backtest, tmp_path, key, is_learned, is_named):
    draw, lines = random.Random(0), []
    for row, note in enumerate(notes(1500, ["refund"])):
        paid, tags = START + timedelta(hours=row), draw.sample(TAGS, 1)
        label = "refund" in note or paid.hour < 2 or "vpn" in tags
        lines.append(json.dumps({"note": note, "paid": paid.isoformat(), "tags": tags, "label": label}))
    (data := tmp_path / "notes.jsonl").write_text("\n".join(lines))
    (config := tmp_path / "redraft.yaml").write_text(f"model: {{{key}: {[] if is_named else FIELDS}}}")
    report = backtest(data, "--config", config, "--rule", "false")
    assert [field in report["rule"] for field in FIELDS] == [is_named] * 3
    assert (report["mistakes"] < report["baseline_mistakes"] / 2) == is_learned


def nights(spell, count=1500):
    """Simulated payments, of which the larger ones at night are fraud."""
    draw, rows = random.Random(0), []
    for row in range(count):
        time, amount = START + timedelta(minutes=17 * row), draw.randrange(1000)
        label = amount > 900 or (time.hour < 5 and amount > 200)
        rows.append(
            {"time": spell(time), "shop": f"s{draw.randrange(100)}", "amount": amount, "label": label}
        )
    return rows


def seconds(time):
    return int(time.replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize("spell", [datetime.isoformat, seconds])
def test_the_hour_of_the_records_own_time_is_learned_alike_in_the_daemon(backtest, table, spell):
    rows = nights(spell)
    report = backtest(table(rows), "--time", "time", "--rule", "amount > 900", "--option", "explain=true")
    reasons = {name for one in report["predictions"] for name in one["overruled"]}
    assert "hour(time)" in reasons and "time" not in reasons
    assert "hour(time) < 5" in report["rule"] and not report["ignored_fields"]
    layout = {"features": ".", "fixed_tenant": "a"}
    cluster = Cluster(model={"rule": "amount > 900"}, input={"instances": layout})
    cluster.send("instances", *rows)
    assert [one["probability"] for one in cluster.out["predictions"]] == [
        one["probability"] for one in report["predictions"]
    ]


@pytest.mark.parametrize(("kind", "start"), [("rule", 0), ("naive-bayes", 1_767_225_600)])
def test_the_records_own_time_is_not_learned_as_a_trend(backtest, table, kind, start):
    rows = [{"amount": row * 7 % 10, "label": row > 100} for row in range(200)]
    options = "--rule", "amount > 8", "--model", kind
    without = backtest(table(rows), *options)["predictions"]
    timed = table([{"time": start + 1 + place} | row for place, row in enumerate(rows)])
    found = backtest(timed, "--time", "time", *options)["predictions"]
    assert [one["probability"] for one in found] == [one["probability"] for one in without]


def test_a_repeat_with_another_time_is_still_a_repeat():
    cluster = Cluster(model={"rule": "amount > 900"}, input={"instances": {"features": "."}})
    record = {"tenant": "a", "id": 1, "amount": 5}
    cluster.send("instances", record | {"time": 1_767_225_600}, record | {"time": 1_767_225_601})
    assert len(cluster.out["predictions"]) == 1


def test_small_tenants_find_an_hour_and_a_word_together(backtest, table):
    rows = nights(seconds, 2500)
    for row, note in zip(rows, notes(len(rows), ["refund"], seed=1), strict=True):
        row |= {"note": note, "label": row["label"] or "refund" in note}
    options = table(rows), "--time", "time", "--tenant-column", "shop", "--rule", "amount > 900"
    shared = backtest(*options, "--share")
    assert "hour(time) <" in shared["rule"]
    assert 'lower(note) contains "refund"' in shared["rule"]
    assert shared["mistakes"] < 0.4 * shared["baseline_mistakes"]
    kept_out = backtest(*options, "--share", "--exclude-from-rules", "note,time")
    assert not re.search("note|time", kept_out["rule"])
