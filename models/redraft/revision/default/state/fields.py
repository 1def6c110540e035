"""A tenant's fields, and their levels: the values of a categorical field."""

import numpy as np

from redraft.compiled import Array, Struct, accessor, array_at, inner
from redraft.revision.default.state.schema import COUNT, Component, TableSpec, column, line_at, struct

# These bound a tenant's memory. Each field costs about 5 KB.
MAX_FIELDS = 256
LEVELS_ON_SIGHT = 16  # in each field; later ones must be seen twice
SPARE_LEVELS = 256  # for all fields together, beyond those
MAX_LEVELS = LEVELS_ON_SIGHT * MAX_FIELDS + SPARE_LEVELS
MAX_NAME = 96  # bytes; a field with a longer name is learned from, but makes no condition
MAX_TEXT = 44  # likewise for a category; it makes a LEVEL one cache line
KNOTS = 16  # one cache line, which every number is compared with

# Every value has a one-byte code. A number's is its rank, and a category's is its place in its field.
MISSING, LOWEST, HIGHEST, OTHER, LAST_CODE = 0, 1, 127, 128, 255

Utf8 = Array  # uint8: the bytes of some text

FIELD = struct(
    key="u8",  # the hash of its name
    knots=("f4", KNOTS),  # evenly spaced quantiles of its numbers
    mean="f8",
    centre="f4",
    scale="f4",
    previous="f4",  # the last number,
    previous_level="i4",  # or category
    last_seen=COUNT,
    numbers=COUNT,  # how many it has held
    rises="f4",  # changes to a number above the mean
    falls="f4",
    switches="f4",  # changes of category
    returns="f4",  # those to a known one
    levels=column("i2", 0, LAST_CODE - OTHER),
    suspect="?",  # its name is that of an id or a time,
    identifier="?",  # and the expert neither lists its values nor sets it a threshold
    clock="?",  # every number so far could be a Unix time
    binary="?",  # every number so far was 0 or 1
    uncoded="?",  # it has held a number that is no code, such as 5411 or 404
    listed="?",  # the expert lists its numbers
    length=column("u1", 0, MAX_NAME),  # of the name, or 0 if that does not fit
    name=("u1", MAX_NAME),
    unnamed="?",  # the user keeps it out of rules
    is_time="?",  # so only what is derived from it is learned: its value would pass for a trend
    is_nested="?",  # in some records it is a list or an object, which has no code and yet is not null
)

LEVEL = struct(
    key="u8",
    last_seen=COUNT,
    field="i2",
    code=column("u1", OTHER + 1, LAST_CODE),
    length=column("i1", -1, MAX_TEXT),  # -1 if the text does not fit
    text=("u1", MAX_TEXT),
)

VOCABULARY = Component(
    name="vocabulary",
    state=struct(
        fields="i4",
        levels="i4",
        spare_levels="i4",
        overflow=COUNT,  # values ignored at a limit
        sightings=("u2", 256),  # tags of names and categories that have been seen once
    ),
    tables={
        "fields": TableSpec(FIELD, lambda capacity: capacity.fields),
        "levels": TableSpec(LEVEL, lambda capacity: capacity.levels),
        "level_index": TableSpec(
            np.dtype("i2"), lambda capacity: 2 << capacity.levels.bit_length(), stored=False
        ),
    },
)


@accessor
def fields_of(tenant: Struct) -> Array:
    return array_at(line_at(tenant, tenant.extents.fields, 0), (tenant.vocabulary.fields,), FIELD)


@accessor
def levels_of(tenant: Struct) -> Array:
    return array_at(line_at(tenant, tenant.extents.levels, 0), (tenant.vocabulary.levels,), LEVEL)


@accessor
def index_of(tenant: Struct) -> Array:
    """A hash table of the levels, at most half full: each one's number plus 1."""
    extent = tenant.extents.level_index
    return array_at(line_at(tenant, extent, 0), (extent.width // 2,), np.int16)


@inner
def place_in_index(tenant: Struct, key: np.uint64) -> int:
    """Where the index holds this level, or would."""
    index, levels = index_of(tenant), levels_of(tenant)
    place = np.int64(key >> np.uint64(32)) & (len(index) - 1)
    while index[place] and levels[index[place] - 1].key != key:
        place = (place + 1) & (len(index) - 1)
    return int(place)


@inner
def rebuild_index(tenant: Struct) -> None:
    index, levels = index_of(tenant), levels_of(tenant)
    for place in range(len(index)):
        index[place] = 0
    for level in range(len(levels)):
        index[place_in_index(tenant, levels[level].key)] = level + 1
