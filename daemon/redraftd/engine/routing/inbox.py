"""What tasks send each other.

In a rolling upgrade an older worker reads what a newer one sends. So the version stays, as do the names of
these classes, which are stored. A new field needs a default.
"""

from collections.abc import Iterator

import msgspec
import numpy as np

from redraft.sharing.fitting import Version
from redraft.sharing.sample import Sample
from redraft.storage import Format
from redraftd.engine.columns import pick
from redraftd.engine.messages import Messages

BLOCK_BYTES = 400_000  # most then fit Kafka's 1 MB, and one that does not is halved when it is written


class InboxMessage(msgspec.Struct, tag=True):
    pass


class Forwarded(InboxMessage):
    """Messages that arrived at a task which is not their tenant's home."""

    messages: Messages
    tenants: list[str] | None = None  # one for each, of labels that name none

    def halves(self) -> Iterator["Forwarded"]:
        for places in np.array_split(np.arange(len(self.messages.offsets)), 2):
            yield Forwarded(self.messages.take(places.tolist()), self.tenants and pick(self.tenants, places))


class Heard(InboxMessage):
    """The label feed is alive, even if it has nothing for the receiver's tenants."""


class Deleted(InboxMessage):
    """A tenant is gone. Values of its that passed through the receiver may be in its journal."""


class Question(InboxMessage):
    """Which of your tenants know these ids?"""

    asker: int
    round: int
    ids: list[str]


class Answer(InboxMessage):
    task: int
    round: int
    read_to: int  # the clock time up to which the task had read its input
    tenants: dict[str, list[str]]  # by id; two are enough to show that it is ambiguous


class Contribution(InboxMessage):
    """For the owner of what is shared. This and the next are sent only with `sharing` on."""

    withdrawn: list[int]
    sample: Sample
    corrections: np.ndarray


class Shared(InboxMessage):
    version: Version


class BudgetReport(InboxMessage):
    """This and the next are sent only with a budget over the deployment. Arrays are by account."""

    task: int
    share: float  # the budget
    records: int  # since its last report
    at_least: np.ndarray  # for each bin of scores, the share of its recent records in it or above
    credit: np.ndarray  # that it gives up


class BudgetGrant(InboxMessage):
    share: float
    extra: np.ndarray  # the share that the task may flag beyond that
    credit: np.ndarray


AnyMessage = (
    Forwarded | Heard | Deleted | Question | Answer | Contribution | Shared | BudgetReport | BudgetGrant
)
FORMAT = Format[AnyMessage]("inbox message", AnyMessage)


def forwarded(messages: Messages, tenants: list[str] | None = None) -> Iterator[Forwarded]:
    """The messages in blocks of about `BLOCK_BYTES`."""
    sizes = np.array([len(value or b"") for value in messages.values]) + [
        len(key or b"") for key in messages.keys
    ]
    if messages.headers:
        sizes += list(map(len, messages.headers))
    blocks = np.cumsum(sizes + 32) // BLOCK_BYTES
    if not blocks[-1]:
        yield Forwarded(messages, tenants)
        return
    for places in np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(blocks)) + 1):
        yield Forwarded(messages.take(places.tolist()), tenants and pick(tenants, places))
