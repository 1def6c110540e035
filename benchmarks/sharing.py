"""Mistakes on streams with many tenants and late labels, beside one LightGBM that is retrained as they grow.

    python -m benchmarks.sharing [SET ...]

Each label comes DELAY rows after its record, and every row's prediction is scored.
"""

import io
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from unittest import mock

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.tenant_sets import KEPT_ASIDE, TUNED_ON, TenantSet
from redraft.features.tables import from_table
from redraft.rules import parse
from redraft.rules.evaluate import Program
from redraftd.backtest.summary import Summary
from redraftd.cli import application

DELAY = 500
FIRST_FIT, GROWTH = 200, 0.15  # the peer's: in labels, and as a share of those it has
PEER = {"objective": "binary", "num_threads": 1, "verbose": -1, "seed": 0}
MODES = {
    "shared": ["--tenant-column", "tenant", "--share"],
    "apart": ["--tenant-column", "tenant"],
    "one": [],
}


def backtest(data: TenantSet, options: list[str]) -> tuple[pd.DataFrame, Summary, float]:
    """The predictions, the summary, and the seconds of CPU that reading, replaying and writing them took."""
    with TemporaryDirectory() as folder:
        file, output = Path(folder, "records.csv"), Path(folder, "predictions.jsonl")
        minutes = 1_767_225_600 + 60 * np.arange(len(data.table))
        data.table.assign(time=minutes).to_csv(file, index=False, float_format="%.6g")
        words = [
            "backtest",
            str(file),
            "--rule",
            data.rule,
            "--time",
            "time",
            "--delay",
            f"{DELAY}m",
            "--json",
        ]
        command, arguments, _ = application().parse_args([*words, "--predictions", str(output), *options])
        began = time.process_time()
        with redirect_stdout(io.StringIO()), mock.patch.object(Summary, "json", autospec=True) as printed:
            command(*arguments.args, **arguments.kwargs)
        seconds = time.process_time() - began
        return pd.read_json(output, lines=True, dtype={"tenant": str}), printed.call_args.args[0], seconds


def peer(table: pd.DataFrame, frozen: np.ndarray) -> np.ndarray:
    """It is given the tenant and the rule's verdict, and picks its number of trees on the latest fifth."""
    labels, features = table.label.to_numpy(), table.drop(columns="label").assign(frozen=frozen)
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude=["number", "bool"]), "category"))
    verdicts, known = frozen.copy(), FIRST_FIT

    def rows(start: int, end: int) -> lightgbm.Dataset:
        return lightgbm.Dataset(features[start:end], labels[start:end])

    while known + DELAY < len(labels):
        served = slice(known + DELAY, known + DELAY + int(GROWTH * known))
        if 5 <= labels[:known].sum() <= known - 5:
            cut, stop = int(0.8 * known), lightgbm.early_stopping(15, verbose=False)
            trees = lightgbm.train(
                PEER, rows(0, cut), 300, [rows(cut, known)], callbacks=[stop]
            ).best_iteration
            model = lightgbm.train(PEER, rows(0, known), max(trees, 10))
            verdicts[served] = model.predict(features[served], num_threads=1) > 0.5
        known = served.stop - DELAY
    return verdicts


def gains(table: pd.DataFrame, said: pd.DataFrame, summary: Summary) -> list[int]:
    """The mistakes that each revision saves over its predecessor, on all its tenant's later records."""
    rows, labels = from_table(pa.table(table.drop(columns=["tenant", "label"]))), table.label.to_numpy()
    places, revisions, saved = said.groupby("tenant").indices, said.revision.to_numpy(), []
    for tenant, edits in summary.edits.items():
        for edit in edits:
            later = places[tenant][revisions[places[tenant]] >= edit.revision]
            holds = Program([parse(edit.previous), parse(edit.rule)]).holds(rows.take(later))
            old, new = (holds != labels[later, None]).sum(axis=0)
            saved.append(int(old - new))
    assert len(saved) == summary.total.revisions
    return saved


def measure(data: TenantSet) -> tuple[dict[str, int], dict[str, float], list[int]]:
    """Mistakes, seconds, and the `gains` of the revisions of tenants apart."""
    verdicts, seconds = {}, {}
    for mode, options in MODES.items():
        said, summary, seconds[mode] = backtest(data, options)
        if mode == "apart":
            saved = gains(data.table, said, summary)
        verdicts |= {"frozen": said.baseline, mode: said.prediction, f"{mode} rule": said.revised}
    began = time.process_time()
    verdicts["lightgbm"] = peer(data.table, said.baseline.to_numpy())
    seconds["lightgbm"] = time.process_time() - began
    labels = data.table.label.to_numpy()
    mistakes = {name: int((np.asarray(found) != labels).sum()) for name, found in verdicts.items()}
    return mistakes, seconds, saved


def main() -> None:
    for sets in TUNED_ON, KEPT_ASIDE:
        results, saved = [], []
        for make in (one for one in sets if one.__name__ in sys.argv[1:] or not sys.argv[1:]):
            mistakes, seconds, its_gains = measure(make())
            saved += its_gains
            results.append(mistakes)
            print(make.__name__, *(f"{name} {count:,};" for name, count in mistakes.items()), flush=True)
            print("  seconds of CPU:", *(f"{name} {spent:.1f};" for name, spent in seconds.items()))
        for name in results[0] if results else ():
            print(f"{name} / lightgbm: {geometric_mean(one[name] / one['lightgbm'] for one in results):.3f}")
        if results:
            worse, even, better = np.bincount(np.sign(saved).astype(int) + 1, minlength=3)
            print(f"revisions, tenants apart: {better} better, {even} even, {worse} worse")


if __name__ == "__main__":
    main()
