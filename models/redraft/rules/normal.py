"""Negation and disjunctive normal form. Both keep a rule's value under three-valued logic."""

from collections.abc import Iterable
from itertools import chain, product

from msgspec.structs import replace

from redraft.rules import tree as t

MAX_TERMS = 64

Term = tuple[t.Rule, ...]


def negate(rule: t.Rule) -> t.Rule:
    """The rule that is true where this one is false, and unknown where it is unknown.

    >>> print(negate(t.compare("amount", ">", 500)))
    amount <= 500
    """
    match rule:
        case t.Constant(value):
            return t.Constant(not value)
        case t.Compare():
            return replace(rule, op=t.OPPOSITE[rule.op])
        case t.In() | t.Between() | t.IsNull() | t.Is():
            return replace(rule, negated=not rule.negated)
        case t.Not(part):
            return part
        case t.And(parts):
            return t.any_of(map(negate, parts))
        case t.Or(parts):
            return t.all_of(map(negate, parts))
    return t.Not(rule)


def terms(rule: t.Rule, limit: int = MAX_TERMS) -> list[Term]:
    """The rule as an "or" of "and"s, in the author's order. `false` has no term, and `true` an empty one.

    No "and" is multiplied out to more than `limit` terms: its largest parts stay whole, as conditions.
    """
    match rule:
        case t.Constant(value):
            return [()] if value else []
        case t.Not(part) if (pushed := negate(part)) != rule:
            return terms(pushed, limit)
        case t.Or(parts):
            return list(dict.fromkeys(term for part in parts for term in terms(part, limit)))
        case t.And(parts):
            factors = [terms(part, limit) for part in parts]
            count = 1
            for place in sorted(range(len(parts)), key=lambda place: len(factors[place])):
                if count * len(factors[place]) > limit:
                    factors[place] = [(parts[place],)]
                count *= len(factors[place])
            return list(dict.fromkeys(tuple(dict.fromkeys(chain(*picks))) for picks in product(*factors)))
    return [(rule,)]


def from_terms(dnf: Iterable[Iterable[t.Rule]]) -> t.Rule:
    return t.any_of(map(t.all_of, dnf))
