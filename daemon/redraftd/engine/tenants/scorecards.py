"""Each tenant's counts for its rules, by their numbers. `metrics/scorecards.py` fills them in."""

from collections.abc import Iterable

import numpy as np

from redraftd.engine.tenants.arrays import TenantArrays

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


class Scorecards(TenantArrays):
    """A tenant has cards up to the last rule that has fired for it."""

    def __init__(self) -> None:
        super().__init__(SCORECARD)

    def renew(self, tenant: int, numbers: Iterable[int], revision: int = 0) -> None:
        """These numbers now stand for new terms."""
        for number in numbers:
            cards = self.of(tenant, number + 1)
            cards[number], cards["revision"][number] = np.zeros((), SCORECARD), revision
