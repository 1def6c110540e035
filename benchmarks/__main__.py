"""python -m benchmarks [NAME ...] runs each benchmark in a process of its own."""

import subprocess
import sys

NAMES = (
    "daemon.throughput",
    "daemon.latency",
    "daemon.sharing",
    "daemon.capacity",
    "daemon.waiting",
    "daemon.handover",
    "daemon.console",
    "scrape",
    "backtest",
    "batch",
    "counterparts",
    "learning",
    "accuracy",
    "sharing",
    "budget",
    "revisers",
    "bounds",
    "rules",
    "history",
    "history_quix",
    "entities",
    "formats",
    "tenants",
    "kinds",
    "review",
)

for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
