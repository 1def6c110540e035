"""A record's own time as one of its fields."""

from collections.abc import Sequence

from redraft.compiled import Array, leaf
from redraft.features.rows import Rows
from redraft.parsing.times import DAY, MIDNIGHT, time_in
from redraft.revision.default.state.identifiers import could_be_unix_time


def only_dates(rows: Rows, times: Sequence[str]) -> Rows:
    """Drop the values of these fields that are no dates. A model would learn a count of steps as a trend."""
    if not times:
        return rows
    dropped = rows.named(times)
    return rows.keep(~dropped) if _spare_dates(rows, dropped) else rows


@leaf
def _spare_dates(rows: Rows, dropped: Array) -> bool:
    """Unmark the cells that hold a date, and return whether any are left."""
    found = False
    for at in range(len(dropped)):
        if dropped[at]:
            text = rows.cells[at].text
            if text < 0:
                dropped[at] = not could_be_unix_time(rows.cells[at].number)
            else:
                dropped[at] = time_in(rows.chars, rows.bounds[text], rows.bounds[text + 1]) <= MIDNIGHT + DAY
            found |= dropped[at]
    return found
