"""What changed between two rules, term by term, as a person would line them up."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, NamedTuple, TypeVar

from redraft.rules.names import variables
from redraft.rules.normal import Term, terms
from redraft.rules.tree import Compare, Or, Rule, all_of
from redraft.rules.tree import Literal as Number

MAX_PAIRS = 100_000  # past this, unequal terms count as removed and added

Status = Literal["kept", "added", "removed", "changed"]
Item = TypeVar("Item", Rule, Term)


class Change(NamedTuple):
    status: Status
    old: Rule | None
    new: Rule | None


class TermChange(NamedTuple):
    status: Status
    conditions: tuple[Change, ...]

    @property
    def old(self) -> Rule:
        return all_of(change.old for change in self.conditions if change.old is not None)

    @property
    def new(self) -> Rule:
        return all_of(change.new for change in self.conditions if change.new is not None)


def diff(old: Rule, new: Rule) -> list[TermChange]:
    """Every term of both rules, in the old rule's order and then the new one's. A mere move is no change.

    >>> from redraft.rules import parse
    >>> describe(diff(parse("power > 8500 or hot"), parse("power > 9000 or hot and slow")))
    ['changed power > 8500 to power > 9000', 'added slow to hot']
    """
    changes = []
    for before, after in _align(terms(old), terms(new), _term_likeness, frozenset):
        pairs = _align(before or (), after or (), _likeness, lambda condition: condition)
        conditions = tuple(Change(_status(a, b, a == b), a, b) for a, b in pairs)
        changes.append(TermChange(_status(before, after, all(a == b for a, b in pairs)), conditions))
    return changes


def describe(changes: Sequence[TermChange]) -> list[str]:
    """A phrase for each edit."""
    phrases = []
    for term in changes:
        if term.status in ("added", "removed"):
            phrases.append(f"{term.status} the term {term.new if term.status == 'added' else term.old}")
            continue
        for status, old, new in term.conditions:
            if status == "changed":
                phrases.append(f"changed {old} to {new}" + f" in {term.old}" * (term.old != old))
            elif status != "kept":
                phrases.append(
                    f"added {new} to {term.old}" if old is None else f"removed {old} from {term.old}"
                )
    return phrases


class Line(NamedTuple):
    """Of a diff that reads without colour."""

    status: Literal["kept", "added", "removed", "note"]
    pieces: list[tuple[str, bool]]  # its text, and whether each piece differs from the other rule

    @property
    def mark(self) -> str:
        return {"kept": "  ", "added": "+ ", "removed": "- ", "note": "    "}[self.status]

    def __str__(self) -> str:
        return self.mark + "".join(text for text, _ in self.pieces)


def lines(changes: Sequence[TermChange]) -> list[Line]:
    """Each term whole, as it was and as it is, and then a sentence for each of its edits.

    >>> from redraft.rules import parse
    >>> old, new = parse("days > 14 and age < 35 or vip"), parse("days > 3 and age < 62 or vip")
    >>> print(*lines(diff(old, new)), sep="\\n")
    - days > 14 and age < 35
    + days > 3 and age < 62
        The threshold on days falls from 14 to 3, so the term fires more often.
        The threshold on age rises from 35 to 62, so the term fires more often.
      vip
    """
    found = []
    for term in changes:
        if term.status == "kept":
            found.append(Line("kept", _pieces(term, "old")))
        if term.status in ("removed", "changed"):
            found.append(Line("removed", _pieces(term, "old")))
        if term.status in ("added", "changed"):
            found.append(Line("added", _pieces(term, "new")))
        found += [Line("note", [(sentence, False)]) for sentence in sentences(term)]
    return found


def sentences(term: TermChange) -> list[str]:
    """One for each edit of a term."""
    if term.status in ("added", "removed"):
        return ["This term is new." if term.status == "added" else "This term is dropped."]
    return [_sentence(old, new) for status, old, new in term.conditions if status != "kept"]


def _sentence(old: Rule | None, new: Rule | None) -> str:
    if old is None or new is None:
        return (
            f"The term now also needs {_shown(new)}." if new else f"The term no longer needs {_shown(old)}."
        )
    match old, new:
        case Compare(subject, op, Number(float(before))), Compare(other, new_op, Number(float(after))):
            if (subject, op) == (other, new_op) and op[0] in "<>":
                move = f"{'rises' if after > before else 'falls'} from {Number(before)} to {Number(after)}"
                more = "more" if (after > before) == (op[0] == "<") else "less"
                return f"The threshold on {subject} {move}, so the term fires {more} often."
    return f"The term needs {_shown(new)} in place of {_shown(old)}."


def _pieces(term: TermChange, side: Literal["old", "new"]) -> list[tuple[str, bool]]:
    pieces = []
    for change in term.conditions:
        if (condition := getattr(change, side)) is not None:
            pieces += [(" and ", False), (_shown(condition), change.status != "kept")]
    return pieces[1:] or [("true", term.status != "kept")]


def digest_of(old: str, new: str) -> str:
    """A name for the change from one rule's text to another's. Unlike a number, it fits no other."""
    return blake2b(f"{len(old)}:{old}{new}".encode(errors="replace"), digest_size=8).hexdigest()


def _shown(condition: Rule | None) -> str:
    return f"({condition})" if isinstance(condition, Or) else str(condition)


def _status(old: object, new: object, same: bool) -> Status:
    return "added" if old is None else "removed" if new is None else "kept" if same else "changed"


def _align(
    old: Sequence[Item],
    new: Sequence[Item],
    likeness: Callable[[Item, Item], float],
    identity: Callable[[Item], object],
) -> list[tuple[Item | None, Item | None]]:
    """Pair equal items, and then the likest first."""
    places = {identity(item): j for j, item in enumerate(new)}
    partner = {i: places.pop(identity(item)) for i, item in enumerate(old) if identity(item) in places}
    free: set[int] = set(range(len(new))) - set(partner.values())
    rest = [i for i in range(len(old)) if i not in partner]
    if len(rest) * len(free) <= MAX_PAIRS:
        for score, i, j in sorted((-likeness(old[i], new[j]), i, j) for i in rest for j in free):
            if score < 0 and i not in partner and j in free:
                partner[i] = j
                free.remove(j)
    paired: list[tuple[Item | None, Item | None]]
    paired = [(item, new[partner[i]] if i in partner else None) for i, item in enumerate(old)]
    paired += [(None, new[j]) for j in sorted(free)]
    return paired


def _likeness(old: Rule, new: Rule) -> float:
    """Conditions are alike if they read the same fields, and more so if they test them the same way."""
    if _fields(old) != _fields(new):
        return 0
    same_way = old.op[0] == new.op[0] if isinstance(old, Compare) and isinstance(new, Compare) else True
    return 0.5 + 0.2 * (same_way and type(old) is type(new))


def _term_likeness(old: Term, new: Term) -> float:
    """Terms are alike if about half of the shorter one is found in the other."""
    shared = len(set(old) & set(new))
    similar = len({_fields(c) for c in old if c not in new} & {_fields(c) for c in new if c not in old})
    score = shared + 0.6 * similar
    return score / max(len(old), len(new)) if score and 2 * score >= min(len(old), len(new)) else 0


@lru_cache(4096)
def _fields(condition: Rule) -> frozenset[str]:
    return frozenset(variables(condition))
