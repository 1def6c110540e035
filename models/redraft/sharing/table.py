"""Choosing the fields and categories of a sample that a fit may use.

Whatever fewer tenants than `quorum` have sent gets no column and no code, so nothing fitted can name it.
"""

from dataclasses import dataclass

import numpy as np

from redraft.compiled import Array, kernel
from redraft.features.rows import BOOLEAN, Rows
from redraft.revision.default.derived.features import Feature
from redraft.revision.default.state.identifiers import could_be_unix_time, names_an_identifier, spells_a_time
from redraft.sharing.columns import MISSING, Columns, category_key, number_of
from redraft.sharing.derived import features_of, fill_derived
from redraft.sharing.sample import Sample

MAX_COLUMNS = 128  # the commonest. A fit's time grows in proportion.
MAX_CATEGORIES = 4096  # which keeps a version within a fraction of one Kafka record
LEAST_RECORDS = 10  # with a field or a category; the labels of fewer say more of chance than of it


@dataclass
class Field:
    name: str
    is_boolean: bool
    categories: list[str]  # the commonest first. Empty for a numeric column.
    feature: Feature | None = None  # if it is derived from the field of this name


@dataclass
class Table:
    sample: Sample
    fields: list[Field]  # one for each column but the last two
    columns: Columns  # which write a category as its place in `Field.categories`
    matrix: Array  # float32 (records, columns), with MISSING for a missing value or another category
    derived: tuple[Feature, ...]  # the last of the `fields`


def table_of(sample: Sample, quorum: int) -> Table:
    rows = sample.rows
    names, texts = rows.cells["name"], rows.cells["text"]
    senders = sample.records["tenant"].repeat(np.diff(rows.start))
    is_number, keys = _read(rows)
    numbers = _common(np.flatnonzero(is_number), rows.hashes[names], senders, quorum)
    categories = _common(np.flatnonzero(keys), keys, senders, quorum)[:MAX_CATEGORIES]

    has_others = np.bincount(names[texts != BOOLEAN], minlength=len(rows.hashes)) > 0
    cells_of: dict[tuple[int, bool], list[int]] = {(names[cell], False): [cell] for cell in numbers}
    for cell in categories:
        cells_of.setdefault((names[cell], True), []).append(cell)
    counts = np.bincount(names)
    chosen = sorted(cells_of, key=lambda column: -counts[column[0]])[:MAX_COLUMNS]

    fields, entries = [], []
    for place, (name, is_text) in enumerate(chosen):
        cells = cells_of[name, is_text]
        listed = [rows.symbol(texts[cell]) for cell in cells] if is_text else []
        fields.append(Field(rows.symbol(name), not has_others[name], listed))
        entries += [
            (keys[cell] if is_text else rows.hashes[name], place, at) for at, cell in enumerate(cells)
        ]
    found = np.array(sorted(entries), [("key", np.uint64), ("place", np.int64), ("value", np.float32)])
    derived = features_of(sample, quorum)
    fields += [Field(feature.field, False, [], feature) for feature in derived]
    defaults = np.full(len(fields) + 2, MISSING)
    columns = Columns(found["key"].copy(), found["place"].copy(), found["value"].copy(), defaults)
    fill_derived(derived, rows, matrix := columns.matrix(rows, sample.records["flagged"]))
    return Table(sample, fields, columns, matrix, derived)


def _common(cells: Array, keys: Array, senders: Array, quorum: int) -> list[int]:
    """One cell for each key that is frequent and has its quorum, which is 1 or 2; the commonest first."""
    examples, counts, is_shared = _tally(cells, keys, senders)
    kept = np.flatnonzero((counts >= LEAST_RECORDS) & (is_shared | (quorum == 1)))
    return examples[kept[np.argsort(-counts[kept], kind="stable")]].tolist()  # type: ignore[no-any-return]


@kernel
def _tally(cells: Array, keys: Array, senders: Array) -> tuple[Array, Array, Array]:
    """For each key of these cells: its first cell, its count, and whether a second tenant has sent it."""
    size = 1024
    while size < 2 * len(cells):
        size *= 2
    places, found = np.zeros(size, np.int32), 0
    examples, counts = np.empty(len(cells), np.int64), np.zeros(len(cells), np.int64)
    is_shared = np.zeros(len(cells), np.bool_)
    for cell in cells:
        at = np.int64(keys[cell] & np.uint64(size - 1))
        while places[at] and keys[examples[places[at] - 1]] != keys[cell]:
            at = (at + 1) & (size - 1)
        if not places[at]:
            examples[found] = cell
            places[at] = found = found + 1
        counts[places[at] - 1] += 1
        is_shared[places[at] - 1] |= senders[cell] != senders[examples[places[at] - 1]]
    return examples[:found], counts[:found], is_shared[:found]


@kernel
def _read(rows: Rows) -> tuple[Array, Array]:
    """For each cell, whether it is a number, and its category's key or 0. Ids and times are neither."""
    is_id, is_clock = np.zeros(len(rows.hashes), np.bool_), np.ones(len(rows.hashes), np.bool_)
    for symbol in range(len(is_id)):
        is_id[symbol] = names_an_identifier(rows.chars, rows.bounds[symbol], rows.bounds[symbol + 1])
    is_number, keys = np.zeros(len(rows.cells), np.bool_), np.zeros(len(rows.cells), np.uint64)
    for cell in range(len(keys)):
        name, text = rows.cells[cell].name, rows.cells[cell].text
        if is_id[name] and text != BOOLEAN:
            continue
        number = number_of(rows, cell)
        is_word = (
            text >= 0 and not np.isnan(number) and rows.chars[rows.bounds[text]] > 57
        )  # such as "yes", which spells 1
        if not np.isnan(number) and not is_word:
            is_number[cell] = True
            is_clock[name] &= could_be_unix_time(number)
        if text >= 0 and not spells_a_time(rows.chars, rows.bounds[text], rows.bounds[text + 1]):
            keys[cell] = category_key(rows.hashes[name], rows.hashes[text])
    for cell in range(len(keys)):
        is_number[cell] &= not is_clock[rows.cells[cell].name]
    return is_number, keys
