"""The tenant API of two workers on loopback, each with half of a cluster's tasks."""

import asyncio
import json
import os
import socket
import subprocess
import threading
from contextlib import AsyncExitStack, closing
from http.client import HTTPConnection
from unittest.mock import Mock
from urllib.parse import quote

import pytest
from aiohttp.test_utils import make_mocked_request

from redraft.errors import RedraftError
from redraftd.config.kafka import Http
from redraftd.kafka.status import Running, Status
from redraftd.web import access, listening
from tests.support.cluster import Cluster, record
from tests.support.steering import REVWINN, exported, order, stream
from tests.support.worker import COMMAND

NAMES = ["acme", "a/b", "..", "%2F", "{x}", "a b?c#d", "é\n", "<b>", "acme/rule"]


class Workers:
    def __init__(self, **keys):
        self.cluster = Cluster(
            4, **{"model": REVWINN} | keys, http={"host": "127.0.0.1", "port": 0, "token": "s3"}
        )
        self.statuses = [Status(self.cluster.config) for _ in range(2)]
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        self.ports = [
            self._loop.run_until_complete(self._stack.enter_async_context(listening(status)))
            for status in self.statuses
        ]
        urls = [f"http://127.0.0.1:{port}" for port in self.ports]
        for place, status in enumerate(self.statuses):
            status.url, status.owners = urls[place], urls * 2
            status.running = {task.number: Running(task) for task in self.cluster.tasks[place::2]}
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def ask(self, path, body=None, worker=0, headers=None, root="/v1/tenants"):
        body = json.dumps(body) if isinstance(body, dict) else body
        with closing(HTTPConnection("127.0.0.1", self.ports[worker])) as connection:
            connection.request("GET" if body is None else "POST", root + path, body, headers or {})
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def close(self):
        asyncio.run_coroutine_threadsafe(self._stack.aclose(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture
def workers():
    with closing(Workers()) as made:
        for name in NAMES:
            made.cluster.send("instances", *stream(1, 30, tenant=name))
        yield made


@pytest.mark.parametrize("worker", range(2))
def test_any_worker_answers_for_any_tenant(workers, worker):
    for name in NAMES:
        outcome, path = (
            order(workers.cluster, "set-rule", name, rule="c or x > 2"),
            f"/{quote(name, safe='')}",
        )
        status, rule = workers.ask(f"{path}/rule", worker=worker)
        assert (status, rule["tenant"], rule["rule"]) == (200, name, "c or x > 2")
        assert '"x" > 2' in rule["sql"]
        assert workers.ask(f"{path}/counts", worker=worker)[1] == workers.cluster.counts(name)
        assert workers.ask(f"{path}/history", worker=worker)[1]["history"] == [outcome]
        assert workers.ask(f"{path}/export", worker=worker)[1] == exported(workers.cluster, name)
        assert workers.ask(path, worker=worker)[1]["pinned"]
    assert workers.ask("/nobody", worker=worker) == (404, {"error": "There is no such tenant."})


def test_the_list_comes_in_pages(workers):
    names, after = [], ""
    while after is not None:
        page = workers.ask(f"?limit=2&after={quote(after, safe='')}")[1]
        names, after = names + [one["tenant"] for one in page["tenants"]], page["after"]
    assert names == sorted(NAMES)
    assert workers.ask("?limit=0")[0] == 400


@pytest.mark.parametrize("model", [REVWINN | {"never": "f"}, {"kind": "normal"}])
def test_a_score_is_the_next_prediction_and_changes_nothing(model):
    with closing(Workers(model=model)) as workers:
        c = workers.cluster
        for n, one in enumerate(stream(1, 40)):
            before = n and exported(c)
            one["features"]["x"] = n % 7
            status, said = workers.ask("/acme/score", one, worker=n % 2)
            assert (status, said.pop("known")) == (200, n > 0)
            assert before == (n and exported(c))
            assert not any(task.journal for task in c.tasks)
            c.send("instances", one)
            assert said.items() <= c.out["predictions"][-1].items()
            assert said.keys() >= {"prediction", "probability", "baseline", "revision"}


@pytest.mark.parametrize("worker", range(2))
@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (b"{", 400, "must be JSON"),
        (b'{"features": {"a": "\xff"}}', 400, "must be JSON"),
        ({"a": 1}, 400, "features"),
        (record(features={"x": "much"}), 400, "'x' must be a number"),
        (b'{"features": %b1%b}' % (b'{"a":' * 5000, b"}" * 5000), 400, ""),
        (record(features={"a": "x" * 300_000}), 413, "limits.record_bytes"),
    ],
    ids=range(6),
)
def test_a_bad_body_is_refused_clearly(workers, worker, body, status, reason):
    order(workers.cluster, "set-rule", rule="x > 2")
    found = workers.ask("/acme/score", body, worker)
    assert found[0] == status
    assert reason in found[1]["error"]


