"""`redraft send`."""

from collections.abc import Iterator
from pathlib import Path

from redraft.errors import RedraftError
from redraftd.cli.files import ColumnOptions, FileOptions, Names, split
from redraftd.cli.terminal import compile_notice, note, progress
from redraftd.files.reading import Columns


def send(
    file: Path,
    /,
    *,
    config: Path | None = None,
    exclude: Names = (),
    columns: ColumnOptions = Columns(),  # noqa: B008
    reading: FileOptions = FileOptions(),  # noqa: B008
) -> None:
    """Publish a file's rows as instances. Name the tenant with --tenant or --tenant-column.

    Parameters
    ----------
    file
        CSV, JSON, Parquet or xlsx (- for a pipe).
    config
        The daemon's YAML file, for the broker and the topic.
    exclude
        Columns not to send.
    """
    from redraft import kinds
    from redraftd.config import load
    from redraftd.engine.messages import Outgoing
    from redraftd.files.instances import check, encode, keys
    from redraftd.files.records import RecordReader
    from redraftd.kafka.publish import check_layout, publish
    from redraftd.wording import counted

    settings = load(config)
    check_layout(settings)
    sent = 0

    def messages() -> Iterator[Outgoing]:
        nonlocal sent
        for records in reader.read():
            sent += records.batch.size
            yield Outgoing(keys(records), encode(records))
            advance(records.batch.done, sent)

    with compile_notice():
        source = reading.open(file)
        reader = RecordReader(
            source,
            columns,
            settings.input,
            tuple(source.require(name, "--exclude") for name in split(exclude)),
            named=settings.fields(),
        )
        if not (reader.tenant or reader.tenant_column):
            raise RedraftError("Name the tenant with --tenant NAME, or its column with --tenant-column.")
        tenants = [reader.tenant] if reader.tenant else [None, *settings.tenants]
        models = [kinds.find(settings.setup(name).learners["model"].kind) for name in tenants]
        if reader.label and not any(kind.many_classes or kind.answer for kind in models):
            reader.label.check_binary()  # or every record would be a dead letter
        learners = [one for name in tenants for one in settings.setup(name).learners.values()]
        if any(one.kind != "rule" for one in learners):  # the daemon could not tell it from other features
            reader.without |= reader.roles
        # A record cannot be taken back, so a fault anywhere in the file must show before the first is sent.
        with progress("Checking") as advance:
            check(reader, settings.limits.record_bytes, advance)
        with progress("Sending") as advance:
            topic = publish(settings, messages())
    for text in source.notes.values():
        note(text)
    unlabelled = "" if reader.label else ' They have no labels, as there is no column "label" and no --label.'
    print(f"Sent {counted(sent, 'record')} to {topic}.{unlabelled}")
