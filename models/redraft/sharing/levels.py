"""The rule in force for a tenant that shares: the shared revision, with the tenant's own rule on top."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from redraft.pool import Defers
from redraft.revision.default.search.implication import can_hold, implies, needed, without_dead
from redraft.rules import FALSE, Rule, Term, all_of, from_terms, parse, terms
from redraft.rules.diff import describe, diff

# What the own rule does to the shared one.
RELATIONS = {
    (True, True): "follows",
    (True, False): "widens",
    (False, True): "narrows",
    (False, False): "replaces",
}


class SharedRule(NamedTuple):
    revision: int
    rule: str

    def under(self, own: str, defers: Defers) -> str:
        return joined(self.rule, own, RELATIONS[defers])

    def facts(self, own: str, defers: Defers) -> dict[str, Any]:
        """For people, and for finding the rule in force under a later shared revision."""
        edits = changes(self.rule, self.under(own, defers))
        return self._asdict() | {"own_rule": own, "relation": RELATIONS[defers], "own_edits": edits}


@lru_cache(1024)
def parsed(rule: str | None) -> Rule:
    return parse(rule, stored=True) if rule else FALSE


@lru_cache(1024)
def changes(old: str | None, new: str) -> list[str]:
    return describe(diff(parsed(old), parsed(new)))


@lru_cache(1024)
def joined(shared: str, own: str, relation: str) -> str:
    """With no dead terms.

    >>> joined("a > 5 or b", "a > 3 or b and c", "widens")
    'b or a > 3'
    >>> joined("a > 5 or b", "a > 3 or b and c", "narrows")
    'a > 5 or b and c or b and a > 3'
    """
    if relation in ("follows", "replaces"):
        return shared if relation == "follows" else own
    theirs, ours = simplified(terms(parsed(shared))), simplified(terms(parsed(own)))
    return str(from_terms(simplified([*theirs, *ours]) if relation == "widens" else _both(theirs, ours)))


def _both(theirs: list[Term], ours: list[Term]) -> list[Term]:
    """The terms that are within the other rule stay whole, so that only the rest are multiplied out."""
    whole = [
        term
        for rule, others in ((theirs, ours), (ours, theirs))
        for term in rule
        if any(_is_within(term, other) for other in others)
    ]
    products = [one + other for one in theirs if one not in whole for other in ours if other not in whole]
    return simplified(sorted([*whole, *products], key=lambda term: term not in theirs))


def simplified(rule: Iterable[Term]) -> list[Term]:
    """Without a condition that its term implies, or a term that cannot fire or that another covers."""
    kept = [tuple(without_dead(term, either=False)) for term in rule if can_hold(term)]
    return [kept[at] for at in needed(len(kept), lambda wide, narrow: _is_within(kept[narrow], kept[wide]))]


def _is_within(narrow: Term, wide: Term) -> bool:
    return all(implies(all_of(narrow), condition) for condition in wide)
