"""`redraft backup`."""

import asyncio
import sys
from pathlib import Path

from redraft.errors import RedraftError
from redraftd.backup.save import save
from redraftd.cli.files import written
from redraftd.cli.orders import Flag
from redraftd.config import load
from redraftd.wording import counted


def backup(file: Path, /, *, config: Path | None = None, overwrite: Flag = False) -> None:
    """Save a whole deployment to a file, as it is at one moment. Its workers may keep running.

    Parameters
    ----------
    file
        Only you may read it, since it holds tenants' data. /dev/stdout sends it down a pipe.
    config
        The daemon's YAML file.
    overwrite
        Replace the file if it exists, once the new backup is whole.
    """
    deployment = load(config)
    if file.is_file() and file.stat().st_size and not overwrite:
        raise RedraftError(f"{file} exists. Choose another name, or add --overwrite.")
    with written(file, config, private=True) as output:
        header, size = asyncio.run(save(deployment, output))
    tasks = counted(len(header.heads), "task")
    print(f'Saved "{deployment.name}", with {tasks}, to {file} ({size / 1e6:,.1f} MB).', file=sys.stderr)
