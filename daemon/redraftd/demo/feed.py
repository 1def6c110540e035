"""The simulated tenants as a steady stream, for a daemon that runs elsewhere."""

import heapq
import random
import time
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import msgspec

from redraftd.config import Config
from redraftd.demo.payments import SHOPS, Payments
from redraftd.kafka import clients
from redraftd.kafka.publish import check_layout
from redraftd.kafka.topics import ensure_topics

STEP_SECONDS = 0.1


def feed(config: Config, rate: float, late: float, delay: float, records: float, seconds: float) -> int:
    """Send `rate` payments a second until either limit. A share `late` of labels is up to `delay` late."""
    check_layout(config)
    names = ensure_topics(config, ("instances", "labels")).names
    run = f"{time.time_ns() // 10**6:x}-"  # so that a restart repeats no id
    streams = cycle(
        [_endless(Payments(name, shop.truth, run, time.time_ns())) for name, shop in SHOPS.items()]
    )
    labels: list[tuple[float, bytes, bytes]] = []
    sent, began = 0, time.monotonic()
    with clients.producer(config) as producer:
        while (elapsed := time.monotonic() - began) < seconds and sent < records:
            futures: list[Any] = []
            while sent < min(1 + rate * elapsed, records) and len(futures) < 10_000:
                instance = next(next(streams))
                key = instance["tenant"].encode()
                if random.random() < late:
                    label = {
                        "tenant": instance["tenant"],
                        "id": instance["id"],
                        "label": instance.pop("label"),
                    }
                    heapq.heappush(
                        labels, (elapsed + random.uniform(0, delay), key, msgspec.json.encode(label))
                    )
                futures.append(producer.send(names["instances"], msgspec.json.encode(instance), key))
                sent += 1
            while labels and labels[0][0] <= elapsed:
                _, key, value = heapq.heappop(labels)
                futures.append(producer.send(names["labels"], value, key))
            time.sleep(STEP_SECONDS)
            for future in futures:
                future.get()
        for future in [producer.send(names["labels"], value, key) for _, key, value in labels]:
            future.get()
    return sent


def _endless(payments: Payments) -> Iterator[dict[str, Any]]:
    while True:
        yield from payments.take(500)
