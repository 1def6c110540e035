import json
import re
import sqlite3
from unittest.mock import ANY

import pyarrow.csv
import pyarrow.parquet
import pytest

from redraft.errors import RedraftError
from redraftd.files import text

RULE = "amount > 500 and not verified or attempts >= 4"
NAMES_OTHER_FIELDS = {"ignored_fields": ANY, "notes": ANY}


def fires(row):
    return (float(row["amount"]) > 500 and row["verified"] == "false") or int(row["attempts"]) >= 4


def test_scores_agree_with_the_predictions_and_the_file(backtest, table, payments):
    result = backtest(table(payments), "--rule", RULE, "--false-negative-cost", "amount")
    truth = [row["label"] == "true" for row in payments]
    assert [one["baseline"] for one in result["predictions"]] == list(map(fires, payments))
    for name, key in ("frozen", "baseline"), ("revised", "revised"), ("model", "prediction"):
        said = [one[key] for one in result["predictions"]]
        pairs = list(zip(said, truth, strict=True))
        hits, alarms, misses = (pairs.count(pair) for pair in [(True, True), (True, False), (False, True)])
        lost = sum(
            float(row["amount"]) for row, pair in zip(payments, pairs, strict=True) if pair == (False, True)
        )
        expected = {"mistakes": alarms + misses, "false_positives": alarms, "false_negatives": misses}
        expected |= {
            "precision": hits / (hits + alarms),
            "recall": hits / (hits + misses),
            "cost": alarms + lost,
        }
        assert result["scores"][name] == pytest.approx(expected)
    assert (result["records"], result["labelled"], result["rejected"]) == (2000, 2000, 0)
    assert result["mistakes"] == result["predictions"][-1]["mistakes"]
    assert result["baseline_mistakes"] == result["scores"]["frozen"]["mistakes"]


def test_the_example_comes_back_corrected(backtest, shown, examples):
    arguments = examples / "payments.csv", "--config", examples / "redraft.yaml"
    result = backtest(*arguments)
    assert result["mistakes"] < result["baseline_mistakes"] / 2
    assert not result["warnings"]
    rows = pyarrow.csv.read_csv(arguments[0]).to_pylist()
    database = sqlite3.connect(":memory:")
    database.execute(f"create table payments ({', '.join(rows[0])})")
    database.executemany(
        "insert into payments values (?, ?, ?, ?, ?, ?, ?)", [[*row.values()] for row in rows]
    )
    assert database.execute(f"select avg(({result['sql']}) != label) from payments").fetchone()[0] < 0.02
    screen = shown(*arguments)
    assert result["rule"] in screen
    assert re.search(r"- amount > 500.*\n *\+ amount >", screen)


def test_neither_format_nor_block_size_changes_the_result(backtest, table, payments, tmp_path, monkeypatch):
    path = table(payments)
    expected = backtest(path, "--rule", RULE)
    arrow = pyarrow.csv.read_csv(path)
    pyarrow.parquet.write_table(arrow, tmp_path / "a.parquet", row_group_size=700)
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, arrow.to_pylist())))
    german = path.read_text().replace(",", ";").replace(".", ",")
    german = german.replace("true\n", "yes\n\n").replace("false\n", "no\n")
    (tmp_path / "a.csv").write_text("Zahlungen;;;;;;\n" + german, "utf-8-sig", newline="\r\n")
    monkeypatch.setattr(text, "BLOCK", 9000)
    for name in "a.parquet", "a.jsonl", "a.csv":
        assert backtest(tmp_path / name, "--rule", RULE) == expected


def test_tenants_get_their_own_models_and_overrides(backtest, table, payments, tmp_path):
    config = tmp_path / "redraft.yaml"
    config.write_text(f"model: {{rule: {RULE}}}\ntenants: {{'07': {{model: {{rule: items > 7}}}}}}")
    rows = [
        row | {"shop": ["07", "8"][number % 2], "ref": number} for number, row in enumerate(payments[:600])
    ]
    both = backtest(table(rows), "--config", config, "--tenant-column", "shop", "--id", "ref")
    assert [one["id"] for one in both["predictions"]] == [str(number) for number in range(600)]
    assert both["rule"] is None
    assert both["tenants"]["07"]["original_rule"] == "items > 7"
    alone = backtest(table(payments[1:600:2]), "--rule", RULE, "--tenant", "8")
    assert both["tenants"]["8"] == alone["tenants"]["8"]
    overridden = backtest(table(payments[:9]), "--config", config, "--tenant", "07", "--rule", "verified")
    assert overridden["original_rule"] == "verified"


def test_clauses_and_who_decides(backtest, table, payments):
    clauses = "--always", "items == 8", "--never", "items == 1"
    result = backtest(table(payments), "--rule", RULE, "--decide", "frozen", *clauses, "--challenger", "rule")
    expected = [row["items"] == "8" or (row["items"] != "1" and fires(row)) for row in payments]
    assert [one["prediction"] for one in result["predictions"]] == expected
    assert result["scores"]["challenger:rule"] == result["scores"]["model"] != result["scores"]["published"]


def test_with_no_labels_it_predicts_as_the_rule_does(backtest, shown, table, payments):
    path = table([{key: row[key] for key in row if key != "label"} for row in payments])
    result = backtest(path, "--rule", RULE)
    assert [one["prediction"] for one in result["predictions"]] == list(map(fires, payments))
    with pytest.raises(RedraftError, match=r'no column "label".*--label'):
        shown(path, "--rule", RULE)


