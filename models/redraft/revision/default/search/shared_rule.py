"""A tenant's own rule on top of the shared one.

The two can differ in two ways: where the own rule is silent, and where it fires. On each of those sides the
tenant defers to the shared rule until a trial on its labels says otherwise, and a change is a revision.
"""

import numpy as np

from redraft.compiled import Struct, inner
from redraft.revision.default.state.schema import AMOUNT, COUNT, Component, column, struct

# Set by trial, as those of the draft's trial. A tenant comes back more readily than it leaves.
LEAVING, RETURNING = 2.2, 1.5  # standard deviations
KEPT = 0.995

SHARED_RULE = Component(
    name="shared_rule",
    state=struct(  # for each side, of the rule that does not have the last word there
        lead=(column("f8", -1e30, 1e30), 2),
        squares=(column("f8", 0), 2),
        outcomes=(AMOUNT, (2, 2)),  # its losses and wins, fading like the lead
        barred_until=(COUNT, 2),  # records learned, if a person has rejected giving it the last word
    ),
)


@inner
def verdict_in_force(tenant: Struct, record: Struct, own: bool) -> bool:
    defers = tenant.rule.revision == 0 or tenant.rule.defers[int(own)] > 0
    return bool(record.shared) if record.shared >= 0 and defers else own


@inner
def verdict_proposed(tenant: Struct, record: Struct, own: bool) -> bool:
    """With `own` in the place of the newest revision's own verdict."""
    return bool(record.shared) if _defers(tenant, record, int(own)) else own


@inner
def _defers(tenant: Struct, record: Struct, side: int) -> bool:
    return bool(record.shared >= 0 and (tenant.rule.drafted == 0 or tenant.rule.proposed_defers[side] > 0))


@inner
def is_followed(tenant: Struct, record: Struct) -> bool:
    """Whether the own rule has no say, so that a change of it is no revision."""
    return _defers(tenant, record, 0) and _defers(tenant, record, 1)


@inner
def keep_sides(tenant: Struct, record: Struct) -> None:
    """For a revision that is about to be numbered. One that is made with no shared rule defers to none."""
    for side in range(2):
        tenant.rule.proposed_defers[side] = _defers(tenant, record, side)


@inner
def side_to_switch(tenant: Struct, record: Struct, stake: float) -> int:
    """Weigh a label, on which a mistake costs `stake`. Return the side whose trial has ended, or -1."""
    if record.shared < 0:
        return -1
    state, side = tenant.shared_rule, 1 - record.shared
    defers, is_barred = _defers(tenant, record, side), tenant.stream.learned < state.barred_until[side]
    if is_barred or (record.drafted if defers else record.proposed) != side:
        return -1
    wins = (record.label == side) == defers
    state.lead[side] = KEPT * state.lead[side] + (stake if wins else -stake)
    state.squares[side] = KEPT * KEPT * state.squares[side] + stake * stake
    for outcome in range(2):
        state.outcomes[side, outcome] = KEPT * state.outcomes[side, outcome] + (outcome == wins)
    bar = (LEAVING if defers else RETURNING) * np.sqrt(
        state.squares[side] * np.sqrt(tenant.dispersion.factor)
    )
    return int(side) if wins and state.lead[side] > bar else -1


@inner
def switch(tenant: Struct, side: int) -> None:
    """Give the other rule the last word in the revision just made, whose evidence is then this trial's."""
    state, rule = tenant.shared_rule, tenant.rule
    rule.proposed_defers[side] = not rule.proposed_defers[side]
    rule.causes, rule.fixes = int(state.outcomes[side, 0] + 0.5), int(state.outcomes[side, 1] + 0.5)
    rule.evidence = rule.fixes + rule.causes
    state.lead[side] = state.squares[side] = state.outcomes[side, 0] = state.outcomes[side, 1] = 0
