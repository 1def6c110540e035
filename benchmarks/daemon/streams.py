"""Simulated instances and labels. The rule is a little wrong about the truth."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import fastavro
import msgspec
import numpy as np

CHUNK = 20_000
LABEL_DELAY = 5_000  # records
Message = tuple[str, bytes | None, bytes]  # topic's role, key, value


@dataclass(frozen=True)
class Stream:
    records: int = 400_000
    tenants: int = 100
    features: int = 20
    categorical: bool = False
    labels: str = "inline"  # or "late", or "none"
    avro: bool = False
    keyed: bool = True
    noise: float = 0.0
    zipf: bool = True
    entities: bool = False  # each record also has a card, of 5,000 a tenant, and a terminal, of 200

    def condition(self, feature: int, above: int) -> str:
        if self.categorical:
            return f"f{feature} in {json.dumps([f'v{level}' for level in range(above // 10, 10)])}"
        return f"f{feature} >= {above}"

    def model(self, kind: str) -> dict[str, Any]:
        """The paper's revisers get a variable for every feature, so that they do the same work."""
        model: dict[str, Any] = {"kind": kind, "rule": f"{self.condition(0, 90)} or {self.condition(1, 90)}"}
        if self.entities:
            model["entities"] = ["card", "terminal"]
        if kind == "revwinnc":
            model["rule"] = self.condition(0, 90)
        if kind.startswith("rev"):
            model["variables"] = [self.condition(feature, 90) for feature in range(self.features)]
        return model

    def own_rules(self) -> dict[str, Any]:
        """The `tenants` of a configuration in which no two have the same rule."""
        rules = (
            f"f0 >= {85 + n / 1000} or f{1 + n % (self.features - 1)} >= 90" for n in range(self.tenants)
        )
        return {f"tenant-{n}": {"model": {"rule": rule}} for n, rule in enumerate(rules)}

    def schema(self) -> dict[str, Any]:
        cells = [
            {"name": f"f{n}", "type": "string" if self.categorical else "double"}
            for n in range(self.features)
        ]
        features = {"type": "record", "name": "Features", "fields": cells}
        fields = {"tenant": "string", "id": "string", "features": features, "label": "boolean"}
        return {
            "type": "record",
            "name": "Instance",
            "fields": [{"name": n, "type": t} for n, t in fields.items()],
        }

    def messages(self, seed: int = 0) -> Iterator[Message]:
        encode, late = self._avro_encoder() if self.avro else msgspec.json.encode, []
        for record in self.instances(seed):
            key = record["tenant"].encode() if self.keyed else None
            if self.labels != "inline":
                label = {"tenant": record["tenant"], "id": record["id"], "label": record.pop("label")}
                late += [("labels", key, msgspec.json.encode(label))] * (self.labels == "late")
            yield "instances", key, encode(record)
            if len(late) == 2 * LABEL_DELAY:
                yield from late[:LABEL_DELAY]
                del late[:LABEL_DELAY]
        yield from late

    def instances(self, seed: int = 0) -> Iterator[dict[str, Any]]:
        draw, names = np.random.default_rng(seed), [f"f{n}" for n in range(self.features)]
        shares = 1 / np.arange(1, self.tenants + 1) if self.zipf else np.ones(self.tenants)
        for start in range(0, self.records, CHUNK):
            count = min(CHUNK, self.records - start)
            values = (100 * draw.random((count, self.features))).round(2)
            truth = ((values[:, 0] >= 90) | (values[:, 2] >= 90)) ^ (draw.random(count) < self.noise)
            if self.categorical:
                values = np.array([f"v{level}" for level in (*range(10), 9)], object)[
                    (values // 10).astype(int)
                ]
            tenants = draw.choice(self.tenants, count, p=shares / shares.sum())
            for n, (tenant, row, label) in enumerate(
                zip(tenants.tolist(), values.tolist(), truth.tolist(), strict=True)
            ):
                features = dict(zip(names, row, strict=True))
                if self.entities:
                    features |= {"card": f"c{draw.integers(5000)}", "terminal": f"t{draw.integers(200)}"}
                yield {
                    "tenant": f"tenant-{tenant}",
                    "id": f"r{seed}-{start + n}",
                    "features": features,
                    "label": label,
                }

    def _avro_encoder(self) -> Any:
        schema = fastavro.parse_schema(self.schema())

        def encode(record: dict[str, Any]) -> bytes:
            buffer = io.BytesIO()
            fastavro.schemaless_writer(buffer, schema, record)
            return b"\0\0\0\0\1" + buffer.getvalue()  # the framing, with the registry's first id

        return encode
