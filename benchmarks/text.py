"""What deriving fields adds to the default kind's CPU time, on simulated payments with one more field."""

import uuid
from time import process_time

import numpy as np

from redraft.compiled import Array
from redraft.features.records import from_records
from redraft.pool import Steps
from redraft.revision.default.pool import Options, RulePool
from redraft.rules import parse

RECORDS, BATCH = 40_000, 2000
draw = np.random.default_rng(0)


def measure(title: str, values: list[object], signal: Array | bool = False) -> None:
    amounts, ages = draw.exponential(400, RECORDS), draw.normal(40, 12, RECORDS)
    labels = ((amounts > 900) | signal) ^ (draw.random(RECORDS) < 0.01)
    records = zip(amounts.tolist(), ages.tolist(), values, strict=True)
    rows = from_records([{"amount": amount, "age": age, "extra": value} for amount, age, value in records])
    slots, costs, best = np.zeros(RECORDS, np.int64), np.full((RECORDS, 2), np.nan), np.inf
    steps = Steps(slots, labels.astype(np.int64), slots == 0, np.arange(RECORDS), amounts > 900, costs)
    batches = [(rows.take(at), steps.take(at)) for at in np.arange(RECORDS).reshape(-1, BATCH)]
    for _ in range(3):
        pool, start = RulePool(parse("amount > 900"), Options()), process_time()
        slot = pool.add()
        for batch in batches:
            pool.run(*batch)
        best = min(best, process_time() - start)
    print(f"{title:24}{1e6 * best / RECORDS:6.1f} µs{pool.bytes_of(slot) / 1000:6.0f} KB")


if __name__ == "__main__":
    words = np.array(["".join(draw.choice(list("bdeiklmnorstu"), 6)) for _ in range(5000)])
    texts = [" ".join(words[(draw.zipf(1.3, 15) - 1) % len(words)]) for _ in range(RECORDS)]
    tags = [draw.choice(words[:30], 3, replace=False).tolist() for _ in range(RECORDS)]
    measure("a category", draw.choice(["Paris", "Lyon", "Nice"], RECORDS).tolist())
    measure("a category with spaces", draw.choice(["New York", "San Jose", "Le Mans"], RECORDS).tolist())
    measure("an id", [str(uuid.UUID(bytes=draw.bytes(16))) for _ in range(RECORDS)])
    measure("a time", (np.datetime64("2026-01-01T00:00:00") + 600 * np.arange(RECORDS)).astype(str).tolist())
    measure("a list of 3", list(tags), np.array([words[7] in some for some in tags]))
    measure("a text of 15 words", list(texts), np.array([words[30] in text for text in texts]))
