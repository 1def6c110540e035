"""The options of every command that reads a file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from redraftd.files import Reading, open_file

if TYPE_CHECKING:
    from redraftd.files.source import Source


@Parameter(name="*", group="Reading the file", negative=())
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    encoding: str = "utf-8"
    """The encoding of a text file, such as cp1252 or utf-16."""
    separator: str | None = None
    """The character between cells. Comma, semicolon, tab and | are found without it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which 1,234 could mean either."""
    text: tuple[str, ...] = ()
    """A column that holds codes, not numbers. Repeat it for several."""

    def open(self, path: Path, text: Iterable[str] = ()) -> "Source":
        reading = Reading(
            encoding=self.encoding, separator=self.separator, decimal=self.decimal, text=(*self.text, *text)
        )
        source = open_file(path, reading)
        for column in self.text:
            source.require(column, "--text")
        return source
