"""A copy of everything that a tenant has learned: taking one, and putting one in its place."""

from typing import Any

import cramjam
import msgspec
import numpy as np

from redraft.errors import RedraftError
from redraftd.config.model import Learner, Setup, setup_of
from redraftd.engine.control.export import Content, Export, Score
from redraftd.engine.engine import Engine
from redraftd.engine.events import Label
from redraftd.engine.tenants import COST, COUNTERS, MODEL


class Image(msgspec.Struct, array_like=True):
    learners: dict[str, Learner]
    models: dict[str, bytes]
    classes: list[Label]
    learned: int
    pinned: bool

    @staticmethod
    def of(engine: Engine, tenant: int) -> "Image":
        row, learners = engine.tenants.table[tenant], engine.roster.group_of(tenant).setup.learners
        models = dict(zip(learners, engine.roster.save(tenant), strict=True))
        classes = list(engine.tenants.classes.get(tenant, ()))
        return Image(learners, models, classes, int(row["learned"]), bool(row["pinned"]))

    def pack(self) -> bytes:
        return bytes(cramjam.zstd.compress(msgspec.msgpack.encode(self), level=3))

    @staticmethod
    def unpack(data: bytes) -> "Image":
        return msgspec.msgpack.decode(cramjam.zstd.decompress(data), type=Image)


def keys_of(setup: Setup) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The `model` and `challengers` sections that give this setup."""
    keys = {name: {"kind": one.kind, "rule": one.rule, **one.options} for name, one in setup.learners.items()}
    return keys.pop("model") | msgspec.json.decode(msgspec.json.encode(setup.policy)), keys


def export(engine: Engine, tenant: int) -> Export:
    row, image = engine.tenants.table[tenant], Image.of(engine, tenant)
    model, challengers = keys_of(engine.roster.group_of(tenant).setup)
    scores = row["scores"][: MODEL + len(image.models)].tolist()
    content = Content(
        tenant=engine.tenants.names[tenant],
        model=model,
        challengers=challengers,
        frozen=bool(row["frozen"]),
        seq=int(row["seq"]),
        learned=image.learned,
        counters={name: int(row[name]) for name in COUNTERS},
        recent=tuple(row["recent"].clip(0, 1).tolist()),
        scores=[Score(*map(int, score[:COST]), score[COST]) for score in scores],  # type: ignore[call-arg]
        classes=image.classes,
        models=image.models,
    )
    return Export.of(content)


def setup_in(content: Content) -> Setup:
    """The setup of an exported tenant, if the rest of the file fits it."""
    setup = setup_of(content.model, content.challengers)
    if content.models.keys() != setup.learners.keys() or len(content.scores) != MODEL + len(setup.learners):
        raise RedraftError("The file does not hold a model and counts for each of its learners.")
    return setup


def import_counts(row: np.void, content: Content) -> None:
    row["frozen"], row["learned"], row["recent"] = content.frozen, content.learned, content.recent
    row["seq"] = max(row["seq"], content.seq)
    for name in COUNTERS:
        row[name] = content.counters.get(name, 0)
    row["scores"] = 0
    row["scores"][: len(content.scores)] = list(map(msgspec.structs.astuple, content.scores))
