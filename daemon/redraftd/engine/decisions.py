"""A person's approval or rejection is of the revision that they saw, and of no other."""

from typing import Any, NamedTuple

import msgspec

from redraft.errors import RedraftError
from redraft.impact import Impact
from redraft.rules.diff import digest_of


class Pending(msgspec.Struct, gc=False):
    """A revision that waits for approval, as the API lists it."""

    tenant: str
    revision: int
    rule: str
    previous: str  # the rule that it would replace
    changes: list[str]
    time: int
    impact: Impact
    digest: str
    record_seq: int | None  # the record whose label led to it, or the tenant's seq when a command did

    @staticmethod
    def of(entry: dict[str, Any]) -> "Pending":
        """From its message of the rules topic."""
        return Pending(*(entry[name] for name in Pending.__struct_fields__))


class Waiting(NamedTuple):
    revision: int
    rule: str
    previous: str


def check_seen(waiting: Waiting | None, in_force: int, revision: int, digest: str | None) -> dict[str, Any]:
    """Refuse a decision on anything but what waits. Returns that, as the rules topic names it."""
    if waiting is None:
        state = (
            f"Revision {revision} is in force already." if revision == in_force else "Nothing was changed."
        )
        raise RedraftError(f"No revision is waiting for approval. {state}")
    if revision != waiting.revision:
        advice = " It has superseded yours. Read it, or freeze the tenant to keep the next from replacing it."
        raise RedraftError(
            f"Revision {revision} is not waiting for approval, but revision {waiting.revision} is."
            + advice * (in_force < revision < waiting.revision)
        )
    if digest not in (None, own := digest_of(waiting.previous, waiting.rule)):
        raise RedraftError(
            f"Revision {revision} is not the one that you saw: it, or the rule that it would replace, has "
            "changed since. Read it again."
        )
    return waiting._asdict() | {"digest": own}
