"""The conditions that the shared rule may gain, and finding the best of them for some of the records."""

from typing import cast

import numpy as np

from redraft.compiled import Array, kernel
from redraft.revision.default.derived.sources import list_of
from redraft.revision.default.state.identifiers import is_personal
from redraft.rules import Rule, negate
from redraft.rules import tree as t
from redraft.rules.evaluate import Program
from redraft.rules.names import variables
from redraft.rules.spelling import DERIVED
from redraft.sharing.columns import MISSING
from redraft.sharing.levels import parsed
from redraft.sharing.table import Field, Table

BINS = 64  # for each column. The first holds what no condition may name: missing values, rare categories.
MAX_LISTED = 8  # categories in one condition, and
MAX_TEXT = 44  # bytes in one, so that it can be read
LISTED_LENGTH = 0.25  # of each after the first, in conditions


def length(condition: Rule) -> float:
    return 1 + LISTED_LENGTH * (len(condition.values) - 1 if isinstance(condition, t.In) else 0)


class Conditions:
    """`miss` and `alarm` are as in `Stakes`. `holds` has the truth of each condition that was returned."""

    def __init__(self, table: Table, miss: Array, alarm: Array, unnamed: tuple[str, ...]) -> None:
        prefixes, senders = tuple(f"{name}." for name in unnamed), table.sample.records["tenant"]
        places = [at for at, one in enumerate(table.fields) if _is_open(one, prefixes)]
        self._fields, self._miss, self._alarm = [table.fields[at] for at in places], miss, alarm
        self._codes = np.zeros((len(senders), len(places)), np.uint8)
        self._thresholds: list[Array] = []
        for place, (field, values) in enumerate(zip(self._fields, table.matrix.T[places], strict=True)):
            present, thresholds = values != MISSING, np.zeros(0)
            if field.categories:
                may_name = np.array(list(map(_may_print, field.categories)))
                codes = np.where(present, values, 0).astype(np.intp)
                self._codes[:, place] = (codes + 1) * (present & (codes < BINS - 1) & may_name[codes])
            else:
                is_flag = field.is_boolean or (field.feature and field.feature.is_condition)
                thresholds = np.zeros(1) if is_flag else _thresholds(values[present], senders[present])
                self._codes[:, place] = (thresholds.astype(np.float32).searchsorted(values) + 1) * present
            self._thresholds.append(thresholds)
        self._is_text = np.array([bool(field.categories) for field in self._fields], bool)
        self._splits = np.arange(BINS - 1) < np.array([len(one) for one in self._thresholds])[:, None]
        self._rows = table.sample.rows
        self._nameable: dict[Rule, bool] = {}
        self.holds: dict[Rule, Array] = {}

    def may_name(self, condition: Rule) -> bool:
        """Whether its field and its categories are still open to the shared rule."""
        if condition not in self._nameable:
            names = variables(condition)[-1:]
            known = [one for one in self._fields if _is_on(condition, names, one)]
            texts = [node.value for node in t.children(condition) if isinstance(node, t.Literal)]
            texts += condition.values if isinstance(condition, t.In) else ()
            self._nameable[condition] = any(
                all(text in one.categories for text in texts if isinstance(text, str)) for one in known
            )
        return self._nameable[condition]

    def best(self, records: Array, price: float, also: list[str]) -> list[Rule]:
        """The condition under which firing saves the most, and likewise for each of the fields in `also`."""
        if not self._fields:
            return []
        miss, alarm = _histograms(self._codes, self._miss, self._alarm, records)
        gains = miss - alarm
        sides = np.where(self._splits[:, None], _sides(gains), -np.inf).reshape(len(gains), -1)
        found = sides.max(axis=1)
        lists = {at: _listed(gains[at], price) for at in np.flatnonzero(self._is_text).tolist()}
        found[list(lists)] = [gain for gain, *_ in lists.values()]
        wanted = [int(found.argmax()), *(at for at, field in enumerate(self._fields) if field.name in also)]
        return [
            self._list(at, *lists[at][1:]) if at in lists else self._split(at, int(sides[at].argmax()))
            for at in wanted
            if found[at] > 0
        ]

    def richest(self, records: Array) -> Rule | None:
        """The condition whose records have the most significant excess of misses."""
        if not self._fields:
            return None
        miss, alarm = _histograms(self._codes, self._miss, self._alarm, records)
        both = miss + alarm
        excess = miss - both * miss[0].sum() / max(both[0].sum(), 1e-9)
        sides = (_sides(excess) / np.sqrt(_sides(both).clip(0) + 1) * self._splits[:, None]).reshape(
            len(both), -1
        )
        singles = (excess / np.sqrt(both + 1))[:, 1:] * self._is_text[:, None]
        if max(sides.max(), singles.max()) < 0.1:  # no more than rounding, or a record or two
            return None
        if singles.max() > sides.max():
            place, code = divmod(int(singles.argmax()), BINS - 1)
            return self._list(place, [code + 1], False)
        return self._split(*divmod(int(sides.argmax()), sides.shape[1]))

    def _split(self, place: int, side: int) -> Rule:
        (is_above, at), field, codes = divmod(side, BINS - 1), self._fields[place], self._codes[:, place]
        above = _above(field, float(self._thresholds[place][at]))
        condition = above if is_above else negate(above)
        if condition not in self.holds:
            self.holds[condition] = codes > at + 1 if is_above else (codes <= at + 1) & (codes > 0)
        return condition

    def _list(self, place: int, codes: list[int], negated: bool) -> Rule:
        field = self._fields[place]
        subject = _subject(field)
        values = tuple(sorted(field.categories[code - 1] for code in codes))
        listed = t.In(subject, values) if values[1:] else t.Compare(subject, "==", t.Literal(values[0]))
        condition = negate(listed) if negated else listed
        if condition not in self.holds:
            self.holds[condition] = Program([condition]).holds(self._rows)[:, 0]
        return condition


