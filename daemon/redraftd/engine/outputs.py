"""Results as the JSON messages of the output topics, encoded a column at a time."""

from functools import cache
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from redraft.compiled import Array
from redraft.pool import NO_CLASS
from redraftd.engine import classes
from redraftd.engine.columns import pick
from redraftd.engine.results import Scored
from redraftd.engine.tenants import BASELINE, DECIDED, MODEL, NO_VERDICT, REVISED

Columns = dict[str, list[Any]]
encode = msgspec.json.Encoder().encode


def messages(columns: Columns) -> list[bytes]:
    """One JSON object per row. A value of UNSET is left out."""
    return list(map(encode, map(_struct(*columns), *columns.values())))


@cache
def _struct(*names: str) -> type[msgspec.Struct]:
    return msgspec.defstruct("Message", names, gc=False)


def predictions(scored: Scored) -> Columns:
    which = np.flatnonzero(scored.steps["predicts"])
    if scored.judged is None or not len(which):
        return {"tenant": []}
    said, steps = scored.judged.members["model"], scored.steps.take(which)
    columns = _verdicts(scored, which, steps)
    forced = scored.judged.forced[which]
    columns["probability"] = np.where(forced == NO_VERDICT, said.probability[which], forced).tolist()
    columns["revision"] = [0] * len(which) if said.revision is None else said.revision[which].tolist()
    for name, values in ("terms", said.terms), ("overruled", said.overruled):
        if values is not None:
            columns[name] = pick(values, which)
    if (answer := scored.group.main.kind.answer) and said.answers is not None:
        columns[answer] = pick(said.answers, which)
    if (forced != NO_VERDICT).any():
        columns["forced"] = _where(forced != NO_VERDICT, np.where(forced == 1, "always", "never").tolist())
    if steps["counts"].any():
        columns |= {
            name: _where(steps["counts"], values) for name, values in _mistakes(scored, which, steps).items()
        }
    return columns


def outcomes(scored: Scored) -> Columns:
    which = np.flatnonzero(scored.steps["counts"] & ~scored.steps["predicts"])
    if not len(which):
        return {"tenant": []}
    steps = scored.steps.take(which)
    columns = _verdicts(scored, which, steps) | _mistakes(scored, which, steps)
    columns |= {"record_seq": steps["record"].tolist(), "assumed": steps["assumed"].tolist()}
    if (corrected := steps["before"] != NO_CLASS).any():
        columns["corrects"] = _where(corrected, classes.decode(steps["before"], steps, scored.tenants))
    return columns


def _verdicts(scored: Scored, which: Array, steps: Array) -> Columns:
    verdicts, who = scored.verdicts[which], steps["tenant"]

    def verdict(column: int) -> list[Any]:
        return classes.decode(verdicts[:, column], steps, scored.tenants)

    columns: Columns = {
        "tenant": pick(scored.tenants.names, who),
        "id": pick(scored.ids, which),
        "seq": steps["seq"].tolist(),
        "time": steps["time"].tolist(),
        "prediction": verdict(DECIDED),
        "baseline": (verdicts[:, BASELINE] == 1).tolist(),
    }
    has_rule = verdicts[:, REVISED] != NO_VERDICT
    if has_rule.any():
        columns["revised"] = _where(has_rule, verdict(REVISED))
    if has_rule.any() or scored.group.setup.policy.decide != "model":
        columns["model"] = _where(has_rule | (scored.group.setup.policy.decide != "model"), verdict(MODEL))
    beside = []
    for place, name in enumerate(list(scored.group.members)[1:], MODEL + 1):
        answers = scored.judged.members[name].answers if scored.judged else None
        beside.append(
            verdict(place) if answers is None else _where(steps["predicts"], pick(answers, which), None)
        )
    if beside:
        columns["challengers"] = list(map(_struct_of(*list(scored.group.members)[1:]), *beside))
    return columns


@cache
def _struct_of(*keys: str) -> type[msgspec.Struct]:
    """For keys that users chose, which need not be identifiers."""
    names = {f"key{place}": key for place, key in enumerate(keys)}
    return msgspec.defstruct("Challengers", names, rename=names, gc=False)


def _mistakes(scored: Scored, which: Array, steps: Array) -> Columns:
    decided, label = scored.verdicts[which, DECIDED], steps["label"]
    judged = decided != NO_VERDICT  # a model that does not classify gives no verdict
    return {
        "label": classes.decode(label, steps, scored.tenants),
        "mistake": _where(judged, ((decided != label) & (label != NO_CLASS)).tolist(), None),
        "mistakes": _where(judged, steps["mistakes"].tolist(), None),
    }


def _where(present: Array, values: list[Any], otherwise: Any = UNSET) -> list[Any]:
    for place in np.flatnonzero(~present).tolist():
        values[place] = otherwise
    return values
