"""A console in this process, before two workers' real HTTP servers. Commands go straight to their engines."""

import asyncio
import html
import json
import re
import threading
from contextlib import AsyncExitStack, ExitStack, closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec
import pytest
from msgspec.structs import replace

from redraftd.broker import free_port
from redraftd.config import parse
from redraftd.console import control, listening
from tests.control.test_http import Workers
from tests.support.steering import order, stream


class Shown(NamedTuple):
    status: int
    headers: dict
    html: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.html)).split())

    def links(self, path):
        return [html.unescape(found) for found in re.findall(rf'href="({path}[^"]*)"', self.html)]

    def form(self, path):
        """The address and the hidden fields of the first form that posts there."""
        action, body = re.search(
            rf'<form[^>]*action="({path}[^"]*)"(.*?)</form>', self.html, re.DOTALL
        ).groups()
        return html.unescape(action), dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', body))


class Site:
    def __init__(self, kafka, console, **keys):
        self.workers = Workers(**{"model": {"rule": "a", "approve": "manual"}} | keys)
        self.cluster = self.workers.cluster
        urls = [f"http://127.0.0.1:{self.workers.ports[0]}"]
        own = parse({"kafka": {"bootstrap_servers": kafka}, "console": {"workers": urls} | console})
        config = replace(self.cluster.config, kafka=own.kafka, console=own.console)
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        self._loop.run_until_complete(self._stack.enter_async_context(listening(config)))
        self.port = config.console.port
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def teach(self, tenant="acme", truth="ac", seeds=range(12)):
        for seed in seeds:
            self.cluster.send("instances", *stream(seed, 50, truth, tenant))
            self.cluster.tick(1000)

    def send(self, _, commands, seconds):
        fields = [json.loads(msgspec.json.encode(command)) for command in commands]
        return [order(self.cluster, one.pop("command"), **one) for one in fields]

    def get(self, path, headers=None):
        return self._ask("GET", path, None, headers or {})

    def post(self, path, fields, headers=None):
        """By default, with the header that a browser adds to a form of the console's own."""
        headers = {"Sec-Fetch-Site": "same-origin"} if headers is None else headers
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self._ask("POST", path, urlencode(fields), kind | headers)

    def _ask(self, method, path, body, headers):
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Shown(response.status, dict(response.headers), response.read().decode())

    def close(self):
        asyncio.run_coroutine_threadsafe(self._stack.aclose(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.workers.close()


@pytest.fixture
def open_site(broker, monkeypatch):
    with ExitStack() as stack:

        def make(console=None, kafka=broker.address, **keys):
            site = stack.enter_context(closing(Site(kafka, {"port": free_port()} | (console or {}), **keys)))
            monkeypatch.setattr(control, "send", site.send)
            return site

        yield make


@pytest.fixture
def site(open_site):
    return open_site()
