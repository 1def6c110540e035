"""A real single-node Apache Kafka on loopback, for a machine that has only Python."""

from redraftd.broker.process import Broker, free_port

__all__ = ["Broker", "free_port"]
