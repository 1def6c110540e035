"""What one tenant derives. That changes only at checks, which come after certain of its labels."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, cast

import msgspec
import numpy as np

from redraft.compiled import Array, Struct
from redraft.features.rows import hash_texts
from redraft.revision.default.derived import bag, fields
from redraft.revision.default.derived.choice import worth_of_words
from redraft.revision.default.derived.features import (
    LEAST_SPANS,
    SCORE_NAME,
    Feature,
    first_features,
    name_of,
    word_feature,
)
from redraft.revision.default.derived.reading import (
    MAX_LOGGED,
    MAX_SOURCES,
    OUTPUT,
    SIGHTING,
    SOURCE,
    WANTED,
)
from redraft.revision.default.derived.sources import LARGE, LIST, PHRASE, PLAIN, TEXT, TIME, Hint
from redraft.revision.default.ensemble.linear import DRIFT_NOISE
from redraft.revision.default.ensemble.logistic import MAX_WEIGHT
from redraft.revision.default.search.budget import MAX_BUDGET
from redraft.revision.default.state.fields import MAX_FIELDS, MISSING
from redraft.revision.default.storage.buffer import Buffer
from redraft.rules import Rule
from redraft.rules.evaluate import Program
from redraft.rules.several import Addressed
from redraft.rules.spelling import DERIVED
from redraft.storage import Count, Format, with_columns
from redraft.text.words import LONGEST

# Each derived field costs as much time and memory as any other.
MOST_OF_A_KIND = 4  # sources
# Words with fields of their own: in all, in no rule, and brought in by one check
MAX_WORDS, IDLE_WORDS, NEW_WORDS = 64, 24, 8
MAX_LOG = 1 << 16  # sightings that are kept, 64 for each exemplar
# Checks come at least so many labels apart; and while more may be derived, at most so many.
SOONEST, LATEST = 24, 1024
# Phrases are free text if no more than this share of them repeat, or they fill most of a field's codes.
MOST_RETURNS, MANY_LEVELS = 0.25, 100

NO_SOURCE = re.compile(rf"^$|^{DERIVED}|\.\d+(\.|$)")  # what is itself derived, or lies within a list
_TIME = re.compile(r"(?i:(^|[_. ])(at|ts)|time|timestamp|date)$|At$")  # if it holds a LARGE number
NO_TIME = re.compile(r"(?i)(id|number|no|phone)$")


class Derived(msgspec.Struct):
    sources: Annotated[
        dict[str, Annotated[int, msgspec.Meta(ge=PLAIN, le=LIST)]], msgspec.Meta(max_length=MAX_SOURCES)
    ] = {}
    features: Annotated[list[Feature], msgspec.Meta(max_length=MAX_FIELDS)] = []
    spans: dict[str, tuple[int, int]] = {}  # the earliest and latest time that checks have seen in a source
    words: dict[int, Feature] = {}  # more of them, by their hashes
    weights: Array = msgspec.field(default_factory=lambda: np.zeros(0, bag.WEIGHT))
    log: Array = msgspec.field(default_factory=lambda: np.zeros(0, SIGHTING))
    wanted: Array = msgspec.field(default_factory=lambda: np.zeros(0, WANTED))
    log_size: Annotated[int, msgspec.Meta(ge=0, le=2 * MAX_LOG)] = 0  # at which a check is due
    labels: Count = 0
    next_check: Count = 0

    def __post_init__(self) -> None:
        self.weights, self.log = with_columns(self.weights, bag.WEIGHT), with_columns(self.log, SIGHTING)
        self.wanted = with_columns(self.wanted, WANTED)
        size, variances = len(self.weights) - 1, self.weights["variance"]
        has_words = not {TEXT, LIST}.isdisjoint(self.sources.values())
        if has_words != (size > 0 and size & (size - 1) == 0) or (has_words and not self.features):
            raise ValueError("its words have no weights")
        if not ((abs(self.weights["mean"]) <= MAX_WEIGHT) & (variances >= 0) & (variances <= 1)).all():
            raise ValueError("a word's weight is out of range")
        is_named = all(
            set(one.fields) <= self.sources.keys() for one in (*self.features, *self.words.values())
        )
        is_spelt = (self.wanted["size"] <= LONGEST) & (self.wanted["source"] < len(self.sources))
        if not (is_named and is_spelt.all() and len(self.log) <= self.log_size):
            raise ValueError("its derived fields are inconsistent")


FORMAT = Format[Derived]("saved model", Derived)


class Tenant:
    """Between checks, the kernel changes the state's arrays, and keeps its counts in the tenant's READER."""

    def __init__(self, state: Derived) -> None:
        self._state = state
        self._arrays: dict[str, Array] = {}

    @property
    def bytes(self) -> int:
        return sum(np.asarray(array).nbytes for array in (*self._arrays.values(), *self._program.code))

    @property
    def sources(self) -> dict[str, int]:
        return self._state.sources

    def attach(self, reader: Struct) -> None:
        state, log = self._state, np.empty(self._state.log_size, SIGHTING)
        log[: len(state.log)], state.log = state.log, log[: len(state.log)]
        self._program, sources, outputs = _compiled(
            tuple(state.sources.items()), (*state.features, *state.words.values()), len(state.weights) > 0
        )
        self._arrays = {
            "registers": self._program.code.registers.copy(),
            "sources": sources,
            "fields": outputs,
        }
        self._arrays |= {"weights": state.weights, "log": log, "wanted": state.wanted}
        for name, array in self._arrays.items():
            reader[name] = array.ctypes.data, len(array)
        reader["code"], reader["logged"] = self._program.address, len(state.log)
        reader["labels"], reader["next_check"] = state.labels, state.next_check

    def state(self, reader: Struct) -> Derived:
        if self._arrays:
            self._state.labels, self._state.log = (
                int(reader["labels"]),
                self._arrays["log"][: reader["logged"]],
            )
        return self._state

    def check(self, reader: Struct, buffer: Buffer, hints: Sequence[Hint]) -> Buffer:
        """Take up the sources that the last record `hints` at, and new words. The buffer may have grown."""
        state, before = self.state(reader), (dict(self.sources), len(self._state.features))
        for name, kind, _ in hints:
            if name not in state.sources and len(state.sources) < MAX_SOURCES:
                buffer = self._take_up(buffer, name, PLAIN if NO_SOURCE.search(name) else kind)
        for name, kind in state.sources.items():
            if kind in (PHRASE, LARGE) and (shown := _shown_by(buffer, name, kind)) != kind:
                buffer = self._take_up(buffer, name, shown)
        for name, _, time in hints:
            if time is not None and state.sources.get(name) in (TIME, LARGE):
                buffer = self._widen_span(buffer, name, time)
        if lists := {name for name, kind in state.sources.items() if kind == LIST}:
            fields.bar_positions(buffer, lists)
        is_waiting = any(high - low < max(LEAST_SPANS.values()) for low, high in state.spans.values())
        gap = min(state.labels // 2, LATEST) if is_waiting or len(state.weights) else state.labels
        if len(state.weights):
            buffer = self._choose_words(buffer)
        state.next_check = state.labels + max(gap, SOONEST)
        if len(state.weights) or (state.sources, len(state.features)) != before or not self._arrays:
            self.attach(reader)
        reader["next_check"], reader["is_due"] = state.next_check, False
        return buffer

    def _take_up(self, buffer: Buffer, name: str, kind: int) -> Buffer:
        state = self._state
        alike = [other for other, its_kind in state.sources.items() if its_kind == kind]
        features = first_features(name, kind, alike) if kind >= TIME else []
        if kind >= TIME and (len(alike) == MOST_OF_A_KIND or len(features) >= fields.room_in(buffer)):
            features, kind = [], PLAIN
        state.sources[name], needs_score = kind, kind >= TEXT and not len(state.weights)
        state.features += features
        if kind == TIME:
            fields.mark_time(buffer, name)
        buffer = fields.with_room(buffer, len(features) + needs_score)
        for feature in features:
            fields.admit(buffer, name_of(feature), None)
        if needs_score:
            buffer.state("words")["field"] = buffer.in_use().fields
            # It is never missing, and a suspect field gets no threshold, so no rule can name it.
            fields.admit(buffer, SCORE_NAME, 0.0)["suspect"] = True
            state.weights = bag.grown(state.weights, 0)
        return buffer

    def _widen_span(self, buffer: Buffer, name: str, time: int) -> Buffer:
        state = self._state
        low, high = state.spans.get(name, (time, time))
        state.spans[name] = low, high = min(low, time), max(high, time)
        for function, least in LEAST_SPANS.items():
            is_ready = high - low >= least and state.sources[name] == TIME and fields.room_in(buffer)
            if is_ready and (feature := Feature(function, name)) not in state.features:
                buffer = fields.with_room(buffer, 1)
                fields.admit(buffer, name_of(feature), None)
                state.features.append(feature)
        return buffer

    def _choose_words(self, buffer: Buffer) -> Buffer:
        state, seqs = self._state, buffer.part("memory.exemplars")["seq"][: buffer.in_use().exemplars]
        order = np.argsort(seqs, kind="stable")
        rows = order[seqs[order].searchsorted(state.log["seq"]).clip(max=len(seqs) - 1)]
        kept = np.flatnonzero(seqs[rows] == state.log["seq"])[-MAX_LOG:]
        rows, state.log = rows[kept], state.log[kept]
        state.log_size = len(kept) + max(len(kept) // 2, 4 * MAX_LOGGED)
        hashes, words = np.unique(state.log["word"], return_inverse=True)
        state.weights = bag.grown(state.weights, len(hashes))
        variances = state.weights["variance"]
        variances += DRIFT_NOISE * float(buffer.state("drift")["reported"]) * (1 - variances)

        worth = worth_of_words(buffer, rows, words)
        best = np.flatnonzero(worth)[np.argsort(-worth[worth > 0], kind="stable")]
        worths = dict(zip(hashes[best].tolist(), worth[best].tolist(), strict=True))
        spelt = {int(one["word"]): self._feature(one) for one in state.wanted if one["size"]}
        wanted = [word for word in worths if word not in state.words][:NEW_WORDS]
        for word in filter(spelt.__contains__, wanted):
            flags = np.zeros(len(seqs))
            flags[rows[state.log["word"] == word]] = 1
            buffer = self._admit_word(buffer, word, spelt[word], flags, worths)
        wanted = [word for word in worths if word not in state.words][:NEW_WORDS]
        state.wanted = np.zeros(len(wanted), WANTED)
        state.wanted["word"] = wanted
        return buffer

    def _feature(self, word: Struct) -> Feature:
        name, kind = list(self._state.sources.items())[word["source"]]
        text = bytes(word["text"][: word["size"]]).decode(errors="replace")
        return word_feature(name, kind, text)

    def _admit_word(
        self, buffer: Buffer, word: int, feature: Feature, flags: Array, worths: dict[int, float]
    ) -> Buffer:
        """Where there is no room, it takes the place of a word that is in no rule and is worth far less."""
        words, named, number = self._state.words, fields.in_rules(buffer), None
        idle = [other for other in words if int(fields.key_of(name_of(words[other]))) not in named]
        if len(words) >= MAX_WORDS or len(idle) >= IDLE_WORDS or not fields.room_in(buffer):
            least = min(idle, key=lambda other: worths.get(other, 0), default=None)
            if least is None or 2 * worths.get(least, 0) >= worths[word]:
                return buffer
            number = fields.number_of(buffer, name_of(words.pop(least)))
        buffer = fields.with_room(buffer, number is None)
        if (length := fields.number_of(buffer, name_of(Feature("length", feature.field)))) is not None:
            flags[fields.column(buffer, "codes", length) == MISSING] = np.nan
        fields.admit(buffer, name_of(feature), flags, number)
        words[word], search = feature, buffer.state("search")
        search["due"], search["budget"] = True, MAX_BUDGET
        return buffer


def _shown_by(buffer: Buffer, name: str, kind: int) -> int:
    """What a field of phrases or of large numbers has shown itself to be, if anything."""
    if kind == LARGE and _TIME.search(name):
        return TIME
    if (number := fields.number_of(buffer, name)) is None:
        return kind
    field = buffer.part("vocabulary.fields")[number]
    if kind == LARGE:
        if not field["clock"] or NO_TIME.search(name):
            return PLAIN
        return TIME if field["numbers"] >= SOONEST else kind
    is_novel = field["switches"] >= SOONEST and field["returns"] <= MOST_RETURNS * field["switches"]
    return TEXT if (is_novel or field["levels"] >= MANY_LEVELS) and not field["suspect"] else kind


@lru_cache(256)  # tenants have much the same, until they choose words
def _compiled(
    sources: tuple[tuple[str, int], ...], features: tuple[Feature, ...], has_score: bool
) -> tuple[Addressed, Array, Array]:
    """The code for some features, with the tables of SOURCEs and of OUTPUTs."""
    names = [name for name, _ in sources]
    keys = hash_texts([*map(name_of, features), SCORE_NAME])
    outputs = [
        (key, sum(1 << names.index(name) for name in feature.fields), feature.is_condition)
        for key, feature in zip(keys, features, strict=False)
    ]
    return (
        Addressed(Program(cast(Sequence[Rule], [feature.node for feature in features]))),
        np.array([(key, kind) for key, (_, kind) in zip(hash_texts(names), sources, strict=True)], SOURCE),
        np.array(outputs + [(keys[-1], 0, False)] * has_score, OUTPUT),
    )