def test_a_task_that_moves_is_a_503_and_never_a_loop(workers):
    for place, status in enumerate(workers.statuses):
        status.running, status.owners = {}, [workers.statuses[1 - place].url] * 4
    assert workers.ask("/acme")[0] == workers.ask("")[0] == 503


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "pages.example:8000"},
        {"Host": "127.0.0.1.pages.example"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=unknown"},
        {"Authorization": "Bearer s4"},
        {"Authorization": "Bearer é"},
        {"Via": "1.1 edge"},
    ],
)
def test_a_browser_or_a_proxy_on_loopback_needs_the_token(workers, headers):
    for worker, path in (0, ""), (0, "/acme"), (1, "/acme"), (1, "/nobody"):
        assert workers.ask(path, worker=worker, headers=headers)[0] == 401
    for worker in range(2):
        assert workers.ask("/acme", worker=worker, headers=headers | {"Authorization": "Bearer s3"})[0] == 200


@pytest.mark.parametrize(
    ("peer", "token", "given", "allowed"),
    [
        ("192.0.2.1", None, None, False),
        ("192.0.2.1", None, "Bearer ", False),
        ("192.0.2.1", "", "Bearer ", False),
        ("192.0.2.1", "s3", None, False),
        ("192.0.2.1", "s3", "bearer s3", True),
        ("::1", None, None, True),
        ("::ffff:127.0.0.1", "s3", None, True),
    ],
)
def test_another_machine_needs_the_token(peer, token, given, allowed):
    transport = Mock(get_extra_info=lambda name, default=None: (peer, 1) if name == "peername" else None)
    headers = {"Host": "[::1]:8000"} | ({"Authorization": given} if given else {})
    request = make_mocked_request("GET", "/v1/tenants", headers, transport=transport)
    assert access.is_allowed(request, Http(token=token)) == allowed


def test_any_worker_lists_what_waits_and_tries_a_draft():
    with closing(Workers(model={"rule": "a", "approve": "manual"})) as workers:
        for name in NAMES:
            workers.cluster.send("instances", *stream(0, 100, tenant=name))
        order(workers.cluster, "approve", "acme", revision=1)
        waiting = sorted(set(NAMES) - {"acme"})
        for worker in range(2):
            _, whole = workers.ask("", worker=worker, root="/v1/pending")
            assert [one["tenant"] for one in whole["pending"]] == waiting
            _, page = workers.ask(f"?limit=3&after={quote(waiting[1])}", worker=worker, root="/v1/pending")
            assert page == {"pending": whole["pending"][2:5], "after": waiting[4], "total": len(waiting)}
            (one,) = workers.ask("/a%2Fb/pending", worker=worker)[1]["pending"]
            assert one["digest"] == whole["pending"][waiting.index("a/b")]["digest"]
            assert one["impact"]["examples"]
            assert workers.ask("/acme/pending", worker=worker) == (200, {"pending": []})
            assert workers.ask("/a%2Fb/try", {"rule": one["rule"]}, worker)[1]["impact"] == one["impact"]
            for body in {"rule": "a >"}, {"rule": 3}, b"\xff", {}:
                status, answer = workers.ask("/acme/try", body, worker)
                assert (status, list(answer)) == (400, ["error"])
            assert workers.ask("/nobody/try", {"rule": "a"}, worker)[0] == 404
        workers.statuses[1].running.clear()
        assert workers.ask("", root="/v1/pending")[0] == 503


def test_a_command_escapes_what_its_output_cannot_encode():
    name = "Zoë 🙂"
    with closing(Workers()) as workers:
        workers.cluster.send("instances", *stream(0, 5, tenant=name))
        command = [*COMMAND, "tenant", "show", name, "--url", f"http://127.0.0.1:{workers.ports[0]}"]
        environment = os.environ | {"PYTHONIOENCODING": "ascii", "REDRAFT_HTTP__TOKEN": "s3"}
        assert json.loads(subprocess.check_output([*command, "--json"], env=environment))["tenant"] == name
        assert rb"Zo\u00eb \ud83d\ude42" in subprocess.check_output(command, env=environment)


def test_a_port_that_is_taken_gives_a_clear_error():
    async def listen(port):
        async with listening(Status(Cluster(http={"host": "127.0.0.1", "port": port}).config)):
            pass

    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RedraftError, match=r"http\.port"):
        asyncio.run(listen(taken.getsockname()[1]))
