"""Messages of the rules topic, and tables, for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

from redraft.rules.spelling import visible
from redraftd.engine.control.commands import moment
from redraftd.wording import counted

Entry = dict[str, Any]


def say(*lines: str) -> None:
    for line in lines:
        print(visible(line))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Numbers stand to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else visible(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    pads = [str.rjust if isinstance(cell, int) else str.ljust for cell in (rows[0] if rows else header)]
    for row in header, *cells:
        yield "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()


def effects(entry: Entry) -> Iterator[str]:
    """What an applied command did."""
    if to := entry.get("to"):
        yield f"Returned to checkpoint {to['checkpoint']}, of {moment(to['time'])} and seq {to['seq']}."
    if entry.get("dropped"):
        yield f"{counted(entry['dropped'], 'waiting record')} will be counted but not learned."
    if entry.get("rule") and (entry["command"] == "approve" or "baseline" in entry):
        yield f"Revision {entry['revision']} is in force: {entry['rule']}"
    if entry.get("undo"):
        yield f"Checkpoint {entry['undo']} holds the models as they were."
    elif "undo" in entry:
        yield "The models as they were did not fit checkpoints.bytes, and are gone."


def story(entry: Entry) -> Iterator[str]:
    """One entry of a history."""
    when = moment(entry["time"])
    if "command" in entry:
        by = f" by {entry['who']}: {entry['why']}" if "who" in entry else ": the configuration changed"
        applied = entry["status"] == "applied"
        yield f"{when}  {entry['command']}{'' if applied else ' (' + entry['status'] + ')'}{by}"
        details = effects(entry) if applied else filter(None, [entry.get("reason")])
    else:
        whose = "" if entry["model"] == "model" else f" of the challenger {entry['model']}"
        gain = f"fixes {entry['fixes']:,} and causes {entry['causes']:,} mistakes"
        what = f"revision {entry['revision']}{whose}{' (pending)' * entry['pending']}"
        yield f"{when}  {what}: {gain} in {counted(entry['evidence'], 'record')}"
        details = iter([*entry["changes"], entry["rule"]])
    yield from (f"    {line}" for line in details)
