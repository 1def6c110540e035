"""The kernel that adds each tenant's derived fields to its records, and learns their words."""

from typing import NamedTuple

import numpy as np

from redraft.compiled import Array, Struct, array_at, inner, leaf
from redraft.features.rows import NUMBER, Rows
from redraft.revision.default.derived import bag
from redraft.revision.default.derived.sources import LIST, PLAIN, TEXT, key_of_source, list_end
from redraft.revision.default.encoding.vocabulary import LARGEST
from redraft.revision.default.state.schema import struct
from redraft.rules.comparing import TRUE, UNKNOWN
from redraft.rules.machine import REGISTER, evaluate
from redraft.rules.several import code_at
from redraft.text.words import LONGEST, add_item, add_words

MAX_SOURCES = 32  # with those that were passed over; each has a bit
MAX_TOKENS = 1024  # in a record
MAX_LOGGED = 128  # of those

SOURCE = struct(key="u8", kind="u1")
OUTPUT = struct(key="u8", sources="u4", is_condition="?")  # a derived field, with a bit for each source
SIGHTING = struct(seq="u4", word="u4")  # a word's hash, in a labelled record
# A word that is wanted as a field. Its text is taken from the next labelled record that has it.
WANTED = struct(word="u4", source="u1", size="u1", text=("u1", LONGEST))

# How the kernel reaches a tenant's arrays. The `fields` are the code's outputs, and then any score.
READER = struct(
    **dict.fromkeys(
        ("sources", "fields", "weights", "log", "wanted", "registers"), struct(at="i8", size="i8")
    ),
    code="i8",  # its address
    logged="i8",
    labels="i8",
    next_check="i8",  # in labels
    is_due="?",  # its later records wait for a check
)
WAITING, READ, DUE, DONE = range(4)  # a row


class Batch(NamedTuple):
    """The last three have an item for each row."""

    rows: Rows
    hints: Array  # as `spot` leaves them
    unnamed: Array  # as in `Steps`
    slots: Array
    lessons: Array  # int8: the label to learn, or -1
    seqs: Array


class Work(NamedTuple):
    status: Array  # of each row
    extended: Rows  # to be filled, unless it has no cells. Each derived cell has a symbol of its own.
    is_unnamed: Array  # bool, for each of those symbols
    classes: Array  # of characters
    tokens: Array
    marks: Array


@leaf
def read(readers: Array, batch: Batch, work: Work) -> int:
    """Read each tenant's WAITING rows, up to one after which it is DUE a check. Returns the symbols added."""
    rows, extended, added = batch.rows, work.extended, 0
    for row in range(len(batch.slots)):
        reader, size = readers[batch.slots[row]], extended.start[row]
        if work.status[row] == WAITING and not reader.is_due:
            for place in range(rows.start[row], rows.start[row + 1] if len(extended.cells) else 0):
                extended.cells[size] = rows.cells[place]
                size += 1
            count, hidden = _scan(reader, batch, work, row)
            if reader.fields.size:
                more = _derive(reader, batch, work, row, count, hidden, size, added)
                size, added = size + more, added + more
            if batch.lessons[row] >= 0 and reader.sources.size:
                _log(reader, batch, work.tokens, count, row, hidden)
            work.status[row] = DUE if reader.is_due else READ
        extended.start[row + 1] = size
    return added


@inner
def _scan(reader: Struct, batch: Batch, work: Work, row: int) -> tuple[int, int]:
    """Collect a record's tokens. Returns their number, and a bit for each source that rules may not name."""
    rows, sources = batch.rows, array_at(reader.sources.at, (reader.sources.size,), SOURCE)
    count = hidden = 0
    for at in range(rows.start[row], rows.start[row + 1]):
        cell, is_unnamed = rows.cells[at], False
        for place in range(len(batch.unnamed)):
            is_unnamed |= batch.unnamed[place] == rows.hashes[cell.name]
        if batch.hints[at] == PLAIN and not is_unnamed and not (cell.text >= 0 and reader.weights.size):
            continue
        key, source = key_of_source(rows, cell.name), 0
        while source < len(sources) and sources[source].key != key:
            source += 1
        if source == len(sources):
            reader.is_due |= batch.hints[at] != PLAIN and source < MAX_SOURCES
            continue
        hidden |= is_unnamed << source
        if cell.text >= 0 and sources[source].kind == (LIST if list_end(rows, cell.name) else TEXT):
            start, end = rows.bounds[cell.text], rows.bounds[cell.text + 1]
            if sources[source].kind == TEXT:
                count = add_words(rows.chars, start, end, source, work.classes, work.tokens, count)
            else:
                hashed = np.int64(rows.hashes[cell.text])
                count = add_item(rows.chars, start, end, hashed, source, work.tokens, count)  # type: ignore[arg-type]
    return bag.distinct(work.tokens, count, work.marks), hidden


@inner
def _derive(
    reader: Struct, batch: Batch, work: Work, row: int, tokens: int, hidden: int, size: int, added: int
) -> int:
    """Write a record's derived cells after the first `size`, and return how many there are."""
    code, registers = code_at(reader.code), array_at(reader.registers.at, (reader.registers.size,), REGISTER)
    evaluate(code, registers, batch.rows, row)
    fields, count = array_at(reader.fields.at, (reader.fields.size,), OUTPUT), 0
    for place in range(len(fields)):
        if place == len(code.outputs):
            weights, lesson = (
                array_at(reader.weights.at, (reader.weights.size,), bag.WEIGHT),
                batch.lessons[row],
            )
            value = bag.score(weights, work.tokens, tokens, lesson >= 0, lesson == 1)
        elif fields[place].is_condition:
            truth = registers[code.outputs[place]].truth
            value = np.nan if truth == UNKNOWN else 1.0 * (truth == TRUE)
        else:
            value = registers[code.outputs[place]].number
        if not np.isnan(value):
            cell, symbol = work.extended.cells[size + count], len(batch.rows.hashes) + added + count
            cell.name, cell.text, cell.number = symbol, NUMBER, min(max(value, -LARGEST), LARGEST)
            work.extended.hashes[symbol] = fields[place].key
            work.is_unnamed[added + count] = fields[place].sources & hidden != 0
            count += 1
    return count


@inner
def _log(reader: Struct, batch: Batch, tokens: Array, count: int, row: int, hidden: int) -> None:
    """Note a labelled record, and those of its words that a rule could name."""
    log = array_at(reader.log.at, (reader.log.size,), SIGHTING)
    wanted, end = array_at(reader.wanted.at, (reader.wanted.size,), WANTED), reader.logged + MAX_LOGGED
    for at in range(count):
        token = tokens[at]
        if not token.size or hidden >> token.source & 1 or reader.logged == min(end, len(log)):
            continue
        log[reader.logged].seq, log[reader.logged].word = batch.seqs[row], token.hash
        reader.logged += 1
        for place in range(len(wanted)):
            word = wanted[place]
            if word.word == token.hash and not word.size:
                word.source, word.size = token.source, token.size
                for offset in range(token.size):
                    word.text[offset] = batch.rows.chars[token.start + offset]
    reader.labels += 1
    reader.is_due |= reader.labels == reader.next_check or 0 < len(log) < reader.logged + MAX_LOGGED
