"""`redraft demo`."""

import math
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from redraftd.cli.terminal import compile_notice, note

FEED = "With --feed"


def demo(
    *,
    records: Annotated[int | None, Parameter(validator=Number(gt=0, lte=100_000))] = None,
    seconds: Annotated[float | None, Parameter(validator=Number(gt=0))] = None,
    console: Annotated[bool, Parameter(negative=())] = False,
    port: Annotated[int | None, Parameter(validator=Number(gte=0, lte=65535))] = None,
    feed: Annotated[bool, Parameter(negative=())] = False,
    config: Annotated[Path | None, Parameter(group=FEED)] = None,
    rate: Annotated[float, Parameter(group=FEED, validator=Number(gt=0))] = 100,
    late: Annotated[float, Parameter(group=FEED, validator=Number(gte=0, lte=1))] = 0.3,
    delay: Annotated[float, Parameter(group=FEED, validator=Number(gte=0))] = 30,
) -> None:
    """Watch simulated tenants' rules being corrected, on a local broker.

    Parameters
    ----------
    records
        Payments for each tenant: 5,000, or with --feed no limit.
    seconds
        How long the stream lasts: 15, or with --feed until Ctrl-C.
    console
        Then serve the web console on those tenants, until Ctrl-C.
    port
        The console's port. By default, any that is free.
    feed
        Only send the simulated payments, to a broker and a daemon that you run.
    config
        The daemon's YAML file. Variables such as REDRAFT_KAFKA__BOOTSTRAP_SERVERS override it.
    rate
        Payments a second, over all tenants.
    late
        The share of labels that come later, on the labels topic.
    delay
        The most seconds by which a label is late.
    """
    from redraft.errors import RedraftError

    if config and not feed:
        raise RedraftError("The demo runs a broker of its own. Add --feed to send to the one in --config.")
    if console and feed:
        raise RedraftError("For a deployment of your own, run `redraft console --config FILE`.")
    if port is not None and not console:
        raise RedraftError("--port is the console's. Add --console.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), compile_notice():
        if feed:
            from redraftd.config import load
            from redraftd.demo.feed import feed as send
            from redraftd.demo.payments import RULE, SHOPS

            note(f"Sending {rate:g} simulated payments a second. They suit the rule: {RULE}")
            sent = send(
                load(config), rate, late, delay, (records or math.inf) * len(SHOPS), seconds or math.inf
            )
            note(f"Sent {sent:,} payments.")
        else:
            from redraftd.demo.local import run

            run(records or 5000, seconds or 15, (port or 0) if console else None)
