"""The console's side of Kafka: whether it answers, and sending a command."""

import asyncio
from collections import OrderedDict

from aiokafka.errors import KafkaError

from redraft.errors import RedraftError
from redraftd import logs
from redraftd.config import Config
from redraftd.console.problems import Problem
from redraftd.engine.control.commands import TenantCommand
from redraftd.kafka.clients import CONNECT_MS
from redraftd.kafka.commands import Outcome, send
from redraftd.kafka.protocol import try_to_connect
from redraftd.kafka.security import async_connection

CHECK_SECONDS = 5
PATIENCE_SECONDS = 20  # outlasts a rebalance after a crash, and stays within a proxy's usual timeout
REMEMBERED = 1000  # outcomes, for the page that follows each


class Control:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.outage: str | None = None  # why Kafka cannot be used
        self.outcomes: OrderedDict[str, Outcome] = OrderedDict()  # by the command's id

    async def watch(self) -> None:
        while True:
            self.outage = await self._why_unreachable()
            await asyncio.sleep(CHECK_SECONDS)

    def require_kafka(self) -> None:
        if self.outage:
            advice = "Nothing was done. Try again later, or tell whoever runs Redraft."
            raise Problem(503, "Kafka is not answering", advice, self.outage)

    async def send(self, command: TenantCommand) -> Outcome:
        """Its outcome, which may be a refusal."""
        self.require_kafka()
        try:
            (outcome,) = await asyncio.to_thread(send, self._config, [command], PATIENCE_SECONDS)
        except RedraftError as error:
            advice = (
                "Kafka or a worker did not answer. The change may still be applied when they are back, "
                "so look at the tenant's history before you repeat it."
            )
            raise Problem(503, "The change is not confirmed", advice, str(error)) from None
        facts = {key: outcome.get(key) for key in ("command", "tenant", "who", "id", "status")}
        logs.info("command", "Sent a command.", **facts)
        self.outcomes[str(command.id)] = facts | {"revision": getattr(command, "revision", None)}
        if len(self.outcomes) > REMEMBERED:
            self.outcomes.popitem(last=False)
        return outcome

    async def _why_unreachable(self) -> str | None:
        kafka, reason = self._config.kafka, ""
        for server in kafka.servers:
            try:
                options = async_connection(kafka) | {"bootstrap_servers": [server]}
                await try_to_connect(**options, request_timeout_ms=CONNECT_MS)
                return None
            except (KafkaError, OSError, RedraftError) as error:
                reason = str(error) or "no answer"
        return f"Cannot reach Kafka at {', '.join(kafka.servers)}: {reason}"
