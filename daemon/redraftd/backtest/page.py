"""A backtest's result as one HTML page, which has no scripts and loads nothing."""

import numpy as np

from redraft.compiled import Array
from redraft.rules import sql_of
from redraftd import pages
from redraftd.backtest.probabilities import Histogram
from redraftd.backtest.screen import rule_title
from redraftd.backtest.summary import FROZEN, MODEL, REVISED, Summary, title
from redraftd.pages.charts import Axis, Chart, Point, Series
from redraftd.pages.figures import number, share

TENANTS = 50
BUDGETS = 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5
WIDE, NARROW = 970, 455  # the width of a card, and of half a one
POINTS = 200  # of a curve, which is more than the eye tells apart


def page(summary: Summary) -> str:
    template = pages.environment(__package__).get_template("report.html")
    histogram = summary.histogram if summary.binary and summary.total.scores else None
    return template.render(
        summary=summary,
        most=TENANTS,
        losses=_losses(summary) if summary.total.scores else None,
        precision=histogram and _precision(summary, histogram),
        calibration=histogram and _calibration(histogram),
        budgets=histogram and _budgets(summary, histogram),
        budget_table=histogram and _budget_table(histogram),
        rule_title=rule_title,
        sql_of=sql_of,
    )


def _styles(summary: Summary) -> dict[str, int]:
    """As in the console."""
    known = {FROZEN: 0, MODEL: 1, REVISED: 2}
    others = [name for name in summary.total.scores if name not in known]
    return known | {name: style for style, name in enumerate(others, len(known))}


def _losses(summary: Summary) -> Chart:
    what, styles = "Cost so far" if summary.has_costs else "Mistakes so far", _styles(summary)
    series = [
        Series(f"{title(name)}: {curve[-1]:,.0f}", list(zip(summary.marks, curve, strict=True)), styles[name])
        for name, curve in summary.curves.items()
    ]
    return Chart(f"{what}, against labelled records", Axis("Labelled records"), Axis(what), series, WIDE)


def _precision(summary: Summary, histogram: Histogram) -> Chart:
    flags, caught = histogram.thresholds()
    sure = flags >= min(10, flags[-1])  # the precision of a handful is noise
    series = [
        Series("Model, at every threshold", _thinned(caught[sure] / caught[-1], (caught / flags)[sure]), 1)
    ]
    styles = _styles(summary)
    for name, score in summary.total.scores.items():
        if score.precision is not None and score.recall is not None:
            series.append(Series(title(name), [(score.recall, score.precision)], styles[name], marked=True))
    return Chart("Precision against recall", Axis("Recall", True), Axis("Precision", True), series, NARROW)


def _calibration(histogram: Histogram) -> Chart:
    groups = histogram.calibration()
    titles = [f"{count:,} records: {share(said)} said, {share(seen)} seen" for said, seen, count in groups]
    series = [
        Series("Perfect", [(0, 0), (1, 1)], 0),
        Series("Model", [(said, seen) for said, seen, _ in groups], 1, True, titles),
    ]
    return Chart("Calibration", Axis("Probability given", True), Axis("Were positive", True), series, NARROW)


def _budgets(summary: Summary, histogram: Histogram) -> Chart:
    """Up to the budget that catches nearly all, and far enough to show the rules."""
    flags, caught = histogram.thresholds()
    marks, styles = [], _styles(summary)
    for name, score in summary.total.scores.items():
        if name in (FROZEN, REVISED) and score.recall is not None:
            flagged = (score.recall * caught[-1] + score.false_positives) / flags[-1]
            marks.append(Series(title(name), [(flagged, score.recall)], styles[name], marked=True))
    enough = flags[np.searchsorted(caught, 0.9 * caught[-1])] / flags[-1]
    widest = min(1, 1.5 * max([enough, *(one.points[0][0] for one in marks)]))
    points = [
        (at, histogram.budget(at).caught / caught[-1]) for at in np.linspace(0, widest, POINTS).tolist()
    ]
    axes = Axis("Records flagged", True), Axis("Positives caught", True)
    return Chart("What each budget would catch", *axes, [Series("Model", points, 1), *marks], NARROW)


def _budget_table(histogram: Histogram) -> list[list[str]]:
    table, positives = [["Budget", "Flags", "Caught", "Recall", "Precision"]], histogram.positives.sum()
    for part, flags, caught in map(histogram.budget, BUDGETS):
        if flags >= 1:
            counts = number(round(flags)), number(round(caught))
            table.append([f"{100 * part:g}%", *counts, share(caught / positives), share(caught / flags)])
    return table


def _thinned(xs: Array, ys: Array) -> list[Point]:
    """Points at even distances along the curve."""
    along = np.append(0, np.hypot(np.diff(xs), np.diff(ys)).cumsum())
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], POINTS)))
    return list(zip(xs[kept].tolist(), ys[kept].tolist(), strict=True))
