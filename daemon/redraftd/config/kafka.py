"""The `kafka`, `topics` and `http` sections."""

from redraftd.config.section import Section


class Kafka(Section):
    bootstrap_servers: str = "localhost:9092"


class Topics(Section):
    pass


class Http(Section):
    port: int = 8000
