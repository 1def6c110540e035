"""The commands that change a tenant."""

import sys
from typing import Annotated, Any

from cyclopts import Parameter

from redraft.errors import RedraftError
from redraft.rules import parse
from redraft.rules.spelling import visible
from redraftd.cli.moments import parse_moment
from redraftd.cli.orders import Flag, Order, TenantName
from redraftd.cli.rule.shared import RuleText, to_json
from redraftd.cli.tenant.wording import effects, say
from redraftd.engine.control import commands

CommandId = Annotated[
    str | None, Parameter(help="Makes a retry safe: the same command with the same id is applied once.")
]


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


def set_rule(
    tenant: TenantName, rule: RuleText, /, *, order: Order, create: Flag = False, id: CommandId = None
) -> None:
    """Start a tenant's main model again from another rule, which also becomes its baseline.

    Parameters
    ----------
    rule
        The rule's text.
    create
        Make the tenant if it has sent nothing yet.
    """
    parse(rule)
    carry_out(commands.SetRule(tenant=tenant, rule=rule, create=create, **order.signature(id)), order)


def freeze(tenant: TenantName, /, *, order: Order, id: CommandId = None) -> None:
    """Stop a tenant's learning. It still predicts and counts."""
    carry_out(commands.Freeze(tenant=tenant, **order.signature(id)), order)


def unfreeze(tenant: TenantName, /, *, order: Order, id: CommandId = None) -> None:
    """Let a frozen tenant learn again, from the next label on."""
    carry_out(commands.Unfreeze(tenant=tenant, **order.signature(id)), order)


def approve(tenant: TenantName, revision: int, /, *, order: Order, id: CommandId = None) -> None:
    """Put a pending revision into force, for a model with `approve: manual`.

    Parameters
    ----------
    revision
        Its number, as `redraft tenant history` shows it.
    """
    carry_out(commands.Approve(tenant=tenant, revision=revision, **order.signature(id)), order)


def rollback(
    tenant: TenantName,
    /,
    *,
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
    carry_out(
        commands.Rollback(tenant=tenant, keep_waiting=keep_waiting, **where | order.signature(id)), order
    )


def reset(tenant: TenantName, /, *, order: Order, id: CommandId = None) -> None:
    """Start a tenant's models again from the configuration. Its counts and waiting records stay."""
    carry_out(commands.Reset(tenant=tenant, **order.signature(id)), order)


def delete(tenant: TenantName, /, *, order: Order, yes: Flag = False, id: CommandId = None) -> None:
    """Erase a tenant's models, checkpoints, waiting records and counts. This cannot be undone.

    Parameters
    ----------
    yes
        Do not ask at a terminal.
    """
    if not yes and sys.stdin.isatty():
        print(f"Delete {visible(tenant)} for good? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise RedraftError("Nothing was deleted.")
    carry_out(commands.Delete(tenant=tenant, **order.signature(id)), order)
