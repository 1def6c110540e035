"""The bag of words as a member. `derived.bag` scores a record before its step, and adds that as a field."""

import numpy as np

from redraft.compiled import Struct, inner
from redraft.revision.default.ensemble.logistic import clipped
from redraft.revision.default.ensemble.member import Member
from redraft.revision.default.state.fields import MAX_FIELDS
from redraft.revision.default.state.schema import column, struct


@inner
def _predict(tenant: Struct, record: Struct) -> None:
    number = tenant.words.field
    score = record.value[number] if 0 <= number < tenant.vocabulary.fields else 0.0
    record.inputs.words = 0.0 if np.isnan(score) else clipped(score)


WORDS = Member(
    name="words",
    inputs={"words": (0.4, 0.4)},
    state=struct(field=column("i4", -1, MAX_FIELDS, default=-1)),
    predict=_predict,
)
