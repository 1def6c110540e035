"""Finding the parts of a rule that make no difference to it, whatever the record.

Each revision is checked, so this compares conditions in pairs. `rules.logic` finds more, but is far slower.
"""

from collections.abc import Callable, Sequence
from itertools import permutations
from operator import ge, gt, le, lt

from redraft.rules import Rule, negate
from redraft.rules import tree as t

_ORDERS = {">": gt, ">=": ge, "<": lt, "<=": le}


def needed(count: int, covers: Callable[[int, int], bool]) -> list[int]:
    """The parts that remain when each that another covers has gone. Of two equals, the first stays."""
    kept = list(range(count))
    for part in reversed(range(count)):
        if any(other != part and covers(other, part) for other in kept):
            kept.remove(part)
    return kept


def without_dead(parts: Sequence[Rule], either: bool) -> list[Rule]:
    """The parts that an "or", or an "and", needs."""

    def covers(one: int, other: int) -> bool:
        return implies(parts[other], parts[one]) if either else implies(parts[one], parts[other])

    return [parts[place] for place in needed(len(parts), covers)]


def can_hold(conditions: Sequence[Rule]) -> bool:
    """Whether none of the parts of an "and" rules out another."""
    return not any(implies(one, negate(other)) for one, other in permutations(conditions, 2))


def lies_within(narrow: Rule, wide: Rule) -> bool:
    """As `implies`, but it also compares two rules term by term. Doing that at every depth is exponential."""
    terms, others = (rule.parts if isinstance(rule, t.Or) else () for rule in (narrow, wide))
    return all(any(implies(term, other) for other in (*others, wide)) for term in terms or (narrow,))


def implies(narrow: Rule, wide: Rule) -> bool:
    """Whether `wide` is sure to hold wherever `narrow` does."""
    if narrow == wide:
        return True
    narrow, wide = _expanded(narrow), _expanded(wide)
    if isinstance(narrow, t.Or):
        return all(implies(part, wide) for part in narrow.parts)
    if isinstance(wide, t.And):
        return all(implies(narrow, part) for part in wide.parts)
    if isinstance(narrow, t.And):
        return any(implies(part, wide) for part in narrow.parts)
    if isinstance(wide, t.Or):
        return any(implies(narrow, part) for part in wide.parts)
    match narrow, wide:
        case t.Compare(subject) | t.Flag(subject), t.IsNull(other, True):
            return subject == other
        case t.Compare(subject, op, t.Literal(value)), t.Compare(other, wide_op, t.Literal(bound)):
            return subject == other and _compare_implies(op, value, wide_op, bound)
    return False


def _compare_implies(op: str, value: t.Scalar, wide_op: str, bound: t.Scalar) -> bool:
    if op == "==" and wide_op == "!=":
        return type(value) is type(bound) and value != bound
    if not (isinstance(value, float) and isinstance(bound, float) and wide_op in _ORDERS):
        return False
    same_way = op[0] == wide_op[0]
    is_within = _ORDERS[wide_op](value, bound) or (value == bound and op in (">", "<", wide_op))
    return (same_way or op == "==") and is_within


def _expanded(rule: Rule) -> Rule:
    """A set or a range as its comparisons."""
    match rule:
        case t.In(subject, values, negated):
            tests = tuple(t.Compare(subject, "!=" if negated else "==", t.Literal(one)) for one in values)
            return t.And(tests) if negated else t.Or(tests)
        case t.Between(subject, low, high, False):
            return t.And((t.Compare(subject, ">=", low), t.Compare(subject, "<=", high)))
        case t.Between(subject, low, high, True):
            return t.Or((t.Compare(subject, "<", low), t.Compare(subject, ">", high)))
    return rule
