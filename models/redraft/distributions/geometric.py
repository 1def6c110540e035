"""The geometric distribution: the number of trials up to and including the first success."""

from redraft.distributions._univariate import Numeric


class Geometric(Numeric):
    """A geometric distribution for each field of counts from 1 up."""

    kind = "geometric"

    @property
    def p(self) -> float:
        return 1 / self.mean
