"""The draft's trial. It becomes a revision by beating the last one on records that it was not fitted to."""

import numpy as np

from redraft.compiled import Struct, inner
from redraft.revision.default.search import shared_rule
from redraft.revision.default.search.conditions import count_cover
from redraft.revision.default.state.fields import MISSING, fields_of
from redraft.revision.default.state.memory import exemplars_of
from redraft.revision.default.state.rule import LEARNED, Conditions, draft_of, in_force_of, proposed_of
from redraft.revision.default.state.schema import AMOUNT, COUNT, Component, column, struct

# Set by trial. A higher bar makes fewer and surer revisions, and leaves the rule wrong for longer.
DEVIATIONS = 2.2  # that the lead must exceed: five wins and no loss
LATE_DEVIATIONS = 2.6  # or seven, if the labels tell of records that are long past
NOISY = 0.03  # the rate of mistakes below which a win is less likely to be luck, until one is enough
LATE_LUCK = 0.5  # but four are needed with late labels, which would take as long to undo a wrong revision
KEPT = 0.995  # of the lead at each record on which they differ, so that the last few hundred decide
SETTLED = 512  # labels after which a draft that is shorter, and no worse, needs no lead

TRIAL = Component(
    name="trial",
    state=struct(
        edits=COUNT,  # searches that have changed the draft since the newest revision
        age=COUNT,  # labels since the last of those
        lead=column("f8", -1e30, 1e30),  # what the draft has saved on the records where the two differed,
        squares=column("f8", 0),  # and the sum of the squares of those stakes
        noise=AMOUNT,  # the draft's rate of mistakes on the exemplars, at the last search
    ),
)


@inner
def reset(tenant: Struct) -> None:
    tenant.trial.edits = tenant.trial.lead = tenant.trial.squares = 0


@inner
def note_edit(tenant: Struct) -> None:
    """The score stands, so a search that has been chasing noise has that to make up."""
    tenant.trial.edits, tenant.trial.age = tenant.trial.edits + 1, 0


@inner
def passes(tenant: Struct, record: Struct, stake: float) -> bool:
    """Weigh a label, on which a mistake costs `stake`. Return whether the draft has now proved itself."""
    state = tenant.trial
    state.age += 1
    if shared_rule.is_followed(tenant, record):
        return False
    drafted = shared_rule.verdict_proposed(tenant, record, record.drafted)
    if drafted == shared_rule.verdict_proposed(tenant, record, record.proposed):
        is_shorter = tenant.rule.draft_size < tenant.rule.proposed_size
        return bool(is_shorter and state.age >= SETTLED and state.lead >= 0)
    wins = drafted == record.label
    state.lead = KEPT * state.lead + (stake if wins else -stake)
    state.squares = KEPT * KEPT * state.squares + stake * stake
    # The square root of the dispersion, since it swings the draft's lead less than it does the labels.
    luck = min(max(state.noise / NOISY, LATE_LUCK * tenant.dispersion.late), 1.0)
    variance = state.squares * luck * np.sqrt(tenant.dispersion.factor)
    bar = LATE_DEVIATIONS if tenant.dispersion.late else DEVIATIONS
    return bool(wins and state.lead > bar * np.sqrt(variance))


@inner
def unnamed_term(tenant: Struct, rule: Conditions) -> int:
    """The first term with a learned condition that its field no longer allows, or -1."""
    for place in range(len(rule)):
        if rule[place].source == LEARNED:
            field = fields_of(tenant)[rule[place].field]
            if field.unnamed or (field.is_nested and rule[place].code == MISSING):
                return int(rule[place].term)
    return -1


@inner
def propose(tenant: Struct, record: Struct, search: Struct) -> None:
    """Make the draft a revision, and count the exemplars on which it and the rule in force differ."""
    draft, exemplars = draft_of(tenant), exemplars_of(tenant)
    shared_rule.keep_sides(tenant, record)
    tenant.rule.drafted, tenant.rule.proposed_size = tenant.rule.drafted + 1, len(draft)
    for place in range(len(draft)):
        proposed_of(tenant)[place] = draft[place]
    reset(tenant)
    count_cover(tenant, search, in_force_of(tenant))
    for row in range(len(exemplars)):
        search.before[row] = search.cover[row] > 0
    count_cover(tenant, search, draft)
    tenant.rule.fixes, tenant.rule.causes, tenant.rule.evidence = 0, 0, len(exemplars)
    for row in range(len(exemplars)):
        fires = search.cover[row] > 0
        if fires != search.before[row]:
            tenant.rule.fixes += fires == exemplars[row].label
            tenant.rule.causes += fires != exemplars[row].label
