"""Results as the JSON messages of the output topics, encoded a column at a time."""

from functools import cache, lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from redraft.compiled import Array
from redraft.features.rows import hash_texts
from redraft.pool import NO_CLASS
from redraft.rules import parse, windows
from redraftd.engine.columns import Places, pick
from redraftd.engine.output.results import Scored
from redraftd.engine.steps import StepArray
from redraftd.engine.tenants import classes
from redraftd.engine.tenants.table import BASELINE, DECIDED, MODEL, NO_VERDICT, REVISED

Columns = dict[str, list[Any]]
_encoder = msgspec.json.Encoder()
encode = _encoder.encode


def messages(columns: Columns) -> list[bytes]:
    """One JSON object per row. A value of UNSET is left out."""
    return _encoder.encode_lines(map(_struct(*columns), *columns.values())).split(b"\n")[:-1]


@cache
def _struct(*names: str) -> type[msgspec.Struct]:
    return msgspec.defstruct("Message", names, gc=False)


def predictions(scored: Scored, places: Places | None = None) -> Columns:
    places = scored.published() if places is None else places
    if scored.predictions is None or not len(places):
        return {"tenant": []}
    main, steps = scored.predictions.learners["model"], scored.steps.take(places)
    columns = _verdicts(scored, places, steps)
    forced = scored.predictions.forced[places]
    columns["probability"] = np.where(forced == NO_VERDICT, main.probability[places], forced).tolist()
    columns["revision"] = [0] * len(places) if main.revision is None else main.revision[places].tolist()
    for name, values in ("terms", main.terms), ("overruled", main.overruled):
        if values is not None:
            columns[name] = pick(values, places)
    if scored.group.names.is_named:
        columns["rules"] = scored.group.names.names(scored.predictions.rules[places])
    if scored.group.windows:
        columns["history"] = _history(scored, places)
    if (answer := scored.group.main.kind.answer) and main.answers is not None:
        columns[answer] = pick(main.answers, places)
    if (forced != NO_VERDICT).any():
        columns["forced"] = _where(forced != NO_VERDICT, np.where(forced == 1, "always", "never").tolist())
    if scored.predictions.shared:
        inside, numbers = scored.predictions.shared
        columns |= {name: _where(inside[places], [number] * len(steps)) for name, number in numbers.items()}
    if steps["fell_back"].any():
        columns["fallback"] = _where(steps["fell_back"], [True] * len(steps))
    if scored.held_back is not None:
        columns["held_back"] = _where(scored.held_back[places, 0], [True] * len(steps))
    if steps["counts"].any():
        columns |= {
            name: _where(steps["counts"], values) for name, values in _mistakes(scored, places, steps).items()
        }
    return columns


def _history(scored: Scored, places: Places) -> list[Any]:
    """The values of the windows in whatever fired: the revised rule's terms, the frozen rule or a clause."""
    made, group = scored.predictions, scored.group
    assert made
    policy, terms = group.setup.policy, made.learners["model"].terms
    clauses = {0: policy.never, 1: policy.always, NO_VERDICT: None}
    fired = (made.verdicts[places][:, [BASELINE, REVISED]] == 1).any(axis=1) | (made.forced[places] == 0)
    history: list[Any] = [UNSET] * len(places)
    for at, place in zip(np.flatnonzero(fired).tolist(), places[fired].tolist(), strict=True):
        rule = group.main.learner.rule if made.verdicts[place, BASELINE] == 1 else None
        wanted = _windows_in(rule, clauses[made.forced[place]], *(terms[place] if terms else ()))
        if wanted:
            cells = made.rows.cells[made.rows.start[place] : made.rows.start[place + 1]]
            values = dict(
                zip(made.rows.hashes[cells["name"]].tolist(), cells["number"].tolist(), strict=True)
            )
            history[at] = {name: values.get(key) for name, key in wanted.items()}
    return history


@lru_cache(4096)
def _windows_in(*rules: str | None) -> dict[str, int]:
    """Each as it is written, with the hash of its field."""
    found = [window for rule in rules if rule for window in windows(parse(rule, stored=True))]
    return dict(zip(map(str, found), hash_texts([window.name for window in found]).tolist(), strict=True))


def outcomes(scored: Scored) -> Columns:
    places = np.flatnonzero(scored.steps["counts"] & ~scored.steps["predicts"] & ~scored.steps["is_orphan"])
    if not len(places):
        return {"tenant": []}
    steps = scored.steps.take(places)
    columns = _verdicts(scored, places, steps) | _mistakes(scored, places, steps)
    columns |= {"record_seq": steps["record"].tolist(), "assumed": steps["assumed"].tolist()}
    if (corrected := steps["before"] != NO_CLASS).any():
        columns["corrects"] = _where(corrected, classes.decode(steps["before"], steps, scored.tenants))
    if scored.shared:
        inside, version = scored.shared
        columns["shared_version"] = _where(inside[places], [version] * len(places))
    return columns


def _verdicts(scored: Scored, places: Places, steps: StepArray) -> Columns:
    verdicts, owners = scored.verdicts[places], steps["tenant"]

    def verdict(column: int) -> list[Any]:
        return classes.decode(verdicts[:, column], steps, scored.tenants)

    columns: Columns = {
        "tenant": pick(scored.tenants.names, owners),
        "id": pick(scored.ids, places),
        "seq": steps["seq"].tolist(),
        "time": steps["time"].tolist(),
        "prediction": verdict(DECIDED),
        "baseline": (verdicts[:, BASELINE] == 1).tolist(),
    }
    has_rule = verdicts[:, REVISED] != NO_VERDICT
    if has_rule.any():
        columns["revised"] = _where(has_rule, verdict(REVISED))
    may_differ = not scored.group.setup.policy.follows_model
    if has_rule.any() or may_differ:
        columns["model"] = _where(has_rule | may_differ, verdict(MODEL))
    challengers = []
    for place, name in enumerate(list(scored.group.learners)[1:], MODEL + 1):
        answers = scored.predictions.learners[name].answers if scored.predictions else None
        challengers.append(
            verdict(place) if answers is None else _where(steps["predicts"], pick(answers, places), None)
        )
    if challengers:
        columns["challengers"] = list(map(_struct_of(*list(scored.group.learners)[1:]), *challengers))
    return columns


@cache
def _struct_of(*keys: str) -> type[msgspec.Struct]:
    """For keys that users chose, places need not be identifiers."""
    names = {f"key{place}": key for place, key in enumerate(keys)}
    return msgspec.defstruct("Challengers", names, rename=names, gc=False)


def _mistakes(scored: Scored, places: Places, steps: StepArray) -> Columns:
    decided, label = scored.verdicts[places, DECIDED], steps["label"]
    has_verdict = decided != NO_VERDICT  # a model that does not classify gives no verdict
    return {
        "label": classes.decode(label, steps, scored.tenants),
        "mistake": _where(has_verdict, ((decided != label) & (label != NO_CLASS)).tolist(), None),
        "mistakes": _where(has_verdict, steps["mistakes"].tolist(), None),
    }


def _where(present: Array, values: list[Any], otherwise: Any = UNSET) -> list[Any]:
    for place in np.flatnonzero(~present).tolist():
        values[place] = otherwise
    return values
