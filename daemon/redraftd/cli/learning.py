"""What `train`, `predict` and `cv` share: choosing a mergeable model, and reading a file for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from cyclopts import Group, Parameter

from redraft.errors import RedraftError
from redraftd.cli.backtest import parse_option
from redraftd.cli.files import Names, split
from redraftd.cli.terminal import note

if TYPE_CHECKING:
    from redraft.algebra.monoid import Monoid
    from redraft.features.rows import Rows
    from redraftd.files.source import Source


@Parameter(name="*", group=Group("The model", sort_key=1), negative=())
@dataclass(frozen=True, kw_only=True)
class Training:
    model: str = "naive-bayes"
    """The kind of model. `redraft models` lists them."""
    k: int | None = None
    """The k of a kind that has one."""
    option: Names = ()
    """Any other option of the kind, as KEY=VALUE. Repeat it for several."""
    label: str | None = None
    """The column of labels, if it is not called "label". A model that does not classify ignores it."""
    positive: str | None = None
    """The label that counts as true, such as fraud. Every other label is then false."""
    exclude: Names = ()
    """Columns that the model must not learn from."""

    def empty(self) -> "Monoid":
        from redraft import kinds
        from redraft.algebra import registry

        if self.model not in registry.names() and self.model in kinds.names():
            raise RedraftError(
                f"{self.model} does not merge. Use `redraft backtest`, or a kind such as naive-bayes."
            )
        options = dict(map(parse_option, self.option)) | ({} if self.k is None else {"k": self.k})
        return registry.model(self.model)(**options)


class Chunk(NamedTuple):
    rows: "Rows"
    labels: list[Any] | None
    done: float  # the share of the file, or of its part, that has been read


class Reader:
    """A file's records, without the columns that are not fields."""

    def __init__(self, source: "Source", training: Training, labelled: bool) -> None:
        from redraftd.files.labels import LabelColumn

        self.source = source
        self.labels = LabelColumn(source, training.label or "label", training.positive) if labelled else None
        label = source.require(training.label, "--label") if training.label else source.find("label")
        self.without = [source.require(name, "--exclude") for name in split(training.exclude)]
        self.without += [label] if label else []

    def chunks(self, part: "Source | None" = None) -> Iterator[Chunk]:
        for batch in (part or self.source).batches():
            yield Chunk(
                batch.rows(self.without), self.labels.read(batch) if self.labels else None, batch.done
            )

    def finish(self, model: "Monoid") -> None:
        """Say what a user should know of the file and of the model that learned it."""
        if self.labels:
            self.labels.check_positive()
        if not model.records:
            raise RedraftError(f"{self.source.path} has no {'labelled ' * bool(self.labels)}records.")
        for text in self.source.notes.values():
            note(text)
        facts = model.describe()
        if facts.get("overflow"):
            note(f"{facts['overflow']:,} values met a limit. See `redraft models {model.kind}`.")
        if facts.get("sampled"):
            note(f"The model keeps a sample of {facts['kept']:,} records. --option capacity=N keeps more.")
        if facts.get("outside_support"):
            note(f"{facts['outside_support']:,} values were outside their distribution, and were ignored.")


def count(source: "Source") -> int:
    return sum(batch.size for batch in source.batches())
