"""How honest a revision's evidence is, and how fast many tenants are listed and steered. Data is simulated.

python -m benchmarks.review [coverage [TENANTS] | fleet [TENANTS]]
"""

import json
import resource
import subprocess
import sys
import time
from collections import Counter
from statistics import median

import numpy as np

from benchmarks.daemon.rig import local_broker, running
from benchmarks.daemon.streams import Stream
from tests.support.evidence import FIGURES, WORLDS, judged
from tests.support.waiting import until
from tests.support.worker import COMMAND

LABELS = 40  # for each tenant of the fleet, which are enough for most to have a revision


def coverage(tenants=60):
    print(f"| Stream | Revisions | Intervals that held: {', '.join(FIGURES)} | Mean cost: said, true |")
    for name, world in WORLDS.items():
        said, truth = judged(world, tenants)
        held = ((said[..., 1] <= truth) & (truth <= said[..., 2])).mean(axis=0)
        shares, costs = ", ".join(f"{share:.0%}" for share in held), (said[:, 3, 0], truth[:, 3])
        print(
            f"| {name} | {len(said)} | {shares} | {costs[0].mean():.0f}, {costs[1].mean():.0f} |", flush=True
        )


def _records(tenants):
    draw = np.random.default_rng(0)
    for tenant in range(tenants):
        for a, b, amount in zip(*draw.integers(0, 100, (3, LABELS)).tolist(), strict=True):
            features = {"a": a < 20, "b": b < 40, "amount": amount}
            yield (
                "instances",
                b"t%d" % tenant,
                json.dumps({"features": features, "label": a < 20 or b < 40}).encode(),
            )


def fleet(tenants=10_000):
    model = {"rule": "a", "approve": "manual"}
    with local_broker() as broker, running(broker, "rule", Stream(), 2, model=model) as rig:
        worker = rig.deployment.workers[0]
        rig.backlog(_records(tenants))
        until(lambda: worker.status("/v1/pending") == 200)
        for path in "/v1/pending", "/v1/pending?limit=50", "/v1/tenants/t1/pending":
            times, cpu = [], rig.cpu()
            for _ in range(9):
                began, (_, text) = time.perf_counter(), worker.request(path)
                times.append(time.perf_counter() - began)
            found, cpu = len(json.loads(text)["pending"]), (rig.cpu() - cpu) / len(times)
            print(
                f"{path}: {found:,} in {median(times) * 1e3:.0f} ms, workers' CPU {cpu * 1e3:.0f} ms",
                flush=True,
            )
        # The first rollback leaves checkpoint 1, and the second opens every model from that.
        for words in (
            ["rollback", "--revision", "0"],
            ["rollback", "--checkpoint", "1"],
            ["approve", "--url", worker.url],
        ):
            began, cpu, own = time.perf_counter(), rig.cpu(), _children_cpu()
            options = (
                "--match",
                "*",
                "--why",
                "A benchmark",
                "--who",
                "ada",
                "--json",
                "--config",
                rig.deployment.path,
            )
            done = subprocess.run(
                [*COMMAND, "tenant", *words, *options], stdout=subprocess.PIPE, stdin=subprocess.DEVNULL
            )
            print(
                f"{' '.join(words)}: {dict(Counter(one['status'] for one in json.loads(done.stdout)))} in "
                f"{time.perf_counter() - began:.1f} s; CPU of the workers {rig.cpu() - cpu:.1f} s, "
                f"and of the command {_children_cpu() - own:.1f} s",
                flush=True,
            )


def _children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    sections = {"coverage": coverage, "fleet": fleet}
    for name in sys.argv[1:2] or sections:
        sections[name](*map(int, sys.argv[2:]))
