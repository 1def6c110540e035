"""Which named rule each term belongs to, however it has been revised.

Rules are numbered. First come the expert's: those of the map, or each side of a plain rule's outermost "or".
Terms that Redraft added follow, of the three SORTS in turn.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, islice
from typing import TypeAlias

import numpy as np

from redraft.compiled import Array, leaf
from redraft.errors import RedraftError
from redraft.revision.default.search.expert import MAX_EDITABLE, Expert
from redraft.rules import FALSE, Rule, Term, parse, terms
from redraft.rules.diff import diff
from redraft.rules.spelling import write_text
from redraft.rules.tree import Or

Bits: TypeAlias = Array  # uint8 (records, bytes): a set of small numbers for each record, lowest bit first
Origins: TypeAlias = list[int]  # for each shared term: its side of the expert's "or", or ~n for the nth added

# A tenant's own term, one of the shared rule, and one that stands where an unrelated term of the expert's did
SORTS = "added", "shared", "replacement"
OWN, SHARED, REPLACEMENT = range(len(SORTS))


class RuleNames:
    def __init__(self, rule: Rule | None, named: Mapping[str, str], is_revised: bool) -> None:
        """Unless it `is_revised`, the rules are followed as they were written."""
        self.is_named, self.is_revised = bool(named), is_revised
        expert = Expert(rule) if is_revised else None
        if named:
            self.written = [parse(text, stored=True) for text in named.values()]
            self._of_side = [number for number, one in enumerate(self.written) for _ in _sides(one)]
        else:
            self.written = [side for side, _ in expert.parts] if expert and rule else list(_sides(rule))
            self._of_side = [min(side, len(self.written) - 1) for side in range(len(_sides(rule)))]
        self._names = list(named) or [f"term-{number + 1}" for number in range(len(self.written))]
        self.texts = list(map(str, self.written))
        self.as_written = dict(zip(self._names, self.texts, strict=True))
        self.of_term = np.arange(len(self.written))
        if expert:
            if named and len(expert.parts) < len(self._of_side):
                first = write_text(self._names[self._of_side[len(expert.parts) - 1]])
                raise RedraftError(
                    f"Named rules may hold {MAX_EDITABLE} conditions in all, and {first} passes that."
                )
            own = [at for at, (_, its) in zip(self._of_side, expert.parts, strict=False) for _ in its]
            added = (self._number(OWN, place) for place in range(expert.capacity - len(own)))
            replacements = (self._number(REPLACEMENT, place) for place in range(len(own)))
            self.of_term = np.array([*own, *added, *replacements], np.int64)

    def name(self, number: int) -> str:
        """An added term takes no name that the expert has used, as in a revised map that was pasted back."""
        if number < len(self._names):
            return self._names[number]
        place, sort = divmod(number - len(self._names), len(SORTS))
        names = (f"{SORTS[sort]}-{n}" for n in count(1))
        return next(islice((name for name in names if name not in self.as_written), place, None))

    def names(self, fired: Bits) -> list[tuple[str, ...]]:
        sets = np.ascontiguousarray(fired).view(f"S{fired.shape[1]}").ravel().tolist()
        known = {bits: tuple(map(self.name, _members(bits))) for bits in set(sets)}
        return list(map(known.__getitem__, sets))

    def completed(self, rules: dict[int, list[str]]) -> dict[int, str]:
        """From each rule's sides to its text. One of the expert's that was removed is `false`."""
        numbers = sorted({*range(len(self.written)), *rules})
        return {number: " or ".join(rules.get(number, ["false"])) for number in numbers}

    def as_map(self, rules: dict[int, str]) -> dict[str, str]:
        return {self.name(number): rule for number, rule in rules.items()}

    def is_own_addition(self, name: str) -> bool:
        return name not in self.as_written and not name.startswith(SORTS[SHARED])

    def of_origins(self, origins: Origins) -> Array:
        """The number of each shared term's rule."""
        numbers = [self._of_side[at] if at >= 0 else self._number(SHARED, ~at) for at in origins]
        return np.array(numbers, np.int64)

    def _number(self, sort: int, place: int) -> int:
        return len(self.written) + len(SORTS) * place + sort


def renumbered(fired: Bits, numbers: Array, where: Array, starts: Array | None = None) -> Bits:
    """From terms to the `numbers` of their rules, for the records `where` says so.

    Where records have different rules, `starts` gives the place of each one's first term among the numbers.
    """
    rules = np.zeros((len(fired), int(numbers.max(initial=0)) // 8 + 1), np.uint8)
    _renumber(fired, numbers, where, np.zeros(len(fired), np.int64) if starts is None else starts, rules)
    return rules


def gathered(numbers: Array, texts: Iterable[str]) -> dict[int, list[str]]:
    rules: dict[int, list[str]] = {}
    for number, text in zip(numbers.tolist(), texts, strict=True):
        rules.setdefault(number, []).append(text)
    return rules


def packed(holds: Array) -> Bits:
    return (
        np.packbits(holds, axis=1, bitorder="little") if holds.size else np.zeros((len(holds), 1), np.uint8)
    )


def widened(fired: Bits, width: int) -> Bits:
    return np.pad(fired, ((0, 0), (0, width - fired.shape[1]))) if width > fired.shape[1] else fired


def trace_origins(expert: Rule | None, old: Rule, origins: Origins, new: Rule) -> Origins:
    """Shared terms carry no numbers, so each is lined up with the last version's, or the expert's."""
    written = {frozenset(term): at for at, side in enumerate(_sides(expert)) for term in terms(side)}
    earlier = dict(zip(map(frozenset, terms(old)), origins, strict=False))
    known = _followed(expert or FALSE, written, new) | _followed(old, earlier, new) | written
    unused = (~n for n in count() if ~n not in origins)
    return [known[key] if (key := frozenset(term)) in known else next(unused) for term in terms(new)]


def _followed(old: Rule, origins: dict[frozenset[Rule], int], new: Rule) -> dict[frozenset[Rule], int]:
    pairs: list[tuple[Term, Term]] = [
        (tuple(c.old for c in term.conditions if c.old), tuple(c.new for c in term.conditions if c.new))
        for term in diff(old, new)
        if term.status in ("kept", "changed")
    ]
    return {
        frozenset(after): origins[key] for before, after in pairs if (key := frozenset(before)) in origins
    }


def _sides(rule: Rule | None) -> Sequence[Rule]:
    return () if rule is None else rule.parts if isinstance(rule, Or) else (rule,)


def _members(bits: bytes) -> list[int]:
    return [8 * at + bit for at, byte in enumerate(bits) if byte for bit in range(8) if byte >> bit & 1]


@leaf
def _renumber(fired: Bits, numbers: Array, where: Array, starts: Array, rules: Bits) -> None:
    for row in range(len(fired)):
        for at in range(fired.shape[1] if where[row] else 0):
            for bit in range(8 if fired[row, at] else 0):
                if fired[row, at] >> bit & 1:
                    number = numbers[starts[row] + 8 * at + bit]
                    rules[row, number >> 3] |= 1 << (number & 7)
