"""`redraft restore`."""

import asyncio
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from redraft.errors import RedraftError
from redraftd.backup import restore as restoring
from redraftd.backup.file import Backup
from redraftd.cli.orders import Flag
from redraftd.config import load
from redraftd.config.kafka import MOST_TASKS
from redraftd.engine.control.commands import moment
from redraftd.wording import counted


def restore(
    file: Path,
    /,
    *,
    config: Path | None = None,
    tasks: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=MOST_TASKS))] = None,
    rewind: Flag = False,
    new_inputs: Flag = False,
) -> None:
    """Put a backup into a deployment whose workers are stopped. If it is interrupted, run it again.

    Parameters
    ----------
    file
        What `redraft backup` wrote.
    config
        The daemon's YAML file.
    tasks
        The number of tasks from now on. By default it is topics.tasks, or else the backup's.
    rewind
        Go back to the backup although the deployment has run since. What it learned since is discarded, that
        input is read again, and its outputs are published a second time.
    new_inputs
        Accept other input topics than the backup read, as in another cluster. They are read from the consumer
        group's offsets, or else from their start.
    """
    deployment = load(config)
    try:
        with file.open("rb") as opened:
            if not opened.seekable():
                raise RedraftError(
                    f"{file} is a pipe. Save it to a file, which can be checked before it is used."
                )
            backup = Backup(opened, str(file))
            done = asyncio.run(restoring.restore(deployment, backup, tasks, rewind, new_inputs))
    except OSError as error:
        raise RedraftError(f"Cannot restore {file}: {error.strerror or error}.") from None
    when = moment(backup.header.time)
    print(
        f'Restored "{deployment.name}" as of {when}, with {counted(done.tasks, "task")}. Start its workers.'
    )
    for topic, count in done.lost.items():
        print(f"Kafka has deleted {counted(count, 'offset')} of {topic} that came after the backup.")
