"""A tenant's fields and categories: looking them up, and deciding which new ones to keep.

The first few are kept at first sight. Later ones must be seen twice, so ids take no room.
"""

import numpy as np

from redraft.compiled import Struct, inner, int64, separate
from redraft.features.rows import BOOLEAN, Rows, mix
from redraft.parsing.numbers import LONG, is_whole, number_in
from redraft.revision.default.encoding.ranks import rank
from redraft.revision.default.ensemble import members
from redraft.revision.default.state.fields import (
    KNOTS,
    LAST_CODE,
    LEVELS_ON_SIGHT,
    MAX_FIELDS,
    MAX_NAME,
    MAX_TEXT,
    MISSING,
    OTHER,
    SPARE_LEVELS,
    Utf8,
    fields_of,
    index_of,
    levels_of,
    place_in_index,
    rebuild_index,
)
from redraft.revision.default.state.identifiers import names_a_code, names_an_identifier, spells_a_time
from redraft.revision.default.state.memory import MAX_EXEMPLARS, codes_of, values_of
from redraft.revision.default.state.rule import (
    ANY_CODE,
    IS,
    Conditions,
    draft_of,
    in_force_of,
    proposed_of,
    steady_of,
)

FIELDS_ON_SIGHT = 32  # more than most records have, and few enough that names made of ids waste little
STALE_AFTER = 2 * MAX_EXEMPLARS  # records without a category, by when few exemplars still have it
PLACEHOLDERS = 2  # such as "" and "N/A", which may come before a quantity's first number
REMEMBERED_NAMES = 1024  # of a batch, each with the field that it last stood for
LARGEST = 1e38  # numbers are remembered in single precision


@separate
def encode(tenant: Struct, record: Struct, rows: Rows, row: int, admit: bool) -> None:
    """Code a record's values. Count the names and categories that are new, and keep them if told to."""
    for number in range(tenant.capacity.fields):
        record.value[number], record.code[number], record.level[number] = np.nan, MISSING, -1
    record.new_fields = record.new_levels = 0
    chars, bounds, following = rows.chars, rows.bounds, 0
    for place in range(rows.start[row], rows.start[row + 1]):
        cell = rows.cells[place]
        number = int64(record.field_of[cell.name % REMEMBERED_NAMES])
        if number >= tenant.vocabulary.fields or fields_of(tenant)[number].key != rows.hashes[cell.name]:
            number = _find_field(tenant, rows.hashes[cell.name], following)
            record.field_of[cell.name % REMEMBERED_NAMES] = number
        value = min(max(cell.number, -LARGEST), LARGEST)
        start = end = 0
        if cell.text >= 0:
            start, end = bounds[cell.text], bounds[cell.text + 1]
            value = _spelled(chars, start, end)
        if number < 0 and admit:
            name = chars[bounds[cell.name] : bounds[cell.name + 1]]
            number = _admit_field(tenant, rows.hashes[cell.name], name, value, cell.text == BOOLEAN)
        if number < 0:
            record.new_fields += 1
            record.new_levels += 1
            continue
        field, following = fields_of(tenant)[number], number + 1
        record.value[number] = value
        if field.is_time:
            record.code[number], record.known[number] = OTHER, False
            continue
        is_number = cell.text < 0 or _is_decimal(chars, start, end, value)
        if not is_number and abs(value) < LONG and is_whole(chars, start, end):
            is_number = not np.signbit(cell.number) and _holds_quantities(tenant, field)  # unless DECLARED
        if is_number and cell.text >= 0 and field.levels:
            is_number = not _is_spelled_otherwise(tenant, number, value)
        if is_number and not field.identifier:
            record.code[number] = rank(field, value)
            continue
        spelling = rows.hashes[cell.text] if cell.text >= 0 else np.float64(value).view(np.uint64)
        key = mix(spelling + field.key * np.uint64(3))
        level = index_of(tenant)[place_in_index(tenant, key)] - 1
        record.known[number] = level >= 0
        if level < 0 and not spells_a_time(chars, start, end):
            record.new_levels += 1
            if admit:
                level = _admit_level(tenant, number, key, chars[start:end])
        record.level[number] = level
        record.code[number] = levels_of(tenant)[level].code if level >= 0 else OTHER


@inner
def _spelled(chars: Utf8, start: int, end: int) -> float:
    """The number that the rule language takes this text for, or NaN."""
    value = number_in(chars, start, end)
    return value if np.isnan(value) else min(max(value, -LARGEST), LARGEST)


@inner
def _is_decimal(chars: Utf8, start: int, end: int, value: float) -> bool:
    """Text such as "12.50" is a number in any field."""
    point = False
    if not np.isnan(value):
        for at in range(start, end):
            point |= chars[at] == 46
    return point


@inner
def _holds_quantities(tenant: Struct, field: Struct) -> bool:
    """Whether "291" is a number here. Its first values, its name or the expert may show that it is a code."""
    if field.numbers or field.levels > PLACEHOLDERS:
        return bool(field.numbers)
    levels, draft = levels_of(tenant), draft_of(tenant)
    for level in range(len(levels) if field.levels else 0):
        entry = levels[level]
        if fields_of(tenant)[entry.field].key == field.key and is_whole(entry.text, 0, max(entry.length, 0)):
            return False
    for place in range(len(draft)):
        if draft[place].key == field.key and draft[place].op == IS and draft[place].code == ANY_CODE:
            return False
    return not names_a_code(field.name, 0, field.length)


