"""A trickle, HTTP scoring, idling and starting: python -m benchmarks.daemon.latency"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection

import numpy as np

from benchmarks.daemon.rig import Rig, local_broker, running
from benchmarks.daemon.streams import Stream

RATE, SECONDS = 10_000, 15
STREAM = Stream(records=RATE * SECONDS)


def trickle(rig: Rig) -> tuple[list[float], float]:
    """Milliseconds from producing each record to reading its prediction, and the CPU per record."""
    messages, producer = list(STREAM.messages(seed=2)), rig.producer()
    reader = rig.reader("predictions")

    def produce() -> None:
        began = time.monotonic()
        for number, (role, key, value) in enumerate(messages):
            if not number % 50:
                time.sleep(max(0, began + number / RATE - time.monotonic()))
                producer.poll(0)
            producer.produce(rig.deployment.topics[role], value, key)
        producer.flush()

    read, before, deadline = [], rig.cpu(), time.monotonic() + 10 * SECONDS
    with ThreadPoolExecutor() as threads:
        threads.submit(produce)
        while len(read) < len(messages):
            assert time.monotonic() < deadline, "Some predictions never came."
            batch, now = reader.consume(5000, 0.005), time.time()
            read += [(now, message.value()) for message in batch]
    reader.close()
    return [1000 * at - json.loads(value)["time"] for at, value in read], 1e6 * (rig.cpu() - before) / len(
        read
    )


def scoring(rig: Rig) -> list[float]:
    connection, waits = HTTPConnection("127.0.0.1", rig.deployment.workers[-1].port), []
    for record in replace(STREAM, records=3000).instances(seed=3):
        body, began = json.dumps({"features": record["features"]}).encode(), time.perf_counter()
        connection.request(
            "POST", f"/v1/tenants/{record['tenant']}/score", body, {"Content-Type": "application/json"}
        )
        response = connection.getresponse()
        answer = response.read()
        waits.append(1000 * (time.perf_counter() - began))
        assert response.status == 200, answer
    return waits


def idle(rig: Rig) -> float:
    before = rig.cpu()
    time.sleep(SECONDS)
    return (rig.cpu() - before) / SECONDS


def help_seconds() -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "redraftd.cli", "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    with local_broker() as broker, running(broker, "rule", STREAM) as rig:
        rig.deployment.workers[-1].stop()
        began = time.monotonic()
        rig.start()
        print(f"| Measure | Result |\n|---|---|\n| Start to ready | {time.monotonic() - began:.1f} s |")
        rig.backlog(STREAM.messages())
        waits, cpu = trickle(rig)
        median, high = np.percentile(waits, [50, 99])
        print(f"| Record to prediction at {RATE:,} a second | median {median:.0f} ms, 99% {high:.0f} ms |")
        print(f"| CPU per record at that rate | {cpu:.1f} µs |")
        median, high = np.percentile(scoring(rig), [50, 99])
        print(f"| HTTP scoring | median {median:.2f} ms, 99% {high:.2f} ms |")
        print(f"| Idle | {idle(rig):.1%} of a core |")
    print(f"| `redraft --help` | {np.median([help_seconds() for _ in range(9)]):.2f} s |")


if __name__ == "__main__":
    main()
