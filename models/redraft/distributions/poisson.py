"""The Poisson distribution."""

from redraft.distributions._univariate import Numeric


class Poisson(Numeric):
    """A Poisson distribution for each field of counts from 0 up."""

    kind = "poisson"

    @property
    def rate(self) -> float:
        return self.mean
