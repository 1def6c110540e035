"""The report's charts, against the predictions of the same run."""

import re

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from redraftd.backtest import page

RULE = "amount > 500 and not verified or attempts >= 4"


@pytest.fixture
def report(backtest, monkeypatch, tmp_path):
    """Returns the --json object, the summary that the page was made from, and the page."""
    summaries, render = [], page.page
    monkeypatch.setattr(page, "page", lambda summary: summaries.append(summary) or render(summary))

    def run(*arguments):
        result = backtest(*arguments, "--rule", RULE, "--report", tmp_path / "report.html")
        return result, summaries[-1], (tmp_path / "report.html").read_text("utf-8")

    return run


@pytest.mark.parametrize("late", [(), ("--delay", "1h", "--wait", "2h")])
def test_budgets_and_calibration_match_the_sorted_predictions(report, table, payments, late):
    rows = [row | {"time": 1_700_000_000 + 60 * number} for number, row in enumerate(payments)]
    result, summary, _ = report(table(rows), "--time", "time", *late)
    scored = result["labelled"]
    chances = np.array([said["probability"] for said in result["predictions"]])[:scored]
    labels = np.array([row["label"] == "true" for row in rows])[:scored]
    assert (summary.histogram.positives.sum(), summary.histogram.negatives.sum()) == (
        sum(labels),
        sum(~labels),
    )
    for share in 0.02, 0.1, 0.2, 0.5:
        best = labels[np.argsort(-chances)[: round(share * scored)]].sum()
        assert summary.histogram.budget(share).caught == pytest.approx(best, abs=2)
    seen, said = calibration_curve(labels, chances, n_bins=10)
    found = summary.histogram.calibration()
    for mine, theirs in (found[0], (said[0], seen[0])), (found[-1], (said[-1], seen[-1])):
        assert mine[:2] == pytest.approx(theirs, abs=0.005)


def test_it_says_how_much_of_the_revised_rule_the_budget_held_back(report, table, payments):
    result, summary, _ = report(table(payments), "--budget", "5%")
    held_back = sum(bool(said["terms"]) and not said["revised"] for said in result["predictions"])
    assert any(f"held back {held_back:,} flags of the revised rule" in note for note in summary.notes)


def test_with_costs_it_plots_cost(report, table, payments):
    result, summary, text = report(table(payments), "--false-negative-cost", "amount")
    for name, score in result["scores"].items():
        assert summary.curves[name][-1] == pytest.approx(score["cost"])
    assert "Cost so far" in text and "Mistakes so far" not in text


def test_the_tenants_that_changed_most_come_first(report, table, payments):
    def flagged(row):
        return (float(row["amount"]) > 500 and row["verified"] == "false") or int(row["attempts"]) >= 4

    busy = [row | {"shop": "busy", "label": str(flagged(row)).lower()} for row in payments]
    _, _, text = report(
        table(busy + [row | {"shop": "changed"} for row in payments[:1500]]), "--tenant-column", "shop"
    )
    assert re.findall(r"The rule of (\w+)", text) == ["changed", "busy"]
