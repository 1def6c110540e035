"""`redraft console` in a process of its own."""

import subprocess
from contextlib import contextmanager

from tests.support.worker import COMMAND


@contextmanager
def console(deployment, *options):
    """Yields its address. It is told of the deployment's first worker only."""
    arguments = "--config", deployment.path, "--port", "0", "--url", deployment.workers[0].url, *options
    with subprocess.Popen([*COMMAND, "console", *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
    assert process.returncode == 0
