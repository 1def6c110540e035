"""Compiles the kernels of every kind of model into the installed packages, by using them."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redraft import kinds
from redraft.algebra import registry
from redraft.parsing.numbers import number
from redraftd.config import parse
from redraftd.console import record
from redraftd.demo.payments import RULE, SHOPS, Payments
from redraftd.engine.formats.binary import transcoding
from redraftd.engine.join.quotas import Quota
from redraftd.engine.messages import Messages, Source
from redraftd.engine.task import Task
from redraftd.engine.warm_up import warm_up
from redraftd.kafka import batches

RULES = {"revwinn": "amount > 500 or attempts >= 4", "revwinnc": "amount > 500 and not verified"}
PAYMENTS = Payments("bookshop", SHOPS["bookshop"].truth).take(1500)


def models() -> Iterator[dict[str, Any]]:
    """Each kind, under each set of options that takes another path through its code."""
    for name in kinds.names():
        if kinds.find(name).pool:
            variants = [*registry.model(name).examples, {"window": 256}] if name in registry.names() else []
            for options in {}, *filter(None, variants):
                yield {"kind": name, "rule": RULES.get(name, RULE), **options}
    yield {"rule": RULE, "entities": ["attempts"]}
    yield {"rule": 'country matches "^D"'}


def serve(model: dict[str, Any]) -> None:
    """A warm-up is too short to revise a rule, or to grow a tree."""
    config = parse({"model": model | {"exclude": ["channel"]}, "labels": {"wait": "0s", "assume": False}})
    warm_up(config)
    task = Task(config, 0, 1, clock=lambda: 1)
    task.start()
    task.receive(messages("instances", PAYMENTS[:1000]))
    task.receive(messages("instances", [payment | {"label": None} for payment in PAYMENTS[1000:]]))
    task.receive(messages("labels", [{"id": one["id"], "label": one["label"]} for one in PAYMENTS[-100:]]))
    task.tick(2, 2, Quota(waiting=10))
    task.drain()
    member, slot = task.engine.models.of(0)["model"]
    member.pool.describe(slot)


def messages(source: Source, values: list[dict[str, Any]]) -> Messages:
    count, encoded = len(values), [json.dumps(value).encode() for value in values]
    return Messages(source, source, 0, [*range(count)], [1] * count, [b"bookshop"] * count, [*encoded])


def run_commands(folder: Path) -> None:
    rows = [payment["features"] | {"label": payment["label"]} for payment in PAYMENTS]
    lines = [",".join(map(str, line)) for line in [rows[0], *(row.values() for row in rows)]]
    (folder / "payments.csv").write_text("\n".join(lines))
    (folder / "payments.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for command in (
        ["backtest", "payments.csv", "--rule", RULE, "--report", "report.html"],
        ["backtest", "payments.jsonl", "--rule", RULE],
        ["train", "payments.csv", "--model", "naive-bayes", "--out", "model"],
        ["predict", "model", "payments.csv"],
        ["cv", "payments.csv", "--model", "naive-bayes", "--folds", "3"],
    ):
        subprocess.run(["redraft", *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    batches.warm_up()
    transcoding.warm_up()
    record.warm_up()
    number("1")  # as Python reads a text, which none of the payments below needs
    warm_up(parse({"sharing": True}))
    for model in models():
        print(model, flush=True)
        serve(model)
    with tempfile.TemporaryDirectory() as folder:
        run_commands(Path(folder))
