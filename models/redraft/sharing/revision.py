"""Editing the shared rule: a greedy search over its terms, for the most saved at the least added length.

The search is given what firing on each record is expected to save, from the trees' probabilities. Those are
far less noisy than labels. The labels have their say afterwards, on later records.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from redraft.compiled import Array
from redraft.rules import Rule, Term, from_terms, terms
from redraft.rules.evaluate import Program
from redraft.rules.names import variables
from redraft.sharing.conditions import Conditions, length
from redraft.sharing.levels import simplified
from redraft.sharing.table import Table

MAX_EDITS = 8  # in one revision, so that a person can review it
MAX_LEARNED = 32  # the length that may be added to the expert's rule, with a listed value as a quarter
MAX_NEW_TERM = 4  # conditions with which a term may start
# A condition must save this share of the rule's mistakes, and this many. Lower gains little for its length.
PRICE_SHARE, LEAST_PRICE = 0.003, 1.5


class Stakes(NamedTuple):
    """For each record, in mistakes: what is lost if the rule is silent, and what if it fires."""

    miss: Array
    alarm: Array


class Search:
    """Edits of `rule`, and of what comes of it. No new condition names an `unnamed` field."""

    def __init__(
        self, table: Table, stakes: Stakes, expert: Rule, rule: Rule, unnamed: tuple[str, ...]
    ) -> None:
        self._gains, self._originals = stakes.miss - stakes.alarm, terms(expert)
        self._expert = {condition for term in self._originals for condition in term}
        known = list(dict.fromkeys(one for term in (*self._originals, *terms(rule)) for one in term))
        self._conditions = Conditions(table, stakes.miss, stakes.alarm, unnamed)
        self._conditions.holds |= dict(
            zip(known, Program(known).holds(table.sample.rows).T.copy(), strict=True)
        )
        self._fired: dict[Term, Array] = {}
        self._all_stakes = float(stakes.miss.sum() + stakes.alarm.sum())
        mistakes = stakes.miss.sum() - self._gains @ self._fires(terms(rule))
        self.mistakes = max(float(mistakes), LEAST_PRICE)
        self.price = max(PRICE_SHARE * self.mistakes, LEAST_PRICE)

    def revised(self, rule: Rule) -> Rule:
        """With the edits that pay, if there are any."""
        return self._improved(rule, self.neighbours, MAX_EDITS)

    def pruned(self, rule: Rule) -> Rule:
        """Without the earlier edits that no longer pay, or that name what the table lacks."""
        return self._improved(rule, self._undone, 2 * MAX_LEARNED)

    def _improved(self, rule: Rule, edits: Callable[[list[Term]], Iterator[list[Term]]], most: int) -> Rule:
        start = found = terms(rule)
        for _ in range(most):
            best = max([found, *edits(found)], key=self.worth)
            if self.worth(best) < self.worth(found) + self.price / 4:  # or a threshold would never rest
                break
            found = best
        if found == start or (found := simplified(found)) == simplified(start):
            return rule
        return from_terms(found)

    def _undone(self, rule: list[Term]) -> Iterator[list[Term]]:
        yield self._originals
        for term in self._originals:
            yield [*rule, term]
        for place, term in enumerate(rule):
            shorter = [term[:at] + term[at + 1 :] for at, one in enumerate(term) if one not in self._expert]
            for others in [[], *([one] for one in (*shorter, *self._originals) if one)] if shorter else ():
                yield [*rule[:place], *others, *rule[place + 1 :]]

    def worth(self, rule: list[Term]) -> float:
        """What the rule saves, less the price of its distance from the expert's."""
        conditions = [condition for term in rule for condition in term]
        learned = sum(length(one) for one in conditions if one not in self._expert)
        if learned > MAX_LEARNED:
            return -np.inf
        kept = [one for one in conditions if one in self._expert]
        written = sum(map(len, self._originals))
        distance = learned + (len(self._expert) - len(set(kept))) / 2 + max(len(kept) - written, 0)
        private = sum(not self._conditions.may_name(one) for one in conditions if one not in self._expert)
        return float(self._gains @ self._fires(rule)) - self.price * distance - self._all_stakes * private

    def neighbours(self, rule: list[Term]) -> Iterator[list[Term]]:
        """The rule with one term dropped, changed or added."""
        uncovered = ~self._fires(rule)
        for term in [*self._grown((), uncovered), *self._originals]:
            yield [*rule, term]
        for place, term in enumerate(rule):
            before, after = rule[:place], rule[place + 1 :]
            free = ~self._fires(before + after)
            yield before + after
            for changed in self._completed(term, len(term), free):
                yield [*before, changed, *after]
            for at in range(len(term)):
                rest = term[:at] + term[at + 1 :]
                for changed in [*[rest] * bool(rest), *self._completed(rest, at, free, variables(term[at]))]:
                    yield [*before, changed, *after]
                for added in self._grown(rest, uncovered, 2) if rest else ():
                    yield [*rule, added]

    def _completed(self, term: Term, at: int, free: Array, also: list[str] | None = None) -> Iterator[Term]:
        """The term with the best further condition at a place, and with the best on the fields in `also`."""
        for condition in self._conditions.best(free & self._holds(term), self.price, also or []):
            yield (*term[:at], condition, *term[at:])

    def _grown(self, term: Term, free: Array, most: int = MAX_NEW_TERM) -> Iterator[Term]:
        """New terms, by way of conditions that do not pay yet but leave a richer part of the records."""
        for _ in range(most):
            yield from self._completed(term, len(term), free)
            if (condition := self._conditions.richest(free & self._holds(term))) is None:
                return
            term = (*term, condition)

    def _holds(self, term: Term) -> Array:
        if term not in self._fired:
            self._fired[term] = np.ones(len(self._gains), bool)
            for condition in term:
                self._fired[term] &= self._conditions.holds[condition]
        return self._fired[term]

    def _fires(self, rule: list[Term]) -> Array:
        fires = np.zeros(len(self._gains), bool)
        for term in rule:
            fires |= self._holds(term)
        return fires
