"""Avro, Protobuf and JSON Schema, as Confluent's serializers write them."""

import json
import struct
from base64 import b64encode
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import fastavro
import pytest
from google.protobuf import descriptor_pb2, text_format

from tests.formats.producers import CARD, PAYMENT, Payment, Producer, Verdict, avro_record
from tests.formats.reading import Reader, read, refused

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
TIME = {"time": "2026-01-01T12:00:00Z"}  # as a feature
ID = "0b0e4f3e-6c1d-4a57-9f0a-2f5b1c7d8e90"
AVRO = {
    "tenant": "acme",
    "id": ID,
    "time": NOON,
    "amount": Decimal("-912.57"),
    "due": date(2026, 2, 1),
    "channel": "SHOP",
    "card": {"country": "DE", "chip": None},
    "tags": ["new"],
    "scores": {"risk": 0.1, "unknown": float("nan")},
    "label": None,
}
PROTOBUF = Payment(
    tenant="acme",
    id=2**64 - 1,
    time=NOON,
    amount=912.57,
    channel="SHOP",
    card={"country": "DE"},
    tags=["new"],
    scores={"risk": -3},
    age={"value": 0},
    fee={"value": b"\x01\x00", "scale": 2},
    extra={"seen": True},
    label=False,
)


@pytest.fixture
def flat(registry):
    return Reader(instances={"features": "."}, registry={"url": registry.url})


def test_avro_with_logical_types_and_a_reference(registry, flat):
    (value,) = Producer(registry).avro(PAYMENT, AVRO, references=[CARD])
    features = {"amount": -912.57, "due": "2026-02-01", "channel": "SHOP", "card.country": "DE"}
    features |= {"tags.0": "new", "scores.risk": 0.1} | TIME
    assert flat.one(value) == read(id=ID, time=NOON.timestamp() * 1000, features=features)
    assert refused(flat.one(value[:-3]), "format", "does not fit")
    assert refused(flat.one(value + b"more"), "format", "left over")


def test_protobuf_with_well_known_types_and_a_reference(registry, flat):
    features = {
        "amount": 912.57,
        "is_verified": False,
        "channel": "SHOP",
        "card.country": "DE",
        "tags.0": "new",
    }
    features |= {"scores.risk": -3, "age": 0, "fee": 2.56, "extra.seen": True, "parts": "[]"} | TIME
    expected = read(id=str(2**64 - 1), time=NOON.timestamp() * 1000, label=False, features=features)
    assert flat.all(Producer(registry).protobuf(PROTOBUF)) == [expected]


def test_protobufs_zeros_are_values_unless_the_field_tracks_presence(registry, flat):
    zeros = {"amount": 0, "is_verified": False, "channel": "WEB", "tags": "[]", "parts": "[]"}
    assert flat.all(Producer(registry).protobuf(Payment(tenant="acme"))) == [read(id=0, features=zeros)]
    (nested_type,) = Producer(registry).protobuf(Verdict(id="r"))
    assert flat.one(nested_type, source="labels") == read(None, "r", label=False)


def test_protobuf_with_types_named_as_in_its_source(registry, flat):
    """A registry that parsed a .proto file need not resolve its names."""
    text = """name: "default" syntax: "proto2" package: "shop"
    dependency: "confluent/meta.proto" dependency: "google/type/date.proto"
    message_type { name: "Order"
      field { name: "tenant" number: 1 type: TYPE_STRING label: LABEL_REQUIRED }
      field { name: "from" number: 2 type_name: "Parts.Place" }
      field { name: "due" number: 3 type_name: "google.type.Date" }
      field { name: "unset" number: 4 type: TYPE_INT32 default_value: "7" } }
    message_type { name: "Parts"
      nested_type { name: "Place" field { name: "n" number: 1 type: TYPE_INT32 } } }"""
    file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString()
    id = registry.register({"schema": b64encode(file).decode(), "schemaType": "PROTOBUF"})["id"]
    value = (
        id.to_bytes(5)
        + b"\0"
        + b"\x0a\x04acme"
        + b"\x12\x02\x08\x05"
        + b"\x1a\x07\x08\xea\x0f\x10\x02\x18\x01"
    )
    assert flat.one(value) == read(features={"from.n": 5, "due": "2026-02-01"})


