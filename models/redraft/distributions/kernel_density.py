"""A Gaussian kernel density estimate in bounded memory.

Values fall into bins on a fixed grid, whose width is the least power of two that leaves at most `max_values`
bins occupied. Each bin keeps its own mean and variance. The bandwidth plays no part in the summary.
"""

from redraft.algebra.pool import JointPool
from redraft.distributions._univariate import FieldOptions, Numeric
from redraft.moments.model import Bandwidth, MaxValues
from redraft.pool import Pool


class KernelDensity(Numeric):
    """A kernel density estimate for each numeric field."""

    kind = "kernel-density"
    examples = ({}, {"max_values": 3, "bandwidth": 0.5})

    class Options(FieldOptions, frozen=True):
        bandwidth: Bandwidth | None = None
        max_values: MaxValues = 128

    def pool(self, has_rule: bool) -> Pool:
        """An answer reads every bin, so a tenant's records are run together, while those are in the cache."""
        return JointPool(self, has_rule)
