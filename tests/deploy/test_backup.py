"""The shell commands of docs/operations.md, as they stand."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.deploy.tools import ROOT, program, run
from tests.support.steering import REVWINN, stream
from tests.support.waiting import FULL

pytestmark = pytest.mark.skipif(not FULL, reason="needs FULL_TESTS=1")
NAMES = "acme", "--help", 'a/b "$(c)"\n名'


def shell(word, deployment, **variables):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)
    (script,) = [block for block in blocks if f"redraft tenant {word}" in block]
    (deployment.folder / "redraft.yaml").write_text(deployment.path.read_text())
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run("bash", "-eo", "pipefail", "-c", script, cwd=deployment.folder, env=os.environ | variables)


def test_a_restored_deployment_goes_on_as_the_old_one_does(deploy):
    program("jq")
    old = deploy(model=REVWINN)
    worker = old.start().ready()
    for name in NAMES:
        old.send(stream(0, 30, tenant=name))
    old.read("predictions", 90)
    shell("export", old, URL=worker.url)

    new = deploy(model=REVWINN)
    worker = new.start().ready()
    shell("import", new)
    worker.stop()
    new.configure(topics={"instances": f"{new.name}.real", "labels": f"{new.name}.late"})
    new.start().ready()

    later = [record for name in NAMES for record in stream(1, 100, tenant=name)]
    found = []
    for deployment, count in (old, 390), (new, 300):
        deployment.send(later)
        said = [one for one in deployment.read("predictions", count) if one["id"].startswith("1-")]
        found.append({(one["tenant"], one["id"]): (one["prediction"], one["mistakes"]) for one in said})
    assert found[0] == found[1] and len(found[0]) == 300
