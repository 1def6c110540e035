"""Builds the image with Buildah, and runs it as the chart would. It needs root, but no container engine.

REDRAFT_BASE names another base image, and REDRAFT_IMAGE a Redraft image that is already built.
"""

import json
import os
import time

import pytest

from redraft import kinds
from redraftd.broker import free_port
from redraftd.demo.payments import RULE, SHOPS, Payments
from tests.deploy.tools import ROOT, Release, attempt, program, run
from tests.support.waiting import FULL, until
from tests.support.worker import COMMAND, Worker

pytestmark = [pytest.mark.skipif(not FULL, reason="needs FULL_TESTS=1"), pytest.mark.timeout(1800)]
RULES = {"revwinn": "amount > 500 or attempts >= 4", "revwinnc": "amount > 500 and not verified"}
LACKING = "which the image lacks"
ITS_FILE = "--config", "/etc/redraft/redraft.yaml"
# Nothing in it is writable, not even /tmp. The mounts end with the process.
ENTER = """set -e; root=$1; user=$2; shift 2
mount --bind -o ro "$root" "$root"; mount -t proc proc "$root/proc"; mount --rbind /dev "$root/dev"
exec chroot --userspec="$user" "$root" env -i "$@"
"""


def buildah(*arguments):
    return run("buildah", "--storage-driver=vfs", *arguments).strip()


class Container:
    def __init__(self, image):
        self.name = buildah("from", "--pull-never", image)
        self.root = buildah("mount", self.name)
        self.settings = json.loads(buildah("inspect", self.name))["OCIv1"]["config"]

    def copy(self, source, target):
        buildah("copy", self.name, source, target)

    def command(self, variables=None, user=None, entrypoint=None):
        variables = [*self.settings["Env"], *map("=".join, (variables or {}).items())]
        enter = "unshare", "--mount", "sh", "-c", ENTER, "sh", self.root, user or self.settings["User"]
        return [*enter, *variables, *(entrypoint or self.settings["Entrypoint"])]

    def serve(self, deployment, **keys):
        port, staged = free_port(), deployment.folder / f"pod-{len(deployment.workers)}"
        release = Release(config=deployment.keys | keys | {"http": {"port": port}})
        variables = release.stage(staged)
        for mount in release.container["volumeMounts"]:
            self.copy(staged / mount["mountPath"][1:], mount["mountPath"])
        user = "{runAsUser}:{runAsGroup}".format(**release.pod["spec"]["securityContext"])
        *start, path = release.container["args"]
        assert start == ["serve", "--config"]
        began = time.monotonic()
        worker = Worker(path, staged / "log", command=self.command(variables, user))
        worker.url = f"http://127.0.0.1:{port}"
        deployment.workers.append(worker)
        worker.ready()
        print(f"Ready after {time.monotonic() - began:.1f} s")
        return worker


@pytest.fixture(scope="module")
def container():
    if not (image := os.environ.get("REDRAFT_IMAGE")):
        image, base = "redraft-test", os.environ.get("REDRAFT_BASE")
        options = ["--build-arg", f"BASE={base}"] if base else []
        buildah("build", "--isolation=chroot", *options, "-f", ROOT / "docker/Dockerfile", "-t", image, ROOT)
    made = Container(image)
    made.copy(ROOT / "examples/payments.csv", "/payments.csv")
    yield made
    buildah("rm", made.name)


def test_it_serves_as_the_chart_runs_it(container, deploy):
    deployment = deploy(model={"rule": RULE})
    worker = container.serve(deployment)
    with open(f"/proc/{worker.process.pid}/status") as status:
        assert "Uid:\t10001\t" in status.read()
    run(*container.command(), "demo", "--feed", "--records=500", "--rate=2000", "--delay=1", *ITS_FILE)
    assert len(deployment.read("predictions", 2000)) == 2000
    assert "bookshop" in run(*container.command(), "tenant", "show", "bookshop", *ITS_FILE)
    worker.stop()
    again = container.serve(deployment)
    assert "redraft_fleet_records 2000.0" in again.request("/metrics")[1]
    assert LACKING not in worker.output() + again.output()


def test_every_kind_is_compiled_in(container, deploy):
    names = [name for name in kinds.names() if kinds.find(name).pool]
    tenants = {name: {"model": {"kind": name, "rule": RULES.get(name, RULE)}} for name in names}
    deployment = deploy(model={"rule": RULE}, tenants=tenants)
    worker = container.serve(deployment)
    for name in names:
        deployment.send(Payments(name, SHOPS["arcade"].truth, seed=1).take(2500))
    until(lambda: f"redraft_labelled_total {2500.0 * len(names)}" in worker.request("/metrics")[1])
    worker.stop()
    assert LACKING not in worker.output()


@pytest.mark.parametrize("kind", ["rule", "rev-k-pdnf", "naive-bayes", "boosting"])
def test_an_old_cpu_gives_the_same_answers(container, kind):
    """Nehalem, of 2008, has no AVX."""
    container.copy(program("qemu-x86_64-static"), "/qemu")
    emulated = "/qemu", "-cpu", "Nehalem", "/opt/redraft/bin/python", "/opt/redraft/bin/redraft"
    options = "--rule", RULE, "--model", kind, "--json"
    done = attempt(*container.command(entrypoint=emulated), "backtest", "/payments.csv", *options)
    assert not done.returncode and LACKING not in done.stderr, done.stderr
    here, there = (
        json.loads(run(*COMMAND, "backtest", ROOT / "examples/payments.csv", *options)),
        json.loads(done.stdout),
    )
    assert (there["mistakes"], there["rule"]) == (here["mistakes"], here["rule"])


def test_it_has_no_java_and_says_so(container):
    assert "serve" in run(*container.command(), "--help")
    assert attempt(*container.command(), "broker").stderr.startswith("redraft: The image has no local broker")
