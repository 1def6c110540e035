import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.errors import RedraftError
from redraft.rules import check_fields, fields, numeric_fields, parse, terms, to_sql
from redraft.rules.diff import describe, diff, lines
from redraft.rules.evaluate import Program
from redraft.rules.syntax import MAX_DEPTH, MAX_LENGTH
from tests.rules.reference import examples, rules

KEYWORDS = ["and", "Or", "not", "in", "is", "null", "TRUE", "where", "like", "date", "missing", "contains"]
names = st.text(max_size=4) | st.sampled_from([*KEYWORDS, "a.b", "not.a", "a.0", "1a", "\\u0041", "`", "ın"])
texts = st.text(max_size=4)


@examples(200)
@given(rules(names, names, names, st.floats(allow_nan=False, allow_infinity=False), texts, texts))
def test_a_printed_rule_parses_back(rule):
    assert parse(str(rule)) == rule
    assert str(rule).isprintable()


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ('amount > 500 and country not in ["DE", "FR"] or attempts >= 4 and not verified', None),
        ("(a or b) and not (c and d)", None),
        ('card.country starts with "D" and `unit price` * (1 - off) <= limit', None),
        ("((a)) AND (b and c) # note\n or 5.0 < x", "a and b and c or x > 5"),
        ("1 < x <= 1_000", "x > 1 and x <= 1000"),
        ("x is missing or items[0].id in [1, 2,]", "x is null or items.0.id in [1, 2]"),
        ("starts_with(x, 'a') and y not contains 'b'", 'x starts with "a" and not (y contains "b")'),
        ("date >= DATE '2024-01-01'", 'date >= "2024-01-01"'),
        ('WHERE country = "DE"', 'country == "DE"'),
        ('"DE" == country', 'country == "DE"'),
        ('"card"."the type" = \'visa\'', '`card.the type` == "visa"'),
        ('"amount" > 5 AND ship = "bill"', "amount > 5 and ship == bill"),
        ("x > 2024 - 1 - 1 and y > 3600/60/60", "x > 2024 - 1 - 1 and y > 3600 / 60 / 60"),
        ("android or origin and notes", None),
    ],
)
def test_spelling(text, printed):
    assert str(parse(text)) == (printed or text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "column 1: expected a condition"),
        ("a >", "column 4: expected a field or a value"),
        ("(a or b", 'column 8: expected ")"'),
        (
            "a\nand b && c",
            'line 2, column 7: expected an operator, "and" or "or", but found "&". Write "and"',
        ),
        ("a and or", 'column 7: "or" cannot stand here'),
        ("x == None", "cannot stand here"),
        ("day < CURRENT_DATE", "cannot stand here"),
        ("x == 'a", "quote left open"),
        ("x = NULL", 'Write "is null"'),
        ("x + 1", "not a condition"),
        ("x in 5", "a list"),
        ("a == b == c", "chain"),
        ("lowr(x) == 'a'", 'Did you mean "lower"'),
        ('x == "\\d"', "bad escape"),
        ("x > 1e999", "too long"),
        ("x LIKE 'a\\_b'", "ESCAPE"),
        ("a /* b", "never closed"),
        ("a = 'x' and b = \"y\"", "a name or text"),
        ('WHERE amount > "Credit Limit"', "a name or text"),
        ('"my field" > 1 and b == "y"', "name here, but text elsewhere"),
        ('"my field" == "y"', "name here, but text elsewhere"),
        ('"country" in ["DE"]', "name here, but text elsewhere"),
        ("day > 2024-01-31", "column 7: a date goes in quotes, as '2024-01-31'"),
        ("day between 1/2/2024 and x", "a date goes in quotes"),
        ("floor(x) > 1", "There are abs"),
        ("SELECT * FROM t WHERE a", "WHERE clause alone"),
        ("a ORDER BY b", "WHERE clause alone"),
        ("CASE WHEN a THEN 1 END = 1", "Write CASE with"),
        ("CAST(x AS INT) > 1", "Casts are not needed"),
        ("[unit price] > 5", "backticks"),
        ("'amount' > 5", "two constants"),
        ("not " * 5000 + "a", "nested more than"),
        ("a" + " + 1" * 5000 + " > 0", "nested more than"),
        ("a" * (MAX_LENGTH + 1), "limit is 200,000"),
    ],
    ids=lambda text: text[:30],
)
def test_errors(text, message):
    with pytest.raises(RedraftError) as caught:
        parse(text)
    assert message in str(caught.value)


