from datetime import datetime, timedelta

START = datetime(2026, 3, 28)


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
