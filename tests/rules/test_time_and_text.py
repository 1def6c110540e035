"""Parts of times, their differences, regular expressions and counts of characters."""

import random
import re
import string
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa
import pytest

from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.rules import parse, to_sql
from redraft.rules.clock import offsets_of
from redraft.rules.evaluate import Program
from redraft.rules.fit import RuleFit
from redraft.rules.witness import only_in
from tests.rules.test_evaluate import truths

chance = random.Random(0)
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"]
WORDS = ["win", "WIN", "window", "£100", "08452", "Élan", "ПРИЗ", "免费", "a.b", "\\", '"', "\n", "it's", "!"]


def a_record():
    start = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=chance.randrange(300 * 86_400))
    record = {"a": start + timedelta(seconds=chance.randrange(-900, 900, 30)), "b": start}
    record["s"] = " ".join(chance.choices(WORDS, k=chance.randrange(4)))
    return {name: value if chance.random() < 0.95 else None for name, value in record.items()}


RECORDS = [a_record() for _ in range(400)]
RULES = [
    "hour(a) < 6",
    'hour(a, "Europe/Berlin") between 9 and 17',
    'weekday(a, "America/New_York") in [5, 6]',
    "2 * weekday(a) > 5",
    "a - b < 10m",
    "a - b >= -90s",
    "abs(a - b) not between 1m and 5m",
    'a - "2026-06-01" > 30d',
    "seconds(a - b) / 60 > 2",
    r's matches "(?i)\\bwin\\b"',
    r'not (s matches "\\d{5}|^£")',
    r's matches "\\\\|\"|it' + "'s\"",
    "digits(s) > 3",
    "capitals(s) >= 4",
    "punctuation(s) == 1",
]


@pytest.mark.parametrize("text", RULES)
def test_a_rule_prints_as_written_and_means_the_same_in_duckdb(text):
    rule = parse(text)
    assert str(rule) == text
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        database.register("t", pa.Table.from_pylist(RECORDS))
        expected = [one for (one,) in database.sql(f"select {to_sql(rule)} from t").fetchall()]
    assert truths(rule, RECORDS) == expected
    assert set(expected) == {True, False, None}


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("a < b + 10m", "a - b < 10m"),
        ("a - 1.5h <= b", "b - a >= -90m"),
        ("0 < a - b <= 1w", "a - b > 0s and a - b <= 7d"),
        ("seconds(a - b) > 3600", "a - b > 1h"),
        ("since(by card) < 2m", "since(by card) < 120"),
        (r's matches "\bwin\d"', r"s MATCHES '\bwin\d'"),
        ("REGEXP_LIKE(s, 'a\nb')", r's matches "a\x0ab"'),
        ("matches matches 'x' and hour > 1", '`matches` matches "x" and `hour` > 1'),
    ],
)
def test_other_spellings(text, same):
    assert parse(text) == parse(same) == parse(str(parse(text)))


