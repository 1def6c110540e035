"""Working on a whole batch at once, while a bad message costs only itself."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from redraftd.engine.messages import Reject

Cause = Literal["format", "limit", "schema", "tenant", "time", "label"]
NOTHING = b"{}"  # stands in for a message that has dropped out


class Refusal(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Faults(dict[int, Reject | None]):
    """The messages that have dropped out, by place. Only the first fault counts, and None is no error."""

    def refuse(self, place: int, cause: Cause, reason: str) -> None:
        self.setdefault(place, Reject(place, cause, reason[:500]))

    def skip(self, place: int) -> None:
        self.setdefault(place, None)

    def adopt(self, found: "Faults", places: Sequence[int]) -> None:
        """Take over what was found among the messages at `places`."""
        for reject in filter(None, found.values()):
            self.setdefault(places[reject.row], reject._replace(row=places[reject.row]))

    def map(self, function: Callable[[Any], Any], items: Iterable[Any], stand_in: Any = None) -> list[Any]:
        """`function` of each message's item, or `stand_in` where it finds fault."""
        results: list[Any] = []
        remaining = map(function, items)
        while True:
            try:
                results.extend(remaining)  # keeps what came before an exception
                return results
            except Refusal as refusal:
                self.refuse(len(results), refusal.cause, str(refusal))
            except RecursionError:
                self.refuse(len(results), "limit", "the message is nested too deep")
            except UnicodeError:
                self.refuse(len(results), "format", "the message is not UTF-8")
            except ValueError as error:  # as are msgspec's
                self.refuse(len(results), "format", str(error))
            results.append(stand_in)
