"""Mistakes on raw events with `--entity`, beside LightGBM on ready-made window columns, refitted weekly.

    python -m benchmarks.entities [PAYMENTS.csv ...]

With no file it runs three seeds of simulated logins. A file holds card payments in order of time, with the
columns time (Unix seconds), customer, terminal, amount and label. The last four weeks are scored.
`probable` is the verdict of the probability alone, without the guard or the care for rare positives.
"""

import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from redraftd.cli import application

DAY, START, SCORED_WEEKS = 86_400, 1_767_225_600, 4
PEER = {
    "objective": "binary",
    "learning_rate": 0.05,
    "lambda_l2": 5,
    "num_threads": 1,
    "verbose": -1,
    "seed": 0,
}
PEER_ROUNDS, PEER_DAYS = 150, (1, 7, 30)


class Stream(NamedTuple):
    table: pd.DataFrame
    rule: str
    delay: int  # of each label, in days
    amount: str
    habits: list[str]  # the entities for which the peer gets counts and mean amounts,
    risks: list[str]  # and those for which it gets counts and shares of positives among the labelled


def logins(seed: int, accounts: int = 6000, days: int = 56) -> Stream:
    """People log in from home, from an office that many share, or from elsewhere.

    Some addresses try many accounts within hours, some accounts are taken over and emptied through a pool of
    proxies that ordinary people use too, and one attack in twenty is never reported.
    """
    draw = np.random.default_rng(seed)
    usual, office = draw.lognormal(9, 1, accounts), draw.integers(60, size=accounts)

    def part(account, day, address, failures, size, label):
        sizes = usual[account] * draw.lognormal(size, 0.5, len(account))
        columns = {"time": START + (day * DAY).astype(int), "account": account, "address": address}
        failed = draw.poisson(failures, len(account))
        return pd.DataFrame(columns | {"failures": failed, "bytes_sent": sizes.round(), "label": label})

    who = np.repeat(np.arange(accounts), draw.poisson(days * draw.lognormal(-0.3, 0.8, accounts)))
    when = draw.integers(days, size=len(who)) + draw.beta(4, 3, len(who))
    places = [100_000 + who, office[who], 1000 + draw.integers(3000, size=len(who))]
    where = np.choose(draw.choice(3, len(who), p=[0.65, 0.3, 0.05]), places)
    parts = [part(who, when, where, draw.gamma(0.5, 0.6, accounts)[who], 0, 0)]
    for attack in range(2 * days):
        tries = draw.integers(5, 40)
        when = draw.uniform(0, days) + np.sort(draw.random(tries)) * draw.uniform(0.01, 0.3)
        parts.append(part(draw.integers(accounts, size=tries), when, 200_000 + attack, 1.5, -0.3, 1))
    for _ in range(5 * days):
        visits = 1 + draw.poisson(6)
        when = draw.uniform(0, days) + draw.exponential(draw.uniform(0.1, 1.5), visits).cumsum()
        proxies = 1000 + draw.zipf(1.3, visits) % 3000
        parts.append(part(np.full(visits, draw.integers(accounts)), when, proxies, 0.4, 1.3, 1))
    table = pd.concat(parts).query(f"time < {START + days * DAY}").sort_values("time", ignore_index=True)
    table["label"] *= draw.random(len(table)) > 0.05
    table["account"], table["address"] = "u" + table.account.astype(str), "ip" + table.address.astype(str)
    return Stream(table, "failures >= 4", 2, "bytes_sent", ["account", "address"], ["account", "address"])


def payments(file: str) -> Stream:
    """The peer gets the columns of the book by Le Borgne, Siblini, Lebichot and Bontempi."""
    return Stream(pd.read_csv(file), "amount > 200", 7, "amount", ["customer"], ["terminal"])


def backtest(stream: Stream) -> tuple[pd.DataFrame, str]:
    """The predictions, and the final rule."""
    with TemporaryDirectory() as folder:
        file, output, report = Path(folder, "records.csv"), Path(folder, "predictions.jsonl"), io.StringIO()
        stream.table.to_csv(file, index=False)
        words = [
            "backtest",
            str(file),
            "--rule",
            stream.rule,
            "--time",
            "time",
            "--delay",
            f"{stream.delay}d",
        ]
        words += ["--entity", ",".join(dict.fromkeys(stream.habits + stream.risks))]
        command, arguments, _ = application().parse_args([*words, "--json", "--predictions", str(output)])
        with redirect_stdout(report):
            command(*arguments.args, **arguments.kwargs)
        (tenant,) = json.loads(report.getvalue())["tenants"].values()
        wanted = ["baseline", "revised", "prediction", "probability"]
        with output.open() as lines:
            said = [[one[name] for name in wanted] for one in map(json.loads, lines)]
        return pd.DataFrame(said, columns=wanted), tenant["rule"]


def totals(table: pd.DataFrame, entity: str, column: str, days: int, lag: int) -> tuple[pd.Series, pd.Series]:
    """The count and the sum of each row's key, over the `days` that end `lag` days before that row."""
    groups = table.groupby(entity)[column]
    running = table[["time", entity]].assign(count=groups.cumcount() + 1, total=groups.cumsum())
    end, start = (
        pd.merge_asof(
            running[["time", entity]].assign(time=table.time - back * DAY), running, "time", by=entity
        )
        for back in (lag, lag + days)
    )
    count, total = (end[name].fillna(0) - start[name].fillna(0) for name in ("count", "total"))
    return count, total


def peer(stream: Stream, weeks: np.ndarray) -> np.ndarray:
    """Its probabilities for the rows of the `weeks`, each given by its first second."""
    table = stream.table
    columns = table.drop(columns=["time", "label", *stream.habits, *stream.risks])
    columns["night"], columns["weekend"] = table.time % DAY < 7 * 3600, (table.time // DAY + 3) % 7 >= 5
    for days in PEER_DAYS:
        for entities, column, lag in (stream.habits, stream.amount, 0), (stream.risks, "label", stream.delay):
            for entity in entities:
                count, total = totals(table, entity, column, days, lag)
                columns[f"{entity}_{column}_count_{days}"] = count
                columns[f"{entity}_{column}_mean_{days}"] = total / count.clip(lower=1)
    chances = []
    for week in weeks:
        known = table.time < week - stream.delay * DAY
        model = lightgbm.train(PEER, lightgbm.Dataset(columns[known], table.label[known]), PEER_ROUNDS)
        chances.append(model.predict(columns[table.time.between(week, week + 7 * DAY - 1)], num_threads=1))
    return np.concatenate(chances)


def main() -> None:
    for stream in map(payments, sys.argv[1:]) if sys.argv[1:] else map(logins, range(3)):
        end = -(-stream.table.time.max() // DAY) * DAY
        weeks = end - 7 * DAY * np.arange(SCORED_WEEKS, 0, -1)
        scored = stream.table.time >= weeks[0]
        (said, rule), theirs, labels = backtest(stream), peer(stream, weeks), stream.table.label[scored] == 1
        said = said[scored].assign(probable=said.probability > 0.5, lightgbm=theirs > 0.5)
        print(f"{len(stream.table):,} records, {stream.table.label.mean():.2%} positive. Mistakes:")
        print(*(f"  {name} {(said[name] != labels).sum():,}" for name in said.drop(columns="probability")))
        ours, theirs = (average_precision_score(labels, one) for one in (said.probability, theirs))
        print(f"  Average precision {ours:.3f}, and LightGBM's {theirs:.3f}\n  {rule}", flush=True)


if __name__ == "__main__":
    main()
