"""Choosing many tenants, by their names or by their counts, and giving each the same command."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import compress
from typing import Annotated, Any

from cyclopts import Parameter

from redraft.errors import RedraftError, suggestion
from redraft.features.records import from_records
from redraft.rules import fields, parse
from redraft.rules.evaluate import Program
from redraftd.cli.orders import Flag, Order
from redraftd.cli.rule.shared import to_json
from redraftd.cli.tenant.wording import say
from redraftd.config import Config
from redraftd.engine.control.commands import TenantCommand
from redraftd.kafka import browse, commands
from redraftd.wording import counted

SHOWN = 20  # names, where there may be thousands
BATCH = 10_000  # tenants that a condition is evaluated on at once


@Parameter(name="*")
@dataclass(kw_only=True)
class Selection:
    match: Annotated[
        str | None, Parameter(help="The tenants whose names fit a pattern, such as 'pay_*'.")
    ] = None
    where: Annotated[
        str | None, Parameter(help="Those whose counts meet a rule, such as 'records <= 1' or 'set_aside'.")
    ] = None

    def tenants(self, config: Config) -> list[dict[str, Any]]:
        """Their messages in the mistakes topic, in order of name."""
        rule = None if self.where is None else parse(self.where)
        found = _latest_counts(config)
        if self.match is not None:
            found = [counts for counts in found if fnmatchcase(counts["tenant"], self.match)]
        if rule is None or not found:
            return found
        known = sorted({name for counts in found for name in counts})
        for name in (name for name in fields(rule) if name.partition(".")[0] not in known):
            raise RedraftError(f'No tenant has a count called "{name}".{suggestion(name, known)}')
        program, batches = Program([rule]), (found[at : at + BATCH] for at in range(0, len(found), BATCH))
        return [one for batch in batches for one in compress(batch, program.holds(from_records(batch))[:, 0])]


@Parameter(name="*")
@dataclass(kw_only=True)
class Bulk(Selection):
    dry_run: Annotated[Flag, Parameter(help="Only say which tenants it would go to.")] = False
    yes: Annotated[Flag, Parameter(help="Do not ask at a terminal.")] = False

    @property
    def selects(self) -> bool:
        return self.match is not None or self.where is not None

    def confirm(self, question: str) -> None:
        if not self.yes and sys.stdin.isatty():
            print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise RedraftError("Nothing was changed.")

    def carry_out(
        self,
        chosen: Sequence[TenantCommand],
        order: Order,
        lines: list[str] | None = None,
        listing: list[Any] | None = None,
    ) -> None:
        """Each has its own outcome on record. `lines` and `listing` describe each for a dry run."""
        names = [command.tenant for command in chosen]
        if not chosen:
            say("[]" if order.json else "No tenant is selected.")
            return
        verb, many = chosen[0].name, counted(len(names), "tenant")
        more = [f"and {len(names) - SHOWN:,} more, which --dry-run --json lists"] * (len(names) > SHOWN)
        if self.dry_run:
            shown = [f"Would {verb} {many}.", *(lines or names)[:SHOWN], *more]
            say(*[to_json(listing or names)] if order.json else shown)
            return
        if lines and not order.json:
            say(*lines[:SHOWN], *more)
        self.confirm(f"{verb.capitalize()} {many}?")
        outcomes = order.send(chosen)
        statuses = Counter(outcome["status"] for outcome in outcomes)
        summary = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        say(to_json(outcomes) if order.json else f"{verb.capitalize()} for {many}: {summary}.")
        if refused := [outcome for outcome in outcomes if outcome["status"] == "refused"]:
            if not order.json:
                say(*(f"{outcome['tenant']}: {outcome['reason']}" for outcome in refused[:SHOWN]))
            raise RedraftError(f"Refused {verb} for {counted(len(refused), 'tenant')}.")


def _latest_counts(config: Config) -> list[dict[str, Any]]:
    latest: dict[bytes, Any] = {}
    with browse.reader(config, "mistakes") as mistakes:
        for record in mistakes.keyed():
            held = latest.get(record.key)
            if held is None or held.partition == record.partition or held.timestamp <= record.timestamp:
                latest[record.key] = record
    found = filter(lambda counts: "labelled" in counts, map(commands.entry, latest.values()))
    return sorted(found, key=lambda counts: counts["tenant"])
