"""The real daemon, in a process that ends when this one does."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from redraft.errors import RedraftError
from redraftd.broker import guard


@contextmanager
def serving(config: Path) -> Iterator[Callable[[], None]]:
    """Yields a check that raises if the daemon has ended."""
    log = config.with_suffix(".log")
    # The user's own REDRAFT_ settings must not point the demo at their cluster.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("REDRAFT_")}
    command = [sys.executable, "-P", "-m", "redraftd.cli", "serve", "--config", str(config)]
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-IS", guard.__file__, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )

    def check() -> None:
        if process.poll() is not None:
            raise RedraftError(f"The daemon ended:\n{log.read_text()[-2000:]}")

    try:
        yield check
    finally:
        process.communicate()
