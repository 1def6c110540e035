"""What many tenants cost each mergeable kind, on simulated records of 20 fields, with one task and no broker.

    python -m benchmarks.kinds [KIND ...]

The tenants take turns, so a batch of 4,096 records holds about four for each of 1,000 tenants. The time is
that of the whole engine, from JSON to predictions, after each of 1,000 tenants has had 100 labels.
"""

import sys
import time

from benchmarks.tenants import records, started
from redraft import kinds
from redraft.algebra import registry
from redraftd.engine.messages import Messages

BATCH, TENANTS = 4096, 1000
EARLIER, TIMED = 25, 8  # batches


def microseconds(kind, tenants, values):
    task, zeros, seconds = started(kind), [0] * BATCH, []
    for number in range(EARLIER + TIMED):
        keys = [b"t%d" % (n % tenants) for n in range(number * BATCH, (number + 1) * BATCH)]
        messages = Messages(
            "instances", "", 0, zeros, zeros, keys, values[number * BATCH : (number + 1) * BATCH]
        )
        began = time.process_time()
        task.receive(messages)
        task.drain()
        seconds.append(time.process_time() - began)
    return sum(seconds[EARLIER:]) / (TIMED * BATCH) * 1e6


if __name__ == "__main__":
    values = list(records((EARLIER + TIMED) * BATCH))
    print(f"| Kind | 1 tenant, µs | {TENANTS:,} tenants, µs | Ratio |\n|---|---|---|---|")
    for kind in sys.argv[1:] or [name for name in registry.names() if kinds.find(name).pool]:
        one, many = (microseconds(kind, tenants, values) for tenants in (1, TENANTS))
        print(f"| `{kind}` | {one:.1f} | {many:.1f} | {many / one:.1f} |", flush=True)
