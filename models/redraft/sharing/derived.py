"""The columns that trees get from times, free text and lists, as the default kind derives them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import cast

import numpy as np

from redraft.compiled import Array, kernel, leaf
from redraft.features.rows import Rows
from redraft.revision.default.derived.choice import DEVIATIONS, LEAST_RECORDS
from redraft.revision.default.derived.features import LEAST_SPANS, Feature, first_features, word_feature
from redraft.revision.default.derived.reading import MAX_TOKENS
from redraft.revision.default.derived.sources import LARGE, LIST, PHRASE, TEXT, TIME, list_of, spot
from redraft.revision.default.derived.tenant import MOST_OF_A_KIND, MOST_RETURNS, NO_SOURCE, NO_TIME
from redraft.rules import Rule
from redraft.rules.comparing import TRUE, UNKNOWN
from redraft.rules.evaluate import Code, Program, evaluate
from redraft.sharing.columns import LARGEST, MISSING
from redraft.sharing.cycles import follows_cycle
from redraft.sharing.sample import Sample
from redraft.text.words import TOKEN, add_item, add_words, character_classes

MAX_WORDS = 32  # from all texts and lists together. Each is looked for in every record that is scored.


def features_of(sample: Sample, quorum: int) -> tuple[Feature, ...]:
    """Only of the fields, and the words, that so many tenants have sent: 1 or 2."""
    features: list[Feature] = []
    words: list[tuple[float, Feature]] = []
    taken: dict[int, list[str]] = {TIME: [], TEXT: [], LIST: []}
    for name, kind, cells in _sources(sample.rows):
        senders = sample.records["tenant"][sample.rows.owners(cells)]
        if len(taken[kind]) < MOST_OF_A_KIND and len(cells) >= LEAST_RECORDS and len({*senders}) >= quorum:
            features += first_features(name, kind, taken[kind])
            taken[kind].append(name)
            if kind == TIME:
                features += _cycles(sample, name)
            else:
                words += _words(sample, name, kind, cells, quorum)
    return (*features, *(word for _, word in sorted(words, reverse=True)[:MAX_WORDS]))


def _sources(rows: Rows) -> Iterator[tuple[str, int, Array]]:
    """Each field of times, of free text or of lists, with its cells."""
    hints, known = np.zeros(len(rows.cells), np.uint8), np.zeros((len(rows.hashes), 2), np.uint8)
    spot(rows, np.ones(rows.size, np.bool_), hints, known)
    names, symbols = rows.cells["name"], dict[tuple[str, bool], list[int]]()
    most = np.zeros(len(rows.hashes), np.uint8)
    np.maximum.at(most, names[hints > 0], hints[hints > 0])
    for symbol in np.flatnonzero(most).tolist():
        name, is_list = rows.symbol(symbol), bool(most[symbol] == LIST)
        symbols.setdefault((list_of(name) if is_list else name, is_list), []).append(symbol)
    for (name, is_list), found in sorted(symbols.items()):
        if NO_SOURCE.search(name):
            continue
        cells = np.flatnonzero(np.isin(names, found))
        shares, texts = np.bincount(hints[cells], minlength=LIST) / len(cells), rows.cells["text"][cells]
        if is_list:
            yield name, LIST, cells
        elif shares[TIME] > 0.5 or (shares[LARGE] == 1 and not NO_TIME.search(name)):
            yield name, TIME, cells
        elif shares[TEXT] or (shares[PHRASE] and len(np.unique(texts)) >= (1 - MOST_RETURNS) * len(cells)):
            yield name, TEXT, cells


def _cycles(sample: Sample, name: str) -> list[Feature]:
    """The hour and the weekday of a time, if the labels follow them."""
    features = tuple(Feature(part, name) for part in LEAST_SPANS)
    matrix = np.full((sample.size, len(features) + 2), MISSING)
    fill_derived(features, sample.rows, matrix)
    errors = sample.records["label"].astype(float) - sample.records["flagged"]
    return [one for one, parts in zip(features, matrix.T, strict=False) if follows_cycle(parts, errors)]


def _words(sample: Sample, name: str, kind: int, cells: Array, quorum: int) -> list[tuple[float, Feature]]:
    """The words of a field that tell most of the labels, each with the square of its score test."""
    rows, records = sample.rows, sample.records
    cells = cells[rows.cells["text"][cells] >= 0]
    tokens, places = _tokens(rows, cells, kind == LIST, character_classes())
    owners = rows.owners(cells)[places]
    once = np.unique(tokens["hash"].astype(np.int64) * rows.size + owners, return_index=True)[1]
    tokens, owners = tokens[once], owners[once]
    _, firsts, words = np.unique(tokens["hash"], return_index=True, return_inverse=True)
    senders, weights, labels = records["tenant"][owners], records["weight"], records["label"]
    is_shared = np.bincount(words, senders != senders[firsts][words]) > 0
    surprises = (weights * (labels - np.average(labels, weights=weights)))[owners]
    worth = np.bincount(words, surprises) ** 2 / np.bincount(words, surprises**2).clip(1e-30)
    worth *= (np.bincount(words) >= LEAST_RECORDS) & (is_shared | (quorum == 1)) & (worth >= DEVIATIONS**2)
    found = []
    for word in np.argsort(-worth, kind="stable")[: min(np.count_nonzero(worth), MAX_WORDS)]:
        token = tokens[firsts[word]]
        text = bytes(rows.chars[token["start"] :][: token["size"]]).decode(errors="replace")
        found.append((float(worth[word]), word_feature(name, kind, text)))
    return found


@kernel
def _tokens(rows: Rows, cells: Array, is_list: bool, classes: Array) -> tuple[Array, Array]:
    """The tokens of these cells that a rule may name, each with its cell's place among them."""
    room = 0
    for cell in cells:
        text = rows.cells[cell].text
        room += 1 + (rows.bounds[text + 1] - rows.bounds[text]) // 2
    found, places, size = np.empty(room, TOKEN), np.empty(room, np.int64), 0
    tokens = np.empty(MAX_TOKENS, TOKEN)
    for place in range(len(cells)):
        text = rows.cells[cells[place]].text
        start, end = rows.bounds[text], rows.bounds[text + 1]
        if is_list:
            count = add_item(rows.chars, start, end, np.int64(rows.hashes[text]), 0, tokens, 0)  # type: ignore[arg-type]
        else:
            count = add_words(rows.chars, start, end, 0, classes, tokens, 0)
        for at in range(count):
            if tokens[at].size and size < room:
                found[size], places[size] = tokens[at], place
                size += 1
    return found[:size], places[:size]


def fill_derived(features: tuple[Feature, ...], rows: Rows, matrix: Array) -> None:
    """Write the features into the columns before a matrix's last two."""
    if features:
        code, are_conditions = _compiled(features)
        _fill(code, code.registers.copy(), are_conditions, rows, matrix)


@lru_cache(256)
def _compiled(features: tuple[Feature, ...]) -> tuple[Code, Array]:
    code = Program(cast(Sequence[Rule], [feature.node for feature in features])).code
    return code, np.array([feature.is_condition for feature in features])


@leaf
def _fill(code: Code, registers: Array, are_conditions: Array, rows: Rows, matrix: Array) -> None:
    first = matrix.shape[1] - 2 - len(code.outputs)
    for row in range(len(matrix)):
        evaluate(code, registers, rows, row)
        for place in range(len(code.outputs)):
            out = registers[code.outputs[place]]
            if are_conditions[place]:
                matrix[row, first + place] = MISSING if out.truth == UNKNOWN else 1.0 * (out.truth == TRUE)
            elif not np.isnan(out.number):
                matrix[row, first + place] = min(max(out.number, -LARGEST), LARGEST)
