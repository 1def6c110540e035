"""A column of times."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraftd.files import cells
from redraftd.files.source import Batch, Source

NO_TIME = -1
_LATEST = 253_402_300_800_000  # the year 10000
_EPOCH = r"^\d+(\.\d*)?([eE]\+?\d+)?$"
_SERIAL = r"^[34]\d{4}([.,]\d*)?$"
_UNITS = {"days": (25_569, 86_400_000), "seconds": (0, 1000)}  # the count on 1 January 1970, and its unit
_COMPACT_DAY = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$"
_YEAR_FIRST = r"^(\d{4})[/.](\d\d)[/.](\d\d)"
_ZONED = r"[T ].*(Z|[-+]\d\d(:?\d\d)?)$"


class TimeColumn:
    """ISO 8601, seconds to nanoseconds since 1970, or a strptime `pattern`. The default zone is UTC."""

    def __init__(self, source: Source, column: str, option: str, pattern: str | None = None) -> None:
        self.path, self.pattern = source.path, pattern
        self.column = source.require(column, option)
        top = cells.trimmed(source.head().texts(self.column), cells.NO_VALUE).drop_null()
        if not pattern and pc.all(pc.match_substring_regex(top, _SERIAL)).as_py():
            raise RedraftError(
                f'{self.path}: "{top[0]}" in column "{self.column}" may count days, as spreadsheets do, or '
                "seconds. Add --time-format days or --time-format seconds."
            )

    def read(self, batch: Batch) -> Array:
        """Milliseconds since 1970, or NO_TIME."""
        texts = cells.trimmed(batch.texts(self.column), cells.NO_VALUE)
        with suppress(ValueError):
            return self._parse(texts)
        good, bad = 0, len(texts)
        while bad - good > 1:
            try:
                self._parse(texts[good : (middle := (good + bad) // 2)])
                good = middle
            except ValueError:
                bad = middle
        raise RedraftError(
            f'{self.path}, {batch.place(good)}: "{texts[good].as_py()[:60]}" in column "{self.column}" '
            "is not a time from 1970 on. Use ISO 8601, or a pattern, as in --time-format '%d/%m/%Y %H:%M'."
        )

    def _parse(self, texts: pa.Array) -> Array:
        if self.pattern in _UNITS:
            zero, unit = _UNITS[self.pattern]
            times = (pc.replace_substring(texts, ",", ".").cast(pa.float64()).to_numpy(False) - zero) * unit
        elif self.pattern:
            coded = texts.dictionary_encode()
            moments = [datetime.strptime(text, self.pattern) for text in coded.dictionary.to_pylist()]
            seconds = [moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments]
            times = pa.array(seconds, pa.float64()).take(coded.indices).to_numpy(False) * 1000
        else:
            times = _standard(texts)
        if ((times < 0) | (times >= _LATEST)).any():
            raise ValueError("out of range")
        known: Array = np.nan_to_num(times.round(), nan=NO_TIME).astype(np.int64)
        return known


def _standard(texts: pa.Array) -> Array:
    texts = pc.replace_substring_regex(texts, _COMPACT_DAY, r"\1-\2-\3")
    epoch = pc.match_substring_regex(texts, _EPOCH)
    numbers: Array = cells.where(epoch, texts).cast(pa.float64()).to_numpy(False)
    times: Array = numbers * np.select([numbers < 1e11, numbers < 1e14, numbers < 1e17], [1e3, 1, 1e-3], 1e-6)
    texts = cells.where(pc.invert(epoch), texts)
    texts = pc.replace_substring(pc.replace_substring_regex(texts, _YEAR_FIRST, r"\1-\2-\3"), " UTC", "Z")
    texts = pc.replace_substring_regex(texts, r"(\.\d{3})\d+", r"\1")
    zoned = pc.match_substring_regex(texts, _ZONED)
    for mask, zone in (zoned, "UTC"), (pc.invert(zoned), None):
        moments = cells.where(mask, texts).cast(pa.timestamp("ms", zone)).cast(pa.int64())
        times = np.fmax(times, moments.to_numpy(False))
    return times
