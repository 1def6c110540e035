"""The default kind: it revises the expert's rule, and predicts with a model that starts out as that rule.

`step` is the place to start reading. docs/learning.md gives the ideas.
"""

from redraft.pool import Kind
from redraft.revision.rule.pool import Options, RulePool

KIND = Kind(
    name="rule",
    summary="Revises any rule from raw records and noisy labels, and hands the corrected rule back.",
    options=Options,
    pool=RulePool,
)
