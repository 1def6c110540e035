"""`redraft backtest`."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from redraft.errors import RedraftError
from redraftd.cli.files import ColumnOptions, FileOptions, Names, split, written
from redraftd.cli.rule.shared import rule_from
from redraftd.cli.terminal import compile_notice, note, progress
from redraftd.files.reading import Columns

Rule = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group=Group("The model", sort_key=1), negative=())
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    rule: Rule = None
    """The rule to start from, as rule text or a SQL WHERE clause. Without one, a rule is learned."""
    rule_file: Path | None = None
    """In its place, a YAML or JSON file that maps names to conditions."""
    model: str | None = None
    """The kind of model, if not "rule". `redraft models` lists them."""
    k: int | None = None
    """The k of a kind that has one."""
    option: Names = ()
    """Any other option of the kind, as KEY=VALUE. Repeat it for several."""
    challenger: Names = ()
    """Kinds to score beside the model."""
    exclude: Names = ()
    """Fields that the model must not learn from."""
    entity: Names = ()
    """Keys, such as card, whose history the model learns from. It needs --time."""
    exclude_from_rules: Names = ()
    """Fields that the model may learn from, but that no revision may name."""
    false_positive_cost: str | None = None
    """What a false alarm costs: a number or a field."""
    false_negative_cost: str | None = None
    """What a miss costs: a number or a field, such as amount."""
    decide: Literal["model", "rule", "frozen"] | None = None
    """Whose verdict is the prediction: the model's (the default), the revised rule's or the frozen rule's."""
    budget: str | None = None
    """Flag at most this share of the records, such as 2%, and choose those that are most worth it."""
    budget_scope: Literal["deployment", "tenant"] | None = None
    """Whether that is a share of all tenants' records together (the default), or of each tenant's."""
    always: Rule = None
    """A condition on which to fire, whatever is learned."""
    never: Rule = None
    """A condition on which not to fire, whatever is learned."""

    def keys(self) -> dict[str, Any]:
        """As the `model` section of a configuration has them."""
        costs = {"false_positive": self.false_positive_cost, "false_negative": self.false_negative_cost}
        keys = {
            name: getattr(self, name) for name in ("k", "decide", "budget", "budget_scope", "always", "never")
        } | {
            "rule": rule_from(self.rule, self.rule_file),
            "kind": self.model,
            "exclude": split(self.exclude) or None,
            "entities": split(self.entity) or None,
            "exclude_from_rules": split(self.exclude_from_rules) or None,
            "costs": {side: _cost(cost) for side, cost in costs.items() if cost} or None,
        }
        return dict(map(parse_option, self.option)) | {
            key: value for key, value in keys.items() if value is not None
        }


@Parameter(name="*", group=Group("Late labels (with --time)", sort_key=3), negative=())
@dataclass(frozen=True, kw_only=True)
class LateOptions:
    delay: str | None = None
    """How long after its record a label arrives, such as 15m or 30d."""
    label_time: str | None = None
    """The column that says when each label arrived."""
    wait: str | None = None
    """How long a record waits for its label, as labels.wait does."""
    assume: Literal["false", "true"] | None = None
    """The label of a record that waited in vain, as labels.assume does. Without --time, of any blank."""


def backtest(
    file: Path,
    /,
    *,
    config: Path | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    share: Annotated[bool, Parameter(negative=())] = False,
    report: Path | None = None,
    predictions: Path | None = None,
    model: ModelOptions = ModelOptions(),
    columns: ColumnOptions = Columns(),  # noqa: B008
    late: LateOptions = LateOptions(),
    reading: FileOptions = FileOptions(),  # noqa: B008
) -> None:
    """Replay a file through the engine, with no broker. Each record is predicted, and then learned.

    Parameters
    ----------
    file
        CSV, JSON, Parquet or xlsx (- for a pipe), in the order that things happened.
    config
        The daemon's YAML file. The options here override it.
    json
        Print the result as one JSON object.
    share
        Let tenants learn from each other, as `sharing: true` does.
    report
        Write the result, with charts, to this HTML file.
    predictions
        Write the predictions topic's messages to this file, as JSON Lines.
    """
    import msgspec

    from redraft import kinds
    from redraft.compiled import lazily
    from redraft.revision.default.precompile import precompiling
    from redraftd.backtest.late import Timing
    from redraftd.backtest.plan import amended
    from redraftd.backtest.replay import Replay
    from redraftd.config import load
    from redraftd.files.records import RecordReader

    if predictions and report and predictions.resolve() == report.resolve():
        raise RedraftError("Give --predictions and --report a file each.")
    with ExitStack() as stack:
        stack.enter_context(compile_notice())
        stack.enter_context(lazily())
        settings = amended(load(config), model.keys(), split(model.challenger))
        settings = msgspec.structs.replace(settings, sharing=settings.sharing or share)
        kind = kinds.find(settings.setup().learners["model"].kind)
        if kind.name == "rule":
            stack.enter_context(precompiling())
        source = reading.open(file)
        reader = RecordReader(
            source, columns, settings.input, label_time=late.label_time, named=settings.fields()
        )
        if reader.label is None and predictions is None and not kind.answer:
            source.require("label", "--label")
        labels = settings.labels
        if late.assume:
            labels = msgspec.structs.replace(labels, assume=late.assume == "true")
        timing = None
        if late.delay or late.label_time or late.wait or (reader.time and labels.assume is not None):
            timing = Timing(reader, labels, late.delay, late.wait)
        elif late.assume:
            reader.blank = labels.assume
        lines, html = (
            stack.enter_context(written(path, file, config)) if path else None
            for path in (predictions, report)
        )
        with progress("Replaying") as advance:
            summary = Replay(
                settings,
                reader,
                timing,
                split((*model.exclude, *model.exclude_from_rules)),
                lines,
                bool(html),
            ).run(advance)
        if html:
            from redraftd.backtest.page import page

            html.write(page(summary).encode())
    if json:
        print(summary.json())
        for warning in summary.warnings:
            note(f"Warning: {warning}")
    else:
        from redraftd.backtest.screen import show

        show(summary)


def _cost(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def parse_option(text: str) -> tuple[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    try:
        if equals:
            return key.strip().replace("-", "_"), yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise RedraftError(f"--option takes KEY=VALUE, with the value as in a YAML file, not {text!r}.")
