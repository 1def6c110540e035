"""What a tenant runs after its configuration changes, and which of its models go on."""

import msgspec
import numpy as np
from msgspec.structs import replace

from redraft import kinds
from redraft.compiled import Array
from redraft.errors import RedraftError
from redraftd.config.model import Learner, Policy, Setup
from redraftd.engine.tenants.table import LEARNERS

_key = msgspec.json.Encoder().encode


class Succession:
    """Learners that differ only in names and adjustable options can open each other's models."""

    def __init__(self) -> None:
        self.adjusts = True  # but not while a migrated journal is replayed, since it did not when it ran
        self._lineages: dict[bytes, bytes] = {}

    def same(self, one: Learner | None, other: Learner) -> bool:
        return one == other or bool(one and self.adjusts and self._lineage(one) == self._lineage(other))

    def adjusted(self, learner: Learner, like: Learner | None, stated: bool = False) -> Learner:
        """With the adjustable options of `like`. If `stated`, only with those that are not the default."""
        if like is None or like.kind != learner.kind or not self.adjusts:
            return learner
        defaults, adjustable = _options_of(like.kind)
        taken = {name: like.options[name] for name in adjustable if name in like.options}
        taken = {name: value for name, value in taken.items() if not stated or value != defaults[name]}
        return replace(learner, options=learner.options | taken)

    def overruled(self, own: Setup, wanted: Setup) -> Setup:
        """A setup that came with a tenant, under the configuration's budget and its say on who decides."""
        learners = {
            name: self.adjusted(learner, wanted.learners.get(name), stated=True)
            for name, learner in own.learners.items()
        }
        is_stated = self.adjusts and wanted.policy.decide != Policy().decide
        policy = replace(own.policy, decide=wanted.policy.decide) if is_stated else own.policy
        policy = replace(policy, budget=wanted.policy.budget, budget_scope=wanted.policy.budget_scope)
        return Setup(learners=learners, policy=policy)

    def keeping_models(self, wanted: Setup, current: Setup) -> Setup:
        """`wanted` with the current main model, and the challengers whose only change is its rule."""
        learners, rule = dict(wanted.learners), wanted.learners["model"].rule
        for name, learner in current.learners.items():
            if name == "model" or self.same(learners.get(name), replace(learner, rule=rule)):
                learners[name] = self.adjusted(learner, learners[name])
        return replace(wanted, learners=learners)

    def sources(self, old: Setup, new: Setup, fixed: set[str]) -> Array:
        """For each new learner, the place of the old one that it goes on from, or -1.

        A learner goes on under its own name if it can. Those named in `fixed` can do nothing else.
        """
        sources, free = np.full(LEARNERS, -1), dict(enumerate(old.learners.items()))
        for renaming in False, True:
            for place, (name, learner) in enumerate(new.learners.items()):
                for at, (old_name, held) in free.items():
                    may = not fixed & {name, old_name} if renaming else name == old_name
                    if sources[place] < 0 and may and self.same(held, learner):
                        sources[place] = at
                free.pop(int(sources[place]), None)
        return sources

    def _lineage(self, learner: Learner) -> bytes:
        if (key := _key(learner)) not in self._lineages:
            defaults, adjustable = _options_of(learner.kind)
            options = {
                name: value for name, value in (defaults | learner.options).items() if name not in adjustable
            }
            self._lineages[key] = _key(replace(learner, options=options, names={}))
        return self._lineages[key]


def is_manual(learner: Learner) -> bool:
    return learner.options.get("approve") == "manual"


def _options_of(name: str) -> tuple[dict[str, object], tuple[str, ...]]:
    """A kind's defaults, and its adjustable options."""
    try:
        kind = kinds.find(name)
    except RedraftError:  # its plug-in is gone
        return {}, ()
    return msgspec.json.decode(_key(kind.options())), kind.adjustable
