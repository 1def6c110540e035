import csv
import json
from pathlib import Path

import pytest
from cyclopts import App

from redraftd.cli.backtest import backtest as backtest_command
from redraftd.cli.send import send as send_command

EXAMPLES = Path(__file__).parents[2] / "examples"


def _runner(command, capsys):
    app = App(default_command=command, result_action="return_value")

    def run(*arguments):
        app(list(map(str, arguments)), exit_on_error=False)
        return capsys.readouterr().out

    return run


@pytest.fixture
def shown(capsys):
    """Runs `redraft backtest` in this process, and returns what it prints."""
    return _runner(backtest_command, capsys)


@pytest.fixture
def send(capsys):
    return _runner(send_command, capsys)


@pytest.fixture
def backtest(shown, tmp_path):
    """The same, as the --json object with the predictions added."""

    def run(*arguments):
        result = json.loads(shown(*arguments, "--json", "--predictions", tmp_path / "out.jsonl"))
        lines = (tmp_path / "out.jsonl").read_bytes().splitlines()
        return result | {"predictions": list(map(json.loads, lines))}

    return run


@pytest.fixture
def table(tmp_path):
    """Saves dictionaries as a CSV file."""

    def save(rows, name="data.csv"):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / name

    return save


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def payments():
    with (EXAMPLES / "payments.csv").open() as file:
        return list(csv.DictReader(file))[:2000]
