"""A copy of everything that a tenant has learned: taking one, and putting one in its place."""

from typing import Any

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.history.store import Store
from redraft.storage import Format
from redraftd.config.limits import Limits
from redraftd.config.model import Learner, Setup, setup_of
from redraftd.engine.control.commands import COMMAND_BYTES
from redraftd.engine.control.export import Content, Export, Score
from redraftd.engine.events import Label
from redraftd.engine.tenants.models import TenantModels
from redraftd.engine.tenants.scorecards import COUNTS, SCORECARD
from redraftd.engine.tenants.table import (
    BASELINE,
    COST,
    COUNTERS,
    DECIDED,
    LABELLED,
    MODEL,
    TenantTable,
    infer_beside,
)
from redraftd.migrations.engine import tenant_snapshot_from_1

_EXPORTED = ["revision", "earlier", *COUNTS]
PAYLOAD = 0.7  # of an import's bytes: Base64 takes a quarter, and the settings and counts a little


class TenantSnapshot(msgspec.Struct):
    learners: dict[str, Learner]
    models: dict[str, bytes]
    classes: list[Label]
    learned: int
    pinned: bool

    @staticmethod
    def of(models: TenantModels, tenant: int) -> "TenantSnapshot":
        row, learners = models.tenants.table[tenant], models.group_of(tenant).setup.learners
        saved = dict(zip(learners, models.save(tenant), strict=True))
        classes = list(models.tenants.classes.get(tenant, ()))
        return TenantSnapshot(learners, saved, classes, int(row["learned"]), bool(row["pinned"]))


FORMAT = Format[TenantSnapshot]("checkpoint", TenantSnapshot, 2, [tenant_snapshot_from_1])


def keys_of(setup: Setup) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The `model` and `challengers` sections that give this setup."""
    keys = {
        name: {"kind": one.kind, "rule": one.names or one.rule, **one.options}
        for name, one in setup.learners.items()
    }
    return keys.pop("model") | msgspec.json.decode(msgspec.json.encode(setup.policy)), keys


def export(models: TenantModels, history: Store, tenant: int, limits: Limits) -> Export:
    """With no more history than a worker with these limits can import."""
    row, snapshot = models.tenants.table[tenant], TenantSnapshot.of(models, tenant)
    model, challengers = keys_of(models.group_of(tenant).setup)
    scores = row["scores"][: MODEL + len(snapshot.models)].tolist()
    rivals = zip(challengers, scores[MODEL + 1 :], row["beside"][1:], strict=False)
    cards = models.scorecards.of(tenant)[_EXPORTED].tolist()
    room = int(PAYLOAD * min(limits.budget.upload_bytes, COMMAND_BYTES))
    blocks, left_out = history.export(tenant, max(room - sum(map(len, snapshot.models.values())), 0))
    content = Content(
        tenant=models.tenants.names[tenant],
        model=model,
        challengers=challengers,
        frozen=bool(row["frozen"]),
        seq=int(row["seq"]),
        learned=snapshot.learned,
        counters={name: int(row[name]) for name in COUNTERS},
        recent=tuple(row["recent"].clip(0, 1).tolist()),
        scores=[Score(*map(int, score[:COST]), score[COST]) for score in scores],  # type: ignore[call-arg]
        classes=snapshot.classes,
        models=snapshot.models,
        beside={
            name: (int(pair[0]), int(pair[1]))
            for name, own, pair in rivals
            if own[LABELLED] != scores[BASELINE][LABELLED] and np.isfinite(pair).all()
        },
        history=blocks,
        history_left_out=left_out,
        scorecard_records=int(row["scorecard_records"]),
        scorecards=[tuple(max(n, 0) for n in card) for card in cards],  # type: ignore[misc]
    )
    return Export.of(content)


def setup_in(content: Content) -> Setup:
    """The setup of an exported tenant, if the rest of the file fits it."""
    setup = setup_of(content.model, content.challengers)
    if content.models.keys() != setup.learners.keys() or len(content.scores) != MODEL + len(setup.learners):
        raise RedraftError("The file does not hold a model and counts for each of its learners.")
    return setup


def scorecards_in(content: Content) -> Array:
    """An import forgets the tenant's records, so no later label is for one before `first`."""
    cards = np.zeros(len(content.scorecards), SCORECARD)
    cards[_EXPORTED] = content.scorecards
    cards["first"] = cards["fired"] > 0
    return cards


def import_counts(rows: TenantTable, content: Content) -> None:
    """Into a table of one row."""
    row = rows[0]
    row["frozen"], row["learned"], row["recent"] = content.frozen, content.learned, content.recent
    row["seq"] = max(row["seq"], content.seq)
    for name in COUNTERS:
        row[name] = content.counters.get(name, 0)
    row["scores"], row["scorecard_records"] = 0, content.scorecard_records
    row["scores"][: len(content.scores)] = list(map(msgspec.structs.astuple, content.scores))
    row["earlier_mistakes"] = row["curve_points"] = row["curve_halvings"] = 0
    infer_beside(rows)
    for place, name in enumerate(content.challengers, 1):
        row["beside"][place] = content.beside.get(name, row["beside"][place])
    row["settled_flags"] = content.scores[DECIDED].false_positives, content.scores[DECIDED].true_positives
