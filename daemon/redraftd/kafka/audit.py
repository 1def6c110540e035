"""Piecing one decision together from the topics."""

import asyncio
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from redraft.errors import RedraftError
from redraft.features.rows import Rows
from redraft.history.derived import with_values
from redraft.rules import all_of, parse, terms
from redraft.rules.evaluate import Program
from redraft.sharing.levels import joined
from redraftd.config import Config
from redraftd.engine.formats import Decoded, Decoder
from redraftd.engine.join.ids import MADE_UP
from redraftd.engine.messages import Messages
from redraftd.engine.sharing.events import SHARED
from redraftd.kafka import browse
from redraftd.kafka.commands import entry, history
from redraftd.kafka.registry import Registry, decode
from redraftd.kafka.scan import scan

Entry = dict[str, Any]
_TRUTHS = False, None, True


class _Stored(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    value: bytes


def audit(config: Config, tenant: str, id: str, since: int | None) -> Entry:
    if not (predictions := _about(config, "predictions", tenant, id, since)):
        raise RedraftError("No prediction with this tenant and id is in the predictions topic.")
    published_at, said = predictions[-1].timestamp, entry(predictions[-1])
    entries = _life(history(config, tenant), published_at)
    origin, rule = rule_at(entries, said, config.setup(tenant).learners["model"].rule)
    record, rows = _record(config, said, since)
    late = map(entry, _about(config, "outcomes", tenant, id, since))
    if shared := _shared_rule(config, said):
        relation = "replaces" if said["revision"] else "follows"
        rule = joined(shared, rule or "false", (origin or {}).get("shared", {}).get("relation", relation))
    return {
        "prediction": said,
        "earlier": [entry(one)["seq"] for one in predictions[:-1]],
        "record": record,
        "rule": rule,
        "origin": origin,
        "shared_rule": shared,
        "terms": terms_on(rule, rows, said),
        "outcomes": [said] * ("label" in said) + [one for one in late if one["record_seq"] == said["seq"]],
    }


def _shared_rule(config: Config, said: Entry) -> str | None:
    if "shared_revision" not in said:
        return None
    entries = (one for one in map(entry, history(config, SHARED)) if "command" not in one)
    return next((one["rule"] for one in entries if one["revision"] == said["shared_revision"]), None)


def _about(config: Config, role: str, tenant: str, id: str, since: int | None) -> list[Any]:
    key = tenant.encode(errors="replace")
    spelt = msgspec.json.encode(id.encode(errors="replace").decode())[1:-1]  # only these need decoding
    found = (
        _Stored(at.partition, records.offsets[place], records.times[place], value)
        for at, records in scan(config, role, key, since)
        for place, (own, value) in enumerate(zip(records.keys, records.values, strict=True))
        if own == key and value and spelt in value
    )
    return browse.in_order(one for one in found if str(entry(one).get("id")) == id)


def _life(records: list[Any], time: int) -> list[Entry]:
    """The applied entries of the tenant that had this name at that time. A deleted one's seq starts again."""
    entries: list[Entry] = []
    for record in records:
        if (one := entry(record)).get("status", "applied") != "applied":
            continue
        if one.get("command") != "delete":
            entries.append(one)
        elif record.timestamp >= time:
            break
        else:
            entries = []
    return entries


def rule_at(entries: list[Entry], said: Entry, configured: str | None) -> tuple[Entry | None, str | None]:
    """The entry that put a prediction's revision into force, and the tenant's own rule in it.

    Revision numbers come round again after a command that replaces the model, so only the last such counts.
    """
    entries, origin = [one for one in entries if "baseline" in one or one.get("model") == "model"], None
    for one in entries:
        if "command" in one and one["seq"] > said["seq"]:
            break
        if "command" in one or (one["revision"] == said["revision"] and not one["pending"]):
            origin = one
    if origin and origin["revision"] == said["revision"]:
        own = origin["shared"]["own_rule"] if "shared" in origin else origin["rule"]
        return origin, own if said["revision"] else origin["baseline"]
    if origin or said["revision"]:
        return None, None
    return None, entries[0].get("previous_baseline", entries[0].get("previous")) if entries else configured


def _record(config: Config, said: Entry, since: int | None) -> tuple[Entry | None, Rows | None]:
    """The instance with this id and time. If its id was made up, it must be the only one of that time."""
    ids = {str(said["id"])} | ({None} if said["id"] == MADE_UP.format(said["tenant"], said["seq"]) else set())
    found = []
    for messages, decoded in _instances(config, said["tenant"], since):
        for row in np.flatnonzero(decoded.times == said["time"]).tolist():
            id = None if decoded.ids[row] is None else str(decoded.ids[row])
            if decoded.tenants[row] == said["tenant"] and id in ids and decoded.rows:
                rows, offset = decoded.rows.take(np.array([row])), messages.offsets[decoded.places[row]]
                place = {"topic": messages.topic, "partition": messages.partition, "offset": offset}
                found.append((place | {"features": rows.record(0)}, rows))
        if found and None not in ids:
            break
    # Copies of one record are one record. Between records that differ, nothing says which it was.
    alike = found and all(record["features"] == found[0][0]["features"] for record, _ in found)
    return found[0] if alike else (None, None)


def _instances(config: Config, tenant: str, since: int | None) -> Iterator[tuple[Messages, Decoded]]:
    decoder = Decoder(config)
    registry = Registry(config.input.registry) if config.input.registry else None
    for at, records in scan(config, "instances", tenant.encode(), since):
        messages = Messages("instances", at.topic, at.partition, *records)
        yield messages, asyncio.run(decode(decoder, registry, messages))


def terms_on(rule: str | None, rows: Rows | None, said: Entry) -> list[Entry]:
    """Each term of the rule on the record, or without the record just those that were published as fired."""
    if rule is None or rows is None:
        return [{"term": term, "fired": True, "conditions": {}} for term in said.get("terms", ())]
    dnf = terms(parse(rule, stored=True))
    conditions = list(dict.fromkeys(condition for term in dnf for condition in term))
    if published := said.get("history"):
        rows = with_values(rows, published)
    truths = dict(zip(conditions, Program(conditions).truth(rows)[0].tolist(), strict=True))
    return [
        {
            "term": str(all_of(term)),
            "fired": all(_TRUTHS[truths[condition]] for condition in term),
            "conditions": {str(condition): _TRUTHS[truths[condition]] for condition in term},
        }
        for term in dnf
    ]
