"""The manual's examples work as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from redraftd.cli import application
from redraftd.config import parse
from redraftd.engine.engine import settings_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OFFLINE = {"backtest", "rule", "models", "train", "merge", "predict", "cv"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text())
    )


def test_going_live(deploy, scratch):
    deployment = deploy(model=yaml.safe_load((ROOT / "examples/redraft.yaml").read_text())["model"])
    worker = deployment.start().ready()
    deployment.configure(http={"port": worker.port})
    for words in commands(ROOT / "docs/going-live.md")[2:]:
        words = [deployment.path if word == "examples/redraft.yaml" else word for word in words]
        done = subprocess.run([sys.executable, "-m", "redraftd.cli", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        deployment.read("mistakes", 1)
        assert ("5,000" if words[0] == "send" else "acme") in done.stdout + done.stderr
