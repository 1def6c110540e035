"""The longest pause in predictions: python -m benchmarks.daemon.pauses [RECORDS_PER_TENANT]

Two workers serve 2,000 tenants, which start as copies of a few taught ones. They run steadily, through some
snapshots, and are then replaced in turn by workers of the same code, as in a rolling restart. A pause is the
time from producing a record to reading its prediction.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import msgspec
import numpy as np

from benchmarks.daemon.rig import Rig, local_broker, running
from benchmarks.daemon.streams import Stream
from tests.deploy.scraping import Page

TENANTS = 2000
SNAPSHOTS = 2  # by each worker, in steady running


class Prediction(msgspec.Struct):
    time: int


def snapshots(rig: Rig) -> np.ndarray:
    pages = (Page(worker.request("/metrics")[1]) for worker in rig.deployment.workers)
    return np.array([page("snapshot_seconds_count") for page in pages])


def main(records_per_tenant: int = 1500) -> None:
    stream = Stream(records=TENANTS * records_per_tenant, tenants=TENANTS, zipf=False, noise=0.02)
    with local_broker() as broker, running(broker, "rule", stream, workers=2, taught=True) as rig:
        reader, done, ended, waits = rig.reader("predictions"), Event(), Event(), list[float]()

        def read() -> None:
            decoder = msgspec.json.Decoder(Prediction)
            while not ended.is_set():
                batch, now = reader.consume(5000, 0.01), time.time()
                waits.extend(now - decoder.decode(message.value()).time / 1000 for message in batch)

        def report(title: str, start: int) -> None:
            median, high, longest = np.percentile(waits[start:], [50, 99, 100])
            print(
                f"| {title} | {len(waits) - start:,} | {median:.2f} | {high:.2f} | {longest:.2f} |",
                flush=True,
            )

        print("| Run | Records | Median, s | 99%, s | Longest, s |\n|---|---|---|---|---|")
        with ThreadPoolExecutor() as threads:
            sent = threads.submit(rig.trickle, stream, done)
            threads.submit(read)
            try:
                time.sleep(5)
                start, before = len(waits), snapshots(rig)
                while (snapshots(rig) < before + SNAPSHOTS).any():
                    assert not sent.done(), sent.exception()
                    time.sleep(10)
                report("Steady running", start)
                start = len(waits)
                for old in list(rig.deployment.workers):
                    rig.deployment.start().ready()
                    old.stop()
                time.sleep(5)
                report("A rolling restart", start)
            finally:
                done.set()
                time.sleep(5)
                ended.set()
        reader.close()
        assert len(waits) == sent.result(), "Each record must get one prediction."


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