@pytest.mark.parametrize("values", [("12.5", "0"), ("closed", "open"), ("2026-01-01", "")])
def test_a_field_that_gives_the_label_away(backtest, table, payments, values):
    rows = [row | {"case": values[row["label"] == "false"], "ref": f"r{n}"} for n, row in enumerate(payments)]
    assert backtest(table(rows), "--rule", RULE)["suspect_fields"] == {"case": 1}
    excluded = backtest(table(rows), "--rule", RULE, "--exclude", "case,ref")
    assert excluded == backtest(table(payments), "--rule", RULE) | NAMES_OTHER_FIELDS


def test_rejected_rows_are_counted_by_reason(backtest, table, payments):
    rows = [row | {"shop": "a"} for row in payments[:200]]
    rows[3]["amount"], rows[9]["amount"], rows[20]["label"], rows[30]["shop"] = "lots", "some", "maybe", ""
    path = table(rows)
    path.write_text(path.read_text() + "1,2\n")
    result = backtest(path, "--rule", RULE, "--tenant-column", "shop")
    assert (result["records"], result["rejected"]) == (196, 5)
    found = {one["first"]: (one["count"], one["reason"]) for one in result["rejections"]}
    expected = {
        "line 5": (2, "lots"),
        "line 22": (1, "maybe"),
        "line 32": (1, "tenant"),
        "line 202": (1, "2 cells"),
    }
    assert found.keys() == expected.keys()
    assert all(found[line][0] == count and word in found[line][1] for line, (count, word) in expected.items())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rule", "amuont > 5"], 'Did you mean "amount"'),
        (["--rule", RULE, "--never", "itmes > 5"], 'Did you mean "items"'),
        (["--rule", "label"], "no rule or cost can read it"),
        (["--rule", "channel > 5"], "Every row was rejected; line 2"),
        (["--exclude", "chanel"], 'Did you mean "channel"'),
        (["--false-negative-cost", "amonut"], 'Did you mean "amount"'),
        (["--label", "channel"], "--positive"),
        (["--label", "channel", "--positive", "phon"], 'Did you mean "phone"'),
        (["--option", "aprove=auto"], 'Did you mean "approve"'),
        (["--option", "approve"], "KEY=VALUE"),
        (["--delay", "3d"], "--time"),
        (["--time", "channel"], "line 2.*--time-format"),
        (["--report", "no/such/folder.html"], "Cannot write"),
    ],
)
def test_mistakes_get_a_message_and_leave_no_output(backtest, table, payments, tmp_path, arguments, message):
    with pytest.raises(RedraftError, match=message):
        backtest(table(payments[:50]), *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_the_input_is_never_overwritten(shown, table, payments):
    with pytest.raises(RedraftError, match="is an input"):
        shown(path := table(payments[:5]), "--predictions", path)


def test_a_json_field_may_first_appear_far_down(backtest, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "HEAD", 100)
    path = tmp_path / "a.jsonl"
    path.write_text('{"a": 1, "label": false}\n' * 50 + '{"card": {"new": true}, "label": true}')
    assert backtest(path, "--rule", "card.new")["baseline_mistakes"] == 0


def test_the_report_stands_alone_and_users_text_stays_text(backtest, shown, table, payments, tmp_path):
    name = "<script>[bold]\x1b[2J"
    rows = [row | {"shop": [name, "b"][number % 2]} for number, row in enumerate(payments)]
    arguments = table(rows), "--rule", f'{RULE} or channel == "<img src=x>[/]"', "--tenant-column", "shop"
    result = backtest(*arguments, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not re.search(r"<script|<img|<link|https?:", page)
    assert page.count("<polyline") == 3 + 3
    assert f"Frozen rule: {result['baseline_mistakes']}<" in page
    assert f"Model: {result['mistakes']}<" in page
    screen = shown(*arguments)
    assert "<script>[bold]" in screen
    assert "\x1b" not in screen


def test_the_input_section_names_columns_and_labels(backtest, send, table, payments, tmp_path):
    config = tmp_path / "redraft.yaml"
    config.write_text(
        "input: {instances: {features: ., label: outcome, fixed_tenant: a, ignore: [case]},"
        " labels: {fraud: true, fine: false}, unlabelled: [open]}"
    )
    rows = [row | {"label": ""} if number % 9 == 0 else row for number, row in enumerate(payments[:300])]
    expected = backtest(table(rows), "--rule", RULE, "--tenant", "a")
    for row in rows:
        row["outcome"] = row["case"] = {"true": "fraud", "false": "fine", "": "open"}[row.pop("label")]
    assert backtest(table(rows), "--rule", RULE, "--config", config) == expected | NAMES_OTHER_FIELDS
    with pytest.raises(RedraftError, match="another layout"):
        send(table(rows), "--config", config)


def test_other_kinds_show_only_what_applies(shown, table, payments, tmp_path):
    arguments = table(payments[:100]), "--report", tmp_path / "report.html"
    screen = shown(*arguments, "--model", "naive-bayes", "--label", "channel")
    assert "Mistakes" in screen
    assert "Precision" not in screen
    assert "no verdicts to score" in shown(*arguments, "--model", "normal")


def test_it_says_why_manual_approval_leaves_the_rule_unchanged(backtest, table, payments):
    result = backtest(table(payments), "--rule", "amount > 100", "--option", "approve=manual")
    assert result["revisions"] == 0 and "--option approve=auto" in result["warnings"][0]
