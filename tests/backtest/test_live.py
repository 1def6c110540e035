import json
import os
import re
import subprocess

import pytest

from redraft.errors import RedraftError
from redraftd.cli.send import send as send_command
from redraftd.demo.feed import feed
from tests.support.worker import COMMAND


def test_the_daemon_gives_a_sent_file_the_backtests_predictions(deploy, send, backtest, examples):
    deployment = deploy(model={"rule": "amount > 500 and not verified or attempts >= 4"})
    columns = "--tenant-column", "shop", "--label", "outcome", "--positive", "fraud", "--time", "time"
    arguments = examples / "shops.csv", "--config", deployment.path, *columns, "--exclude", "reported"
    expected = backtest(*arguments)["predictions"]
    assert "Sent 6,000 records" in send(*arguments)
    deployment.start()
    published = deployment.read("predictions", 6000)
    assert {one["id"]: one for one in published} == {one["id"]: one for one in expected}


def test_what_send_writes(deploy, send, tmp_path):
    deployment = deploy()
    features = {"x": 0.1 + 0.2, "big": 1e300, "yes": True, 'a "b"': 'é\n\\"', "word": "null", "n": {"m": -1}}
    path = tmp_path / "a.jsonl"
    path.write_text(json.dumps(features | {"ref": "007", "label": "no"}) + '\n{"label": null}\n')
    send(path, "--config", deployment.path, "--tenant", "é", "--id", "ref")
    flat = {key: value for key, value in features.items() if key != "n"} | {"n.m": -1}
    expected = [
        {"tenant": "é", "id": "007", "label": False, "features": flat},
        {"tenant": "é", "features": {}},
    ]
    assert deployment.read("instances") == expected
    assert {record.key for record in deployment.records("instances")} == {"é".encode()}


def test_a_fault_anywhere_stops_send_before_it_starts(deploy, send, table):
    deployment = deploy()
    for last in {"shop": "", "x": 1}, {"shop": "a", "x": "x" * 300_000}:
        with pytest.raises(RedraftError, match=r"line 3.*Nothing was sent"):
            send(table([{"shop": "a", "x": 1}, last]), "--config", deployment.path, "--tenant-column", "shop")
    assert deployment.read("instances") == []


def test_send_refuses_labels_that_would_all_be_dead_letters(deploy, send, table):
    with pytest.raises(RedraftError, match="--positive"):
        send(table([{"x": 1, "label": "fraud"}]), "--config", deploy().path, "--tenant", "a")


def test_a_file_of_late_labels_reaches_its_records(deploy, send, table):
    deployment = deploy()
    common = "--config", deployment.path, "--id", "ref"
    send(table([{"ref": f"00{n}", "x": n} for n in range(4)]), *common, "--tenant", "a")
    nightly = [
        {"tenant": "a", "ref": "000", "outcome": "fraud", "at": "2026-03-01", "note": "x"},
        {"tenant": "a", "ref": "001", "outcome": "fine", "at": "", "note": ""},
        {"tenant": "a", "ref": "002", "outcome": "", "at": "", "note": ""},
    ]
    columns = "--label", "outcome", "--positive", "fraud", "--time", "at"
    said = send(table(nightly), *common, "--late-labels", *columns)
    assert "Sent 2 labels to" in said and "1 row" in said
    send(table([{"id": "003"}]), "--config", deployment.path, "--late-labels", "--every-label", "true")
    assert sorted(deployment.read("labels", 3), key=lambda one: one["id"]) == [
        {"tenant": "a", "id": "000", "label": True, "time": "2026-03-01T00:00:00.000Z"},
        {"tenant": "a", "id": "001", "label": False},
        {"id": "003", "label": True},
    ]
    deployment.start()
    outcomes = {one["id"]: one["label"] for one in deployment.read("outcomes", 3)}
    assert outcomes == {"000": True, "001": False, "003": True}


def test_a_blocked_records_negative_label_is_sent_only_with_a_time(deploy, send, table):
    deployment = deploy()
    rows = [
        {"id": id, "label": "no", "acted": "yes", "at": at} for id, at in (("a", "2026-03-01"), ("b", ""))
    ]
    said = send(table(rows), "--config", deployment.path, "--late-labels", "--time", "at")
    assert "Sent 1 label and 1 blocked record with no label" in said
    assert sorted(deployment.read("labels", 2), key=lambda one: one["id"]) == [
        {"id": "a", "label": False, "acted": True, "time": "2026-03-01T00:00:00.000Z"},
        {"id": "b", "acted": True},
    ]


def test_send_remarks_on_ids_that_a_spreadsheet_has_reformatted(deploy, table, capsys):
    options = {"config": deploy().path, "late_labels": True}
    for id, is_suspect in ("1001.0", True), ("1.23457E+15", True), ("1,001", True), ("12e45", False):
        send_command(table([{"id": id, "label": "yes"}]), **options)
        assert (id in capsys.readouterr().err) == is_suspect


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([{"ref": "a", "label": 1}], "--id"),
        ([{"id": "a", "x": 1}], "--every-label"),
        ([{"id": "a", "label": 1}, {"id": "", "label": 1}], "line 3.*no id.*Nothing was sent"),
        ([{"id": "a", "label": "fraud"}], "--positive"),
        (
            [{"id": "a", "label": word} for word in ("yes", "no", "maybe")],
            'line 4.*"maybe".*Nothing was sent',
        ),
    ],
)
def test_send_refuses_late_labels_that_would_be_dead_letters(send, table, rows, words):
    with pytest.raises(RedraftError, match=words):
        send(table(rows), "--late-labels")


def test_the_feed_labels_every_payment_once(deploy):
    deployment = deploy()
    assert feed(deployment.config, rate=1000, late=0.5, delay=0.2, records=200, seconds=60) == 200
    instances, labels = deployment.read("instances"), deployment.read("labels")
    assert 50 < len(labels) < 150
    assert sorted(one["id"] for one in labels) == sorted(one["id"] for one in instances if "label" not in one)


def test_the_demo_ends_by_itself_and_leaves_nothing(tmp_path):
    # The demo must ignore a setting that is meant for the user's own daemon.
    environment = os.environ | {"TMPDIR": str(tmp_path), "REDRAFT_NAME": "other"}
    command = [*COMMAND, "demo", "--records", "2500", "--seconds", "1"]
    output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    totals = re.search(r"12,500 of 12,500 payments. Mistakes: frozen rule (\d+), Redraft (\d+)", output)
    assert int(totals[2]) < int(totals[1]) / 2
    assert set(re.findall(r"^(\w+): (?:changed|added|removed)", output, re.MULTILINE)) == {
        "airline",
        "arcade",
        "bookshop",
        "market",
    }
    assert not list(tmp_path.iterdir())
    assert not subprocess.run(["pgrep", "-f", str(tmp_path)], capture_output=True).stdout
