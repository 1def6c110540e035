"""The options of every command that reads a file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

from cyclopts import Group, Parameter

from redraft.errors import RedraftError
from redraftd.files import Reading, open_file
from redraftd.files.reading import Columns

if TYPE_CHECKING:
    from redraftd.files.source import Source

DESCRIPTORS = "/dev", "/dev/fd", "/proc/self/fd"  # what is in these is written in place, as /dev/stdout is
Names = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]
ColumnOptions = Annotated[Columns, Parameter(name="*", group=Group("Columns", sort_key=2))]


@Parameter(name="*", group=Group("Reading the file", sort_key=4), negative=())
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    encoding: str = "utf-8"
    """The encoding of a text file, such as cp1252 or utf-16."""
    separator: str | None = None
    """The character between cells. Comma, semicolon, tab and | are found without it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which 1,234 could mean either."""
    text: Names = ()
    """A column that holds codes, not numbers. Repeat it for several."""
    header: int | None = None
    """The line that names the columns, where it cannot be told from a record."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""

    def open(self, path: Path, text: Iterable[str] = ()) -> "Source":
        source = open_file(path, replace(Reading(**asdict(self)), text=(*self.text, *text)))
        if self.header is not None and source.typed:
            raise RedraftError(f"--header is for delimited text and workbooks. {path} names its own fields.")
        for column in self.text:
            source.require(column, "--text")
            if source.typed:
                raise RedraftError(f"--text is for delimited text. {path} states its own types.")
        return source


def split(names: Names) -> tuple[str, ...]:
    """The names of an option that was repeated, or given a list with commas."""
    return tuple(name.strip() for listed in names for name in listed.split(",") if name.strip())


@contextmanager
def written(path: Path, *inputs: Path | None, private: bool = False) -> Iterator[BinaryIO]:
    """An output file, which replaces an old one only if the command succeeds.

    Only its owner may read a `private` one.
    """
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise RedraftError(f"{path} is an input of this command. Choose another name for the output.")
    special = str(path.parent) in DESCRIPTORS or (path.exists() and not path.is_file())
    target = path if special else Path(os.path.realpath(path))  # a link stays, and its file is replaced
    draft = path if special else target.with_name(f"{target.name}.{os.getpid()}.part")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            yield file
            if not special:
                file.flush()
                os.fsync(file.fileno())
        if not special:
            draft.replace(target)
    except OSError as error:
        raise RedraftError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not special:
            draft.unlink(missing_ok=True)
