"""JSON Lines. Values keep the types that they are written with, as they do on a topic."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from redraft.errors import RedraftError
from redraft.features.records import FAULTS, PACK_ERRORS, pack, unpack
from redraft.features.rows import Rows
from redraftd.files import cells, text
from redraftd.files.reading import Reading
from redraftd.files.source import Batch, Skip
from redraftd.files.text import Block, TextFile

Record = dict[str, Any]
_DECODER = msgspec.json.Decoder(Record)
_ERRORS = (msgspec.DecodeError, *PACK_ERRORS)


class JsonFile(TextFile):
    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path, reading)
        block = next(self.blocks(text.HEAD), Block("", 0, 1))
        self._head = JsonBatch(self, block, lambda place, problem: None)
        if not self._head.size or block.text.lstrip().startswith("["):
            raise RedraftError(
                f"{path} is not JSON Lines, which has one object on each line. "
                "`jq -c '.[]'` makes that from an array."
            )
        self.columns = list(dict.fromkeys(key for record in self._head.records for key in record))
        self.enveloped = all(isinstance(record.get("features"), dict) for record in self._head.records[:10])

    def head(self) -> Batch:
        return self._head

    def find(self, name: str) -> str | None:
        nested = any(_value(record, name) is not None for record in self._head.records if "." in name)
        return name if nested else super().find(name)

    def batches(self, skip: Skip | None = None) -> Iterator[Batch]:
        for block in self.blocks(text.BLOCK):
            if (batch := JsonBatch(self, block, skip or self.refuse)).size:
                yield batch


class JsonBatch(Batch):
    def __init__(self, file: JsonFile, block: Block, skip: Skip) -> None:
        self.file, self.block, self.done = file, block, block.done
        try:
            self.records = _DECODER.decode_lines(block.text)
            self._rows = _read(self.records)
        except (RedraftError, *_ERRORS):
            self.records = [record for _, record in self._records(skip)]
            self._rows = _read(self.records)
        self.size = len(self.records)

    def rows(self, without: Collection[str] = ()) -> Rows:
        rows = self._rows
        if self.file.enveloped:
            features = (record.get("features") for record in self.records)
            rows = _read([fields if isinstance(fields, dict) else {} for fields in features])
            without = [name.removeprefix("features.") for name in without]
        return rows.keep(~rows.named(list(without))) if without else rows

    def texts(self, column: str) -> pa.StringArray:
        if "." in column:
            values = [_value(record, column) for record in self.records]
        else:
            values = [record.get(column) for record in self.records]
        spelt = [v if v is None or type(v) is str else msgspec.json.encode(v).decode() for v in values]
        return cells.trimmed(pa.array(spelt, pa.string()))

    def place(self, row: int) -> str:
        return self.file.place(self._lines[row])

    @cached_property
    def _lines(self) -> list[int]:
        return [line for line, _ in self._records(lambda place, problem: None)]

    def _records(self, skip: Skip) -> Iterator[tuple[int, Record]]:
        for number, line in enumerate(self.block.text.split("\n"), self.block.line):
            try:
                found = _DECODER.decode_lines(line)
                _read(found)
            except (RedraftError, *_ERRORS) as error:
                skip(self.file.place(number), f"the line is not a usable JSON object ({error})")
            else:
                yield from ((number, record) for record in found)


def _read(records: list[Record]) -> Rows:
    rows, faults = unpack(pack(records))
    if faults.any():
        raise RedraftError(FAULTS[faults.max()])
    return rows


def _value(record: Any, path: str) -> Any:
    if path in record:
        return record[path]
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record