def test_protobuf_as_text_with_references_options_and_known_imports(registry, flat):
    card = 'syntax = "proto3"; package shop; message Card { string country = 1; }'
    registry.register({"schema": card, "schemaType": "PROTOBUF"}, "shop/card.proto")
    text = """syntax = "proto3"; package shop;
    import "shop/card.proto"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
    import "google/protobuf/timestamp.proto"; import "google/api/field_behavior.proto";
    message Order {
      string tenant = 1 [(confluent.field_meta) = {tags: ["PII"], params: [{key: "a", value: "b"}]}];
      Card card = 7 [(google.api.field_behavior) = REQUIRED];
      optional google.protobuf.Timestamp time = 3;
      confluent.type.Decimal fee = 11;
      optional bool label = 14;
      optional int32 unset = 15;
    }"""
    references = [{"name": "shop/card.proto", "subject": "shop/card.proto", "version": 1}]
    id = registry.register({"schema": text, "schemaType": "PROTOBUF", "references": references})["id"]
    features = {"card.country": "DE", "fee": 2.56} | TIME
    expected = read(time=NOON.timestamp() * 1000, label=False, features=features)
    assert flat.one(id.to_bytes(5) + b"\0" + PROTOBUF.SerializeToString()) == expected


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


@pytest.mark.parametrize(
    ("kind", "sent", "expected"),
    [
        (logical("long", "timestamp-nanos"), 1_767_268_800_123_456_789, "2026-01-01T12:00:00.123456Z"),
        (logical("long", "local-timestamp-nanos"), -1000, "1969-12-31T23:59:59.999999"),
        (logical("long", "timestamp-millis"), 2**63 - 1, "9999-12-31T23:59:59.999999Z"),
        (logical("int", "date"), -(2**31), "0001-01-01"),
        (logical("int", "time-millis"), 86_400_000, "23:59:59.999999"),
        (logical("long", "time-micros"), -1, None),
        (logical("string", "uuid"), "n/a", "n/a"),
        (logical("string", "uuid"), ID.upper(), ID),
        (logical("long", "of-our-own"), 7, 7),
        (["null", "float"], 0.7, 0.7),
    ],
)
def test_an_odd_logical_value_does_not_cost_the_record(registry, flat, kind, sent, expected):
    id = registry.register({"schema": json.dumps(avro_record("R", tenant="string", a=kind))})["id"]
    plain, data = kind["type"] if isinstance(kind, dict) else kind, BytesIO()
    fastavro.schemaless_writer(data, avro_record("R", tenant="string", a=plain), {"tenant": "a", "a": sent})
    assert flat.one(id.to_bytes(5) + data.getvalue())["features"].get("a") == expected


def test_a_label_field_at_its_default_is_no_label_yet(registry):
    text = """syntax = "proto3";
    message P { string tenant = 1; string id = 2; bool label = 3; Kind kind = 4; bool acted = 5;
                float a = 6; }
    enum Kind { OK = 0; FRAUD = 1; }"""
    unset = (
        registry.register({"schema": text, "schemaType": "PROTOBUF"})["id"].to_bytes(5) + b"\0\n\1t\x12\1r"
    )
    messages = [unset, unset + b"\x18\1\x20\1", unset + b"\x28\1", {"tenant": "t", "id": "r", "label": False}]
    schema = avro_record("R", tenant="string", id="string", label="boolean")
    messages += Producer(registry).avro(schema, messages[-1])
    schema["fields"][2]["default"] = False
    messages += Producer(registry).avro(schema, messages[-2])

    def labels(source="instances", model=None, **layout):
        reader = Reader(model=model, instances={"features": ".", **layout}, registry={"url": registry.url})
        return [one["label"] for one in reader.all(messages, source=source)]

    assert labels() == [None, True, None, False, False, None]
    assert labels(label="kind")[:2] == [None, "FRAUD"]
    assert labels("labels") == [False, True, None, False, False, False]  # the third is only a mark
    as_sent = [False, True, False, False, False, False]
    assert labels(default_is_label=True) == labels(model={"kind": "naive-bayes"}) == as_sent
    flat = Reader(instances={"features": "."}, registry={"url": registry.url})
    assert flat.one(unset + b"\x35" + struct.pack("<f", 0.7))["features"]["a"] == 0.7


