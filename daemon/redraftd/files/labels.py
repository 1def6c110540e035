"""A column of labels, however it is spelt."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from redraft.errors import RedraftError, suggestion
from redraft.parsing.labels import LABELS, WHOLE, plain
from redraft.parsing.missing import is_missing
from redraftd.files.source import FileBatch, Source

Label = bool | int | float | str | None


class LabelColumn:
    """Reads `meanings` first, then yes/no and the like as Booleans, and the rest as names of classes."""

    def __init__(
        self,
        source: Source,
        column: str = "label",
        positive: str | None = None,
        meanings: Mapping[str, Label] = {},
    ) -> None:
        self.path = source.path
        self.column = source.require(column, "--label")
        self.positive = positive
        self._meanings = {plain(text): label for text, label in meanings.items()}
        self.given: set[Label] = set()  # of true and false, so far
        self.must_be_binary = False
        counted = pc.value_counts(source.head.texts(self.column).drop_null()).to_pylist()
        known = {item["values"]: item["counts"] for item in counted if not is_missing(item["values"])}
        self.seen: list[str] = sorted(known, key=lambda value: -known[value])  # at the top of the file
        spellings = {plain(value) for value in known}
        usual = LABELS.keys() | {
            text for text, label in self._meanings.items() if label in (True, False, None)
        }
        words = sum(count for value, count in known.items() if plain(value) in usual)
        mostly_words = words >= 0.9 * sum(known.values()) or sum(known.values()) - words == 1 < words
        self.binary = positive is not None or (mostly_words and not {"-1", "0"} <= spellings)

    def read(self, batch: FileBatch) -> list[Label]:
        """One label for each record, or None."""
        coded = batch.texts(self.column).dictionary_encode()
        labels = [*map(self._label, coded.dictionary.to_pylist()), None]
        self.given |= {True, False}.intersection(labels)
        codes = coded.indices.fill_null(len(labels) - 1).to_numpy()
        read: list[Label] = np.array(labels, object)[codes].tolist()
        return read

    def check_binary(self) -> None:
        """Refuse the names of classes, for a model that takes only true and false."""
        self.must_be_binary = True
        if not self.binary:
            raise RedraftError(
                f'{self.path}: "{self.column}" holds {self.listed()}. Say which one the rule should fire on '
                "with --positive, or choose a kind of model that takes many classes, such as naive-bayes."
            )

    def check_positive(self) -> None:
        """Once the file is read: refuse a positive label that no record had."""
        if self.positive is not None and True not in self.given:
            hint = suggestion(self.positive, self.seen) or f" It holds {self.listed()}."
            raise RedraftError(f'{self.path}: no "{self.column}" is "{self.positive}".{hint}')

    def listed(self) -> str:
        first = ", ".join(f'"{value[:40]}"' for value in self.seen[:5]) or "no labels"
        return f"{first} and more" if self.seen[5:] else first

    def _label(self, text: str) -> Label:
        spelling = plain(text)
        if self.positive is not None and spelling == plain(self.positive):
            return True
        if spelling in self._meanings and (self.positive is None or self._meanings[spelling] is None):
            return self._meanings[spelling]
        if is_missing(text) and (self.binary or spelling != "none"):
            return None
        if self.positive is not None:
            return False
        if self.binary and spelling in LABELS:
            return LABELS[spelling]
        return int(spelling) if WHOLE.fullmatch(text) else text
