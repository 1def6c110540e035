"""The manual's examples work as they are written, and its reference is that of the code."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import msgspec
import pytest
import yaml

from redraft import kinds
from redraftd.cli import application
from redraftd.config import Config, parse
from redraftd.config.model import Policy
from redraftd.engine.engine import settings_of
from tests.deploy.scraping import Scraped
from tests.support.cluster import Cluster
from tests.support.steering import REVWINN
from tests.support.waiting import until

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples/README.md", *sorted(DOCS.rglob("*.md"))]
OFFLINE = {"backtest", "rule", "models", "train", "merge", "predict", "cv"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = [
        shlex.split(line.split(" | ")[0], comments=True)
        for line in lines
        if line.startswith(("redraft ", "./run "))
    ]
    return [words[1:] for words in found if words[1] != "tests"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())


def tables(page):
    """For each table, the heading of its first column, and the names in backticks below that."""
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.MULTILINE):
        heading, *cells = [line.split("|")[1].strip() for line in table.splitlines()]
        yield heading, re.findall(r"`([^`{]+)[^`]*`", " ".join(cells))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@each_page
def test_examples(page, scratch):
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(block, names)
    for keys in map(yaml.safe_load, blocks(page, "yaml")):
        if "secrets" not in keys:  # with which the chart completes its `config`
            settings_of(parse(keys.get("config", keys)))
    for words in commands(page):
        command, arguments, _ = application().parse_args(words, exit_on_error=False)
        if words[0] in OFFLINE:
            command(*arguments.args, **arguments.kwargs)


@each_page
def test_links(page):
    for target in links(page):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_front_page_lists_every_page():
    listed = {DOCS / target for target in ["README.md", *links(DOCS / "README.md")]}
    assert set(DOCS.rglob("*.md")) <= listed


def test_the_reference_has_every_command_and_option():
    script = runpy.run_path(DOCS / "commands.py")
    assert script["PAGE"].read_text() == script["render"](), "Run python docs/commands.py"


def keys_of(kind, path=""):
    """The dotted path of every key that holds a value, and not further keys."""
    if isinstance(kind, msgspec.inspect.DictType) and isinstance(kind.value_type, msgspec.inspect.StructType):
        return keys_of(kind.value_type, f"{path}NAME.")
    for choice in getattr(kind, "types", [kind]):
        if isinstance(choice, msgspec.inspect.StructType):
            return {key for field in choice.fields for key in keys_of(field.type, f"{path}{field.name}.")}
    return {path.removesuffix(".")}


def test_the_reference_has_every_key_and_no_other():
    keys = keys_of(msgspec.inspect.type_info(Config)) - {"model"} | {"model.kind", "model.rule"}
    for section in Policy, kinds.find("rule").options:
        keys |= keys_of(msgspec.inspect.type_info(section), "model.")
    documented = {
        f"{section}.{name}".lstrip(".")
        for heading, names in tables(DOCS / "reference/configuration.md")
        if heading.startswith("Key")
        for section in re.findall(r"`(.*?)`", heading) or [""]
        for name in names
    }
    assert documented == keys


def test_the_reference_has_every_metric_and_no_other():
    status = Scraped(Cluster(model=REVWINN | {"budget": "5%"})).status
    status.layout = SimpleNamespace(tasks=1)
    found = list(tables(DOCS / "reference/metrics.md"))
    counts = dict(found)["`COUNT`"]
    named = {name for heading, names in found if heading in ("Gauge", "Name") for name in names}
    served = set()
    for family in status.meters.registry.collect():
        name = family.name.removeprefix("redraft_") + "_total" * (family.type == "counter")
        count = re.sub(r"^fleet_|^tenant_|_total$", "", name)
        served.add(count if count in counts else re.sub(r"^process_.*", "process_*", name))
    assert named | set(counts) == served


def test_the_tutorial(deploy, scratch, capsys):
    """Its commands, with the tests' broker and worker in place of `redraft broker` and `redraft serve`."""
    page, example = DOCS / "tutorial.md", "examples/cards.yaml"
    keys = yaml.safe_load((ROOT / example).read_text())
    deployment = deploy(**{key: keys[key] for key in ("input", "labels", "model")})
    worker = deployment.start().ready()
    deployment.configure(http={"port": worker.port})

    def run(words):
        words = [str(deployment.path) if word == example else word for word in words]
        command, arguments, _ = application().parse_args(words, exit_on_error=False)
        command(*arguments.args, **arguments.kwargs)
        return capsys.readouterr().out

    _, backtest, _, _, tail, tenants, explain, pending, approve, _ = commands(page)
    output = run(backtest)
    for diff in blocks(page, "text")[2:]:
        assert all(line.strip() in output for line in diff.splitlines()), output

    produce = [sys.executable, "examples/produce.py", "--config", deployment.path, "--seconds", "2"]
    subprocess.run(produce, check=True)
    until(lambda: "amount > 900" in (listed := run(pending)) and "by card within" in listed)
    assert '"prediction"' in run(tail) and "arcade" in run(tenants)
    assert "large and unverified" in run(explain)
    assert "1 applied" in run(approve)
    body = re.search(r"curl localhost:8000(\S+) -d '(.*)'", page.read_text())
    with urlopen(f"http://127.0.0.1:{worker.port}{body[1]}", body[2].encode()) as answer:
        assert '"prediction":false,"baseline":true' in answer.read().decode()
