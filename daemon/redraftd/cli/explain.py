"""`redraft explain`."""

from collections.abc import Iterator
from typing import Any

import msgspec

from redraft.rules.spelling import write_text
from redraftd.cli.moments import parse_moment
from redraftd.cli.orders import ConfigFile, TenantName
from redraftd.cli.rule.shared import JsonFlag, to_json
from redraftd.cli.tenant.wording import say, story
from redraftd.cli.terminal import compile_notice
from redraftd.config import load
from redraftd.engine.control.commands import moment
from redraftd.kafka.audit import audit

_TRUTHS = {True: "true", False: "false", None: "unknown"}


def explain(
    tenant: TenantName,
    id: str,
    /,
    *,
    config: ConfigFile = None,
    since: str | None = None,
    json: JsonFlag = False,
) -> None:
    """Show how a record was decided: its values, the revision, the terms that fired and its outcome.

    It searches the topics, so it needs no worker, and finds only what Kafka has retained.

    Parameters
    ----------
    id
        The record's id. If several records had it, the last is shown.
    since
        Search only from a time on, such as 2026-03-01T09:00Z, or an age, such as 2d.
    """
    with compile_notice():
        found = audit(load(config), tenant, id, None if since is None else parse_moment(since))
    say(*[to_json(found)] if json else _account(found))


def _account(found: dict[str, Any]) -> Iterator[str]:
    said, record = found["prediction"], found["record"]
    yield f"Record {said['id']} of {said['tenant']}: seq {said['seq']}, {moment(said['time'])}"
    if found["earlier"]:
        yield f"Earlier records with this id had seq {', '.join(map(str, found['earlier']))}."
    if record:
        yield f"From {record['topic']}, partition {record['partition']}, offset {record['offset']}"
        yield from (f"    {name} = {_spelt(value)}" for name, value in record["features"].items())
    else:
        yield "The input topic no longer holds this record, or holds several that could be it."
    yield from (f"    {name} = {_spelt(value)}" for name, value in said.get("history", {}).items())
    yield ""
    chance = (
        "" if said["probability"] is None else f", with a probability of {said['probability']:.3f} for true"
    )
    yield f"Prediction: {_spelt(said['prediction'])}{chance}"
    if "forced" in said:
        yield f"    The `{said['forced']}` clause decided it."
    if said.get("held_back"):
        yield "    The budget held its flag back."
    if said.get("rules"):
        yield f"    Rules that fired: {', '.join(map(write_text, said['rules']))}"
    if said.get("overruled"):
        yield f"    The model overruled the rule, because of: {', '.join(said['overruled'])}"
    yield from (
        f"    {name}: {_spelt(said[name])}" for name in ("baseline", "revised", "model") if name in said
    )
    yield ""
    yield f"Revision {said['revision']}: {found['rule'] or 'no rule on record'}"
    yield from (f"    {line}" for line in (story(found["origin"]) if found["origin"] else ()))
    if found["shared_rule"]:
        yield f"Shared revision {said['shared_revision']}: {found['shared_rule']}"
    for term in found["terms"]:
        yield f"{'Fired:' if term['fired'] else 'Silent:':<8}{term['term']}"
        yield from (
            f"        {_TRUTHS[truth]:<8}{condition}" for condition, truth in term["conditions"].items()
        )
    yield ""
    for outcome in found["outcomes"]:
        how = " (assumed)" * outcome.get("assumed", False)
        verdict = "a mistake" if outcome["mistake"] else "no mistake"
        yield f"Label at seq {outcome['seq']}: {_spelt(outcome['label'])}{how}, so {verdict}"
    if not found["outcomes"]:
        yield "No label has come."


def _spelt(value: Any) -> str:
    return msgspec.json.encode(value).decode().removesuffix(".0")
