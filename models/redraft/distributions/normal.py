"""The normal distribution."""

from redraft.distributions._univariate import Numeric


class Normal(Numeric):
    """A normal distribution for each numeric field.

    >>> both = Normal().learn_many([1, 2]) + Normal().learn_many([3, 6])
    >>> both.count, both.mean, both.variance
    (4, 3.0, 3.5)
    """

    kind = "normal"

    @property
    def variance(self) -> float:
        """The maximum-likelihood estimate, which divides by the count."""
        return self._moments()[2]

    @property
    def sample_variance(self) -> float:
        """The unbiased estimate, which divides by one less."""
        return self.variance * self.count / (self.count - 1) if self.count > 1 else float("nan")
