"""Users' files, read a batch at a time: CSV, JSON Lines and Parquet."""

from pathlib import Path
from typing import TYPE_CHECKING

from redraft.errors import RedraftError
from redraftd.files.reading import Reading

if TYPE_CHECKING:
    from redraftd.files.source import Source

__all__ = ["Reading", "open_file"]


def open_file(path: Path, reading: Reading | None = None) -> "Source":
    """Look at the top of a file and settle how all of it is read. Its name gives the format."""
    reading = reading or Reading()
    if not path.is_file():
        problem = "it is not a regular file" if path.exists() else "there is no such file"
        raise RedraftError(f"Cannot read {path}: {problem}.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".ods"):
        raise RedraftError(f"{path} is a workbook. Save the sheet as CSV.")
    if suffix in (".parquet", ".pq"):
        from redraftd.files.parquet import ParquetFile

        return ParquetFile(path, reading)
    if suffix in (".jsonl", ".ndjson", ".json"):
        from redraftd.files.jsonl import JsonFile

        return JsonFile(path, reading)
    from redraftd.files.delimited import DelimitedFile

    return DelimitedFile(path, reading)
