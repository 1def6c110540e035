import random
import sqlite3

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.features.records import from_records
from redraft.rules import from_terms, negate, parse, terms, to_sql
from redraft.rules import tree as t
from redraft.rules.evaluate import TRUE, Program, evaluate
from tests.rules import reference
from tests.rules.reference import examples, rules

NUMBERS = [-3.0, 0.0, 1.0, 2.0, 2.5, 12.0]
TEXTS = ["", "a", "b", "ab", "Ab", "aab", "a%", "a_b", "o'b", "\\", "a!", '"']
ODD = ["12", "012", "2.5", "-3", "1e1", "1e", "+", "true", "FALSE", "é", "É", "Жa€", "€", "1"]
COLUMNS = {"x": NUMBERS, "y": NUMBERS, "s": TEXTS, 'odd "name': TEXTS, "f": [True, False]}
pick = st.sampled_from


def sample(columns, count):
    chance = random.Random(0)
    return [{name: chance.choice([None, *values]) for name, values in columns.items()} for _ in range(count)]


TYPED = sample(COLUMNS, 80)
MIXED = sample(dict.fromkeys("xy", (*NUMBERS, *TEXTS, *ODD, True, False)), 150)
typed_rules = rules(pick("xy"), pick(["s", 'odd "name']), pick("f"), pick(NUMBERS), pick(TEXTS), pick(TEXTS))
mixed_rules = rules(
    *[pick("xy")] * 3, pick([*NUMBERS, True]), pick([*TEXTS, *ODD, *NUMBERS]), pick([*TEXTS, *ODD])
)


def truths(rule, records):
    return [(False, None, True)[truth] for truth in Program([rule]).truth(from_records(records))[:, 0]]


@pytest.fixture(scope="module")
def sqlite():
    database = sqlite3.connect(":memory:")
    database.execute("pragma case_sensitive_like = on")
    database.create_function("mod", 2, lambda a, b: reference.arithmetic(a, "%", b))  # not in every build
    database.execute('create table t (x real, y real, s text, "odd ""name" text, f boolean)')
    database.executemany("insert into t values (?, ?, ?, ?, ?)", [tuple(row.values()) for row in TYPED])
    yield lambda sql: [truth for (truth,) in database.execute(f"select {sql}\n from t")]
    database.close()


@examples(120)
@given(rule=typed_rules)
def test_sqlite_agrees_with_the_exported_rule(sqlite, rule):
    sql = to_sql(rule)
    assert truths(rule, TYPED) == sqlite(sql) == truths(parse(sql), TYPED)


@pytest.mark.parametrize(
    "sql",
    [
        "x NOT IN (1, NULL)",
        "x IN (1, NULL) OR s <> 'o''b'",
        "NOT x BETWEEN 1 AND 2 AND f",
        "x not between -3 and y + 1 Or NoT f",
        "1 = 1 AND 2 < x -- note",
        "s LIKE 'a#%' /* note */ ESCAPE '#' OR s NOT LIKE '_b'",
        "x > 1 IS NOT TRUE",
        "f IS FALSE OR f IS NULL",
        "f IS NOT FALSE",
        '"x" > "y"',
        '"f"',
        "\"s\" = 'a' AND `x` >= 0",
        '"s" = "odd ""name"',
        "2 IN (x, y) OR 1 BETWEEN x AND y",
        "x NOT IN (y, 2)",
        "x - y - 1 > x / y * 2",
        "x - -y > +1",
        "IFNULL(x, 0) / NULLIF(y, 0) >= .5",
        "UPPER(s) IN ('AB', 'A') AND LENGTH(s) = 2",
    ],
)
def test_pasted_sql_means_the_same(sqlite, sql):
    assert truths(parse(f"WHERE {sql}\n;"), TYPED) == sqlite(sql)


def test_is_distinct_from(sqlite):
    assert truths(parse("x IS DISTINCT FROM y"), TYPED) == sqlite("x IS NOT y")
    assert truths(parse("x IS NOT DISTINCT FROM 1"), TYPED) == sqlite("x IS 1")


@examples(120)
@given(mixed_rules)
def test_mixed_types_and_normal_forms_agree_with_the_reference(rule):
    expected = [reference.value(rule, record) for record in MIXED]
    forms = [rule, t.Not(negate(rule)), from_terms(terms(rule)), from_terms(terms(rule, limit=2))]
    found = Program(forms).truth(from_records(MIXED))
    assert found.T.tolist() == [[(False, None, True).index(truth) for truth in expected]] * len(forms)


@pytest.mark.parametrize(
    ("rule", "value", "expected"),
    [
        ("x", 1, True),
        ("x", 2, False),
        ("not x", None, None),
        ("x == 1", True, True),
        ('x == "true"', True, True),
        ('x == "01234"', 1234, True),
        ('x == "01234"', "1234", False),
        ('x in ["123", "a"]', 123, True),
        ("x in [0]", -0.0, True),
        ("x > 0.3", "0.3", False),
        ("x == 2", "more", False),
        ("x > 2", "more", None),
        ('x starts with "-12"', -12345, True),
        ('x < "2024-02-01"', "2024-01-31T23:59:00Z", True),
        ('x ilike "école%"', "ÉCOLES", True),
        ('x like "_"', "€", True),
        ("1 / x > 0", 0, None),
        ("x * x is null", 1e200, True),
        ("x.a[1] == 5", {"a": [4, 5]}, True),
    ],
)
def test_types(rule, value, expected):
    assert truths(parse(rule), [{"x": value}]) == [expected]


def test_long_lists_and_many_conditions():
    rows = from_records([{"id": f"u{i}", f"f{i}": i} for i in range(0, 6000, 7)])
    listed = t.In(t.Field("id"), tuple(f"u{i}" for i in range(0, 6000, 2)))
    found = Program([listed, *(t.compare(f"f{i}", ">=", 0.0) for i in range(0, 6000, 7))]).holds(rows)
    assert found[:, 0].tolist() == [i % 2 == 0 for i in range(0, 6000, 7)]
    assert (found[:, 1:] == np.eye(rows.size)).all()


def test_nothing_to_do():
    assert Program([]).holds(from_records([{"x": 1}])).shape == (1, 0)
    assert Program([parse("x")]).holds(from_records([])).shape == (0, 1)


@numba.njit
def count(code, rows):
    registers, total = code.registers.copy(), 0
    for row in range(len(rows.start) - 1):
        evaluate(code, registers, rows, row)
        total += registers[code.outputs[0]].truth == TRUE
    return total


def test_another_kernel_can_evaluate():
    assert count(Program([parse("x > 1")]).code, from_records([{"x": 2}, {}, {"x": 1}, {"x": 3}])) == 2
