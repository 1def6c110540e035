"""A tenant's conditions as text, in the expert's own words wherever they still apply."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple, Protocol

from redraft.revision.default.search.derived_names import worded
from redraft.revision.default.search.expert import THRESHOLDS, Expert, Term, reworded
from redraft.revision.default.search.implication import can_hold, implies, needed, without_dead
from redraft.revision.default.state.fields import MISSING
from redraft.revision.default.state.rule import ANY_CODE, IS, LEARNED, NUMBER_CODE, Condition, Conditions
from redraft.rules import FALSE, Rule, any_of, compare, negate
from redraft.rules import tree as t
from redraft.rules.names import variables

_SIGNS = {op: sign for sign, op in THRESHOLDS.items()}


class Names(Protocol):
    """How a tenant spells its fields and categories."""

    def name(self, field: int) -> str: ...
    def category(self, field: int, code: int) -> str: ...


class Phrase(NamedTuple):
    """One term."""

    text: str
    clauses: tuple[str, ...]
    distance: int  # conditions added, changed or removed since the expert's
    term: Term
    rule: Rule  # as printed


class Wording(dict[bytes, tuple[str, ...]]):
    """One revision of a rule. As a mapping, it takes the bits of the terms that fired to their texts."""

    def __init__(self, expert: Expert, phrases: dict[int, Phrase], replacements: Sequence[int] = ()) -> None:
        self.phrases = phrases
        self.distance = sum(phrase.distance for phrase in phrases.values())
        self.distance += sum(name not in phrases for name in range(len(expert.terms)))
        # To the search, a replacement is an edit. To its readers it is another rule, with another number.
        self.renumbered = {name: expert.capacity + name for name in replacements}
        self.parts = {self.renumbered.get(name, name): text for name, text in self._parts(expert).items()}
        self.text = " or ".join(self.parts.values()) or str(FALSE)

    def __missing__(self, bits: bytes) -> tuple[str, ...]:
        fired = int.from_bytes(bits, "little")
        texts = tuple(phrase.text for name, phrase in self.phrases.items() if fired >> name & 1)
        if len(self) < 64:  # a few combinations cover most records
            self[bits] = texts
        return texts

    def _parts(self, expert: Expert) -> dict[int, str]:
        """Each side of the outermost "or", by the number of its first term."""
        texts = {}
        for part, names in filter(itemgetter(1), expert.parts):
            kept = {name: self.phrases[name] for name in names if name in self.phrases}
            if len(kept) == len(names) and not any(phrase.distance for phrase in kept.values()):
                texts[names.start] = _show(part)
            elif part in expert.nested and (moved := reworded(part, tuple(p.term for p in kept.values()))):
                texts[names.start] = _show(moved)
            else:
                texts |= {name: phrase.text for name, phrase in kept.items()}
        texts |= {name: phrase.text for name, phrase in self.phrases.items() if name >= len(expert.terms)}
        return {name: text for name, text in texts.items() if text != "false"}

    def changes_from(self, old: "Wording") -> list[str]:
        changes = []
        for name in sorted(old.phrases.keys() | self.phrases.keys()):
            before, after = old.phrases.get(name), self.phrases.get(name)
            if before and after:
                changes += _edits(before, after)
            elif term := before or after:
                changes.append(f"{'removed' if before else 'added'} the term {term.text}")
        return changes


def _edits(before: Phrase, after: Phrase) -> list[str]:
    """A phrase for each condition, so that none joins two edits with an "and" that reads as the rule's."""
    gone = [clause for clause in before.clauses if clause not in after.clauses]
    come = [clause for clause in after.clauses if clause not in before.clauses]
    if len(gone) == len(come):
        within = f" in {before.text}" * (len(before.clauses) > 1)
        return [f"changed {old} to {new}{within}" for old, new in zip(gone, come, strict=True)]
    removed = [f"removed {clause} from {before.text}" for clause in gone]
    return removed + [f"added {clause} to {before.text}" for clause in come]


_show = lru_cache(4096)(str)


