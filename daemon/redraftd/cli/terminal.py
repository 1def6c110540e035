"""Progress and notices. They go to standard error, which leaves standard output to the result."""

import codecs
import io
import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def escape_unencodable() -> None:
    """Write what standard output cannot encode as JSON's escapes, so that --json keeps its meaning."""
    codecs.register_error("json", _escaped)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="json")


def _escaped(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so if Numba has to compile kernels that it has not cached, and again every few seconds."""
    from redraft.compiled import when_compiling

    said_at: list[float] = []

    def say() -> None:
        now = time.monotonic()
        if not said_at:
            note("Compiling, on the first run only. This can take half a minute.")
        elif now - said_at[-1] > 4:
            note(f"Still compiling, after {now - said_at[0]:.0f} s.")
        else:
            return
        said_at.append(now)

    with when_compiling(say):
        yield


@contextmanager
def progress(description: str) -> Iterator[Callable[[float, int], None]]:
    """A bar, on a terminal only. Call what it yields with the share done and the records so far."""
    if not sys.stderr.isatty():
        yield lambda done, records: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[records]:,} records"),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(description), total=1, records=0)
        yield lambda done, records: bar.update(task, completed=done, records=records)
