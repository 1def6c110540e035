"""The kernel's JSON, against what fastavro and Protobuf's own library make of the same bytes."""

import json
import random
import re
import struct
from base64 import b64encode
from datetime import date
from fractions import Fraction
from io import BytesIO

import fastavro
import msgspec
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2
from google.protobuf.message import DecodeError

from redraftd.engine.formats import logical
from redraftd.engine.formats.binary.avro import Avro
from redraftd.engine.formats.binary.protobuf import Protobuf
from redraftd.engine.formats.faults import Faults
from tests.formats.producers import avro_record
from tests.formats.test_fuzzing import damage
from tests.support.waiting import FULL

TEXTS = ["", "plain", 'a "quote" \\', "\0\1\n\x1f\x7f", "München 東京 🙂"]
UNITS = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}
LONGS = [0, 1, -1, 63, -64, 2**31 - 1, -(2**31), 2**53 + 1, 2**63 - 1, -(2**63)]


def transcoded(reader, items, choice=b""):
    """Each item's value, or its Reject."""
    jsons = reader.type_of(choice).to_json(items, 0, faults := Faults())
    return [faults.get(place) or json.loads(one.decode(errors="replace")) for place, one in enumerate(jsons)]


def avro(schema):
    return Avro(json.dumps(schema), {})


