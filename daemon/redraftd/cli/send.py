"""`redraft send`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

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
    late_labels: Annotated[bool, Parameter(negative=())] = False,
    every_label: Literal["true", "false"] | None = None,
    columns: ColumnOptions = Columns(),  # noqa: B008
    reading: FileOptions = FileOptions(),  # noqa: B008
) -> None:
    """Publish a file's rows as instances or late labels. Name the tenant with --tenant or --tenant-column.

    Parameters
    ----------
    file
        CSV, JSON, Parquet or xlsx (- for a pipe).
    config
        The daemon's YAML file, for the broker and the topic.
    exclude
        Columns not to send.
    late_labels
        The rows are labels for records that were sent before. Each needs an id. --time is the label's own.
    every_label
        With --late-labels, the label of every row, for a file such as a list of chargebacks.
    """
    from redraft import kinds
    from redraftd.config import load
    from redraftd.engine.messages import Outgoing
    from redraftd.files.instances import check, encode, keys
    from redraftd.files.late_labels import LabelReader
    from redraftd.files.records import RecordReader
    from redraftd.kafka.publish import Role, check_layout, publish
    from redraftd.wording import counted

    if every_label and not late_labels:
        raise RedraftError("--every-label needs --late-labels.")
    settings = load(config)
    role: Role = "labels" if late_labels else "instances"
    check_layout(settings, role)
    read = sent = 0

    def messages() -> Iterator[Outgoing]:
        nonlocal read, sent
        for records in reader.read():
            if isinstance(reader, LabelReader):
                batch = reader.messages(records)
            else:
                batch = Outgoing(keys(records), encode(records))
            read, sent = read + records.batch.size, sent + len(batch.values)
            yield batch
            advance(records.batch.done, sent)

    with compile_notice():
        source = reading.open(file)
        without = tuple(source.require(name, "--exclude") for name in split(exclude))
        if late_labels:
            every = None if every_label is None else every_label == "true"
            reader: RecordReader = LabelReader(source, columns, settings.input, every)
        else:
            reader = RecordReader(source, columns, settings.input, without, named=settings.fields())
        if not (late_labels or reader.tenant or reader.tenant_column):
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
            topic = publish(settings, role, messages())
    for text in source.notes.values():
        note(text)
    if isinstance(reader, LabelReader):
        marks = f" and {counted(reader.marks, 'blocked record')} with no label" if reader.marks else ""
        blank = f" Left out {counted(read - sent, 'row')} with no label." if read > sent else ""
        print(f"Sent {counted(sent - reader.marks, 'label')}{marks} to {topic}.{blank}")
        return
    unlabelled = "" if reader.label else ' They have no labels, as there is no column "label" and no --label.'
    print(f"Sent {counted(sent, 'record')} to {topic}.{unlabelled}")
