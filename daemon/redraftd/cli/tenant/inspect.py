"""The commands that only read."""

from collections.abc import Iterator
from typing import Any

import msgspec

from redraft.rules.named import joined
from redraftd.cli.orders import ConfigFile, TenantName
from redraftd.cli.rule.shared import JsonFlag, to_json
from redraftd.cli.tenant import api
from redraftd.cli.tenant.selection import Selection
from redraftd.cli.tenant.wording import say, story, table
from redraftd.config import load
from redraftd.config.file import dump_rules
from redraftd.engine.control.commands import moment
from redraftd.engine.metrics.scorecards import Scorecard
from redraftd.kafka import commands

_COLUMNS = "tenant", "records", "labelled", "mistakes", "baseline_mistakes", "waiting", "revision"
_MARKS = "frozen", "paused", "set_aside"
_VERDICTS = {
    "prediction": "predictions",
    "frozen": "frozen rule",
    "revised": "revised rule",
    "model": "model",
}
_FIGURES = "labelled", "mistakes", "false_positives", "false_negatives"
_STATES = {
    "paused": "It learns nothing while the models fill their share of limits.memory.",
    "frozen": "It is frozen, and learns nothing.",
    "pinned": "Its main model was set by a command, so the configuration leaves it alone.",
    "outdated": "It keeps a model that the configuration no longer gives it. `reset` takes up the new one.",
}


def list_(*, selection: Selection | None = None, config: ConfigFile = None, json: JsonFlag = False) -> None:
    """List the tenants with their counts, from the mistakes topic."""
    tenants = (selection or Selection()).tenants(load(config))
    if json:
        print(to_json(tenants))
    elif tenants:
        rows = [
            [*(one[name] for name in _COLUMNS), ", ".join(filter(one.get, _MARKS)).replace("_", " ")]
            for one in tenants
        ]
        say(*table([*(name.replace("_", " ") for name in _COLUMNS), ""], rows))
    else:
        say("No tenant is selected." if selection else "There are no tenants yet.")


def show(
    tenant: TenantName, /, *, config: ConfigFile = None, url: api.Url = None, json: JsonFlag = False
) -> None:
    """Show a tenant's rule, counts and checkpoints. It asks a worker over HTTP."""
    detail = msgspec.json.decode(api.get(load(config), url, tenant))
    say(*[to_json(detail)] if json else _portrait(detail))


def history(tenant: TenantName, /, *, config: ConfigFile = None, json: JsonFlag = False) -> None:
    """List a tenant's revisions and the commands that it was given, oldest first, from the rules topic."""
    found = map(commands.entry, commands.history(load(config), tenant))
    entries = [entry for entry in found if entry.get("tenant") == tenant]
    if json:
        print(to_json(entries))
    elif entries:
        say(*(line for entry in entries for line in story(entry)))
    else:
        say(f"There is no revision or command on record for {tenant}.")


def _levels(detail: dict[str, Any], baseline: str | None) -> Iterator[str]:
    """The rule in force, and what it is made of."""
    yield from (
        f"{name:<10}{rule}" for name, rule in (("Rule:", detail["rule"]), ("Baseline:", baseline)) if rule
    )
    if shared := detail.get("shared"):
        yield f"Shared:   revision {shared['revision']}: {shared['rule']}"
        first, *rest = shared["own_edits"] or ["no edits of the shared rule"]
        yield f"Own:      {first}"
        yield from (f"{'':<10}{edit}" for edit in rest)


def _portrait(detail: dict[str, Any]) -> Iterator[str]:
    counts, setup, main = detail["counts"], detail["setup"]["model"], detail["models"]["model"]
    yield f"{detail['tenant']}: kind {detail['kind']}, revision {detail['revision']}, seq {detail['seq']}"
    yield from (sentence for state, sentence in _STATES.items() if detail.get(state))
    yield from (f"Set aside: {name}. {reason}" for name, reason in detail.get("set_aside", {}).items())
    rules = {
        "Pending": main.get("pending") and f"revision {main['pending']}: {main['pending_rule']}",
        "Always": setup["always"],
        "Never": setup["never"],
    }
    yield ""
    yield from _levels(detail, joined(setup["rule"]) if isinstance(setup["rule"], dict) else setup["rule"])
    yield from (f"{name + ':':<10}{text}" for name, text in rules.items() if text)
    yield from ["", *dump_rules(detail["rules"]), ""] if detail.get("rules") else ()
    yield f"Records:  {counts['records']:,}, with {counts['waiting']:,} waiting for a label"
    is_priced = any(setup["costs"].values())
    rows = [
        [_VERDICTS[name], *(one[figure] for figure in _FIGURES), *[round(one["cost"])] * is_priced]
        for name, one in detail["verdicts"].items()
    ]
    yield ""
    yield from table(["", "labelled", "mistakes", "false alarms", "misses", *["cost"] * is_priced], rows)
    if challengers := counts.get("challengers"):
        rows = []
        for name, one in challengers.items():
            frozen = one.get("baseline_mistakes")
            rows.append([name, one["labelled"], one["mistakes"], "unknown" if frozen is None else frozen])
        yield ""
        yield from table(["challenger", "labelled", "mistakes", "baseline mistakes"], rows)
    yield ""
    if cards := msgspec.convert(detail.get("scorecards", []), list[Scorecard]):
        yield from table(
            ["rule", *map(str.lower, Scorecard.HEADER)], [[one.name, *one.cells()] for one in cards]
        )
        yield ""
    rows = [
        [one["checkpoint"], moment(one["time"]), one["seq"], one["revision"], one["before"] or ""]
        for one in detail["checkpoints"]
    ]
    yield from (
        table(["checkpoint", "time", "seq", "revision", "before"], rows) if rows else ["No checkpoints yet."]
    )
