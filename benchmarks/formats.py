"""CPU time to decode a record of 20 features in each format, beside other readers.

    python benchmarks/formats.py

The records are simulated. msgspec reads each as JSON, whatever format Redraft gets it in. A binary format
also has its usual reader. Those only make a dictionary; Redraft also finds the parts, checks the limits and
builds its rows.
"""

import gc
import json
import time
from functools import partial

import msgspec
import numpy as np
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from redraftd.config import parse
from redraftd.engine.formats import Decoder, Schema, SchemasNeeded
from redraftd.engine.messages import Messages

COUNT = 2000
NAMES = [f"field_{number}" for number in range(20)]
FLAT = {"features": "."}


def microseconds(work):
    best = np.inf
    for _ in range(15):
        began = time.process_time()
        work()
        best = min(best, time.process_time() - began)
    return best / COUNT * 1e6


def report(name, records, layout=None, source="instances", schema=None, write=None, usual=None):
    jsons = [json.dumps(record).encode() for record in records]
    values = list(map(write, records)) if write else jsons
    registry = {"registry": {"url": "http://127.0.0.1"}} if schema else {}  # never asked
    decoder = Decoder(parse({"input": {"instances": layout or {}, **registry}}))
    messages = Messages(source, "topic", 0, list(range(COUNT)), [1] * COUNT, [None] * COUNT, values)
    try:
        decoder.decode(messages)
    except SchemasNeeded as needed:
        needed.supply(needed.ids[0], schema)
    assert len(decoder.decode(messages).places) >= 0.99 * COUNT
    ours = microseconds(partial(decoder.decode, messages))
    peers = [(msgspec.json.decode, jsons), *[(usual, values)] * bool(usual)]
    theirs = [microseconds(lambda peer=peer: list(map(*peer))) for peer in peers]
    cells = [f"{cost:.2f} ({cost / ours:.1f}×)" for cost in theirs]
    print(f"| {name} | {ours:.2f} | {' | '.join([*cells, ''][:2])} |")


def avro(name, records, **more):
    types = {"tenant": "string", "id": "string", "label": ["null", "boolean"]} | more
    fields = [{"name": n, "type": kind} for n, kind in (types | dict.fromkeys(NAMES, "double")).items()]
    text = json.dumps({"type": "record", "name": "Record", "fields": fields})
    client, context = SchemaRegistryClient.new_client({"url": "mock://"}), SerializationContext("t", "value")
    write, read = (
        partial(tool, ctx=context) for tool in (AvroSerializer(client, text), AvroDeserializer(client))
    )
    report(name, records, FLAT, schema=Schema("AVRO", text), write=write, usual=read)


def protobuf(name, records):
    file = descriptor_pb2.FileDescriptorProto(name="record.proto", syntax="proto3")
    fields = file.message_type.add(name="Record").field
    types = {"tenant": "STRING", "id": "STRING", "label": "BOOL"} | dict.fromkeys(NAMES, "DOUBLE")
    for number, (field, kind) in enumerate(types.items(), 1):
        fields.add(name=field, number=number, type=f"TYPE_{kind}")
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    message = message_factory.GetMessageClass(described.message_types_by_name["Record"])
    report(
        name,
        records,
        FLAT,
        schema=Schema("PROTOBUF", descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()),
        write=lambda record: b"\0\0\0\0\1\0" + message(**record).SerializeToString(),
        usual=lambda value: json_format.MessageToDict(message.FromString(value[6:])),
    )


def main():
    gc.disable()
    random = np.random.default_rng(0)
    labels = [{"tenant": f"shop-{n % 100}", "id": f"payment-{n}", "label": n % 9 == 0} for n in range(COUNT)]

    def own(table):
        rows = zip(labels, table.tolist(), strict=True)
        return [label | {"features": dict(zip(NAMES, row, strict=True))} for label, row in rows]

    doubles = random.random((COUNT, len(NAMES))) * 100
    usual = own(doubles.round(2))
    flat = [label | record["features"] for label, record in zip(labels, usual, strict=True)]
    print("| Input | Redraft, µs | msgspec, µs | Usual reader, µs |\n|---|---|---|---|")
    report("JSON, numbers with two decimals", usual)
    report("JSON, numbers with 17 digits", own(doubles))
    report("JSON, text", own(random.choice(["visa", "web", "DE", "returning"], doubles.shape)))
    report("JSON, text with escapes", own(random.choice(["visa", "web", "DE", "München"], doubles.shape)))
    report("JSON, ISO times", [record | {"time": "2026-01-01T12:00:00.123Z"} for record in usual])
    report("JSON, 1% bad", [record if n % 100 else {"id": []} for n, record in enumerate(usual)])
    report("Flat JSON", flat, FLAT)
    changes = [{"before": None, "after": row, "source": {"ts_ms": 18 * 10**11}, "op": "c"} for row in flat]
    report("Debezium", changes, {"envelope": "debezium"})
    report("CloudEvents", [{"specversion": "1.0", "data": row} for row in flat], {"envelope": "cloudevents"})
    report("Late label", labels, source="labels")
    avro("Avro", flat)
    precise = [row | record["features"] for row, record in zip(flat, own(doubles), strict=True)]
    avro("Avro, numbers with 17 digits", precise)
    timed = [row | {"time": 18 * 10**11 + n} for n, row in enumerate(flat)]
    avro("Avro, with a timestamp", timed, time={"type": "long", "logicalType": "timestamp-millis"})
    protobuf("Protobuf", flat)
    protobuf("Protobuf, numbers with 17 digits", precise)


if __name__ == "__main__":
    main()
