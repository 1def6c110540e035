"""The rule evaluator's CPU time, beside the same conditions in SQLite and as a Python function.

Each side starts from simulated records already in its own form: rows, a table in memory, or dictionaries.
"""

import random
import re
import sqlite3
from collections.abc import Callable
from time import process_time
from timeit import repeat

from redraft.features.records import from_records
from redraft.rules import parse, to_sql
from redraft.rules.evaluate import Program

RECORDS = 5000
COUNTRIES = ["DE", "FR", "US", "GB", "JP"]


def nanoseconds(work: Callable[[], object], number: int = 1) -> float:
    return 1e9 * min(repeat(work, timer=process_time, repeat=7, number=number)) / number


def measure(title: str, texts: list[str], records: list[dict[str, object]]) -> None:
    """`texts` are both rules and Python."""
    conditions = [parse(text) for text in texts]
    program, rows, one = Program(conditions), from_records(records), from_records(records[:1])
    database = sqlite3.connect(":memory:")
    database.execute(f"create table t ({', '.join(records[0])})")
    database.executemany(f"insert into t values (:{', :'.join(records[0])})", records)
    query = f"select {', '.join(f'sum({to_sql(condition)})' for condition in conditions)} from t"
    function = eval(
        "lambda r: (" + "".join(re.sub(r"\b([ncb]\d+)", r'r["\1"]', t) + "," for t in texts) + ")"
    )

    counts = program.holds(rows).sum(axis=0).tolist()
    assert counts == list(database.execute(query).fetchone())
    assert counts == [sum(column) for column in zip(*map(function, records), strict=True)]
    ours = nanoseconds(lambda: program.holds(rows))
    sqlite = nanoseconds(lambda: database.execute(query).fetchone())
    python = nanoseconds(lambda: list(map(function, records)))
    call = nanoseconds(lambda: program.holds(one), 1000)
    ratios = f"{sqlite / ours:.1f}× | {python / ours:.1f}×"
    print(f"| {title} | {ours / RECORDS:.0f} ns | {ratios} | {call / 1000:.1f} µs |")


def main() -> None:
    chance = random.Random(0)
    records: list[dict[str, object]] = [
        {f"n{i}": chance.uniform(0, 100) for i in range(12)}
        | {f"c{i}": chance.choice(COUNTRIES) for i in range(5)}
        | {f"b{i}": chance.random() < 0.5 for i in range(3)}
        for _ in range(RECORDS)
    ]
    print("| Work | A record, in a batch | SQLite | Python | A call with one record |\n|---|---|---|---|---|")
    measure("One rule of 4 conditions", ['n1 > 50 and c1 not in ["DE", "FR"] or n4 >= 4 and not b1'], records)
    simple = [f"n{i % 12} > {chance.uniform(0, 100):.2f}" for i in range(472)]
    simple += [f'c{i} == "{country}"' for i in range(5) for country in COUNTRIES] + ["b0", "b1", "b2"]
    chance.shuffle(simple)
    for count in 20, 500:
        measure(f"{count} separate conditions", simple[:count], records)


if __name__ == "__main__":
    main()
