"""The commands that list, approve and reject pending revisions."""

from fnmatch import fnmatchcase
from json import loads
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import msgspec
from cyclopts import Parameter

from redraft.errors import RedraftError
from redraftd.cli.orders import ConfigFile, Order
from redraftd.cli.rule.shared import JsonFlag, to_json
from redraftd.cli.tenant import api
from redraftd.cli.tenant.selection import Bulk, Selection
from redraftd.cli.tenant.steer import CommandId, carry_out
from redraftd.cli.tenant.wording import Entry, passes_budget, proposal, say
from redraftd.config import Config, load
from redraftd.engine.control import commands
from redraftd.wording import counted

Name = Annotated[
    str | None, Parameter(help="The tenant's name. For many, give --match, --where or --listed.")
]
Revision = Annotated[int | None, Parameter(help="Its number, as `redraft tenant pending` shows it.")]
Digest = Annotated[
    str | None,
    Parameter(help="As `pending` shows it. Another revision with the same number is then refused."),
]
Listed = Annotated[
    Path | None, Parameter(help="A file from `pending --json`. Exactly the revisions in it are decided on.")
]


class _Listed(msgspec.Struct):
    tenant: str
    revision: int
    digest: str
    changes: list[str] = []
    impact: Entry = {}


def pending(
    tenant: Annotated[str | None, Parameter(help="Only this tenant's, with example records.")] = None,
    /,
    *,
    selection: Selection | None = None,
    config: ConfigFile = None,
    url: api.Url = None,
    json: JsonFlag = False,
) -> None:
    """List the revisions that wait for approval, with their evidence. It asks a worker over HTTP."""
    found = _waiting(load(config), url, selection or Selection(), tenant)
    if json:
        print(to_json(found))
        return
    for one in found:
        say(*proposal(one), "")
    say(f"{counted(len(found), 'revision')} pending." if found else "No revision is waiting for approval.")


def approve(
    tenant: Name = None,
    revision: Revision = None,
    /,
    *,
    digest: Digest = None,
    bulk: Bulk | None = None,
    listed: Listed = None,
    url: api.Url = None,
    order: Order,
    id: CommandId = None,
) -> None:
    """Put a pending revision into force, for a model with `approve: manual`."""
    _decide(commands.Approve, tenant, revision, digest, bulk or Bulk(), listed, url, order, id)


def reject(
    tenant: Name = None,
    revision: Revision = None,
    /,
    *,
    digest: Digest = None,
    bulk: Bulk | None = None,
    listed: Listed = None,
    url: api.Url = None,
    order: Order,
    id: CommandId = None,
) -> None:
    """Turn a pending revision down. Its edits are not proposed again for a long while, but others can be."""
    _decide(commands.Reject, tenant, revision, digest, bulk or Bulk(), listed, url, order, id)


def _decide(
    decision: type[commands.Decision],
    tenant: str | None,
    revision: int | None,
    digest: str | None,
    bulk: Bulk,
    listed: Path | None,
    url: str | None,
    order: Order,
    id: str | None,
) -> None:
    signature, is_many = order.signature(id), bulk.selects or listed is not None
    if tenant is not None and revision is not None and not is_many:
        command = decision(tenant=tenant, revision=revision, digest=digest, **signature)
        if bulk.dry_run:
            bulk.carry_out([command], order)
        else:
            carry_out(command, order)
        return
    if tenant is not None or digest is not None or not is_many:
        raise RedraftError(
            "Name a tenant and its revision, or select many with --match, --where or --listed."
        )
    config = load(order.config)
    found = _selected(_read(listed), bulk, config) if listed else _waiting(config, url, bulk)
    chosen = [
        decision(tenant=one["tenant"], revision=one["revision"], digest=one["digest"], **signature)
        for one in found
    ]
    bulk.carry_out(chosen, order, list(map(_line, found)), found)


def _line(one: Entry) -> str:
    warning = " (fires on more than the budget)" * passes_budget(one["impact"])
    return f"{one['tenant']}, revision {one['revision']}{warning}: {'; '.join(one['changes'])}"


def _waiting(config: Config, url: str | None, selection: Selection, tenant: str | None = None) -> list[Entry]:
    found, after = [], ""
    while after is not None:
        page = msgspec.json.decode(api.get(config, url, tenant, f"/pending?{urlencode({'after': after})}"))
        found += page["pending"]
        after = page.get("after")
    return _selected(found, selection, config)


def _selected(found: list[Entry], selection: Selection, config: Config) -> list[Entry]:
    if selection.where is not None:
        names = {counts["tenant"] for counts in selection.tenants(config)}
        return [one for one in found if one["tenant"] in names]
    return [one for one in found if selection.match is None or fnmatchcase(one["tenant"], selection.match)]


def _read(file: Path) -> list[Entry]:
    try:
        listed = msgspec.convert(loads(file.read_bytes()), list[_Listed])  # Windows may have made it UTF-16
        return list(map(msgspec.structs.asdict, listed))
    except OSError as error:
        raise RedraftError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise RedraftError(f"{file} is not from `redraft tenant pending --json`: {error}.") from None
