"""Each tenant's counts for its rules, by their numbers. `metrics/scorecards.py` fills them in."""

from collections.abc import Iterable

import numpy as np

from redraft.compiled import Array
from redraftd.engine.tenants.table import grown

SCORECARD = np.dtype(
    [
        ("revision", np.int64),  # that added the term; an earlier one's term of this number was another
        ("first", np.int64),  # the seq of the first record that it fired on, or 0
        ("earlier", np.int64),  # the tenant's `scorecard_records` before that one
        ("fired", np.int64),
        ("caught", np.int64),
        ("false_alarms", np.int64),
        ("only_catches", np.int64),
    ]
)
COUNTS = "fired", "caught", "false_alarms", "only_catches"
_PLACE = np.dtype([("address", np.int64), ("size", np.int64)])


class Scorecards:
    """A tenant has cards up to the last rule that has fired for it."""

    def __init__(self) -> None:
        self.cards: dict[int, Array] = {}
        self._places = np.zeros(0, _PLACE)

    def places(self, tenants: int) -> Array:
        """Where kernels find the cards of so many tenants."""
        return grown(self._places, tenants)

    def of(self, tenant: int, size: int = 0) -> Array:
        """With at least so many cards."""
        cards = self.cards.get(tenant, np.zeros(0, SCORECARD))
        if size > len(cards):
            self.put(tenant, cards := np.append(cards, np.zeros(size - len(cards), SCORECARD)))
        return cards

    def put(self, tenant: int, cards: Array | None) -> None:
        if cards is None:
            self.cards.pop(tenant, None)
        else:
            self.cards[tenant] = cards
        self.places(tenant + 1)[tenant] = (0, 0) if cards is None else (cards.ctypes.data, len(cards))

    def renew(self, tenant: int, numbers: Iterable[int], revision: int = 0) -> None:
        """These numbers now stand for new terms."""
        for number in numbers:
            cards = self.of(tenant, number + 1)
            cards[number], cards["revision"][number] = np.zeros((), SCORECARD), revision

    def bytes_of(self, tenant: int) -> int:
        return self.cards[tenant].nbytes if tenant in self.cards else 0
