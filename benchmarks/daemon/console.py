"""How long each page of the console takes: python -m benchmarks.daemon.console [TENANTS [RECORDS_EACH]]"""

import os
import re
import statistics
import sys
import time
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil

from benchmarks.daemon.rig import local_broker, running
from benchmarks.daemon.streams import Stream
from tests.support.console import console

TIMES = 20


def pages(stream: Stream, tenant: str) -> dict[str, tuple[str, dict[str, str] | None]]:
    draft = f"{stream.condition(0, 80)} or {stream.condition(2, 90)}"
    return {
        "Tenants": ("/", None),
        "Tenants, searched": ("/?search=t-12", None),
        "Tenants, the last page by saving": (f"/?order=saved&offset={stream.tenants - 25}", None),
        "Review queue": ("/review", None),
        "One revision": (f"/revision?tenant={tenant}", None),
        "One tenant": (f"/tenant?tenant={tenant}", None),
        "Rollback": (f"/rollback?tenant={tenant}&checkpoint=0", None),
        "Editor": (f"/edit?tenant={tenant}", None),
        "Trying a draft": (f"/edit?tenant={tenant}", {"rule": draft}),
        "A pasted record": (f"/record?tenant={tenant}", {"values": '{"f0": 95, "f1": 3, "f2": 4}'}),
    }


def ask(connection: HTTPConnection, path: str, form: dict[str, str] | None = None) -> tuple[float, int, str]:
    """Milliseconds, status and text."""
    headers = {"Sec-Fetch-Site": "same-origin", "Content-Type": "application/x-www-form-urlencoded"}
    began = time.perf_counter()
    connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
    response = connection.getresponse()
    text = response.read().decode()
    assert response.status in (200, 202), text
    return 1000 * (time.perf_counter() - began), response.status, text


def cpu_seconds() -> float:
    """Of the workers and the console."""
    ours = (one for one in psutil.Process().children() if {"serve", "console"} & set(one.cmdline()))
    return sum(sum(one.cpu_times()[:2]) for one in ours)


def report(name: str, times: list[float], cpu_before: float) -> None:
    cpu = 1000 * (cpu_seconds() - cpu_before) / len(times)
    print(f"| {name} | {statistics.median(times):.0f} | {max(times):.0f} | {cpu:.0f} |", flush=True)


def main(tenants: int = 10_000, each: int = 100) -> None:
    stream = Stream(records=tenants * each, tenants=tenants, features=5, zipf=False)
    with local_broker() as broker, running(broker, "rule", stream, 2, model={"approve": "manual"}) as rig:
        rig.backlog(stream.messages())
        with console(rig.deployment) as url:
            connection = HTTPConnection(url.removeprefix("http://"))
            first, _, text = ask(connection, "/")
            print(
                *re.findall(r"[\d,]+ tenants sent [\d,]+ records|Revision to review · [\d,]+", text), sep=". "
            )
            print(f"The first page took {first:.0f} ms.\n")
            print("| Page | Median, ms | Slowest, ms | CPU, ms |\n|---|---|---|---|")
            tenant = re.findall(r"/revision\?tenant=([\w-]+)", text)[0]
            for name, (path, form) in pages(stream, tenant).items():
                before = cpu_seconds()
                report(name, [ask(connection, path, form)[0] for _ in range(TIMES)], before)
            *_, last = stream.instances()
            began, before, answers = time.monotonic(), cpu_seconds(), []
            while not answers or answers[-1][1] == 202:
                time.sleep(0.2)
                answers.append(ask(connection, f"/record?tenant={last['tenant']}&id={last['id']}"))
            report("A record by its id, while it is sought", [answer[0] for answer in answers], before)
            print(f"\nFinding it among {stream.records:,} records took {time.monotonic() - began:.0f} s.")
            print(f"The load average was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