def plain(value):
    """As JSON holds it."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return b64encode(value).decode() if isinstance(value, bytes) else value


def test_every_double_keeps_its_bits():
    chance = np.random.default_rng(0)
    numbers = [0.0, -0.0, 5e-324, 1.7976931348623157e308, 1e23, 9007199254740993.0, 0.1 + 0.2]
    numbers += [
        np.nextafter(2.0**power, toward) for power in range(-1074, 1023) for toward in (0, 2.0**power)
    ]
    numbers += [10.0**power for power in range(-300, 300)]
    numbers += chance.integers(-(2**63), 2**63, 20_000).view(float).tolist()
    numbers += [round(x, places) for places in range(12) for x in (chance.normal(size=500) * 1e4).tolist()]
    found = transcoded(avro("double"), [struct.pack("<d", number) for number in numbers])
    assert list(map(repr, found)) == [repr(plain(float(number))) for number in numbers]


def test_a_whole_number_of_any_length_keeps_its_digits():
    numbers = [sign * (10**power + step) for power in range(19) for step in (-1, 0, 7) for sign in (1, -1)]
    numbers += np.random.default_rng(0).integers(10**8, size=5000).tolist()
    assert transcoded(avro("long"), [written("long", number) for number in numbers]) == numbers


def written(schema, value):
    fastavro.schemaless_writer(data := BytesIO(), schema, value)
    return data.getvalue()


@pytest.mark.parametrize(
    "name", ["date", *(f"{kind}timestamp-{unit}" for kind in ("", "local-") for unit in UNITS)]
)
def test_the_kernel_writes_a_time_as_python_does(name):
    chance, per_second = random.Random(name), UNITS.get(name.rpartition("-")[2], Fraction(1, 86_400))
    turns = [date(year, month, 1) for year in (1, 1900, 1970, 2000, 2024, 2100) for month in range(1, 13)]
    seconds = [(turn - date(1970, 1, 1)).days * 86_400 for turn in turns] + [253_402_300_800]
    counts = [int(second * per_second) + step for second in seconds for step in (-1, 0, 1)]
    counts += [chance.getrandbits(bits) - 2 ** (bits - 1) for bits in range(1, 65) for _ in range(20)]
    counts = [count for count in counts + LONGS if -(2**63) <= count < 2**63]
    found = transcoded(avro({"type": "long", "logicalType": name}), [written("long", n) for n in counts])
    assert found == msgspec.to_builtins(list(map(logical.COUNTS[name], counts)))


@pytest.mark.parametrize("scale", [0, 2, 18, 19])
def test_a_decimal_is_the_nearest_double_or_a_whole_number(scale):
    chance = random.Random(scale)
    items = [chance.randbytes(size) for size in range(12) for _ in range(50)]
    items += [(n * 10**scale).to_bytes(size, signed=True) for n in (0, -1) for size in (8 + scale // 19, 16)]
    exact = [Fraction(int.from_bytes(item, signed=True), 10**scale) for item in items]
    schema = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": scale}
    found = transcoded(avro(schema), [written("bytes", item) for item in items])
    assert list(map(repr, found)) == [repr(int(one) if one.denominator == 1 else float(one)) for one in exact]


def avro_type(chance, depth=0):
    """A schema, and what draws its values."""
    name = f"T{chance.getrandbits(60)}"
    kind = (
        chance.choice(["scalar", "record", "array", "map", "union"][: 5 if depth < 4 else 1])
        if depth
        else "record"
    )
    if kind == "scalar":
        schema, values = chance.choice(
            [
                ("boolean", [True, False]),
                ("long", LONGS),
                ("double", [912.57, -1 / 3, 1e300, float("nan")]),
                ("string", TEXTS),
                ("bytes", [b"", b"\0\1\xff"]),
                ({"type": "fixed", "name": name, "size": 2}, [b"\0\1", b'"\xff']),
                ({"type": "enum", "name": name, "symbols": ["A", "B", "C"]}, ["A", "C"]),
            ]
        )
        return schema, lambda: chance.choice(values)
    if kind == "record":
        fields = {f"f{n}": avro_type(chance, depth + 1) for n in range(chance.randint(1, 4))}
        schema = avro_record(name, **{field: own for field, (own, _) in fields.items()})
        return schema, lambda: {field: draw() for field, (_, draw) in fields.items()}
    inner, draw = avro_type(chance, depth + 1)
    if kind == "array":
        return {"type": "array", "items": inner}, lambda: [draw() for _ in range(chance.randrange(3))]
    if kind == "map":
        return {"type": "map", "values": inner}, lambda: {key: draw() for key in chance.sample(TEXTS, 2)}
    return inner if isinstance(inner, list) else ["null", inner], lambda: chance.choice([None, draw()])


def test_avro_of_any_shape_reads_as_fastavro_reads_it():
    chance = random.Random(0)
    for _ in range(150):
        schema, draw = avro_type(chance)
        items = [written(schema, draw()) for _ in range(5)]
        expected = [plain(fastavro.schemaless_reader(BytesIO(item), schema)) for item in items]
        damaged = [damage(chance, item) for item in items]
        assert transcoded(avro(schema), damaged + items)[5:] == expected


def test_an_avro_list_may_come_in_blocks_that_state_their_size():
    assert transcoded(avro({"type": "array", "items": "int"}), [b"\x03\x04\x02\x04\x02\x06\0"]) == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("schema", "data", "words"),
    [
        ("string", b"\xfe" + b"\xff" * 8 + b"\1", "ends too soon"),
        ("bytes", b"\1", "ends too soon"),
        ("long", b"\xff" * 11 + b"\0", "ends too soon"),
        ({"type": "array", "items": "int"}, b"\xfe" + b"\xff" * 8 + b"\1\0", "ends too soon"),
        (["null", "int"], b"\4", "no such branch"),
        (["null", "int"], b"\1", "no such branch"),
        (
            {"type": "array", "items": avro_record("R", **{"n" * 200: "int"})},
            b"\x80\x80\1" + bytes(8193),
            "4096",
        ),
    ],
)
def test_avro_that_claims_too_much_is_refused(schema, data, words):
    assert words in transcoded(avro(schema), [data])[0].reason


def test_an_avro_schema_cannot_make_much_out_of_nothing():
    schema = avro_record("R0", a="null")
    for level in range(60):
        schema = avro_record(f"R{level + 1}", a=schema, b=f"R{level}")
    assert transcoded(avro(schema), [b""])[0].cause == "limit"


SCALARS = {
    **dict.fromkeys(["INT32", "SINT32", "SFIXED32"], LONGS[:7]),
    **dict.fromkeys(["INT64", "SINT64", "SFIXED64"], LONGS),
    **dict.fromkeys(["UINT32", "FIXED32"], (0, 2**32 - 1)),
    **dict.fromkeys(["UINT64", "FIXED64"], (0, 2**64 - 1)),
    "BOOL": [True, False],
    "STRING": TEXTS,
    "BYTES": [b"", b"\0\xff"],
    "FLOAT": [0.7, -3e38],
    "DOUBLE": [0.0, 1 / 3, float("inf")],
}


def protobuf_file(syntax, chance):
    """Every type, single and repeated, declared out of the order of their numbers."""
    numbers = iter(chance.sample(range(1, 300), 60))

    def field(name, more, label="OPTIONAL"):
        return f'field {{ name: "{name}" number: {next(numbers)} label: LABEL_{label} {more} }}'

    types = {kind.lower(): f"type: TYPE_{kind}" for kind in SCALARS}
    types |= {"own": 'type_name: ".M"', "kind": 'type_name: ".Kind"'}
    types |= {"group": 'type: TYPE_GROUP type_name: ".M.Group"'} if syntax == "proto2" else {}
    fields = [field(name, more) for name, more in types.items()]
    fields += [field(f"{name}_list", more, "REPEATED") for name, more in types.items()]
    fields += [field(name, "type: TYPE_INT32 oneof_index: 0") for name in ("either", "other")]
    text = f"""name: "m.proto" syntax: "{syntax}"
    enum_type {{ name: "Kind" value {{ name: "A" number: 0 }} value {{ name: "B" number: -1 }} }}
    message_type {{ name: "M" {" ".join(fields)} oneof_decl {{ name: "choice" }}
      {field("table", 'type_name: ".M.TableEntry"', "REPEATED")}
      nested_type {{ name: "Group" {field("own", 'type_name: ".M"')} {field("int32", "type: TYPE_INT32")} }}
      nested_type {{ name: "TableEntry" options {{ map_entry: true }}
        field {{ name: "key" number: 1 type: TYPE_SINT32 }}
        field {{ name: "value" number: 2 type_name: ".M" }} }} }}"""
    return text_format.Parse(text, descriptor_pb2.FileDescriptorProto())


def fill(message, chance, depth=0, most=12):
    fields = list(message.DESCRIPTOR.fields)
    for field in chance.sample(fields, min(len(fields), most if depth < 2 else 0)):
        held = getattr(message, field.name)
        values = SCALARS.get(field.name.removesuffix("_list").upper(), [0, -1])
        for _ in range(chance.randint(1, 3) if field.is_repeated else 1):
            if field.name == "table":
                fill(held[chance.choice(LONGS[:5])], chance, depth + 1, most)
            elif field.message_type:
                fill(held.add() if field.is_repeated else held, chance, depth + 1, most)
            elif field.is_repeated:
                held.append(chance.choice(values))
            else:
                setattr(message, field.name, chance.choice(values))
    return message


def as_dict(message):
    def value(field, item):
        if field.enum_type:
            return known.name if (known := field.enum_type.values_by_number.get(item)) else str(item)
        if field.type == field.TYPE_FLOAT:
            return plain(float(str(np.float32(item))))
        if field.type == field.TYPE_STRING and isinstance(item, bytes):  # proto2 does not check its text
            return item.decode(errors="replace")
        return as_dict(item) if field.message_type else plain(item)

    def whole(field, held):
        if field.name == "table":
            return {str(key): as_dict(item) for key, item in held.items()}
        if field.is_repeated:
            return [value(field, item) for item in held]
        return None if field.has_presence and not message.HasField(field.name) else value(field, held)

    return {field.name: whole(field, getattr(message, field.name)) for field in message.DESCRIPTOR.fields}


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_protobuf_reads_as_its_library_reads_it_even_if_merged_or_damaged(syntax):
    chance = random.Random(0)
    file = protobuf_file(syntax, chance)
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    message = message_factory.GetMessageClass(described.message_types_by_name["M"])
    items = [fill(message(), chance).SerializeToString() for _ in range(100)]
    items += [b"".join(chance.sample(items, 2)) for _ in range(50)]
    items += [damage(chance, item) for item in items * 4]
    reader = Protobuf(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString())
    for item, found in zip(items, transcoded(reader, items, b"\0"), strict=True):
        try:
            expected = as_dict(message.FromString(item))
        except DecodeError:
            assert found.cause == "format"
        else:
            assert found == expected and list(found) == list(expected)


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_protobuf_is_spared_its_library_only_where_that_changes_nothing(syntax):
    chance = random.Random(1)
    file = protobuf_file(syntax, chance)
    kind = Protobuf(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()).type_of(b"\0")
    message, asked = message_factory.GetMessageClass(kind.descriptor), set()
    filled = [fill(message(), chance, most=2) for _ in range(300)]
    sound = [one.SerializeToString() for one in filled]
    items = [b"".join(chance.sample(sound, 2)) for _ in range(500)]
    items += [damage(chance, item) for item in sound * (1000 if FULL else 10)]
    items += [message(**{name: 1}).SerializeToString() for name in ("either", "other")]
    items += [items[-1] + items[-2], items[-2] + items[-1]]
    text = message(string="1234").SerializeToString()
    odd = [b"\xc1\xbfab", b"\xe0\x9f\xbfa", b"\xed\xa0\x80a", b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80"]
    items += [text.replace(b"1234", one) for one in odd]

    def normalise(items):
        asked.update(items)
        return kind._normalise(items)

    jsons = kind.transcoder.to_json(kind.root, sound + items, 0, faults := Faults(), normalise)
    normal = kind._normalise(sound + items)
    expected = kind.transcoder.to_json(kind.root, [one or b"" for one in normal], 0, Faults())
    assert sorted(faults) == [place for place, one in enumerate(normal) if one is None]
    assert all(jsons[place] == expected[place] for place in range(len(jsons)) if place not in faults)
    for one, item in zip(filled, sound, strict=True):
        assert (item in asked) == bool(re.search("table|Group|group", str(one)))


def test_a_protobuf_timestamp_is_its_instant():
    file = descriptor_pb2.FileDescriptorProto.FromString(timestamp_pb2.DESCRIPTOR.serialized_pb)
    reader = Protobuf(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString())
    times = [(seconds, nanos) for seconds in LONGS for nanos in (0, 999, -1, 123_456_789, 2**31 - 1)]
    items = [timestamp_pb2.Timestamp(seconds=s, nanos=n).SerializeToString() for s, n in times]
    expected = [logical.instant(10**9, seconds * 10**9 + nanos) for seconds, nanos in times]
    assert transcoded(reader, items, b"\0") == msgspec.to_builtins(expected)


def test_the_protobuf_kernel_stays_in_its_buffers_on_any_bytes():
    chance = random.Random(0)
    file = protobuf_file("proto2", chance)
    kind = Protobuf(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()).type_of(b"\0")
    message = message_factory.GetMessageClass(kind.descriptor)
    sound = [fill(message(), chance).SerializeToString() for _ in range(100)]
    items = [damage(chance, item) for item in sound * 20] + sound
    expected = kind.transcoder.to_json(kind.root, sound, 0, Faults())
    assert kind.transcoder.to_json(kind.root, items, 0, Faults())[-100:] == expected


def test_a_protobuf_extension_changes_no_field():
    text = """name: "e.proto" syntax: "proto2"
    message_type { name: "M" extension_range { start: 5 end: 9 }
      field { name: "a" number: 1 type: TYPE_INT32 }
      field { name: "b" number: 10 type: TYPE_INT32 label: LABEL_REPEATED } }
    extension { name: "more" number: 5 type: TYPE_INT32 extendee: ".M" }"""
    file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
    reader = Protobuf(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString())
    assert transcoded(reader, [b"\x28\3\x50\2\x08\1"], b"\0") == [{"a": 1, "b": [2]}]
