from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.features.records import from_records
from redraft.rules import parse, to_sql
from redraft.rules import tree as t
from redraft.rules.evaluate import Program
from redraft.rules.review import review
from redraft.rules.witness import Witness, only_in
from tests.rules import reference
from tests.rules.reference import examples

# Every stretch between the constants below has a value here, so these records tell any two rules apart.
VALUES = {
    "x": [0, 1, 1.5, 2, 2.5, 3, 4],
    "s": ["", "a", "aa", "ab", "abc", "ac", "b", "c"],
    "f": [True, False],
}
RECORDS = [dict(zip(VALUES, row, strict=True)) for row in product(*([None, *v] for v in VALUES.values()))]
SIMPLE = "x > 1; x >= 2; x < 3; x <= 1; x == 2; x != 3; x in [1, 3]; x not in [2, null]; x between 1 and 2; "
SIMPLE += "x is null; s == 'a'; s not in ['a', 'b']; s < 'ab'; s starts with 'ab'; s is not null; f; true"
SIMPLE += "; s like 'a%'"
LOOSE = "x + 1 > 3; x / (x - 1) > 1; s contains 'b'; length(s) > x; length(s) <= x; coalesce(x, 2) == 2; "
LOOSE += "nullif(x, 1) is null; lower(s) == 'a'; length(s) == x; x > length(s); s like '%b%'; s like 'a_%'"


def made_of(conditions):
    return reference.nested(st.sampled_from([parse(text) for text in conditions.split(";")]))


def fires(*rules):
    return Program(rules).holds(from_records(RECORDS)).T


@examples(60)
@given(made_of(f"{SIMPLE}; {LOOSE}"))
def test_a_simplified_rule_fires_on_the_same_records(rule):
    before, after = fires(rule, review(rule).simplified)
    assert (before == after).all()


@examples(60)
@given(made_of(SIMPLE))
def test_no_top_part_of_a_simplified_rule_can_go(rule):
    short = review(rule).simplified
    parts = getattr(short, "parts", ())
    join = t.all_of if isinstance(short, t.And) else t.any_of
    whole, *others = fires(short, *(join(parts[:i] + parts[i + 1 :]) for i in range(len(parts))))
    assert all((other != whole).any() for other in others)


@examples(60)
@given(made_of(SIMPLE), made_of(SIMPLE))
def test_a_witness_is_found_exactly_when_there_is_one(rule, other):
    first, second = fires(rule, other)
    record, limit = only_in(rule, other)
    assert (record is not None, limit) == ((first & ~second).any(), None)
    if record is not None:
        assert reference.value(rule, record)
        assert not reference.value(other, record)


@pytest.mark.parametrize(
    ("rule", "findings", "simplified"),
    [
        ("x > 5 and x > 9", [("redundant", "x > 5")], "x > 9"),
        ("a or x > 9 and x < 5", [("contradictory", "x > 9 and x < 5")], "a"),
        ("c == 'a' and c in ['b', 'c']", [("contradictory", 'c == "a" and c in ["b", "c"]')], "false"),
        ("a and b or a", [("redundant", "a and b")], "a"),
        ("a and b or not a and c or b and c", [], None),  # the last term fires alone where a is missing
        ("x > 5 or x <= 5", [("always", "x > 5 or x <= 5")], None),
        ("x > 5 or x <= 5 or x == 'n/a'", [], None),
        ("a / b > 2 or a / b > 3", [("redundant", "a / b > 3")], "a / b > 2"),
        ("a < b and a > b or c", [("contradictory", "a < b and a > b")], "c"),
        ("a >= b or a > b", [("redundant", "a > b")], "a >= b"),
        ("s like 'a%' or s like 'ab%'", [("redundant", 's like "ab%"')], "s like 'a%'"),
        ("a < b and b <= a or c", [("contradictory", "a < b and b <= a")], "c"),
    ],
)
def test_findings(rule, findings, simplified):
    found = review(parse(rule))
    assert [(finding.kind, str(finding.part)) for finding in found.findings] == findings
    assert found.simplified == parse(simplified or rule)


@pytest.mark.parametrize(
    ("rule", "other"),
    [
        ("amount / limit > 0.8 and c == 'DE'", "amount / limit > 0.9"),
        ("email contains 'shop' and email ends with '.ru'", "email like 'a%'"),
        ("a > b + 100", "a > 2 * b"),
        ("x == 5 or x == 'more'", "x == 5"),
        ("x < 0.1", "x < -1e300"),
    ],
)
def test_a_witness_beyond_thresholds(rule, other):
    record = only_in(parse(rule), parse(other)).record
    assert reference.value(parse(rule), record)
    assert reference.value(parse(other), record) is False


def test_a_rule_is_proved_equal_to_its_sql():
    rule = parse("a starts with '5%_' and b contains 'x' or c ends with 'y'")
    assert only_in(rule, sql := parse(to_sql(rule))) == only_in(sql, rule) == Witness()


def test_what_is_not_proved_is_not_claimed():
    assert only_in(parse("not (a or x > 1)"), parse("x <= 1 and a == false")) == Witness()
    record, limit = only_in(parse("x + 1 > 2"), parse("x > 1"))
    assert record is None
    assert "arithmetic" in limit
    assert "limit of 0 s" in review(parse("a and a"), seconds=0).limit