@inner
def _is_spelled_otherwise(tenant: Struct, number: int, value: float) -> bool:
    """Whether a category, such as "01" or "true", spells this number. A rule tells it from the text "1"."""
    levels = levels_of(tenant)
    for level in range(len(levels)):
        entry = levels[level]
        if entry.field == number and _spelled(entry.text, 0, max(entry.length, 0)) == value:
            return True
    return False


@inner
def _find_field(tenant: Struct, key: np.uint64, guess: int) -> int:
    """Fields mostly come in the same order, so the search starts after the last one found."""
    fields = fields_of(tenant)
    for step in range(len(fields)):
        number = guess + step - len(fields) * (guess + step >= len(fields))
        if fields[number].key == key:
            return number
    return -1


@inner
def _seen_before(tenant: Struct, key: np.uint64) -> bool:
    place, tag = np.int64(key & np.uint64(255)), np.uint16(key >> np.uint64(8))
    sightings = tenant.vocabulary.sightings
    seen = sightings[place] == tag
    if mix(key + np.uint64(tenant.stream.learned)) & np.uint64(1) or not sightings[place]:
        sightings[place] = tag  # only half the time, or two that share a place would take turns for ever
    return bool(seen)


@inner
def _admit_field(tenant: Struct, key: np.uint64, name: Utf8, value: float, flag: bool) -> int:
    vocabulary, number = tenant.vocabulary, tenant.vocabulary.fields
    welcome = number < FIELDS_ON_SIGHT or tenant.stream.learned == 0 or _seen_before(tenant, key)
    if not welcome or number == MAX_FIELDS:
        vocabulary.overflow += 1
        return -1
    vocabulary.fields += 1
    field = fields_of(tenant)[number]
    field.key, field.last_seen, field.clock, field.binary = key, tenant.stream.learned, True, True
    field.identifier = field.suspect = not flag and names_an_identifier(name, 0, len(name))
    draft = draft_of(tenant)
    for place in range(len(draft)):
        field.identifier &= draft[place].key != key
    field.length = len(name) if len(name) <= MAX_NAME else 0
    for at in range(field.length):
        field.name[at] = name[at]
    for place in range(number):
        other = fields_of(tenant)[place]
        other.is_nested |= _lies_within(name, len(name), other.name, other.length)
        field.is_nested |= _lies_within(other.name, other.length, name, len(name))
    for knot in range(KNOTS):
        field.knots[knot] = 0 if np.isnan(value) else value
    values = values_of(tenant, number)
    for row in range(len(values)):
        values[row] = np.nan
    return int(number)


@inner
def _lies_within(name: Utf8, length: int, outer: Utf8, outer_length: int) -> bool:
    """As `tags.0` does within `tags`."""
    found = length > outer_length and name[outer_length] == 46
    for at in range(outer_length * found):
        found &= name[at] == outer[at]
    return bool(found)


@inner
def _admit_level(tenant: Struct, number: int, key: np.uint64, text: Utf8) -> int:
    vocabulary, field = tenant.vocabulary, fields_of(tenant)[number]
    spare = field.levels >= LEVELS_ON_SIGHT
    level = -1
    if vocabulary.levels < tenant.capacity.levels and (not spare or _seen_before(tenant, key)):
        if not spare or (vocabulary.spare_levels < SPARE_LEVELS and OTHER + field.levels < LAST_CODE):
            level = vocabulary.levels
            vocabulary.levels += 1
            vocabulary.spare_levels += spare
            field.levels += 1
            entry = levels_of(tenant)[level]
            entry.key, entry.field, entry.code = key, number, OTHER + field.levels
            index_of(tenant)[place_in_index(tenant, key)] = level + 1
        else:
            level = _replace_stale_level(tenant, number, key)
    if level < 0:
        vocabulary.overflow += 1
        return -1
    entry = levels_of(tenant)[level]
    entry.last_seen = tenant.stream.learned
    entry.length = len(text) if len(text) <= MAX_TEXT else -1
    for at in range(entry.length):
        entry.text[at] = text[at]
    members.forget_level(tenant, level)
    return int(level)


@inner
def _replace_stale_level(tenant: Struct, number: int, key: np.uint64) -> int:
    levels, codes = levels_of(tenant), codes_of(tenant, number)
    for level in range(len(levels)):
        entry = levels[level]
        if entry.field != number or tenant.stream.learned - entry.last_seen < STALE_AFTER:
            continue
        if _mentions(draft_of(tenant), entry) or _mentions(proposed_of(tenant), entry):
            continue
        if _mentions(in_force_of(tenant), entry) or _mentions(steady_of(tenant), entry):
            continue
        for row in range(len(codes)):
            codes[row] = OTHER if codes[row] == entry.code else codes[row]
        entry.key = key
        rebuild_index(tenant)
        return level
    return -1


@inner
def _mentions(rule: Conditions, level: Struct) -> bool:
    found = False
    for place in range(len(rule)):
        found |= rule[place].field == level.field and rule[place].code == level.code
    return found
