"""The commands that change a tenant."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from redraft.errors import RedraftError
from redraft.rules import parse
from redraft.rules.spelling import visible
from redraftd.cli.moments import parse_moment
from redraftd.cli.orders import Flag, Order, TenantName
from redraftd.cli.rule.shared import rule_from, to_json
from redraftd.cli.tenant.selection import Bulk
from redraftd.cli.tenant.wording import effects, say
from redraftd.config import load
from redraftd.engine.control import commands

CommandId = Annotated[
    str | None, Parameter(help="Makes a retry safe: the same command with the same id is applied once.")
]
NameOrMany = Annotated[str | None, Parameter(help="The tenant's name. For many, give --match or --where.")]


def carry_out(command: commands.TenantCommand, order: Order) -> None:
    (outcome,) = order.send([command])
    what = f"{command.name} for {command.tenant}"
    if order.json:
        print(to_json(outcome))
    elif outcome["status"] == "applied":
        say(f"Applied {what}, as seq {outcome['seq']}.", *effects(outcome))
    elif outcome["status"] == "repeated":
        say(f"This {what} was applied before. Nothing changed.")
    elif outcome["status"] == "sent":
        say(f"Sent {what}, with the id {command.id}.")
    if outcome["status"] == "refused":
        raise RedraftError("\n".join(map(visible, f"Refused {what}. {outcome['reason']}".split("\n"))))


def for_each(
    tenant: str | None,
    bulk: Bulk | None,
    command: Callable[..., commands.TenantCommand],
    order: Order,
    id: str | None,
) -> None:
    """Give a command to the one tenant that is named, or to all that are selected."""
    bulk, signature = bulk or Bulk(), order.signature(id)
    if bulk.selects == (tenant is not None):
        raise RedraftError("Name one tenant, or select many with --match or --where.")
    if tenant is None or bulk.dry_run:
        found = (
            [tenant] if tenant is not None else [one["tenant"] for one in bulk.tenants(load(order.config))]
        )
        bulk.carry_out([command(tenant=name, **signature) for name in found], order)
    else:
        carry_out(command(tenant=tenant, **signature), order)


def set_rule(
    tenant: TenantName,
    rule: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    rule_file: Path | None = None,
    order: Order,
    create: Flag = False,
    id: CommandId = None,
) -> None:
    """Start a tenant's main model again from another rule, which also becomes its baseline.

    Parameters
    ----------
    rule
        The rule's text.
    rule_file
        In its place, a YAML or JSON file that maps names to conditions.
    create
        Make the tenant if it has sent nothing yet.
    """
    if (given := rule_from(rule, rule_file)) is None:
        raise RedraftError("Give the rule's text, or --rule-file.")
    if isinstance(given, str):
        parse(given)
    carry_out(commands.SetRule(tenant=tenant, rule=given, create=create, **order.signature(id)), order)


def freeze(
    tenant: NameOrMany = None, /, *, bulk: Bulk | None = None, order: Order, id: CommandId = None
) -> None:
    """Stop a tenant's learning. It still predicts and counts."""
    for_each(tenant, bulk, commands.Freeze, order, id)


def unfreeze(
    tenant: NameOrMany = None, /, *, bulk: Bulk | None = None, order: Order, id: CommandId = None
) -> None:
    """Let a frozen tenant learn again, from the next label on."""
    for_each(tenant, bulk, commands.Unfreeze, order, id)


def rollback(
    tenant: NameOrMany = None,
    /,
    *,
    bulk: Bulk | None = None,
    to: str | None = None,
    revision: int | None = None,
    checkpoint: int | None = None,
    keep_waiting: Flag = False,
    order: Order,
    id: CommandId = None,
) -> None:
    """Return a tenant's rule and learner to a checkpoint. Give one of --to, --revision and --checkpoint.

    Parameters
    ----------
    to
        The last checkpoint up to a time, such as 2026-03-01T09:00Z, or an age, such as 7d.
    revision
        The first checkpoint of this revision. 0 is the model before it learned.
    checkpoint
        A checkpoint's number, as `redraft tenant show` lists it.
    keep_waiting
        Still learn from the records since then that are waiting for their labels.
    """
    time = None if to is None else parse_moment(to)
    where: dict[str, Any] = {"time": time, "revision": revision, "checkpoint": checkpoint}
    for_each(tenant, bulk, partial(commands.Rollback, keep_waiting=keep_waiting, **where), order, id)


def reset(
    tenant: NameOrMany = None, /, *, bulk: Bulk | None = None, order: Order, id: CommandId = None
) -> None:
    """Start a tenant's models again from the configuration. Its counts and waiting records stay."""
    for_each(tenant, bulk, commands.Reset, order, id)


def retry(
    tenant: NameOrMany = None, /, *, bulk: Bulk | None = None, order: Order, id: CommandId = None
) -> None:
    """Open a tenant's models that were set aside after an error, with all that they had learned."""
    for_each(tenant, bulk, commands.Retry, order, id)


def delete(
    tenant: NameOrMany = None, /, *, bulk: Bulk | None = None, order: Order, id: CommandId = None
) -> None:
    """Erase a tenant's models, checkpoints, waiting records and counts. This cannot be undone."""
    bulk = bulk or Bulk()
    if tenant is not None and not bulk.dry_run and not bulk.selects:
        bulk.confirm(f"Delete {visible(tenant)} for good?")
    for_each(tenant, bulk, commands.Delete, order, id)
