"""Records as the JSON messages of the instances topic, written a column at a time."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redraft.compiled import Array
from redraft.features.rows import BOOLEAN, Rows
from redraftd.files.cells import where
from redraftd.files.records import RecordReader, Records
from redraftd.files.times import NO_TIME


def check(reader: RecordReader, most: int, advance: Callable[[float, int], None]) -> None:
    """Read the whole file, and refuse it if a row cannot be sent in `most` bytes."""
    count = 0
    for records in reader.read():
        rows, faults = records.rows, dict(records.faults)
        widest = np.diff(rows.start).max() * (12 * np.diff(rows.bounds).max(initial=0) + 32) + 8192
        if widest > most:
            problem = f"the record is longer than limits.record_bytes, {most}"
            faults |= {row: problem for row, value in enumerate(encode(records)) if len(value or b"") > most}
        if faults:
            reader.source.refuse(records.batch.place(min(faults)), f"{faults[min(faults)]}. Nothing was sent")
        count += rows.size
        advance(records.batch.done, count)
    if reader.label:
        reader.label.check_positive()


def keys(records: Records) -> list[bytes | None]:
    names = np.array(records.tenants.dictionary.cast(pa.binary()).to_pylist(), object)
    return list(names[records.tenants.indices.to_numpy()])


def encode(records: Records) -> list[bytes | None]:
    members = {
        "id": None if records.ids is None else _json(records.ids.to_pylist()),
        "time": None if records.times is None else moments(records.times),
        "label": _json(records.labels),
        "acted": pa.array(records.acted, mask=~records.acted),
    }
    optional = (
        _join(f',"{key}":', values.cast(pa.string())).fill_null("")
        for key, values in members.items()
        if values is not None
    )
    tenants = _json(records.tenants.dictionary.to_pylist()).take(records.tenants.indices)
    messages = _join('{"tenant":', tenants, *optional, ',"features":{', _features(records.rows), "}}")
    encoded: list[bytes | None] = messages.cast(pa.binary()).to_pylist()
    return encoded


def moments(times: Array) -> pa.Array:
    """As ISO 8601, since the unit of a number would be judged by its size."""
    texts = pa.array(times, pa.timestamp("ms"), mask=times == NO_TIME).cast(pa.string())
    return _join('"', pc.replace_substring(texts, " ", "T"), 'Z"')


def _features(rows: Rows) -> pa.Array:
    symbols = _json(rows.symbols())
    name, text, number = (np.ascontiguousarray(rows.cells[part]) for part in ("name", "text", "number"))
    values = pc.coalesce(
        symbols.take(pa.array(text, mask=text < 0)),
        pa.array(number != 0, mask=text != BOOLEAN).cast(pa.string()),
        pa.array(number, mask=text >= 0).cast(pa.string()),
    )
    pairs = _join(_join(symbols, ":").take(name), values)
    return pc.binary_join(pa.LargeListArray.from_arrays(rows.start, pairs), ",")


def _json(values: list[Any]) -> pa.Array:
    """Each value as JSON text, or null for None."""
    lines = pa.array([msgspec.json.Encoder().encode_lines(values)]).cast(pa.string())
    texts = pc.split_pattern(lines, "\n").values[:-1]
    return where(pc.not_equal(texts, "null"), texts)


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
