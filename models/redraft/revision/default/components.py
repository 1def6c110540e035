"""Every component that has state, and the two structs that kernels are passed: `tenant` and `record`."""

from redraft.revision.default.dispersion import DISPERSION
from redraft.revision.default.drift import DRIFT
from redraft.revision.default.encoding.ranks import KNOT_SAMPLE
from redraft.revision.default.encoding.vocabulary import REMEMBERED_NAMES
from redraft.revision.default.ensemble.advice import ADVICE
from redraft.revision.default.ensemble.decision import DECISION
from redraft.revision.default.ensemble.members import MEMBERS
from redraft.revision.default.ensemble.recent_labels import RECENT_LABELS
from redraft.revision.default.ensemble.stacking import INPUTS, STACKER
from redraft.revision.default.sampling import CANDIDATES
from redraft.revision.default.search.budget import SEARCH
from redraft.revision.default.search.rejections import REJECTIONS
from redraft.revision.default.search.shared_rule import SHARED_RULE
from redraft.revision.default.search.trial import TRIAL
from redraft.revision.default.state.fields import MAX_FIELDS, VOCABULARY
from redraft.revision.default.state.memory import MEMORY
from redraft.revision.default.state.rule import MAX_CONDITIONS, RULE
from redraft.revision.default.state.schema import EXTENT, Capacity, struct
from redraft.revision.default.state.stream import STREAM

COMPONENTS = (
    STREAM,
    VOCABULARY,
    MEMORY,
    RULE,
    SEARCH,
    TRIAL,
    REJECTIONS,
    SHARED_RULE,
    DRIFT,
    DISPERSION,
    *MEMBERS,
    STACKER,
    RECENT_LABELS,
    DECISION,
    ADVICE,
)

_STATES = {one.name: one.state for one in COMPONENTS if one.state is not None}

# A tenant is one flat buffer: this, and then its tables. So a kernel is passed one pointer; with a tuple of
# arrays instead, it is slower to call and takes several times as long to compile.
TENANT = struct(
    capacity=struct(**dict.fromkeys(Capacity._fields, "i4")),
    extents=[(name, EXTENT) for name in (*_STATES, *(table for one in COMPONENTS for table in one.tables))],
    **_STATES,
)

# The record in hand, and what the components made of it. No answer depends on what a step leaves in it.
ENCODED_RECORD = struct(
    value=("f8", MAX_FIELDS),
    code=("u1", MAX_FIELDS),
    level=("i2", MAX_FIELDS),
    known=("u1", MAX_FIELDS),  # the category had been seen before
    field_of=("u1", REMEMBERED_NAMES),  # only a guess, left by earlier records of any tenant
    new_fields="i8",
    new_levels="i8",
    reencoded="?",  # since the prediction, to admit those
    atoms=("u1", MAX_CONDITIONS),  # which of the expert's conditions hold
    baseline="?",  # the expert's rule fires
    drafted="?",  # the draft does
    proposed="?",  # the newest revision does
    shared="i8",  # the shared rule's verdict, or NO_CLASS
    fired=("i2", MAX_CONDITIONS),  # these terms of the rule last tried
    fired_count="i8",
    seq="i8",
    inputs=INPUTS,
    probability="f8",
    preferred="?",  # the ensemble's own verdict
    prediction="?",
    label="?",
    weight="f8",  # the independent records that it stands for
    shift="f8",  # the log odds that the run of labels before it explains, and so teaches no member
    exemplar="i8",  # its row in the memory
    worth=("f8", CANDIDATES),
    sample=("f4", KNOT_SAMPLE),
    **{one.name: one.scratch for one in COMPONENTS if one.scratch is not None},
)
