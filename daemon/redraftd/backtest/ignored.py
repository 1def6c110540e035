"""The fields of a file that the default kind makes little or no use of, each with the reason."""

import numpy as np

from redraft.features.rows import Rows
from redraft.revision.default.pool import RulePool
from redraftd.config.model import Policy
from redraftd.engine.engine import Engine
from redraftd.files.records import RecordReader

MAX_NAMES = 10_000  # a file whose names are made of ids has no end of them
BUSIEST = 20  # tenants that are asked about every field; the others only about those that none of them has


class Ignored:
    def __init__(self) -> None:
        self._names: dict[str, None] = {}

    def watch(self, rows: Rows) -> None:
        symbols = np.flatnonzero(np.bincount(rows.cells["name"])).tolist()
        self._names |= dict.fromkeys(map(rows.symbol, symbols[: max(MAX_NAMES - len(self._names), 0)]))

    def reasons(self, engine: Engine, reader: RecordReader) -> dict[str, str]:
        """A field is ignored if no tenant uses it. The reason is that of the busiest one that has it."""
        models, table = engine.models, engine.tenants.used
        groups = [group for group in models.groups if isinstance(group.main.pool, RulePool)]
        if not groups or not reader.label:
            return {}
        found, read = (
            self._left_out(groups[0].setup.policy, reader),
            {name for group in groups for name in group.fields},
        )
        names = [name for name in self._names if name not in found]
        unmet, has_overflowed = dict.fromkeys(names), False
        for rank, tenant in enumerate(np.argsort(-table["records"], kind="stable").tolist()):
            if not table["records"][tenant] or (rank >= BUSIEST and not unmet):
                break
            learner, slot = models.of(tenant)["model"]
            if isinstance(learner.pool, RulePool) and slot >= 0:
                has_overflowed |= learner.pool.describe(slot)["overflow"] > 0
                for name, reason in learner.pool.unused(slot, names if rank < BUSIEST else [*unmet]).items():
                    found[name] = reason and found.get(name, reason)
                    unmet.pop(name, None)
        found |= dict.fromkeys(
            unmet, "too many fields" if has_overflowed else "in no record that was learned"
        )
        return {name: reason for name, reason in found.items() if reason and not _is_within(name, read)}

    def _left_out(self, policy: Policy, reader: RecordReader) -> dict[str, str]:
        """Those that never reach a model."""
        source = reader.source
        holders = {name[:at] for name in self._names for at, mark in enumerate(name) if mark == "."}
        absent = set(source.fields(source.columns)) - {*self._names, *holders, *source.fields(reader.roles)}
        found = dict.fromkeys(sorted(absent), "empty, or left out by the input section")
        for name in source.fields([reader.time.column]) if reader.time else ():
            if name not in self._names:
                found[name] = "the record's time, but no date that a rule could read"
        for listed, reason in (
            (policy.exclude, "excluded"),
            (policy.entities, "an entity, of which only the history is used"),
        ):
            found |= {name: reason for name in self._names if _is_within(name, set(listed))}
        return found


def _is_within(name: str, fields: set[str]) -> bool:
    steps = name.split(".")
    return any(".".join(steps[: size + 1]) in fields for size in range(len(steps)))
