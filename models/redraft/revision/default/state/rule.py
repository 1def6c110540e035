"""The revised rule, as a run of conditions. A term is an "and" of clauses, and a clause is an "or"."""

from typing import NamedTuple

from redraft.compiled import Array, Struct, accessor, array_at
from redraft.revision.default.state.schema import COUNT, Component, TableSpec, column, line_at, struct

MAX_CONDITIONS = 512  # it sizes the scratch space, which all tenants share

OPAQUE, ABOVE, AT_LEAST, BELOW, AT_MOST, IS, IS_NOT = range(7)
LEARNED = -1
ANY_CODE, NUMBER_CODE = -1, -2  # of a condition that tests a flag or a threshold, and one that lists numbers

CONDITION = struct(
    key="u8",  # the hash of the field's name, by which an expert's condition finds its field
    value=column("f8", -float("inf"), float("inf"), nan=True),  # a threshold, or a category's number
    term="i2",
    source="i2",  # the atom that this is or was, or LEARNED
    field="i4",  # -1 until the field has been seen
    code="i4",  # these sizes leave no padding, which would carry garbage into saved models
    op=column("u1", OPAQUE, IS_NOT),
    intact="?",  # it is as the expert wrote it, so the rule language evaluates it
    alternative="?",  # it continues a clause
    fresh="?",  # the edit under way made or changed it
)
Conditions = Array  # of CONDITION: a rule, or one of its terms


class Condition(NamedTuple):
    """A CONDITION outside the kernels."""

    key: int
    value: float
    term: int
    source: int
    field: int
    code: int
    op: int
    intact: bool
    alternative: bool
    fresh: bool


RULE = Component(
    name="rule",
    state=struct(
        draft_size=column("i4", 0, MAX_CONDITIONS),
        in_force_size=column("i4", 0, MAX_CONDITIONS),
        proposed_size=column("i4", 0, MAX_CONDITIONS),
        steady_size=column("i4", 0, MAX_CONDITIONS),
        drafted=COUNT,  # the number of the newest revision,
        revision=COUNT,  # and of the one in force
        # Whether the shared rule has the last word where the newest revision is silent, and where it fires;
        proposed_defers=(column("u1", 0, 1), 2),
        defers=(column("u1", 0, 1), 2),  # and likewise for the one in force. Revision 0 always defers.
        fixes=COUNT,  # these three are the newest one's, as in `Revision`
        causes=COUNT,
        evidence=COUNT,
    ),
    tables={
        "draft": TableSpec(CONDITION, lambda capacity: capacity.conditions),
        "proposed": TableSpec(CONDITION, lambda capacity: capacity.conditions),
        "steady": TableSpec(CONDITION, lambda capacity: capacity.conditions),
        "in_force": TableSpec(CONDITION, lambda capacity: capacity.conditions),
    },
)


@accessor
def draft_of(tenant: Struct) -> Conditions:
    """The rule that the search edits."""
    return array_at(line_at(tenant, tenant.extents.draft, 0), (tenant.rule.draft_size,), CONDITION)


@accessor
def proposed_of(tenant: Struct) -> Conditions:
    """The newest revision: the draft as it was when it last passed its trial."""
    return array_at(line_at(tenant, tenant.extents.proposed, 0), (tenant.rule.proposed_size,), CONDITION)


@accessor
def steady_of(tenant: Struct) -> Conditions:
    """The revision that ended the longest stretch with no sign of drift. Corrections can bring it back."""
    return array_at(line_at(tenant, tenant.extents.steady, 0), (tenant.rule.steady_size,), CONDITION)


@accessor
def in_force_of(tenant: Struct) -> Conditions:
    """The revision that was last approved."""
    return array_at(line_at(tenant, tenant.extents.in_force, 0), (tenant.rule.in_force_size,), CONDITION)
