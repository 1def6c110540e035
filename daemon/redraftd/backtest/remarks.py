"""What a reader must know to trust a backtest's figures."""

from collections import Counter
from collections.abc import Iterator

from redraft.compiled import Array
from redraft.rules.spelling import write_name
from redraftd.backtest.late import LateLabels, moment
from redraftd.backtest.summary import Summary
from redraftd.config import Config
from redraftd.config.model import MAX_ENTITIES
from redraftd.engine.engine import Engine
from redraftd.engine.join.label_feed import FEEDS, NEGATIVES, ONE_CLASS, feeds_of
from redraftd.engine.notices import SAMPLING
from redraftd.engine.tenants.succession import is_manual
from redraftd.engine.tenants.table import WAITING, TenantTable
from redraftd.files.records import RecordReader
from redraftd.wording import counted

NAMED = 20  # ignored fields for each reason, so that a note stays within a few lines


def add(
    summary: Summary, engine: Engine, reader: RecordReader, late: LateLabels | None, config: Config
) -> None:
    table, notes, warnings = engine.tenants.used, summary.notes, summary.warnings
    counts = {
        name: int(table[name].sum()) for name in ("assumed", "censored", "expired", "overflowed", "repeats")
    }
    summary.censored, summary.estimated = counts["censored"], counts["overflowed"] > 0
    feeds = feeds_of(table)[table["records"] > 0]
    summary.label_feeds = {FEEDS[feed].name: count for feed, count in Counter(feeds.tolist()).most_common()}
    if late:
        immature = int(table["queued"][:, WAITING].sum())
        settings = late.timing.settings
        summary.late = {
            "delay": late.timing.delay,
            "wait": settings.wait,
            "assume": _assumed(feeds, settings.assume),
        }
        summary.late |= {"immature": immature} | {name: counts[name] for name in ("assumed", "expired")}
        notes.append(late.timing.describe())
        notes.append(
            f"Still waiting at {moment(late.end)} UTC, and not scored: {counted(immature, 'record')}."
        )
        if counts["expired"]:
            notes.append(
                f"Not scored, as no label came in {settings.wait} and none could be assumed: "
                f"{counted(counts['expired'], 'record')}."
            )
        warnings += late.warnings.values()
    elif summary.total.scores:
        notes.append(
            "Each label is taken to arrive at once. If yours come later, see --delay and --label-time."
        )
        if config.labels.assume is not None and reader.blank is None:
            warnings.append("labels.assume was left out, as it needs --time.")
    if reader.label and engine.models.settings.labels.assume is None:
        _explain_feeds(summary, feeds, table[table["records"] > 0])
    if summary.estimated:
        notes.append(f"{SAMPLING} Left out: {counted(counts['overflowed'], 'record')}.")
    if evicted := int(table["evicted"].sum()):
        warnings.append(
            f"History outgrew its memory, and lost {counted(evicted, 'key')}. Raise limits.memory."
        )
    if fallbacks := int(table["fallbacks"].sum()):
        notes.append(f"The guard fell back on the frozen rule {counted(fallbacks, 'time')}.")
    if any(is_manual(group.main.learner) for _, group in engine.models.in_use()):
        warnings.append(
            "With approve: manual every revision waits, and nobody approves one in a backtest. "
            "To see the revised rule, add --option approve=auto."
        )
    if not (reader.tenant or reader.tenant_column) and "tenant" in reader.source.columns:
        warnings.append('"tenant" was read as a field. For a model for each, add --tenant-column tenant.')
    if len(summary.tenants) > 1 and not config.sharing and any(one.rule for one in summary.tenants.values()):
        notes.append("Each tenant learned alone. If they may learn from each other, --share is worth trying.")
    notes += _ignored(summary.ignored)
    if summary.censored:
        notes.append(
            f"Acted on, with the outcome unseen: {counted(summary.censored, 'record')}. They are not scored, "
            "so precision covers only the other records."
        )
    if counts["repeats"]:
        notes.append(
            f"Left out as repeats of an earlier id and its values: {counted(counts['repeats'], 'row')}."
        )
    for rejection in summary.rejections:
        first = "the first at " * (rejection.count > 1) + rejection.first
        warnings.append(f"{counted(rejection.count, 'row')} rejected ({first}): {rejection.reason}.")
    warnings += reader.source.notes.values()
    for name, accuracy in list(summary.suspects.items())[:5]:
        warnings.append(
            f'"{name}" alone predicts the label with {accuracy:.1%} balanced accuracy. If it is filled in '
            "after the outcome is known, these figures are too good. See --exclude."
        )
    if (
        reader.label
        and reader.label.binary
        and len(reader.label.given) == 1
        and _lacks_no_label(table, reader)
    ):
        warnings.append("Every record has the same label, so nothing tells the classes apart.")


def note_held_back(summary: Summary, count: int) -> None:
    if count:
        flags = counted(count, "flag")
        summary.notes.append(f"The budget held back {flags} of the revised rule. A copy of it has no budget.")


def suggest_entities(summary: Summary, names: list[str], reader: RecordReader) -> None:
    if names := names[:MAX_ENTITIES]:
        summary.notes.append(
            f"These look like entities, with many values that come back: {', '.join(names)}. To learn from "
            f"their history, add them to --entity{', and give --time' * (reader.time is None)}."
        )


def _ignored(reasons: dict[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        names = [write_name(name) for name in reasons if reasons[name] == reason]
        more = f" and {len(names) - NAMED:,} more, which --json lists" * (len(names) > NAMED)
        yield f"Ignored ({reason}): {', '.join(names[:NAMED])}{more}."


def _lacks_no_label(table: TenantTable, reader: RecordReader) -> bool:
    return reader.blank is None and not (
        table["assumed"].any() or table["expired"].any() or table["queued"][:, WAITING].any()
    )


def _explain_feeds(summary: Summary, feeds: Array, table: TenantTable) -> None:
    """Say what was made of the records with no label, for the tenants that had any."""
    for feed, count in Counter(feeds[table["assumed"] + table["expired"] > 0].tolist()).most_common():
        whose = f"For {counted(count, 'tenant')}: " if len(table) > 1 else ""
        _, meaning, advice = FEEDS[feed]
        (summary.warnings if advice else summary.notes).append(f"{whose}{meaning} {advice}".strip())


def _assumed(feeds: Array, configured: bool | None) -> bool | None:
    """The label that was assumed, where the tenants agree on it."""
    inferred = {feed == NEGATIVES for feed in feeds.tolist() if feed in ONE_CLASS}
    return inferred.pop() if configured is None and len(inferred) == 1 else configured
