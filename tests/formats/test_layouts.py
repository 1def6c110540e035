"""Paths, keys, labels and times in plain JSON."""

import numpy as np
import pytest

from redraft.errors import RedraftError
from redraftd.engine.formats import Decoder
from tests.formats.reading import SENT, Reader, read, refused

GOOD = {"tenant": "acme", "features": {"a": 1}}
NOON = 1_767_268_800_000  # 2026-01-01T12:00Z


def test_redrafts_own_layout():
    message = {
        "tenant": 7,
        "id": 17,
        "time": NOON,
        "label": True,
        "acted": True,
        "features": {"id": {"b": "c"}},
    }
    assert Reader().one(message, b"other") == read("7", 17, NOON, True, True, {"id.b": "c"})
    assert Reader().one({"id": "x", "label": 0}, b"x", "labels") == read(None, "x", label=0)


@pytest.mark.parametrize(
    ("value", "key", "cause", "words"),
    [
        (None, b"acme", "format", "no value"),
        (b"hello", b"acme", "format", "JSON is malformed"),
        ([1], b"acme", "format", "Expected `object`"),
        (b'{"features": {"a": "\xff"}}', b"acme", "format", "UTF-8"),
        (b'{"id": "\xff", "features": {}}', b"acme", "format", "UTF-8"),
        (b"\0\0\0\0\1abc", b"acme", "schema", "input.registry.url"),
        ({"amount": 1}, b"acme", "format", 'features: "."'),
        ({"features": [1]}, b"acme", "format", "must be an object"),
        ({"features": None}, b"acme", "format", "must be an object"),
        ({"features": {}}, None, "tenant", "`tenant` or `$key`"),
        ({"features": {}, "tenant": ""}, b"", "tenant", "no tenant"),
        ({"features": {}}, b"\xff", "format", "key is not text"),
        ({"features": {}}, {"shop": 1}, "format", "$key.shop"),
        ({"features": {}}, b"k" * 257, "limit", "tenant is longer"),
        ({"features": {}}, b"k" * 300_000, "limit", "limits.record_bytes"),
        (GOOD | {"id": "i" * 257}, None, "limit", "id is longer"),
        (GOOD | {"id": 1.5}, None, "format", "$.id"),
        (GOOD | {"label": {"is": True}}, None, "format", "$.label"),
        (GOOD | {"time": "noon"}, None, "time", "'noon'"),
        (GOOD | {"time": -5}, None, "time", "1970"),
        (GOOD | {"time": 1e300}, None, "time", "9999"),
        (GOOD | {"acted": "queued"}, None, "format", "acted_when"),
        (GOOD | {"note": "n" * 300_000}, None, "limit", "limits.record_bytes"),
        (b'{"features":{"a":' + b"[" * 99_999, b"acme", "limit", "too deep"),
        ({"features": {"a": [0] * 5000}}, b"acme", "limit", "4096 fields"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_is_refused_alone(value, key, cause, words):
    before, bad, after = Reader().all([GOOD, value, GOOD], [None, key, b"\xff is not needed"])
    assert before == after == read(features={"a": 1})
    assert refused(bad, cause, words)


def test_a_flat_record_leaks_none_of_its_parts_but_a_date():
    layout = {"tenant": "shop", "id": "ref", "time": "at", "label": "review.fraud", "acted": "held"}
    reader = Reader(instances=layout | {"features": ".", "ignore": ["pan"]}, late_labels={"label": "outcome"})
    message = {
        "shop": "acme",
        "ref": "r",
        "at": NOON,
        "held": 1,
        "pan": "4111",
        "outcome": "bad",
        "attempts": 2,
    }
    message |= {"review": {"fraud": False, "queue": "a"}}
    features = {"attempts": 2, "review.queue": "a"}
    assert reader.one(message) == read("acme", "r", NOON, False, True, features | {"at": NOON})
    assert reader.one(message | {"at": 7})["features"] == features
    assert reader.one(message | {"review": None})["label"] is None


def test_parts_inside_nested_features_are_left_out():
    reader = Reader(
        instances={"fixed_tenant": "acme", "features": "e.data", "label": "e.data.y", "id": r"e.a\.b"}
    )
    message = {"tenant": "other", "e": {"a.b": 5, "data": {"y": "yes", "x": 1}}}
    assert reader.one(message) == read(id=5, label="yes", features={"x": 1})


def test_features_can_be_listed():
    reader = Reader(instances={"features": ["amount", "card"], "id": ["ref", "card.ref"]})
    message = {"tenant": "acme", "amount": 1, "note": "n", "card": {"ref": "r", "land": "DE"}}
    assert reader.one(message) == read(id="r", features={"amount": 1, "card.land": "DE"})


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("$key", b"acme"),
        ("$key", "acme"),
        ("$key", {"schema": {"type": "string"}, "payload": "acme"}),
        ("$key.shop", {"shop": "acme", "n": 1}),
        ("$key.shop", {"schema": {}, "payload": {"shop": "acme"}}),
        ("$key.shop", b"Struct{n=1,shop=acme}"),
    ],
)
def test_the_tenant_or_the_id_can_come_from_the_key(path, key):
    message = {"x": 1, "shop" if "shop" in path else "tenant": "acme"}
    assert Reader(instances={"features": ".", "tenant": path}).one(message, key) == read(features={"x": 1})
    assert Reader(late_labels={"id": path}).one({"label": 1}, key, "labels") == read(None, "acme", label=1)


def test_the_key_of_a_flat_record_is_not_assumed_to_be_its_tenant():
    assert refused(Reader(instances={"features": "."}).one({"x": 1}, b"payment-17"), "tenant", "fixed_tenant")


def test_ids_beyond_64_bits_become_text():
    ids = [-5, 2**63 - 1, 2**63, "", 0]
    results = Reader().all([GOOD | {"id": id} for id in ids])
    assert [result["id"] for result in results] == [-5, 2**63 - 1, str(2**63), None, 0]


def test_labels_are_mapped():
    reader = Reader(labels={"fraud": True, "ok": False, "2": True}, unlabelled=["pending", -1])
    stated = ["fraud", "ok", 2, "2", "pending", -1, "", None, "other", False]
    results = reader.all([GOOD | {"label": label} for label in stated])
    assert [result["label"] for result in results] == [True, False, True, True, *[None] * 4, "other", False]


def test_a_label_message_needs_an_id_and_something_to_say():
    reader = Reader(
        late_labels={"label": "is", "acted": "step", "acted_when": ["block"]}, unlabelled=["open"]
    )
    messages = [{"is": True}, {"id": 1, "was": True}, {"id": 1, "is": "open"}, {"id": 1, "is": None}]
    nameless, mute, *pending, marked = reader.all([*messages, {"id": 1, "step": "block"}], source="labels")
    assert refused(nameless, "format", "no id")
    assert refused(mute, "label", "no label at `is`")
    assert (pending, marked) == ([None, None], read(None, 1, acted=True))


def test_times_in_every_spelling():
    times = [NOON, NOON // 1000, NOON * 1000, NOON * 10**6, NOON / 1000, str(NOON), "2026-01-01T12:00:00Z"]
    times += ["2026-01-01 13:00+01:00", "2026-01-01T12:00:00.000000123", "20260101T120000Z"]
    for some in times, *([time] for time in times):
        assert {result["time"] for result in Reader().all([GOOD | {"time": time} for time in some])} == {NOON}
    others = Reader().all(
        [GOOD | {"time": time} for time in (None, 0, "", 5000, "2026-01-01", NOON / 1000 + 0.25)]
    )
    assert [result["time"] for result in others] == [
        SENT,
        SENT,
        SENT,
        5_000_000,
        NOON - 12 * 3_600_000,
        NOON + 250,
    ]
    assert Reader(instances={"time_unit": "ms"}).one(GOOD | {"time": 5000})["time"] == 5000


def test_a_number_that_spells_a_date_is_that_date_unless_it_has_a_unit():
    march = 1_772_323_200_000
    times = [20260301, "20260301", 20261399, 20260301.5]
    found = Reader().all([GOOD | {"time": time} for time in times])
    assert [one["time"] for one in found] == [march, march, 20_261_399_000, 20_260_301_500]
    assert Reader().one(GOOD | {"time": 20260301})["time"] == march
    assert Reader(instances={"time_unit": "s"}).one(GOOD | {"time": 20260301})["time"] == 20_260_301_000


def test_records_that_are_only_passed_on_get_no_rows():
    reader = Reader()
    reader.decoder = Decoder(reader.config, keeps=lambda tenants: np.array(tenants) == "acme")
    results = reader.all([GOOD | {"tenant": "far"}, GOOD])
    assert results == [read("far", features={}), read(features={"a": 1})]


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"tenant": "a", "fixed_tenant": "b"}, "not both"),
        ({"id": "a..b"}, "not a path"),
        ({"label": "$key"}, "only the tenant and the id"),
        ({"id": "$envelope.id"}, "needs `envelope"),
        ({"features": ["amount", "label"]}, "is the label"),
        ({"features": "y", "label": "y"}, "is the label"),
        ({"feature": "."}, 'Did you mean "features"'),
    ],
)
def test_a_layout_that_cannot_work_is_refused(layout, words):
    with pytest.raises(RedraftError, match=f"input.instances.*{words}"):
        Reader(instances=layout)
