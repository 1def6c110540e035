"""Find the parts of a rule that contradict themselves or change nothing."""

from typing import Literal, NamedTuple

from redraft.rules import tree as t
from redraft.rules.logic import Logic, OutOfTimeError
from redraft.rules.normal import negate


class Finding(NamedTuple):
    kind: Literal["contradictory", "redundant", "always"]
    part: t.Rule
    message: str


class Review(NamedTuple):
    findings: list[Finding]
    simplified: t.Rule  # fires on the same records, without the parts found
    limit: str | None  # what cut the search short


def review(rule: t.Rule, seconds: float = 0.7) -> Review:
    """Look at each part as written, the last first, so that all the findings can be acted on together.

    >>> from redraft.rules import parse
    >>> print(review(parse("x > 9 and x > 5 or x < 2 and x in [3, 4]")).simplified)
    x > 9
    """
    reviewer = _Reviewer(Logic([rule], seconds))
    try:
        rule = reviewer.whole(rule)
    except OutOfTimeError as limit:
        return Review(reviewer.findings, rule, str(limit))
    return Review(reviewer.findings, rule, None)


class _Reviewer:
    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self.findings: list[Finding] = []

    def fires(self, rule: t.Rule) -> int:
        return self.logic.truth(rule).true

    def whole(self, rule: t.Rule) -> t.Rule:
        logic = self.logic
        if not logic.possible([self.fires(rule)]):
            self.findings.append(Finding("contradictory", rule, "The rule never fires."))
            return t.FALSE
        if not logic.possible([-self.fires(rule)]):
            self.findings.append(Finding("always", rule, "The rule always fires."))
            return t.TRUE
        tests_null = any(isinstance(node, t.IsNull) for node in t.walk(rule))
        if not tests_null and not logic.possible([logic.complete, -self.fires(rule)]):
            self.findings.append(Finding("always", rule, "The rule fires unless a value is missing."))
        while True:
            found, shorter = len(self.findings), self.trim(rule, {})
            if len(self.findings) == found:
                return rule
            rule = shorter

    def trim(self, rule: t.Rule, context: dict[int, t.Rule]) -> t.Rule:
        """`rule` without its needless parts. It matters only where the `context` literals hold."""
        inner = negate(rule.part) if isinstance(rule, t.Not) else rule
        if not isinstance(inner, t.And | t.Or):
            return rule
        # A part of an "and" matters where it alone is not true, and a part of an "or" where it alone is.
        sign, join = (1, t.all_of) if isinstance(inner, t.And) else (-1, t.any_of)
        parts = list(inner.parts)
        literals = [sign * self.fires(part) for part in parts]

        def around(place: int) -> dict[int, t.Rule]:
            others = zip(
                literals[:place] + literals[place + 1 :], parts[:place] + parts[place + 1 :], strict=True
            )
            return context | dict(others)

        for place in reversed(range(len(parts))):
            if self.needless(parts[place], -literals[place], around(place), inner):
                del parts[place], literals[place]
        for place in reversed(range(len(parts))):
            parts[place] = self.trim(parts[place], around(place))
            literals[place] = sign * self.fires(parts[place])
        return rule if tuple(parts) == inner.parts else join(parts)

    def needless(self, part: t.Rule, matters: int, context: dict[int, t.Rule], parent: t.Rule) -> bool:
        if self.logic.possible([matters, *context]):
            return False
        reasons = self.logic.reasons()
        causes = [f"«{cause}»" for literal, cause in context.items() if literal in reasons]
        given = ", ".join(causes[:3]) + f" and {len(causes) - 3} more" * (len(causes) > 3)
        if not self.logic.possible([self.fires(part)]):
            self.findings.append(Finding("contradictory", part, f"«{part}» is never true."))
            return True
        where = f" to «{parent}»" if isinstance(parent, t.And) and len(parent.parts) <= 12 else ""
        why = f"given {given}" if causes else "as it is always true"
        self.findings.append(Finding("redundant", part, f"«{part}» adds nothing{where}, {why}."))
        return True
