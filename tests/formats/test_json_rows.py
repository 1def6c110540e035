"""The JSON kernel, against the standard library."""

import json
import random
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.features import jsons
from redraft.features.jsons import from_json
from redraft.features.records import MAX_DEPTH, MAX_FIELDS, MAX_NAME
from redraft.features.selection import Selection
from tests.features.test_rows import flat, nested, typed
from tests.support.waiting import FULL

NAMES = st.text('ab0é"', max_size=2)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=12)
STYLES = st.sampled_from(
    [{}, {"indent": "\t"}, {"separators": (",", ":")}, {"separators": (" ,\r\n", " : ")}]
)


@settings(deadline=None, derandomize=True, max_examples=3000 if FULL else 100)
@given(st.lists(st.dictionaries(NAMES, VALUES), max_size=5), STYLES, st.booleans())
def test_rows_hold_what_the_json_held(records, style, escaped):
    rows, faults = from_json([json.dumps(one, ensure_ascii=escaped, **style).encode() for one in records * 2])
    assert not faults
    assert typed(rows) == [repr(flat(record)) for record in records * 2]


def numerals(rng):
    double = rng.gauss(0, 1) * 10 ** rng.randint(-70, 70)
    yield from (
        repr(double),
        f"{double:.{rng.randint(0, 19)}E}",
        f"{rng.gauss(0, 1e3):.{rng.randint(0, 22)}f}",
    )
    yield str(rng.getrandbits(rng.randint(1, 70)) * rng.choice([1, -1]))
    # Halfway between two doubles, exactly or as nearly as 18 digits come.
    tie = (Fraction(double) + Fraction(np.nextafter(double, 0))) / 2
    power = 17 - int(np.floor(np.log10(abs(double))))
    yield f"{round(tie * Fraction(10) ** power)}e{-power}"
    yield f"{(2**52 + rng.getrandbits(52))}.5"
    yield f"{(2**53 + 1 + 2 * rng.getrandbits(40)) * 10}e-1"


def test_numbers_are_the_doubles_that_python_makes():
    rng = random.Random(1)
    texts = [text for _ in range(200_000 if FULL else 4000) for text in numerals(rng)]
    texts += [
        "-0",
        "-0.0",
        "-0e0",
        "0e999",
        "1e-999",
        "5e-324",
        "1e22",
        "1e23",
        "9223372036854775807",
        "1E+2",
        "1e-" + "9" * 30,
        "0." + "0" * 40 + "1",
    ]
    rows, faults = from_json([b'{"x":%b}' % text.encode() for text in texts])
    assert not faults
    for row, number in enumerate(map(json.loads, texts)):
        expected = str(number) if isinstance(number, int) and abs(number) >= 2**53 else float(number)
        assert repr(rows.record(row)["x"]) == repr(expected)


def test_the_kernel_reads_usual_records_itself(monkeypatch):
    monkeypatch.delattr(jsons, "unpack")
    rng = random.Random(2)
    records = [
        {"x": rng.gauss(0, 1), "é": {"l": [n, None, {"t": f"ü日😀\n\0\\{n}"}]}, f"n{n}": True}
        for n in range(3000)
    ]
    rows, _ = from_json([json.dumps(record, ensure_ascii=rng.random() < 0.5).encode() for record in records])
    assert typed(rows) == [repr(flat(record)) for record in records]


def test_keys_that_differ_in_one_byte_or_in_length_are_told_apart():
    names = ["k" * size for size in range(26)]
    pairs = [(name, name[:at] + "j" + name[at + 1 :]) for name in names for at in range(len(name) + 1)]
    records = [{name: 1} for one, other in pairs for name in (one, other, one)]
    assert typed(from_json([json.dumps(one).encode() for one in records])[0]) == [
        repr(flat(one)) for one in records
    ]


def test_a_key_with_escapes_is_not_confused_with_its_spelling():
    records = [{r"a\b": 1}, {"a\b": 2}, {'a":1,"b': 3}, {"a": 1, "b": 4}]
    for pair in permutations(records, 2):
        assert typed(from_json([json.dumps(one, separators=",:").encode() for one in pair])[0]) == [
            repr(flat(one)) for one in pair
        ]


@pytest.mark.parametrize(
    "text",
    [
        '{"a":1,"a":2}',
        '{"a":1,"a":null}',
        '{"a":{"b":1},"a":{"c":2}}',
        '{"a":1e999,"b":1}',
        '{"a":[],"ab":1}',
    ],
)
def test_a_repeated_key_or_an_infinity_is_read_as_python_reads_it(text):
    rows, faults = from_json([b'{"a":0,"a.b":0}', text.encode()])
    assert (rows.record(1), faults) == (flat(json.loads(text)), {})


@pytest.mark.parametrize(
    ("make", "limit", "words"),
    [
        (nested, MAX_DEPTH, "nested"),
        (lambda size: dict.fromkeys(range(size), 1), MAX_FIELDS, "fields"),
        (lambda size: {"a": [0] * size}, MAX_FIELDS, "fields"),
        (lambda size: {"n" * size: 1}, MAX_NAME, "name"),
        (lambda size: {"n" * (size - 3): [0] * 11}, MAX_NAME, "name"),
    ],
)
def test_each_limit_is_exact(make, limit, words):
    rows, faults = from_json([json.dumps(one).encode() for one in (make(limit), make(limit + 1), {"b": 2})])
    assert [rows.record(row) for row in range(3)] == [flat(make(limit)), {}, {"b": 2}]
    assert list(faults) == [1]
    assert words in faults[1]


def test_a_selection_takes_whole_fields_and_leaves_no_trace():
    rows, _ = from_json([b'{"card": {"pin": "secret", "land": "DE"}, "cards": 2, "tags": ["DE"], "n": 1}'])
    chosen = Selection(["card", "tags"], ["card.pin"]).of(rows)
    assert chosen.record(0) == {"card.land": "DE", "tags.0": "DE"}
    assert chosen.symbols() == ["card.land", "DE", "tags.0"]


def test_empty_objects_do_not_fill_the_symbols():
    rows, faults = from_json([json.dumps({"a": [{}] * 50_000, "b": 1}).encode()])
    assert (rows.record(0), faults) == ({"b": 1}, {})
    assert len(rows.hashes) <= 2 * MAX_FIELDS
