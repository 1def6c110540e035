"""`redraft broker`."""

import signal
from contextlib import suppress
from pathlib import Path

from redraftd.broker import Broker


def broker(*, port: int = 9092, data: Path = Path("kafka-data")) -> None:
    """Run a single-node Apache Kafka on loopback, until Ctrl-C.

    Parameters
    ----------
    port
        The port on 127.0.0.1.
    data
        The folder for its topics. Starting again with the same folder keeps them.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker(data, port) as running:
        print(f"Apache Kafka is ready on {running.address}, with its data in {running.data}.", flush=True)
        running.wait()
