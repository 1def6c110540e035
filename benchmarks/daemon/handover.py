"""The chart's defaults at their worst: python -m benchmarks.daemon.handover

Two workers are full of waiting records. One stops, and the other takes its tasks. It needs Helm.
"""

import time

import yaml

from benchmarks.daemon.capacity import feed
from benchmarks.daemon.rig import local_broker, running
from benchmarks.daemon.streams import Stream
from tests.deploy.scraping import Page
from tests.deploy.tools import Release
from tests.support.waiting import until

GIB = 2**30

if __name__ == "__main__":
    config = yaml.safe_load(Release().file)
    keys = {key: config[key] for key in ("limits", "checkpoints")}
    stream = Stream(records=15_000_000, tenants=1000, zipf=False, labels="none")
    with local_broker() as broker, running(broker, "rule", stream, workers=2, **keys) as rig:
        feed(rig, stream)
        stayer, leaver = rig.deployment.workers
        for worker in stayer, leaver:
            page = Page(worker.request("/metrics")[1])
            held = page("held_bytes", use="waiting") / GIB
            print(f"{page('fleet_waiting'):,.0f} records wait in {held:.2f} GiB", flush=True)
        began = time.monotonic()
        leaver.stop()
        print(f"Stopped in {time.monotonic() - began:.1f} s", flush=True)
        until(lambda: Page(stayer.request("/metrics")[1])("tasks", state="running") == 4, 600)
        print(f"Taken over after {time.monotonic() - began:.1f} s")
        time.sleep(10)
        began = time.monotonic()
        print(f"Peak memory: {rig.peak_gib():.2f} GiB")
        stayer.stop()
        print(f"The other stopped in {time.monotonic() - began:.1f} s")
