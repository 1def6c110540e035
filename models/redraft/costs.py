"""What each kind of error costs."""

from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

if TYPE_CHECKING:
    from redraft.compiled import Array
    from redraft.features.rows import Rows

Cost = Annotated[float, msgspec.Meta(gt=0, le=1e15)] | str | None


class Costs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each is a number or the name of a field. If only one is given, the other is 1."""

    false_positive: Cost = None
    false_negative: Cost = None

    @property
    def given(self) -> bool:
        return bool(self.false_positive or self.false_negative)

    def fields(self) -> list[str]:
        return [cost for cost in (self.false_positive, self.false_negative) if isinstance(cost, str)]

    def of(self, rows: "Rows") -> "Array":
        """Both costs for each row, or NaN if none is given. A missing field costs 1, a negative one 0."""
        costs = np.full((rows.size, 2), np.nan)
        if self.given:
            for side, cost in enumerate((self.false_positive, self.false_negative)):
                if isinstance(cost, str):
                    costs[:, side] = np.nan_to_num(rows.numbers(cost), nan=1).clip(0, 1e15)
                else:
                    costs[:, side] = cost or 1
        return costs
