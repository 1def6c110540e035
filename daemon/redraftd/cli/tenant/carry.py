"""`redraft tenant export` and `import`."""

import os
from pathlib import Path

from redraft.errors import RedraftError
from redraftd.cli.orders import ConfigFile, Flag, Order, TenantName
from redraftd.cli.rule.shared import JsonFlag, to_json
from redraftd.cli.tenant import api
from redraftd.cli.tenant.steer import CommandId, carry_out
from redraftd.cli.tenant.wording import say
from redraftd.config import load
from redraftd.engine.control import commands
from redraftd.engine.control.export import read


def export(
    tenant: TenantName,
    /,
    *,
    out: Path,
    config: ConfigFile = None,
    url: api.Url = None,
    json: JsonFlag = False,
) -> None:
    """Write a tenant's setup, models, classes and counts to a file. It asks a worker over HTTP.

    Parameters
    ----------
    out
        The file to make. Models can hold records, so only you may read it.
    """
    data = api.get(load(config), url, tenant, "/export")
    content = read(data).content
    seq, left_out = content.seq, content.history_left_out
    try:
        with open(out, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(data)
    except OSError as error:
        raise RedraftError(f"Cannot write {out}: {error.strerror}.") from None
    if json:
        facts = {"tenant": tenant, "seq": seq, "file": str(out), "bytes": len(data)}
        print(to_json(facts | ({"history_left_out": left_out} if left_out else {})))
    else:
        say(f"Wrote {tenant}, as of seq {seq}, to {out}: {len(data):,} bytes.")
        if left_out:
            say(
                f"Its history is larger than an import may be, so the file lacks {left_out:,} lists of "
                "events, those of the keys that have been idle longest."
            )


def import_(
    file: Path, /, *, order: Order, tenant: str | None = None, replace: Flag = False, id: CommandId = None
) -> None:
    """Make a tenant from a file that `redraft tenant export` wrote.

    Parameters
    ----------
    file
        The exported tenant.
    tenant
        Its name here. By default, the one that it had.
    replace
        Overwrite a tenant of that name: its models, its counts and its waiting records.
    """
    try:
        with file.open("rb") as opened:
            data = opened.read(commands.COMMAND_BYTES + 1)
    except OSError as error:
        raise RedraftError(f"Cannot read {file}: {error.strerror}.") from None
    if len(data) > commands.COMMAND_BYTES:
        raise RedraftError(f"{file} is longer than the limit of {commands.COMMAND_BYTES:,} bytes.")
    exported = read(data)
    name = exported.content.tenant if tenant is None else tenant
    carry_out(commands.Import(tenant=name, file=exported, replace=replace, **order.signature(id)), order)
