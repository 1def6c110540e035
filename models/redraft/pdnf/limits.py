"""How much work a search may do."""

from time import monotonic

from redraft.errors import RedraftError


class LimitError(RedraftError):
    """The question is too large to answer. The message names the limit."""


class Budget:
    """A limit on time, on steps or on neither. One on steps ends a search alike on any machine."""

    def __init__(self, seconds: float | None = None, steps: int | None = None) -> None:
        self.seconds, self.steps = seconds, steps
        self._began, self._spent = monotonic(), 0

    def spend(self, steps: int = 1) -> None:
        self._spent += steps
        if self.steps is not None and self._spent > self.steps:
            raise LimitError(f"The search reached its limit of {self.steps:,} steps.")
        if self.seconds is not None and monotonic() - self._began > self.seconds:
            raise LimitError(f"The search reached its time limit of {self.seconds:g} s.")
