"""Memory, stored bytes and restores: python -m benchmarks.daemon.capacity [SECTION ...]"""

import sys
import time
from dataclasses import replace
from threading import Event, Timer

from benchmarks.daemon.rig import RATE, Rig, local_broker, running
from benchmarks.daemon.streams import Stream
from redraftd.broker import Broker

PORTION = 1_000_000
STEADY_SECONDS = 90  # the journals reach `limits.replay_seconds` in about half of this


def feed(rig: Rig, stream: Stream, first_seed: int = 0) -> float:
    portions = range(first_seed, first_seed + max(stream.records // PORTION, 1))
    portion = replace(stream, records=min(stream.records, PORTION))
    return sum(rig.backlog(portion.messages(seed)) for seed in portions)


def restore_seconds(rig: Rig) -> float:
    """After kill -9: from the assignment until the last task runs. The group's timeout comes before that."""
    rig.deployment.workers[-1].kill()
    rig.start()
    return max(log["seconds"] for log in rig.deployment.workers[-1].logs("restored"))


def report(title: str, rig: Rig, seconds: float, records: int, taught: bool = False) -> None:
    """The state is not compared with the input if most of it was `taught` without any."""
    peak, began = rig.peak_gib(), time.monotonic()
    logs = rig.broker.data.glob(f"topics/{rig.deployment.topics['state']}-*/*.log")
    stored = "" if taught else f"{sum(path.stat().st_size for path in logs) / rig.sent_bytes:.2f}"
    restore = restore_seconds(rig)
    before = f"{1e6 * seconds / records:.1f} | {peak:.2f} | {stored}"
    after = f"{restore:.1f} | {time.monotonic() - began:.0f} | {rig.peak_gib():.2f}"
    print(f"| {title} | {before} | {after} |", flush=True)


def length(broker: Broker) -> None:
    for records in 1_000_000, 10_000_000:
        stream = Stream(records=records, noise=0.02)
        with running(broker, "rule", stream) as rig:
            report(f"{records:,} records, 100 tenants", rig, feed(rig, stream), records)


def tenants(broker: Broker) -> None:
    stream = Stream(records=3_000_000, tenants=100_000, zipf=False, noise=0.02)
    with running(broker, "revwinn", stream) as rig:
        report("100,000 tenants of `revwinn`, 30 records each", rig, feed(rig, stream), stream.records)


def full(broker: Broker, count: int = 10_000) -> None:
    """Killed in steady running, and again at the end of a backlog, when its journals are longer.

    The tenants start as copies of a few that have learned 1,500 records each, as `taught` describes.
    """
    stream = Stream(records=1500 * count, tenants=count, zipf=False, noise=0.02)
    with running(broker, "rule", stream, taught=True) as rig:
        Timer(STEADY_SECONDS, (done := Event()).set).start()
        before = rig.cpu()
        sent = rig.trickle(stream, done)
        title = f"{count:,} full tenants of `rule`, after {STEADY_SECONDS} s at {RATE:,} a second"
        report(title, rig, rig.cpu() - before, sent, taught=True)
        backlog = replace(stream, records=50 * count)
        title = f"The same, after a backlog of {backlog.records:,}"
        report(title, rig, feed(rig, backlog, first_seed=1), backlog.records, taught=True)


def waiting(broker: Broker) -> None:
    stream = Stream(records=5_000_000, labels="none")
    with running(broker, "rule", stream) as rig:
        report(f"{stream.records:,} waiting records", rig, feed(rig, stream), stream.records)
        counts = {message["tenant"]: message["waiting"] for message in rig.deployment.read("mistakes")}
        assert sum(counts.values()) == stream.records


SECTIONS = {section.__name__: section for section in (length, tenants, full, waiting)}

if __name__ == "__main__":
    print("| Run | µs a record | Peak GiB | State / input | Restore, s | Kill to ready, s | GiB then |")
    print("|---|---|---|---|---|---|---|")
    with local_broker() as broker:
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name](broker)
