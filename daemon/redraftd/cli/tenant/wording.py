"""Messages of the rules topic, and tables, for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from redraft.errors import RedraftError
from redraft.rules import parse
from redraft.rules.diff import diff, lines
from redraft.rules.spelling import visible
from redraftd.engine.control.commands import moment
from redraftd.wording import counted

Entry = dict[str, Any]

_EFFECTS = {  # by the label, and the new verdict
    (True, True): "catch the positive",
    (True, False): "miss the positive",
    (False, True): "wrongly flag the negative",
    (False, False): "clear the negative",
}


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
    if rejected := entry.get("rejected"):
        yield f"Revision {rejected['revision']} is rejected."
    if entry.get("undo"):
        yield f"Checkpoint {entry['undo']} holds the models as they were."
    elif "undo" in entry:
        yield "The models as they were did not fit checkpoints.bytes, and are gone."


def proposal(pending: Entry) -> Iterator[str]:
    """A pending revision, as the API lists it."""
    when = moment(pending["time"])
    yield f"{pending['tenant']}: revision {pending['revision']}, digest {pending['digest']}, of {when}"
    yield from (f"    {line}" for line in _revision(pending))


def _revision(entry: Entry) -> Iterator[str]:
    try:
        yield from map(str, lines(diff(*(parse(entry[side], stored=True) for side in ("previous", "rule")))))
    except RedraftError:  # too long to read, or a plug-in's own notation
        yield from (*entry["changes"], entry["rule"])
    if "impact" in entry:
        yield from _impact(entry["impact"])
    else:  # as an earlier release wrote it
        evidence = counted(entry["evidence"], "remembered record")
        yield f"It fixes {entry['fixes']:,} and causes {entry['causes']:,} mistakes in {evidence}."


def passes_budget(impact: Entry) -> bool:
    return bool(impact.get("budget") and impact.get("share_after", 0) > impact["budget"])


def _impact(impact: Entry) -> Iterator[str]:
    if not impact["records"]:
        yield "No labelled records are kept yet, so there is no evidence."
        return
    later = " that came after it" * impact["held_out"]
    assumed = f", {impact['assumed']:,} of them with inferred labels" * bool(impact["assumed"])
    basis = f"{counted(impact['records'], 'record')}{later}{assumed}"
    yield f"For each 1,000 records, with 95% intervals, from {basis}:"
    for name in "flags", "catches", "false_alarms", "cost":
        change, low, high = (f"{impact[name][part]:+,.1f}" for part in ("change", "low", "high"))
        yield f"  {name.replace('_', ' '):<13}{change:>9}  ({low} to {high})"
    if "share_after" in impact:
        before, after = impact["share_before"], impact["share_after"]
        yield f"It would fire on about {after:.1%} of the records, in place of {before:.1%}."
    if passes_budget(impact):
        yield (
            f"That is more than the budget of {100 * impact['budget']:g}%. Redraft holds flags back to keep "
            "to it, but a copy of the rule would not."
        )
    for one in impact.get("examples", ()):
        name = f" {one['id']}" if "id" in one else ""
        effect = _EFFECTS[one["label"], one["after"]]
        yield f"It would {effect}{name}: {msgspec.json.encode(one['features']).decode()}"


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
        yield f"{when}  revision {entry['revision']}{whose}{' (pending)' * entry['pending']}"
        details = _revision(entry)
    yield from (f"    {line}" for line in details)
