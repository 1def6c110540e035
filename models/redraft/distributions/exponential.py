"""The exponential distribution."""

from math import inf

from redraft.distributions._univariate import Numeric


class Exponential(Numeric):
    """An exponential distribution for each field of numbers from 0 up."""

    kind = "exponential"

    @property
    def rate(self) -> float:
        return 1 / self.mean if self.mean else inf
