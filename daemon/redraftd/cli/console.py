"""`redraft console`."""

from typing import Annotated

import msgspec
from cyclopts import Parameter

from redraftd import logs
from redraftd.cli.orders import ConfigFile, Flag
from redraftd.cli.terminal import compile_notice
from redraftd.config import load
from redraftd.config.console import Console
from redraftd.config.section import convert
from redraftd.console import serve


def console(
    *,
    config: ConfigFile = None,
    port: int | None = None,
    host: str | None = None,
    url: Annotated[tuple[str, ...], Parameter(negative=())] = (),
    read_only: Flag = False,
) -> None:
    """Serve the rule owners' web pages, until SIGTERM or Ctrl-C. The options override the file's.

    Parameters
    ----------
    port
        By default, 8080.
    host
        By default, 127.0.0.1. Beyond loopback it needs console.token_file or console.proxy.
    url
        Any worker. By default, http.port on this machine. Repeat it for several.
    read_only
        Show everything, and change nothing.
    """
    settings = load(config)
    options = {"port": port, "host": host, "workers": url or None, "read_only": read_only or None}
    given = {name: value for name, value in options.items() if value is not None}
    own = convert(msgspec.to_builtins(settings.console) | given, Console, "console")
    logs.configure()
    with compile_notice():
        serve(msgspec.structs.replace(settings, console=own))
