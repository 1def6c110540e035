"""Edits that a person has rejected.

A rejection is taken to say that the rule in force is right on the records which the edit would have decided
otherwise. The search believes that, whatever their labels. So neither the edit nor any other wording of it
pays, while an edit that concerns other records is judged as before.
"""

import numpy as np

from redraft.compiled import Struct, accessor, array_at, inner
from redraft.revision.default.search.conditions import mark_term, term_end
from redraft.revision.default.state.rule import CONDITION, MAX_CONDITIONS, Conditions, in_force_of
from redraft.revision.default.state.schema import COUNT, Component, TableSpec, line_at, struct

MAX_REJECTED = 2 * MAX_CONDITIONS  # so that the edits of any one revision fit
# A rejection holds until the tenant's labels have doubled, and for at least so many: more than the memory
# weighs, so an edit that then comes back rests on new evidence.
LEAST_LABELS = 5000

# In the table, an edit is its term as it was in force and then as it was proposed. Either may be absent.
# These stand in `term`, and `fresh` marks an edit's first condition.
OLD, NEW = range(2)

REJECTIONS = Component(
    name="rejections",
    state=struct(
        revision=COUNT,  # the newest that was rejected
        until=COUNT,  # records learned, at which all rejections lapse
    ),
    tables={"rejected": TableSpec(CONDITION, lambda capacity: capacity.rejected)},
)


@accessor
def rejected_of(tenant: Struct) -> Conditions:
    return array_at(
        line_at(tenant, tenant.extents.rejected, 0), (np.int64(tenant.capacity.rejected),), CONDITION
    )


@inner
def edit_end(edits: Conditions, start: int) -> int:
    end = start + 1
    while end < len(edits) and not edits[end].fresh:
        end += 1
    return end


@inner
def side_with_rejections(tenant: Struct, search: Struct) -> None:
    """Where a rejected edit would change an exemplar's verdict, put its stake on the rule in force."""
    if tenant.stream.learned >= tenant.rejections.until:
        return
    edits, rule, records = rejected_of(tenant), in_force_of(tenant), tenant.memory.size
    for row in range(records):
        search.before[row] = False
    start = 0
    while start < len(rule):
        mark_term(tenant, search, rule[start : term_end(rule, start)], -1)
        for row in range(records):
            search.before[row] |= search.holds[row]
        start = term_end(rule, start)
    start = 0
    while start < len(edits):
        edit = edits[start : edit_end(edits, start)]
        middle = term_end(edit, 0) if edit[0].term == OLD else 0
        mark_term(tenant, search, edit[:middle], -1)
        for row in range(records):
            search.held[row] = search.holds[row] & (middle > 0)
        mark_term(tenant, search, edit[middle:], -1)
        for row in range(records):
            fires = search.before[row]
            if search.held[row] == fires and (search.holds[row] & (middle < len(edit))) != fires:
                search.stake[row] = abs(search.stake[row]) if fires else -abs(search.stake[row])
        start += len(edit)


def with_edits(earlier: Conditions, old: Conditions, new: Conditions) -> Conditions:
    """The table, once the edits from one rule to another are added. The oldest go if there is no room."""
    parts = [earlier]
    for name in np.union1d(old["term"], new["term"]):
        before, after = old[old["term"] == name], new[new["term"] == name]
        is_expert_wording = len(before) == len(after) and (before["intact"] & after["intact"]).all()
        if is_expert_wording and (before["source"] == after["source"]).all():
            continue
        edit = np.concatenate([before, after], dtype=CONDITION)
        edit["term"], edit["fresh"] = np.repeat([OLD, NEW], [len(before), len(after)]), False
        edit["fresh"][0] = True
        parts.append(edit)
    edits = np.concatenate(parts, dtype=CONDITION)[-MAX_REJECTED:]
    return edits[edits["fresh"].argmax() :] if len(edits) else edits
