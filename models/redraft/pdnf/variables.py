"""Between rule text and formulas: each condition is one Boolean variable.

Only a condition and its negation are tied together. `x > 5` and `x > 9` count as independent.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from redraft import rules
from redraft.errors import RedraftError
from redraft.pdnf.convert import DecisionList, paddings
from redraft.pdnf.formulas import DNF, PDNF, Point, Term, consistent, literals, ordered
from redraft.pdnf.revision import Edit
from redraft.rules import Rule

_PADDINGS = 64  # that are tried for a short term


class Variables:
    """Conditions, numbered from 1. If `monotone`, a condition's negation is another variable.

    >>> variables = Variables.of(rule := "amount > 500 and not verified or amount <= 500 and new")
    >>> variables.terms(rule)
    [(1, 2), (-1, 3)]
    >>> variables.text(DNF(3, [{-2, 3}]))
    'verified and new'
    """

    def __init__(self, conditions: Iterable[Rule | str], monotone: bool = False) -> None:
        self.conditions: list[Rule] = []
        self._literals: dict[Rule, int] = {}
        for condition in map(_rule, conditions):
            if condition not in self._literals:
                self.conditions.append(condition)
                self._literals[condition] = len(self)
                if not monotone:
                    self._literals.setdefault(rules.negate(condition), -len(self))

    @classmethod
    def of(cls, *formulas: Rule | str, monotone: bool = False) -> "Variables":
        """The conditions of these rules, in the order written."""
        terms = (term for rule in formulas for term in rules.terms(_rule(rule)))
        return cls((condition for term in terms for condition in term), monotone)

    def __len__(self) -> int:
        return len(self.conditions)

    def __contains__(self, condition: Rule) -> bool:
        return condition in self._literals

    def literal(self, condition: Rule) -> int:
        if condition not in self:
            raise RedraftError(f"The rule's condition `{condition}` is not in `variables`. Add it there.")
        return self._literals[condition]

    def condition(self, literal: int) -> Rule:
        condition = self.conditions[abs(literal) - 1]
        return condition if literal > 0 else rules.negate(condition)

    def terms(self, rule: Rule | str) -> list[tuple[int, ...]]:
        """The literals of each term, in the order written."""
        return [tuple(map(self.literal, term)) for term in rules.terms(_rule(rule))]

    def dnf(self, rule: Rule | str) -> DNF:
        return DNF(len(self), self.terms(rule))

    def pdnf(self, rule: Rule | str, k: int) -> PDNF:
        """Take the first k conditions of each term as its projection. A shorter term is split."""
        return self.split(self.terms(rule), k)

    def split(self, terms: Sequence[Sequence[int]], k: int) -> PDNF:
        """`pdnf` for lists of literals. Each conjunction is the whole term, which the paper allows."""
        if k > len(self):
            raise RedraftError(
                f"k is {k}, but there are only {len(self)} variables. Lower k, or list more in `variables`."
            )
        parts: dict[Term, Term] = {}
        for term in sorted(terms, key=lambda term: len(term) < k):
            if not consistent(whole := frozenset(term)) or (len(term) < k and whole in parts.values()):
                continue
            ways = list(islice(paddings(frozenset(term[:k]), len(self), k), _PADDINGS))
            way = next((way for way in ways if parts.keys().isdisjoint(way)), ways[0])
            for rho in way:
                if rho not in parts or whole <= parts[rho]:
                    parts[rho] = whole
                elif not parts[rho] <= rho | whole:
                    raise RedraftError(
                        f"With k = {k}, two terms have the projection `{self._term(rho)}`. Reorder their "
                        "conditions so that they start differently, raise k, or leave k out."
                    )
        return PDNF(len(self), k, parts)

    def text(self, formula: DNF | PDNF) -> str:
        """Rule text. A projection comes first in its term, so `pdnf` reads it back."""
        if isinstance(formula, PDNF):
            terms = [ordered(rho) + ordered(c - rho) for rho, c in formula.terms.items()]
        else:
            terms = list(map(ordered, formula.terms))
        return str(rules.from_terms(map(self.condition, term) for term in terms))

    def list_text(self, decisions: DecisionList) -> list[str]:
        """A line for each item, up to the first that always holds."""
        lines = []
        for term, answer in *decisions.items, (frozenset(), decisions.default):
            lines.append((f"if {self._term(term)} then " if term else "else ") + str(answer).lower())
            if not term:
                break
        return lines

    def point_text(self, point: Point) -> str:
        return self._term(literals(point))

    def edit_text(self, edit: Edit) -> str:
        term = self._term(edit.projection | edit.term)
        verb = edit.action.split()[0]
        if edit.literal is None:
            return f"{verb} the term `{term}`"
        return f"{verb} `{self.condition(edit.literal)}` {'to' if verb == 'add' else 'from'} `{term}`"

    def _term(self, term: Term) -> str:
        return str(rules.all_of(map(self.condition, ordered(term))))


def _rule(rule: Rule | str) -> Rule:
    return rules.parse(rule) if isinstance(rule, str) else rule
