"""Brokers for tests."""

from contextlib import contextmanager

from redraftd.broker import Broker

EAGER = {"log.cleaner.backoff.ms": 200, "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000}


@contextmanager
def throwaway_broker(folder, settings=None, listeners=None):
    broker = Broker(folder, settings=EAGER | (settings or {}), listeners=listeners or {})
    broker.start()
    try:
        yield broker
    finally:
        broker.stop(crash=True)
