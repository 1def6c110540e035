"""The demo: a broker, the daemon and the simulated tenants, all on this machine."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import yaml
from kafka import TopicPartition
from rich.console import Console
from rich.live import Live

from redraft.errors import RedraftError
from redraftd.broker import Broker, free_port
from redraftd.config import Config, parse
from redraftd.console import serve
from redraftd.demo.board import Board
from redraftd.demo.daemon import serving
from redraftd.demo.payments import DEMO_SHOPS, RULE, RULES, Payments
from redraftd.engine.warm_up import warm_up
from redraftd.kafka import clients
from redraftd.kafka.topics import ensure_topics

PATIENCE_SECONDS = 180  # with no answer from the daemon
REVIEWED = "airline", "bookshop"  # with the console, their revisions wait for approval


def run(records: int, seconds: float, console_port: int | None = None) -> None:
    """With a port, the web console then runs on it until Ctrl-C."""
    console = Console(highlight=False, markup=False)
    console.print(f"Five simulated shops share one fraud rule:\n\n  {RULE}\n")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="redraft-demo-")))
        console.print("Starting Apache Kafka...", style="dim")
        broker = Broker(folder / "kafka")
        broker.start()
        stack.callback(broker.stop, crash=True)  # its data is about to be deleted
        keys: dict[str, Any] = {
            "name": "demo",
            "kafka": {"bootstrap_servers": broker.address},
            "http": {"host": "127.0.0.1", "port": free_port()},
            "model": {"rule": RULE},
            "tenants": {"market": {"model": {"entities": ["card"]}}},
        }
        if console_port is not None:
            keys |= {"model": {"rule": RULES}, "console": {"port": console_port}}
            keys["tenants"] |= {name: {"model": {"approve": "manual"}} for name in REVIEWED}
        config = parse(keys)
        (folder / "demo.yaml").write_text(yaml.safe_dump(keys))
        console.print(
            f"Starting the daemon, with metrics on http://127.0.0.1:{config.http.port}/metrics", style="dim"
        )
        warm_up(config)  # here, where the wait for the compiler can be explained
        check = stack.enter_context(serving(folder / "demo.yaml"))
        board = Board(records)
        with Live(board, console=console, auto_refresh=False) as live:
            for news in _stream(config, board, seconds, check):
                live.refresh()
                if news and not console.is_terminal:
                    console.print("\n".join(news), soft_wrap=True)
        if console_port is not None:
            console.print(f"\nThe revisions of {' and '.join(REVIEWED)} wait for your review.")
            console.print("Payments have ids such as airline-17. Ctrl-C ends the demo.")
            serve(config)
        console.print("\nNow try your own data: redraft backtest FILE --rule 'YOUR RULE'")


def _stream(config: Config, board: Board, seconds: float, check: Callable[[], None]) -> Iterator[list[str]]:
    """Send every payment, and update the board until all are counted. Yields the latest revisions."""
    layout = ensure_topics(config)
    waiting = [Payments(tenant, shop.truth).take(board.records) for tenant, shop in DEMO_SHOPS.items()]
    sent, began, answered = 0, None, time.monotonic()
    with clients.producer(config) as producer, clients.consumer(config, fetch_max_wait_ms=100) as consumer:
        partitions = [
            TopicPartition(layout.names[role], number)
            for role in ("mistakes", "rules")
            for number in range(layout.partitions[role])
        ]
        consumer.assign(partitions)

        def read() -> list[str]:
            news = []
            for partition, messages in consumer.poll(100).items():
                for message in (msgspec.json.decode(message.value) for message in messages):
                    if partition.topic == layout.names["mistakes"]:
                        board.count(message)
                    elif message.get("changes") and not message["pending"]:
                        news.append(board.revise(message))
            return news

        while (labelled := board.labelled) < board.records * len(DEMO_SHOPS):
            check()
            # The clock starts once the daemon has answered the first payment.
            share = 0 if began is None else (time.monotonic() - began) / seconds
            due = min(board.records, 1 + int(board.records * share))
            for instance in (instance for stream in waiting for instance in stream[sent:due]):
                producer.send(
                    layout.names["instances"], msgspec.json.encode(instance), instance["tenant"].encode()
                )
            sent = due
            yield read()
            if board.labelled > labelled:
                answered = time.monotonic()
                began = began or answered
            elif time.monotonic() - answered > PATIENCE_SECONDS + seconds:
                raise RedraftError("The daemon stopped answering.")
        ends = consumer.end_offsets(partitions)
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            yield read()
