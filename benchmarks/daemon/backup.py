"""A backup, and restores with 4 and 12 tasks: python -m benchmarks.daemon.backup [TENANTS]"""

import os
import subprocess
import sys
import time

from benchmarks.daemon.capacity import feed
from benchmarks.daemon.rig import local_broker, running
from benchmarks.daemon.streams import Stream
from tests.support.worker import COMMAND


def main(tenants: int = 2000) -> None:
    stream = Stream(records=1500 * tenants, tenants=tenants, zipf=False, noise=0.02)
    with local_broker() as broker, running(broker, "rule", stream) as rig:
        deployment, file = rig.deployment, rig.deployment.folder / "backup"
        feed(rig, stream)
        print(f"The worker's peak was {rig.peak_gib():.2f} GiB.")
        deployment.workers[-1].stop()
        print("| Command | Seconds | CPU seconds | Peak GiB |\n|---|---|---|---|")
        for name, *options in ["backup"], ["restore"], ["restore", "--tasks", "12"]:
            began = time.monotonic()
            command = subprocess.Popen(
                [*COMMAND, name, file, "--config", deployment.path, *options], stdout=sys.stderr
            )
            _, status, usage = os.wait4(command.pid, 0)
            assert status == 0
            seconds = f"{time.monotonic() - began:.1f} | {usage.ru_utime + usage.ru_stime:.1f}"
            print(f"| {' '.join([name, *options])} | {seconds} | {usage.ru_maxrss / 2**20:.2f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
