import json
from base64 import b64encode

import pytest

from tests.formats.reading import SENT, Reader, read, refused
from tests.support.cluster import Cluster

ROW = {"id": 17, "shop": "acme", "a": 1, "fraud": None, "updated_at": "Monday"}
DEBEZIUM = {"envelope": "debezium", "tenant": "shop", "label": "fraud", "ignore": ["updated_at"]}


def change(op, after, before=None):
    return {"before": before, "after": after, "source": {"db": "eu", "ts_ms": SENT - 5}, "op": op}


def wrapped(payload, schema=None):
    return {"schema": schema or {"type": "struct"}, "payload": payload}


@pytest.mark.parametrize("wrap", [lambda event: event, wrapped])
def test_debezium(wrap):
    events = [change("c", ROW), change("r", ROW), change("d", None, ROW), change("t", None)]
    *results, odd, nameless = Reader(instances=DEBEZIUM).all(
        [
            *map(wrap, events),
            None,
            {"schema": None, "payload": None},
            wrap(ROW),
            wrap(change("c", {"shop": "a"})),
        ]
    )
    assert results == [read(id=17, time=SENT - 5, features={"a": 1})] * 2 + [None] * 4
    assert refused(odd, "format", "not a Debezium event")
    assert refused(nameless, "format", "input.instances.id")
    by_database = Reader(instances=DEBEZIUM | {"tenant": "$envelope.source.db"})
    assert by_database.one(wrap(change("c", ROW)))["tenant"] == "eu"


def test_an_update_that_fills_in_the_label_is_a_late_label():
    run = Cluster(3, model={"kind": "revwinn", "rule": "a"}, input={"instances": DEBEZIUM})
    judged = ROW | {"fraud": False, "updated_at": "Friday"}
    for event in change("c", ROW), change("u", judged, ROW), change("d", None, judged), None:
        run.send("instances", event)
    assert [(one["id"], one["prediction"]) for one in run.out["predictions"]] == [(17, True)]
    assert [(one["id"], one["label"], one["mistake"]) for one in run.out["outcomes"]] == [(17, False, True)]
    assert not run.out["dead-letters"]


@pytest.mark.parametrize(("unique_ids", "predictions", "outcomes"), [(None, 1, 1), (False, 2, 0)])
def test_an_update_of_other_columns_too_is_still_the_same_record(unique_ids, predictions, outcomes):
    layout = DEBEZIUM | {"unique_ids": unique_ids}
    run = Cluster(model={"kind": "revwinn", "rule": "a"}, input={"instances": layout})
    run.send("instances", change("c", ROW))
    run.restart()
    run.send("instances", change("u", ROW | {"fraud": True, "status": "charged back"}))
    assert (len(run.out["predictions"]), len(run.out["outcomes"])) == (predictions, outcomes)


def test_a_table_of_verdicts_as_late_labels():
    reader = Reader(late_labels={"envelope": "debezium", "label": "fraud"})
    results = reader.all([change("c", ROW), change("u", ROW | {"fraud": 1}), None], source="labels")
    assert results == [None, read(None, 17, SENT - 5, 1), None]


def test_connects_decimals_are_read_by_the_wrappers_schema():
    columns = [
        {"field": "a", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
        {"field": "b", "name": "io.debezium.data.VariableScaleDecimal"},
    ]
    minus_129 = b64encode(b"\xff\x7f").decode()
    row = {"id": 1, "tenant": "acme", "a": minus_129, "b": {"scale": 1, "value": minus_129}, "c": minus_129}
    features = {"a": -1.29, "b": -12.9, "c": minus_129}
    event = wrapped(change("c", row), {"fields": [{"field": "after", "fields": columns}]})
    assert Reader(instances={"envelope": "debezium"}).one(event)["features"] == features
    messages = [wrapped(row, {"fields": columns}), row | features, wrapped(None), None]
    expected = read(id=1, features=features)
    assert Reader(instances={"envelope": "connect"}).all(messages) == [expected, expected, None, None]


def test_cloudevents():
    event = {"specversion": "1.0", "id": "e-1", "subject": "acme", "time": "2026-01-01T12:00:00Z"}
    data = {"a": 1, "label": True}
    binary = b64encode(json.dumps(data | {"id": "own"}).encode()).decode()
    reader = Reader(instances={"envelope": "cloudevents", "tenant": "$envelope.subject"})
    plain, coded, bare = reader.all([event | {"data": data}, event | {"data_base64": binary}, data])
    assert plain == read(id="e-1", time=1_767_268_800_000, label=True, features={"a": 1})
    assert coded == plain | {"id": "own"}
    assert refused(bare, "format", "binary mode")
    # An event's id is its own, and not that of the record that it labels.
    labels = Reader(late_labels={"envelope": "cloudevents"})
    assert refused(labels.one(event | {"data": data}, source="labels"), "format", "no id")
