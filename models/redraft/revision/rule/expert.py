"""The expert's rule as the terms, clauses and conditions that the search edits."""

from hashlib import sha256

import numpy as np

from redraft.features.rows import hash_texts
from redraft.revision.rule import state as s
from redraft.rules import FALSE, Rule, any_of, compare, from_terms, terms
from redraft.rules import tree as t

LEARNED_CONDITIONS = 48  # how much longer than the expert's a rule may grow
MAX_EDITABLE = s.MAX_CONDITIONS - LEARNED_CONDITIONS - 8
THRESHOLDS = {">": s.ABOVE, ">=": s.AT_LEAST, "<": s.BELOW, "<=": s.AT_MOST}

Clause = tuple[Rule, ...]
Term = tuple[Clause, ...]


class Expert:
    def __init__(self, rule: Rule | None) -> None:
        self.rule = FALSE if rule is None else rule
        self.signature = sha256(str(self.rule).encode()).digest()[:8]
        self.terms: list[Term] = []
        self.parts: list[tuple[Rule, range]] = []  # each side of the outermost "or", and its terms
        self._split()
        placed = [
            (name, place > 0, condition)
            for name, term in enumerate(self.terms)
            for clause in term
            for place, condition in enumerate(clause)
        ]
        self.facts = list(dict.fromkeys(condition for *_, condition in placed))
        self.ranges = {node for node in t.walk(self.rule) if isinstance(node, t.Between)}
        numbers = {condition: number for number, condition in enumerate(self.facts)}
        self.conditions = np.zeros(len(placed), s.CONDITION)
        for place, (name, alternative, condition) in enumerate(placed):
            field, op, value = _editable(condition)
            key = hash_texts([field])[0] if op != s.OPAQUE else 0
            self.conditions[place] = (
                key,
                value,
                name,
                numbers[condition],
                -1,
                s.ANY_CODE,
                op,
                1,
                alternative,
                0,
            )
        self.room = len(placed) + LEARNED_CONDITIONS

    def _split(self) -> None:
        """Past MAX_EDITABLE conditions, the rest of the rule is one condition."""
        parts = self.rule.parts if isinstance(self.rule, t.Or) else (self.rule,)
        size = 0
        for place, part in enumerate(parts):
            found = _terms_of(part)
            size += sum(len(clause) for term in found for clause in term)
            if size > MAX_EDITABLE:
                part = any_of(parts[place:])
                found = [((part,),)]
            self.parts.append((part, range(len(self.terms), len(self.terms) + len(found))))
            self.terms += found
            if size > MAX_EDITABLE:
                return


def _terms_of(part: Rule) -> list[Term]:
    """`a and (b or c)` stays one term. Only deeper nesting is multiplied out."""
    factors = [terms(factor) for factor in (part.parts if isinstance(part, t.And) else (part,))]
    if isinstance(part, t.And) and all(map(_is_flat, factors)):
        found = [
            [any_of(choice for (choice,) in ways)] if len(ways) > 1 else list(ways[0]) for ways in factors
        ]
        dnf = [tuple(clause for clauses in found for clause in clauses)]
    else:
        dnf = terms(part)
    return [tuple(c for clause in term or [from_terms([()])] for c in _clauses(clause)) for term in dnf]


def _is_flat(ways: list[tuple[Rule, ...]]) -> bool:
    return len(ways) == 1 or (len(ways) > 1 and all(len(way) == 1 for way in ways))


def _clauses(rule: Rule) -> list[Clause]:
    """Each end of a range is a condition, so that it can move."""
    match rule:
        case t.Between(t.Field(name), t.Literal(float(low)), t.Literal(float(high)), negated):
            if negated:
                return [(compare(name, "<", low), compare(name, ">", high))]
            return [(compare(name, ">=", low),), (compare(name, "<=", high),)]
        case t.Or(parts):
            return [parts]
    return [(rule,)]


def _editable(condition: Rule) -> tuple[str, int, float]:
    """The field, test and threshold of a condition whose threshold can move, or whose set can grow."""
    match condition:
        case t.Compare(t.Field(name), op, t.Literal(float(threshold))) if op in THRESHOLDS:
            return name, THRESHOLDS[op], threshold
        case t.Compare(t.Field(name), "==" | "!=", t.Literal(str())) | t.In(t.Field(name)):
            return name, s.IS, np.nan
    return "", s.OPAQUE, np.nan
