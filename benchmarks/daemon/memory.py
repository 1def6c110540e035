"""Memory as a stream goes on: python -m benchmarks.daemon.memory [KIND [RECORDS [FEATURES]]]

One task runs with no broker, and ticks and snapshots as a worker would. The clock is simulated, so that 100
million records last 30 days. The values of 200,000 simulated records come round again, under new ids.
"""

import sys
from itertools import count

import msgspec
import psutil

from benchmarks.daemon.streams import Stream
from redraftd import heap
from redraftd.cli.serve import tune_gc
from redraftd.config import parse
from redraftd.engine.join.quotas import quota
from redraftd.engine.messages import Messages
from redraftd.engine.task import Task
from redraftd.engine.warm_up import warm_up

BATCH, TICK, SNAPSHOT = 4000, 20_000, 1_000_000  # records
START_MS, RECORD_MS = 1_800_000_000_000, 26
MIB = 2**20


def main(kind: str, records: int, features: int) -> None:
    stream = Stream(records=200_000, features=features, noise=0.02)
    bodies = [
        msgspec.json.encode({key: value for key, value in one.items() if key != "id"})[1:]
        for one in stream.instances()
    ]
    config, done = parse({"model": stream.model(kind), "limits": {"memory": "4Gi"}}), 0
    heap.tune()
    warm_up(config)
    tune_gc()
    task, process = Task(config, 0, 1, lambda: START_MS + done * RECORD_MS), psutil.Process()
    task.start()
    marks = (step * 10**power for power in count(6) for step in (1, 2, 5))
    mark, index = next(marks), task.engine.join.index
    print("| Records | Resident MiB | Remembered records | Their MiB | Models, MiB | Checkpoints, MiB |")
    print("|---|---|---|---|---|---|")
    while done < records:
        some = enumerate(bodies[(start := done % len(bodies)) : start + BATCH], done)
        values: list[bytes | None] = [b'{"id":%d,%b' % pair for pair in some]
        times = [task.clock()] * BATCH
        task.receive(Messages("instances", "instances", 0, [0] * BATCH, times, [None] * BATCH, values))
        done += BATCH
        if not done % TICK:
            task.tick(task.clock(), task.clock(), quota([task.engine.join], config.limits))
        task.drain()
        if not done % SNAPSHOT:
            for _ in task.snapshot():
                pass
        if done >= min(mark, records):
            mark, remembered = next(marks), task.engine.tenants.used["queued"].sum()
            held = index.entries.nbytes, task.engine.models.sizes.total, task.checkpoints.bytes
            sizes = " | ".join(f"{size / MIB:.0f}" for size in held)
            print(
                f"| {done:,} | {process.memory_info().rss / MIB:.0f} | {remembered:,} | {sizes} |", flush=True
            )


if __name__ == "__main__":
    kind, records, features = [*sys.argv[1:], *["revwinn", "100_000_000", "3"][len(sys.argv) - 1 :]]
    main(kind, int(records), int(features))
