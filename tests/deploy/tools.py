"""The programs that these tests drive. `.ci/install-tools` installs them."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "redraft"
ALERTS = CHART / "files" / "alerts.yaml"


def need(what, found):
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")
    return found


def program(name):
    return need(name, shutil.which(name))


def attempt(name, *arguments, **options):
    return subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, **options)


def run(name, *arguments, **options):
    done = attempt(name, *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(log_path, name, *arguments, **options):
    command = [program(name), *map(str, arguments)]
    with log_path.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            yield process
        finally:
            process.kill()
            print(f"--- {name}\n{log_path.read_text()[-2000:]}")  # shown if the test failed


class Release:
    """The chart, rendered."""

    def __init__(self, name="fraud", namespace="risk", part="redraft", **values):
        """An object that is asked for by its kind is that of the `part`, if it has one."""
        text = run("helm", "template", name, CHART, "-n", namespace, "-f", "-", input=json.dumps(values))
        self.objects = sorted(
            filter(None, yaml.safe_load_all(text)),
            key=lambda found: found["metadata"]["labels"]["app.kubernetes.io/name"] != part,
        )
        self.pod = self["Deployment"]["spec"]["template"]
        (self.container,) = self.pod["spec"]["containers"]
        self.file = self["ConfigMap"]["data"]["redraft.yaml"]

    def __getitem__(self, kind):
        return next(found for found in self.objects if found["kind"] == kind)

    @property
    def kinds(self):
        return {found["kind"] for found in self.objects}

    def stage(self, root, secrets=None):
        """Do what a kubelet does: write the volumes under `root`, and return the container's variables."""
        secrets = secrets or {}
        for found in self.objects:
            if found["kind"] == "Secret":
                secrets = secrets | {found["metadata"]["name"]: found["data"]}
        volumes = {volume["name"]: volume for volume in self.pod["spec"]["volumes"]}
        for mount in self.container["volumeMounts"]:
            folder, volume = root / mount["mountPath"][1:], volumes[mount["name"]]
            folder.mkdir(parents=True)
            files = dict(self["ConfigMap"]["data"]) if "configMap" in volume else {}
            for source in volume.get("projected", {}).get("sources", ()):
                held = secrets[source["secret"]["name"]]
                files |= {item["path"]: held[item["key"]] for item in source["secret"]["items"]}
            for name, text in files.items():
                (folder / name).write_text(text)

        def value(variable):
            key = variable.get("valueFrom", {}).get("secretKeyRef")
            return secrets[key["name"]][key["key"]] if key else variable["value"]

        return {variable["name"]: value(variable) for variable in self.container["env"] or ()}


EVERYTHING = {
    "config": {
        "kafka": {"sasl": {"mechanism": "SCRAM-SHA-512", "username": "ada"}},
        "model": {"rule": "amount > 500"},
    },
    "secrets": {"kafka": {"ca": {"name": "authority"}, "password": {"name": "user"}}},
    "networkPolicy": {"egress": [{"ports": [{"port": 9093}]}]},
    **{name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "dashboards", "keda")},
    "console": {"enabled": True, "from": [{"podSelector": {}}]},
}