class RuleWriter:
    """Words the rules of one pool. Tenants share the terms that are still the expert'"""

    def __init__(self, expert: Expert) -> None:
        self.expert = expert
        self.sources = {name: _sources(term) for name, term in _terms(expert.conditions)}
        self.originals = {name: self._phrase(term, 0) for name, term in enumerate(expert.terms)}
        self.first = Wording(expert, self.originals)

    def word(self, names: Names, rule: Conditions, with_covered: bool = False) -> Wording:
        """An edited term that cannot fire is not printed, nor one that another covers for the time being."""
        terms = [(name, self._term(names, name, term)) for name, term in _terms(rule)]
        terms = [(name, one) for name, one in terms if not one.distance or can_hold([*map(any_of, one.term)])]

        def covers(one: int, other: int) -> bool:
            wide, narrow = terms[one][1], terms[other][1]
            return bool(wide.distance or narrow.distance) and implies(narrow.rule, wide.rule)

        shown = terms if with_covered else [terms[place] for place in needed(len(terms), covers)]
        replacements = [name for name, phrase in terms if self._is_replacement(name, phrase)]
        return Wording(self.expert, dict(shown), replacements)

    def _term(self, names: Names, name: int, term: list[Condition]) -> Phrase:
        original = self.sources.get(name, [])
        if _sources(term) == original:
            return self.originals[name]
        clauses: list[list[Rule]] = []
        for condition in term:
            if not (condition.alternative and clauses):
                clauses.append([])
            clauses[-1].append(self._condition(names, condition))
        inherited = [condition for condition in term if original and condition.source != LEARNED]
        changed = len(term) - sum(condition.intact for condition in inherited)
        return self._phrase(clauses, max(changed + len(original) - len(inherited), 1))

    def _is_replacement(self, name: int, phrase: Phrase) -> bool:
        """Whether it has the number of an expert's term, and none of that term's fields."""
        original = self.originals.get(name, phrase)
        return phrase is not original and set(variables(phrase.rule)).isdisjoint(variables(original.rule))

    def _condition(self, names: Names, condition: Condition) -> Rule:
        if condition.intact:
            return self.expert.atoms[condition.source]
        if condition.source != LEARNED and isinstance(atom := self.expert.atoms[condition.source], t.Compare):
            return t.Compare(atom.subject, atom.op, t.Literal(condition.value))
        name = names.name(condition.field)
        if condition.op in _SIGNS:
            return worded(compare(name, _SIGNS[condition.op], condition.value))
        test: Rule
        if condition.code == MISSING:
            test = t.IsNull(t.Field(name))
        elif condition.code == ANY_CODE:
            test = t.Flag(t.Field(name))
        elif condition.code == NUMBER_CODE:
            test = compare(name, "==", condition.value)
        else:
            test = compare(name, "==", names.category(condition.field, condition.code))
        return worded(test) if condition.op == IS else negate(worded(test))

    def _phrase(self, clauses: Sequence[Sequence[Rule]], distance: int) -> Phrase:
        def join(parts: Sequence[Rule], either: bool) -> list[Rule]:
            folded = self._fold(parts, either)
            return without_dead(folded, either) if distance else folded

        parts = join([any_of(join(clause, either=True)) for clause in clauses], either=False)
        texts = tuple(f"({_show(p)})" if isinstance(p, t.Or) and len(parts) > 1 else _show(p) for p in parts)
        return Phrase(" and ".join(texts), texts, distance, tuple(map(tuple, clauses)), t.all_of(parts))

    def _fold(self, conditions: Sequence[Rule], either: bool) -> list[Rule]:
        """Join the conditions of an "or", or of an "and", that read better as one."""
        folded: list[Rule] = []
        for condition in conditions:
            for place, earlier in enumerate(folded):
                if joined := self._range(earlier, condition, either) or _set(earlier, condition, either):
                    folded[place] = joined
                    break
            else:
                folded.append(condition)
        return folded

    def _range(self, low: Rule, high: Rule, outside: bool) -> Rule | None:
        """The range that the expert wrote, with the ends where they are now."""
        if not (isinstance(low, t.Compare) and isinstance(high, t.Compare) and low.subject == high.subject):
            return None
        wrote = any(known.subject == low.subject for known in self.expert.ranges)
        if wrote and (low.op, high.op) == (("<", ">") if outside else (">=", "<=")):
            return t.Between(low.subject, low.other, high.other, outside)
        return None


def _set(earlier: Rule, later: Rule, either: bool) -> Rule | None:
    """`x == a or x == b` is `x in [a, b]`, `x in [a, b] and x != b` is `x == a`, and so on."""
    match later:
        case t.Compare(subject, op, t.Literal(str() | float() as value)) if op == ("==" if either else "!="):
            pass
        case _:
            return None
    match earlier:
        case t.Compare(other, "==" | "!=" as op, t.Literal(one)) if other == subject:
            listed: tuple[t.Scalar, ...] = (one,)
            negated = op == "!="
        case t.In(other, listed, negated) if other == subject:
            pass
        case _:
            return None
    if any(type(known) is not type(value) for known in listed):
        return None
    values = list(dict.fromkeys(listed))
    if negated != either:
        values += [value] * (value not in values)
    elif value in values:
        values.remove(value)
    if len(values) == 1:
        return t.Compare(subject, "!=" if negated else "==", t.Literal(values[0]))
    return t.In(subject, tuple(values), negated) if values else None


def _terms(rule: Conditions) -> list[tuple[int, list[Condition]]]:
    conditions = map(Condition._make, rule.tolist())
    return [(name, list(term)) for name, term in groupby(conditions, attrgetter("term"))]


def _sources(term: list[Condition]) -> list[tuple[int, bool, bool]]:
    return [(condition.source, condition.intact, condition.alternative) for condition in term]
