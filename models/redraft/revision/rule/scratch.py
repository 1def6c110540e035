"""Working space for one call. Nothing in it outlives a step, and it starts out as garbage."""

from redraft.revision.rule.state import (
    CONDITION,
    KNOTS,
    MAX_CONDITIONS,
    MAX_FIELDS,
    MAX_RECORDS,
    RULE_WEIGHTS,
    STACKED,
    struct,
)

MAX_ACTIVE = RULE_WEIGHTS + 2 * MAX_CONDITIONS + 4 * MAX_FIELDS
KNOT_SAMPLE = 16 * KNOTS

# The record in hand, and what the members made of it.
READING = struct(
    value=("f8", MAX_FIELDS),
    code=("u1", MAX_FIELDS),
    level=("i2", MAX_FIELDS),
    known=("u1", MAX_FIELDS),  # the category had been seen before
    facts=("u1", MAX_CONDITIONS),
    new_fields="i8",
    new_levels="i8",
    baseline="?",
    drafted="?",  # the draft fires
    fired=("i2", MAX_CONDITIONS),  # these terms of the rule last tried
    fired_count="i8",
    active=("i4", MAX_ACTIVE),  # the weights that the record touches,
    amount=("f8", MAX_ACTIVE),  # and how much
    active_count="i8",
    share=("f8", MAX_FIELDS),  # of each field in the linear score
    score="f8",
    variance="f8",
    pull="f8",
    members=("f8", STACKED),
    recent=("f8", STACKED),
    gains=("f8", STACKED),
    blended="f8",  # the probability without the previous labels
    follows="?",  # the record comes straight after the last one learned
    probability="f8",
    wish="?",  # the model's own verdict
    prediction="?",
    distance=("u2", MAX_RECORDS),
    sample=("f4", KNOT_SAMPLE),
)

TERM = struct(conditions=(CONDITION, MAX_CONDITIONS), size="i8", name="i8")

SEARCH = struct(
    stake=("f8", MAX_RECORDS),  # what firing on each record gains
    cover=("i2", MAX_RECORDS),  # how many terms fire on it
    free=("u1", MAX_RECORDS),  # no term fires on it, apart from the one being edited
    held=("u1", MAX_RECORDS),  # the one being edited does
    clause=("u1", MAX_RECORDS),
    holds=("u1", MAX_RECORDS),
    rows=("u2", MAX_RECORDS),  # the records that matter to the choice in hand
    row_count="i8",
    missed="f8",  # the stakes of the positives among them
    alarms="f8",  # and of the negatives
    order=("u2", MAX_RECORDS),
    starts=("i4", 257),
    gains=("f8", MAX_RECORDS + 1),
    histogram=("f8", 512),
    price=("f8", 2),  # of a condition that removes false alarms, or misses
    hedge=("f8", 2),
    mistakes="f8",  # what the draft's cost
    wrong="i8",  # and on how many records
    effort="f8",
    current="f8",  # what the term being edited gains as it stands
    edited=TERM,
    original=TERM,  # the same term as the expert wrote it
    trial=TERM,
    polished=TERM,
    best=TERM,
    best_profit="f8",
    surest=CONDITION,  # the next condition that stands out most from chance,
    surest_score="f8",
    richest=CONDITION,  # and the one that gains most
    richest_gain="f8",
    offered="f8",  # the number in a condition that tests for one
    spare=(CONDITION, MAX_CONDITIONS),
    before=("u1", MAX_RECORDS),
)
