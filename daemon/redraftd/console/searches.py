"""Finding a record in Kafka by its id.

A search may read whole topics. So each runs in a process of its own, which slows no page and can be stopped.
"""

import asyncio
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.console.problems import Problem
from redraftd.kafka.audit import audit

AT_ONCE = 2  # each takes a core, and about 200 MB
KEPT = 100
FRESH_SECONDS = 30  # an answer is shown again for this long; later, a label may have come
LONGEST_SECONDS = 300
HOUR = 3_600_000
SPANS = HOUR, 24 * HOUR, 7 * 24 * HOUR  # most questions are about recent records, so those are tried first


class Search(NamedTuple):
    config: Config
    tenant: str
    id: str


class Searches:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tasks: dict[tuple[str, str], asyncio.Task[dict[str, Any]]] = {}

    def result(self, tenant: str, id: str) -> dict[str, Any] | None:
        """The audit, or an `error`. It is None while the search goes on, which this starts."""
        key, tasks = (tenant, id), self._tasks
        if key not in tasks:
            if len(tasks) >= KEPT or sum(not task.done() for task in tasks.values()) >= AT_ONCE:
                raise Problem(503, "Other searches are under way", "Try again in a moment.")
            loop = asyncio.get_running_loop()
            tasks[key] = loop.create_task(_run(Search(self._config, tenant, id)))
            tasks[key].add_done_callback(lambda _: loop.call_later(FRESH_SECONDS, tasks.pop, key))
        return tasks[key].result() if tasks[key].done() else None

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)


async def _run(search: Search) -> dict[str, Any]:
    pipe = asyncio.subprocess.PIPE
    program = f"from {__name__} import main; main()"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-Pc", program, stdin=pipe, stdout=pipe, start_new_session=True
    )
    try:
        async with asyncio.timeout(LONGEST_SECONDS):
            output, _ = await process.communicate(msgspec.json.encode(search))
        return msgspec.json.decode(output, type=dict[str, Any])
    except TimeoutError:
        return {"error": f"The search was stopped after {LONGEST_SECONDS // 60} minutes."}
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


def _find(search: Search) -> dict[str, Any]:
    for span in SPANS:
        with suppress(RedraftError):  # the whole search will say what is wrong
            if (found := audit(*search, since=int(1000 * time.time()) - span))["record"]:
                return found
    try:
        return audit(*search, since=None)
    except RedraftError as error:
        return {"error": str(error)}


def main() -> None:
    sys.stdout.buffer.write(msgspec.json.encode(_find(msgspec.json.decode(sys.stdin.read(), type=Search))))
