"""The file that carries a tenant from one deployment, or one name, to another."""

from hashlib import sha256
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from redraft.errors import RedraftError
from redraft.pool import MAX_CLASSES

FORMAT, VERSION = "redraft-tenant", 1
MAX_CARDS = 2048  # more than the expert's rules and all the terms that can be added to them

Count = Annotated[int, Meta(ge=0, le=2**53)]
Share = Annotated[float, Meta(ge=0, le=1)]
Class = bool | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | float | Annotated[str, Meta(max_length=256)]


class Score(msgspec.Struct, forbid_unknown_fields=True):
    labelled: Count
    mistakes: Count
    true_positives: Count
    false_positives: Count
    false_negatives: Count
    cost: float


class Content(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A new field needs a default, which then stays out of the file and its checksum."""

    tenant: str
    model: dict[str, Any]  # as in the configuration file, as is the next
    challengers: dict[str, dict[str, Any]]
    frozen: bool
    seq: Count
    learned: Count
    counters: dict[str, Count]
    recent: tuple[Share, Share]
    scores: list[Score]  # of the prediction, the frozen rule, the revised rule, and then each learner
    classes: Annotated[list[Class], Meta(max_length=MAX_CLASSES - 2)]
    models: dict[str, bytes]
    # Of a challenger that missed some records: the frozen rule's and the model's mistakes on the others.
    beside: dict[str, tuple[Count, Count]] = {}
    history: bytes | None = None
    history_left_out: Count = 0  # lists of events, of the idlest keys, for which an import has no room
    scorecard_records: Count = 0
    # By the rules' numbers: the revision that added it, the records before it first fired, and its counts.
    scorecards: Annotated[
        list[tuple[Count, Count, Count, Count, Count, Count]], Meta(max_length=MAX_CARDS)
    ] = []


class Export(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal["redraft-tenant"]
    version: Literal[1]
    sha256: str
    content: Content

    @staticmethod
    def of(content: Content) -> "Export":
        return Export("redraft-tenant", 1, _digest(content), content)

    def checked(self) -> Content:
        if self.sha256 != _digest(self.content):
            raise RedraftError("The file was changed after its export: its checksum does not match.")
        return self.content


def check_counts(content: Content) -> None:
    """Refuse counts that no stream could have led to. The models check themselves when they are opened."""
    most = content.scores[1].labelled if len(content.scores) > 1 else 0  # the frozen rule judges every record
    rivals = dict(zip(content.challengers, content.scores[4:], strict=False))
    faults = {
        "a verdict was scored on more records than were labelled": any(
            score.labelled > most for score in content.scores
        ),
        "a verdict has more mistakes and true positives than labels": any(
            score.mistakes + score.true_positives > score.labelled for score in content.scores
        ),
        "a verdict has more false positives and negatives than mistakes": any(
            score.false_positives + score.false_negatives > score.mistakes for score in content.scores
        ),
        "a challenger's counts do not fit those beside them": any(
            name not in rivals or max(mistakes) > rivals[name].labelled
            for name, mistakes in content.beside.items()
        ),
        "a cost is too large to add to": any(abs(score.cost) > 1e300 for score in content.scores),
        "a class is listed twice": len({False, True, *content.classes}) < 2 + len(content.classes),
    }
    for fault in filter(faults.__getitem__, faults):
        raise RedraftError(f"The file holds an impossible value: {fault}.")


class _Header(msgspec.Struct):
    format: str
    version: int


def read(data: bytes) -> Export:
    try:
        header = msgspec.json.decode(data, type=_Header)
        if (header.format, header.version) != (FORMAT, VERSION):
            raise RedraftError(
                f"The file is {header.format[:40]!r} version {header.version}, "
                f"and this Redraft reads {FORMAT!r} version {VERSION}."
            )
        export = msgspec.json.decode(data, type=Export)
        export.checked()
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RedraftError(f"This is not a file from `redraft tenant export`: {error}") from None
    return export


def _digest(content: Content) -> str:
    return sha256(msgspec.json.encode(content)).hexdigest()
