"""The default kind, `rule`: it revises the expert's rule, and predicts with an ensemble that starts as it.

`step` takes one record through `encoding`, `ensemble` and `search`, which all work on `state`. Start there.
docs/reference/learning.md gives the ideas.
"""

from redraft.pool import Kind
from redraft.revision.default.pool import Options, RulePool

KIND = Kind(
    name="rule",
    summary="Revises any rule from raw records and noisy labels, and hands the corrected rule back.",
    options=Options,
    pool=RulePool,
    adjustable=("approve", "explain"),
)
