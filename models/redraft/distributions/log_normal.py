"""The log-normal distribution."""

from math import sqrt

from redraft.distributions._univariate import Univariate


class LogNormal(Univariate):
    """A log-normal distribution for each field of positive numbers."""

    kind = "log-normal"

    @property
    def mu(self) -> float:
        """The mean of the logarithms."""
        return self._moments()[1]

    @property
    def sigma(self) -> float:
        """Their standard deviation."""
        return sqrt(self._moments()[2])