def _is_open(field: Field, unnamed: tuple[str, ...]) -> bool:
    """To conditions. A list's items are tested with `contains`, and not by their places."""
    sources = field.feature.fields if field.feature else (field.name,)
    is_item = bool(field.categories and list_of(field.name))
    return not (is_item or any(f"{name}.".startswith(unnamed) for name in sources))


def _may_print(category: str) -> bool:
    spelt = np.frombuffer(bytearray(category.encode()), np.uint8)
    return len(spelt) <= MAX_TEXT and not is_personal(spelt, 0, len(spelt))


def _is_on(condition: Rule, names: list[str], field: Field) -> bool:
    """`names` has the last variable of the condition."""
    if field.feature:
        return any(field.feature.node in t.walk(one) for one in (condition, negate(condition)))
    return field.name in names and not any(isinstance(node, t.Match) for node in t.walk(condition))


def _above(field: Field, threshold: float) -> Rule:
    if field.feature and field.feature.is_condition:
        return cast(Rule, field.feature.node)
    subject = _subject(field)
    return t.Flag(subject) if field.is_boolean else t.Compare(subject, ">", t.Literal(threshold))


def _subject(field: Field) -> t.Operand:
    """A window, or a ratio of windows, is named by its expression."""
    if field.feature:
        return cast(t.Operand, field.feature.node)
    if field.name.startswith(DERIVED):
        return cast(t.Compare, parsed(f"{field.name.removeprefix(DERIVED)} > 0")).subject
    return t.Field(field.name)


def _sides(bins: Array) -> Array:
    """(columns, 2, thresholds): the sum of the bins up to each threshold, and above it."""
    below = bins[:, 1:].cumsum(axis=1)
    return np.stack((below, below[:, -1:] - below), axis=1)


def _listed(gains: Array, price: float) -> tuple[float, list[int], bool]:
    """The best list of categories to fire on or to spare: its gain, their codes, and whether it spares."""
    choices = []
    for negated in False, True:
        net = (-gains[1:] if negated else gains[1:]) - price * LISTED_LENGTH
        codes = [code for code in np.argsort(-net, kind="stable")[:MAX_LISTED].tolist() if net[code] > 0]
        gain = net[codes].sum() + price * LISTED_LENGTH + negated * gains.sum() if codes else -np.inf
        choices.append((float(gain), [code + 1 for code in codes], negated))
    return max(choices)


def _thresholds(values: Array, senders: Array) -> Array:
    """A round number near each quantile, unless it is a value that only one tenant has sent."""
    ordered = np.sort(values).astype(np.float64)
    ranks = np.linspace(0, len(ordered) - 1, 3 * (BINS - 2) + 1).astype(np.intp)
    low, high = ordered[ranks[1::3]], ordered[ranks[2::3]]
    found = np.full(len(low), np.nan)
    with np.errstate(divide="ignore"):
        magnitudes = np.nan_to_num(np.floor(np.log10(np.maximum(abs(low), abs(high)))), neginf=0)
    for digits in range(4, -1, -1):  # from five digits to one, so that the roundest is left
        step = 10.0 ** (magnitudes - digits)
        rounded = np.round((low + high) / 2 / step) * step
        near = (low <= rounded.astype(np.float32)) & (rounded.astype(np.float32) <= high)
        found = np.where(near | (digits == 4), rounded, found)
    numbers = np.unique([float(f"{number:.5g}") for number in found])
    order = np.argsort(values, kind="stable")
    ends = (values[order].searchsorted(numbers.astype(np.float32), side) for side in ("left", "right"))
    sent = (senders[order[first:end]] for first, end in zip(*ends, strict=True))
    return numbers[[not len(by) or bool((by != by[0]).any()) for by in sent]]


@kernel
def _histograms(codes: Array, miss: Array, alarm: Array, records: Array) -> tuple[Array, Array]:
    """The sums of both stakes in each bin of each column, over the records that are marked."""
    misses, alarms = np.zeros((codes.shape[1], BINS)), np.zeros((codes.shape[1], BINS))
    for row in range(len(records)):
        for column in range(codes.shape[1] if records[row] else 0):
            misses[column, codes[row, column]] += miss[row]
            alarms[column, codes[row, column]] += alarm[row]
    return misses, alarms
