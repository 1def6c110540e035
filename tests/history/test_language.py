"""Windows as text, as SQL and in Python."""

import random

import duckdb
import pandas as pd
import pytest

from redraft import Reviser
from redraft.errors import RedraftError
from redraft.history.store import Store
from redraft.rules import fields, numeric_fields, parse, to_sql
from redraft.rules.spelling import DERIVED
from tests.history import reference
from tests.history.reference import WINDOWS
from tests.history.test_store import plan_of, pushed


@pytest.mark.parametrize("window", [*WINDOWS, "sum(a * b by `x y`, by within 1.5h where within or not c)"])
def test_a_window_prints_as_it_was_written(window):
    assert str(parse(f"{window} > 1")) == f"{window} > 1"


def test_the_new_words_are_still_names_and_a_windows_fields_are_the_rules():
    assert fields(parse("count > by and coalesce(since, within) < max")) == [
        "count",
        "by",
        "since",
        "within",
        "max",
    ]
    rule = parse("SUM(amount BY card WITHIN 1d WHERE age < 3) > 5")
    assert (fields(rule), numeric_fields(rule)) == (["amount", "card", "age"], ["amount", "age"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("count(by card) > 1", "needs a length"),
        ("count(by card within 0s) > 1", "needs a length"),
        ("count(by card within 5) > 1", "a duration, such as"),
        ("count(*) > 1", "A window reads like"),
        ("max(a, b) > 1", "A window reads like"),
        ("sum(by card within 1h) > 1", "takes a value"),
        ("count(a by card within 1h) > 1", "takes no value"),
        ("distinct(a + 1 by card within 1h) > 1", "not of a formula"),
        ("sum(since(by a) by card within 1h) > 1", "another window"),
        (f"`{DERIVED}since(by a)` > 1", "cannot start with"),
    ],
)
def test_a_faulty_window_is_refused(text, complaint):
    with pytest.raises(RedraftError, match=complaint):
        parse(text)


@pytest.mark.parametrize("seed", range(2))
def test_duckdb_gives_the_same_values(seed):
    draw, windows = random.Random(seed), [window for window in WINDOWS if "positive" not in window]
    times = sorted(set(reference.times(draw, 500)))
    records = [reference.payment(draw) for _ in times]
    rows = pushed(Store(), plan_of(*windows), records, times)
    table = pd.DataFrame(records).astype({"shop": float}).assign(at=pd.to_datetime(times, unit="ms"))
    database = duckdb.connect()
    database.register("payments", table)
    for window in windows:
        value = to_sql(parse(f"{window} > 0"), "at").removesuffix(" > 0")
        found = database.sql(f'SELECT {value} AS x FROM payments ORDER BY "at"').df().x.astype(float)
        assert found.tolist() == pytest.approx(rows.numbers(DERIVED + window).tolist(), nan_ok=True), window
    rule = to_sql(parse("amount > 2 * mean(amount by card within 3h)"), "at")
    flagged = database.sql(f"SELECT amount FROM payments QUALIFY {rule}").fetchall()
    assert (
        len(flagged)
        == (rows.numbers("amount") > 2 * rows.numbers(f"{DERIVED}mean(amount by card within 3h)")).sum()
    )


def test_sql_refuses_labels():
    with pytest.raises(RedraftError, match="when each label arrived"):
        to_sql(parse("positives(by card within 1d) > 0"))


def test_a_reviser_keeps_history_and_saves_it():
    reviser = Reviser("count(by card within 1h) >= 2", time="at")
    payment = {"card": "c", "at": "2026-03-01T09:00:00Z"}
    reviser.learn_one(payment)
    assert not reviser.predict_one(payment)
    assert reviser.replay([payment, payment], [False, None]).tolist() == [False, True]
    assert reviser.copy().predict_many([payment, {"card": "c", "at": 1_772_359_201}]).tolist() == [
        True,
        False,
    ]
    assert not reviser.empty().predict_one(payment)
    with pytest.raises(RedraftError, match='time, from 1970 on, in the field "at"'):
        reviser.predict_one({"card": "c"})


@pytest.mark.parametrize("day", [20260301, 20260301.0, "20260301"])
def test_a_reviser_takes_eight_digits_for_a_date(day):
    reviser = Reviser("count(by card within 1h) >= 1", time="at")
    reviser.learn_one({"card": "c", "at": day})
    later = [{"card": "c", "at": f"2026-03-01T0{hour}:30:00Z"} for hour in (0, 1)]
    assert reviser.predict_many(later).tolist() == [True, False]