def test_a_reference_must_name_a_file(registry, flat):
    registry.register({"schema": "message A {}", "schemaType": "PROTOBUF"}, "a")
    references = [{"name": "../a.proto", "subject": "a", "version": 1}]
    id = registry.register({"schema": "message B {}", "schemaType": "PROTOBUF", "references": references})[
        "id"
    ]
    assert refused(flat.one(id.to_bytes(5) + b"\0"), "schema", "not the name of a file")


def test_formats_and_versions_can_share_a_batch(registry, flat):
    producer, message = Producer(registry), {"tenant": "acme", "a": 1}
    older = producer.avro(avro_record("P", tenant="string", a="int"), message)
    newer = producer.avro(avro_record("P", a="float", b="null", tenant="string"), message | {"b": None})
    assert flat.all([*older, *producer.json(message), message, *newer] * 2) == [read(features={"a": 1})] * 8
    flat.all(older)
    assert sum(path.startswith("/schemas/ids/") for path in registry.asked) == 3


def test_debezium_in_avro_with_framed_keys(registry):
    exact = avro_record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    row = avro_record("Value", n="long", a=exact)
    schema = avro_record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    after, producer = {"n": 17, "a": {"scale": 1, "value": b"\x0f"}}, Producer(registry)
    events = {"before": None, "after": after, "op": "c"}, {"before": after, "after": None, "op": "d"}
    (key,) = producer.avro(avro_record("Key", n="long", shop="string"), {"n": 17, "shop": "acme"})
    layout = {"envelope": "debezium", "id": "$key.n", "tenant": "$key.shop"}
    reader = Reader(instances=layout, registry={"url": registry.url})
    results = reader.all([*producer.avro(schema, *events), None], [key] * 3)
    assert results == [read(id=17, features={"a": 1.5}), None, None]
    (text,) = producer.avro({"type": "string"}, "acme")
    assert Reader(registry={"url": registry.url}).one({"features": {}}, text) == read(features={})


def test_a_union_of_references_at_the_top(registry, flat):
    kinds = avro_record("a.A", tenant="string", x="int"), avro_record("a.B", tenant="string", y="int")
    references = [
        {"name": kind["name"], "subject": kind["name"], "version": 1}
        for kind in kinds
        if registry.register({"schema": json.dumps(kind)}, kind["name"])
    ]
    id = registry.register({"schema": '["a.A", "a.B"]', "references": references})["id"]
    assert flat.one(id.to_bytes(5) + b"\x02\x08acme\x06") == read(features={"y": 3})


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"schema": json.dumps(avro_record("Link", next=["null", "Link"]))}, "Link contains itself"),
        ({"schema": '{"type": "array", "items": "null"}'}, "hold nothing"),
        ({"schema": json.dumps(avro_record("R", card="shop.Gone"))}, "shop.Gone"),
        ({"schema": "{"}, "truncated"),
        ({"schema": "message A { optional B b = 1; }", "schemaType": "PROTOBUF"}, '"B" is not defined'),
        ({"schema": 'import "gone.proto";', "schemaType": "PROTOBUF"}, "gone.proto"),
        ({"schema": "[]", "references": [{"name": "a.A", "subject": "gone", "version": 1}]}, "lacks a.A"),
        ({"schema": "", "schemaType": "THRIFT"}, "THRIFT"),
    ],
)
def test_a_schema_that_cannot_be_used_gives_dead_letters(registry, flat, schema, words):
    id = registry.register(schema)["id"]
    assert refused(flat.one(id.to_bytes(5) + b"\x02" * 100_000), "schema", words)


def test_a_few_bytes_cannot_stand_for_a_huge_record(registry, flat):
    producer = Producer(registry)
    assert refused(*flat.all(producer.protobuf(Payment(parts=[{}] * 100_000))), "limit", "4096 fields")
    schema = avro_record("R", a={"type": "bytes", "logicalType": "decimal", "precision": 9})
    assert refused(*flat.all(producer.avro(schema, {"a": b"\x7f" * 200_000})), "limit", "decimal")