@pytest.mark.parametrize("zone", ZONES)
def test_clocks_change_when_zoneinfo_says(zone):
    changes = [since // 10**6 for since, _ in offsets_of(zone)[1:] if since > 10**15]
    seconds = [change + step for change in changes[::7] for step in (-1, 0)]
    seconds += [chance.randrange(10**9, 7 * 10**9) for _ in range(200)]
    local = [datetime.fromtimestamp(second, ZoneInfo(zone)) for second in seconds]
    records = [
        {"t": chance.choice([second, second * 1000, time.isoformat()]), "h": time.hour, "d": time.weekday()}
        for second, time in zip(seconds, local, strict=True)
    ]
    assert all(truths(parse(f'hour(t, "{zone}") == h and weekday(t, "{zone}") == d'), records))


def test_a_difference_is_of_times_whatever_their_unit():
    records = [
        {"a": 1_772_357_700_000, "b": "2026-03-01T10:30:00+01:00"},
        {"a": "09:35", "b": "09:30"},
        {"a": "09:35", "b": "2026-03-01"},
        {"a": 305, "b": 5},
        {"a": "soon", "b": "2026-03-01"},
    ]
    assert truths(parse("a - b == 5m"), records) == [True, True, None, None, None]


def test_patterns_and_counts_agree_with_python():
    records = [{"s": one["s"]} for one in RECORDS if one["s"] is not None]
    for pattern in r"\bwin\b", "^$", "П.ИЗ", "[免£]", r"a\.b.*!$":
        found = [bool(re.search(pattern, one["s"].rstrip("\n"), re.ASCII)) for one in records]
        trimmed = [{"s": one["s"].rstrip("\n")} for one in records]
        assert truths(parse(f"s matches '{pattern}' and s not in ['-']"), trimmed) == found
    for record in records:
        record["c"] = sum(map(str.isupper, record["s"]))
        record["p"] = sum(map(string.punctuation.__contains__, record["s"]))
    assert all(truths(parse("capitals(s) == c and punctuation(s) == p"), records))


def test_a_whole_number_matches_as_its_digits():
    records = [{"s": value} for value in (120, "0120", 120.5, -12, 12**17, None, ["12"])]
    assert truths(parse("s matches '^12'"), records) == [True, False, None, False, False, None, None]


def test_a_pattern_that_would_backtrack_for_ever_ends():
    assert truths(parse("s matches '^(a+)+$'"), [{"s": "a" * 100_000 + "b"}]) == [False]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("hour(a, 'Europe/Berln') < 6", 9, 'such as "Europe/Berlin"'),
        ("hour(a, '../etc') < 6", 9, "no time zone"),
        ("hour(a, zone) < 6", 9, "text in quotes"),
        ("amount > 10m", 1, "a duration compares with a difference of times"),
        ("a - 5 < 10m", 5, "a field that holds a time"),
        ("seconds(a) > 5", 1, "a difference of times"),
        ("s matches 'ab[z-a]'", 15, "invalid character class range"),
        ("s matches 'a(?=b)'", 13, "no look-ahead"),
        (r"s matches '\pL{1000}'", 11, "too large"),
        (f"s matches '{'a' * 1001}'", 11, "1,000 characters"),
        ("lower(s) matches 'a'", 1, r"\(\?i\)"),
    ],
)
def test_a_fault_is_pointed_at(text, column, message):
    with pytest.raises(RedraftError, match=f"column {column}: .*{message}"):
        parse(text)


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("hour(a, 'Asia/Tokyo') < 6", "hour(a, 'Asia/Tokyo') < 5"),
        ("weekday(a) >= 5", "weekday(a) == 6"),
        ("a - b < 10m", "a - b < 5m"),
        ("digits(s) > 4", "digits(s) > 6"),
        (r"s matches 'win|\d{5}'", "s matches 'win'"),
    ],
)
def test_a_diff_finds_a_record_between_two_rules(wide, narrow):
    record = only_in(parse(wide), parse(narrow)).record
    assert Program([parse(wide), parse(narrow)]).holds(from_records([record])).tolist() == [[True, False]]


def test_there_is_no_eighth_day():
    assert only_in(parse("weekday(a) == 7"), parse("false")) == (None, None)


@pytest.mark.parametrize(
    ("text", "message"), [("a - b < 600", "with a duration"), ("hour(s) < 6", "holds text")]
)
def test_a_misfit_is_explained(text, message):
    fit = RuleFit([parse(text)], thorough=True)
    fit.watch(from_records([{"a": "2026-03-01", "b": "2026-03-02", "s": "noon"}]))
    assert message in next(fit.misfits()).message


@pytest.mark.parametrize("threshold", [2**53, 1e17, 2**64])
def test_text_is_not_above_a_long_threshold(threshold):
    assert truths(parse(f"x > {threshold}"), [{"x": "abc"}, {"x": 1e20}]) == [None, True]
