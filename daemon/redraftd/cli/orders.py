"""The options of every command that goes through the control topic."""

import getpass
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from redraft.errors import RedraftError
from redraftd.cli.rule.shared import JsonFlag

TenantName = Annotated[str, Parameter(help="The tenant's name.")]
ConfigFile = Annotated[Path | None, Parameter(help="The daemon's YAML file, for the broker and the topics.")]
Flag = Annotated[bool, Parameter(negative=())]


@Parameter(name="*")
@dataclass(kw_only=True)
class Order:
    why: Annotated[str, Parameter(help="The reason, for the record.", allow_leading_hyphen=True)]
    who: Annotated[str | None, Parameter(help="For the record. By default, your login name.")] = None
    config: ConfigFile = None
    wait: Annotated[
        float,
        Parameter(
            help="Seconds to wait for the outcome. With 0, only send.", validator=validators.Number(gte=0)
        ),
    ] = 60
    json: JsonFlag = False

    def signature(self, id: str | None = None) -> dict[str, Any]:
        try:
            who = self.who or getpass.getuser()
        except (KeyError, OSError):  # as in a container whose user has only a number
            raise RedraftError("You have no login name. Say who you are with --who.") from None
        return {"who": who, "why": self.why, "id": id or uuid.uuid4().hex}

    def send(self, commands: Iterable[Any]) -> list[dict[str, Any]]:
        from redraftd.config import load
        from redraftd.kafka.commands import send

        return send(load(self.config), commands, self.wait)
