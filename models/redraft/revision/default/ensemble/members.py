"""The ensemble's members. They are called in this order, so each may use what those before it found."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from redraft.compiled import Struct, inner
from redraft.revision.default.ensemble.linear import LINEAR
from redraft.revision.default.ensemble.naive_bayes import NAIVE_BAYES
from redraft.revision.default.ensemble.neighbours import NEIGHBOURS
from redraft.revision.default.ensemble.verdicts import EXPERT_RULE, REVISED_RULE
from redraft.revision.default.ensemble.words import WORDS

MEMBERS = (EXPERT_RULE, REVISED_RULE, LINEAR, NEIGHBOURS, NAIVE_BAYES, WORDS)

Hook = Callable[[Struct, Any], None]


def _in_turn(hooks: Iterable[Hook | None]) -> Hook:
    """One kernel that calls them all. A kernel cannot loop over functions."""

    def both(first: Hook, second: Hook) -> Hook:
        @inner
        def call(tenant: Struct, argument: Any) -> None:
            first(tenant, argument)
            second(tenant, argument)

        return call

    return reduce(both, filter(None, hooks))


predict = _in_turn(member.predict for member in MEMBERS)
learn = _in_turn(member.learn for member in MEMBERS)
maintain = _in_turn(member.maintain for member in MEMBERS)
on_drift = _in_turn(member.on_drift for member in MEMBERS)
reset = _in_turn(member.reset for member in MEMBERS)
forget_exemplar = _in_turn(member.forget_exemplar for member in MEMBERS)
forget_level = _in_turn(member.forget_level for member in MEMBERS)
forget_term = _in_turn(member.forget_term for member in MEMBERS)
