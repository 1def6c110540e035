"""The `redraft` command. Each command has a file, which is imported only when that command runs."""

import atexit
import gc
import os
import sys

from cyclopts import App

from redraft.errors import RedraftError
from redraftd.cli.terminal import escape_unencodable, printable

COMMANDS = {
    "backtest": "Replay a file through the engine, with no broker.",
    "demo": "Watch simulated tenants' rules being corrected, on a local broker.",
    "broker": "Run a single-node Apache Kafka on loopback.",
    "serve": "Run the daemon.",
    "console": "Serve the rule owners' web pages.",
    "send": "Publish a file's rows as instances.",
    "tail": "Print what the daemon publishes.",
    "explain": "Show how one record was decided.",
    "replay": "Publish dead letters again.",
    "backup": "Save a whole deployment to a file.",
    "restore": "Put a backup back, with any number of tasks.",
    "topics": "Print the topics and ACLs that a deployment needs.",
    "tenant": "Inspect and steer tenants.",
    "rule": "Check, compare and convert rules.",
    "models": "List every kind of model, with its options.",
    "train": "Train a mergeable model on a file.",
    "merge": "Merge saved models.",
    "predict": "Score a file with a saved model.",
    "cv": "Cross-validate a mergeable model.",
}


def application() -> App:
    app = App(name="redraft", help="Keeps an expert's rule right.", help_format="plaintext")
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"redraftd.cli.{name}:{name}", name=name, help=summary, sort_key=order)
    return app


class _NoPandas:
    """Arrow imports pandas wherever it is installed, which takes longer than a small backtest."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("No command uses pandas.", name=name)


def main() -> None:
    gc.set_threshold(50_000)  # imports and decoders make many objects, and little garbage
    atexit.register(gc.freeze)  # or Python searches all of Numba for garbage on its way out
    # With more threads, a fit's rounding would depend on the machine's cores, and the idle ones would spin.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    escape_unencodable()
    sys.meta_path.insert(0, _NoPandas)
    try:
        application()()
    except RedraftError as error:
        sys.exit(printable(f"redraft: {error}"))
    except BrokenPipeError:  # as in `redraft predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too
        sys.exit(1)
    finally:
        sys.meta_path.remove(_NoPandas)
