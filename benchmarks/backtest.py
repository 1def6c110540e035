"""`redraft backtest` beside Vowpal Wabbit's Python interface, on simulated rows with 20 fields.

Each is a whole process that predicts every row and then learns it: python benchmarks/backtest.py [ROWS]
"""

import csv
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

RULE = 'x0 > 60 and b0 or c0 == "v3"'
SCRIPT = [sys.executable, __file__]


def simulate(path: Path, count: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    columns = {f"x{i}": random.normal(50, 20, count).round(2) for i in range(14)}
    columns |= {f"c{i}": random.choice([f"v{j}" for j in range(12)], count) for i in range(4)}
    columns |= {f"b{i}": random.random(count) < 0.3 for i in range(2)}
    truth = (columns["x0"] > 70) & columns["b0"] | (columns["c0"] == "v3") & (columns["x1"] < 40)
    columns["label"] = truth ^ (random.random(count) < 0.01)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    path.with_suffix(".vw").write_text("\n".join(examples(path)))


def examples(path: Path) -> Iterator[str]:
    with path.open() as file:
        rows = csv.reader(file)
        template = " | " + " ".join(name + (":%s" if name[0] == "x" else "=%s") for name in next(rows)[:-1])
        for *values, label in rows:
            yield ("1" if label == "true" else "-1") + template % tuple(values)


def wabbit(path: Path, options: str) -> None:
    from vowpalwabbit import Workspace

    model, mistakes = Workspace(f"--loss_function logistic --quiet {options}"), 0
    with path.open() as file:
        for line in examples(path) if path.suffix == ".csv" else file:
            example = model.parse(line)
            model.learn(example)  # which predicts first
            mistakes += (example.get_simplelabel_prediction() > 0) != (line[0] == "1")
            model.finish_example(example)
    print(json.dumps({"mistakes": mistakes}))


def measure(*command: object) -> tuple[float, float, float, int]:
    """Seconds of CPU and on the clock, peak megabytes and mistakes."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        mistakes = json.load(process.stdout)["mistakes"]
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024, mistakes


def main(count: int) -> None:
    redraft = [sys.executable, "-m", "redraftd.cli", "backtest", "--rule", RULE, "--json"]
    with TemporaryDirectory() as folder:
        files = {size: Path(folder, f"{size}.csv") for size in (1000, count // 10, count)}
        for size, path in files.items():
            subprocess.run([*SCRIPT, "simulate", path, str(size)], check=True)
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
        runs = {"Redraft, the first run, 1,000 rows": measure(*redraft, files[1000])}
        runs |= {f"Redraft, {size:,} rows": measure(*redraft, path) for size, path in files.items()}
        runs["Redraft, 12 tenants"] = measure(*redraft, files[count], "--tenant-column", "c3")
        ours = runs[f"Redraft, {count:,} rows"][0]
        winnow = "--model", "revwinn", "--rule", 'b0 or c0 == "v3"'
        measure(*redraft[:4], files[1000], *winnow, "--json")
        runs["Redraft, revwinn"] = measure(*redraft[:4], files[count], *winnow, "--json")
        runs["Vowpal Wabbit, the same CSV"] = measure(*SCRIPT, "wabbit", files[count], "")
        runs["Vowpal Wabbit, its own format"] = measure(
            *SCRIPT, "wabbit", files[count].with_suffix(".vw"), ""
        )
        runs["Vowpal Wabbit, CSV, -q ::"] = measure(*SCRIPT, "wabbit", files[count], "-q ::")
    print(f"{'':36}{'CPU s':>8}{'ratio':>8}{'wall s':>8}{'MB':>8}{'mistakes':>10}")
    for name, (seconds, wall, megabytes, mistakes) in runs.items():
        print(f"{name:36}{seconds:8.1f}{seconds / ours:8.2f}{wall:8.1f}{megabytes:8.0f}{mistakes:10,}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["simulate", path, size]:
            simulate(Path(path), int(size))
        case ["wabbit", path, options]:
            wabbit(Path(path), options)
        case arguments:
            main(int(arguments[0]) if arguments else 1_000_000)
