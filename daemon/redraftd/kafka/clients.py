"""kafka-python clients for the commands. Each is a context manager that turns a failure into one line."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.kafka.security import connection

CONNECT_MS = 5000
ACL_ADVICE = "`redraft topics` lists the topics and ACLs needed."


class Unreachable(RedraftError):
    """No broker answered. Trying later may work."""


@contextmanager
def admin(config: Config) -> Iterator[KafkaAdminClient]:
    with _client(KafkaAdminClient, config) as client:
        yield client


@contextmanager
def producer(config: Config, **options: Any) -> Iterator[KafkaProducer]:
    """An idempotent producer of bytes that places keys by murmur2. Leaving the block flushes it."""
    defaults = {"linger_ms": 10, "batch_size": 256 << 10, "allow_auto_create_topics": False}
    with _client(KafkaProducer, config, metrics_enabled=False, **defaults | options) as client:
        yield client
        client.flush()


@contextmanager
def consumer(config: Config, **options: Any) -> Iterator[KafkaConsumer]:
    """A `read_committed` consumer in no group, which starts from the earliest offset."""
    defaults = {
        "isolation_level": "read_committed",
        "auto_offset_reset": "earliest",
        "enable_auto_commit": False,
        "allow_auto_create_topics": False,
    }
    with _client(KafkaConsumer, config, metrics_enabled=False, **defaults | options) as client:
        yield client


class _LastFailure(logging.Handler):
    """kafka-python only logs why it could not connect, and then raises a timeout."""

    error: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if "Bootstrap connection" in str(record.msg) and isinstance(record.args, tuple):
            self.error = next((one for one in record.args if isinstance(one, BaseException)), self.error)


@contextmanager
def _client(kind: Any, config: Config, **options: Any) -> Iterator[Any]:
    where = ",".join(config.kafka.servers)
    failure, log = _LastFailure(), logging.getLogger("kafka.net.manager")
    settings = connection(config.kafka) | {"bootstrap_timeout_ms": CONNECT_MS} | options
    log.addHandler(failure)
    try:
        client = kind(**settings)
    except (errors.KafkaError, ValueError) as error:
        cause = failure.error or error
        if isinstance(cause, errors.SaslAuthenticationFailedError | errors.UnsupportedSaslMechanismError):
            raise RedraftError(f"Kafka at {where} refused the login: {cause}. Check kafka.sasl.") from None
        raise Unreachable(
            f"Cannot reach Kafka at {where} ({cause}). "
            "Check kafka.bootstrap_servers, kafka.tls and kafka.sasl."
        ) from None
    finally:
        log.removeHandler(failure)
    try:
        with closing(client):
            yield client
    except errors.AuthorizationError as error:
        raise RedraftError(f"Kafka refused: {error}. {ACL_ADVICE}") from None
    except errors.KafkaError as error:
        raise (Unreachable if error.retriable else RedraftError)(f"Kafka at {where}: {error}") from None