def test_the_caret_is_under_the_fault():
    with pytest.raises(RedraftError) as caught:
        parse("a > 1 and\n\tb ? 2 \x1b[2J")
    assert str(caught.value).splitlines()[1:] == ["   b ? 2 \\u001b[2J", "     ^"]


@pytest.mark.parametrize("layer", ["not ({})", "(a or {}) and b", "({}) is true"])
def test_the_deepest_rule_works_throughout(layer):
    text = "x"
    for _ in range(MAX_DEPTH // (1 + layer.count(" or "))):
        text = layer.format(text)
    rule = parse(text)
    assert parse(str(rule)) == rule
    assert to_sql(rule)
    assert Program([rule, *terms(rule)[0]]).code.fields == len(fields(rule))


def test_any_text_gives_a_rule_or_an_error():
    pieces = [*KEYWORDS, *"()[],+-*/%<>=;\\'\"`#\n.é\ud800", "between", "escape", "is distinct from", "=="]
    pieces += [
        "x",
        "1",
        "'a'",
        '"b"',
        "[]",
        "abs(",
        "lower(",
        "coalesce(",
        "1e9",
        "date'1'",
        "a.b",
        '"\\ud800"',
    ]
    seeds = [
        "x not in ( 1 , 'a' ) and not y between - 1 and z * 2",
        "lower( x ) like \"b\" escape 'a' or ( a < 1 ) is not true",
        "1 in [ x , y ] or coalesce( x , 1 ) is distinct from y",
    ]
    chance, parsed = random.Random(0), 0
    for _ in range(examples(4000).max_examples):
        words = chance.choice(seeds).split()
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(words))
            words[at : at + chance.randint(0, 2)] = chance.choices(pieces, k=chance.randint(0, 1))
        try:
            rule = parse(" ".join(words))
        except RedraftError:
            continue
        parsed += 1
        assert parse(str(rule)) == rule
        Program([rule])
    assert parsed > 200


def test_a_backslash_never_touches_a_quote_in_sql():
    rule = parse(r"""x in ["\\' or 1 = 1 --", "{\\"] or x ends with "\\" """)
    assert "\\'" not in to_sql(rule)
    assert parse(to_sql(rule)).parts[0] == rule.parts[0]


def test_fields():
    rule = parse("b > 1 and a == 2 and c * 2 > d and e > '2024' and coalesce(f, 0) < 3 and g > h and b < 9")
    assert fields(rule) == list("bacdefgh")
    assert numeric_fields(rule) == list("bcdf")
    check_fields(rule, "abcdefgh")
    for text in "amuont > 1", "AMOUNT > 1", "orders.amount > 1":
        with pytest.raises(RedraftError, match='Did you mean "amount"'):
            check_fields(parse(text), ["country", "amount"])


def test_a_hyphenated_name_is_not_taken_for_three_missing_fields():
    with pytest.raises(RedraftError, match="goes in backticks: `hours-per-week`"):
        check_fields(parse("hours-per-week > 40"), ["age", "hours-per-week"])


def test_terms_keep_the_order_and_stop_growing():
    found = terms(parse("(a or b) and not (x > 1 or c) or d"))
    assert [list(map(str, term)) for term in found] == [
        ["a", "x <= 1", "not c"],
        ["b", "x <= 1", "not c"],
        ["d"],
    ]
    assert (terms(parse("true")), terms(parse("false"))) == ([()], [])
    assert len(terms(parse(" and ".join(f"(a{i} or b{i})" for i in range(200))))) == 64


def test_diff():
    old = parse("a and x > 1 and x < 9 or b and c or d or e and f and g")
    changes = diff(old, parse("c and b or a and x < 8 and x > 2 or e and g or h"))
    assert [term.status for term in changes] == ["changed", "kept", "removed", "changed", "added"]
    assert describe(changes) == [
        "changed x > 1 to x > 2 in a and x > 1 and x < 9",
        "changed x < 9 to x < 8 in a and x > 1 and x < 9",
        "removed the term d",
        "removed f from e and f and g",
        "added the term h",
    ]
    assert list(map(str, lines(changes))) == [
        "- a and x > 1 and x < 9",
        "+ a and x > 2 and x < 8",
        "    The threshold on x rises from 1 to 2, so the term fires less often.",
        "    The threshold on x falls from 9 to 8, so the term fires less often.",
        "  b and c",
        "- d",
        "    This term is dropped.",
        "- e and f and g",
        "+ e and g",
        "    The term no longer needs f.",
        "+ h",
        "    This term is new.",
    ]


def test_parsing_does_not_import_numba():
    code = "import sys, redraft.rules as r; r.parse('a'); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
