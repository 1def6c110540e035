"""The configuration that a backtest runs: the daemon's own, with the command line's changes."""

from typing import Any

import msgspec

from redraftd.config import Config
from redraftd.config.model import Policy


def amended(config: Config, keys: dict[str, Any], challengers: tuple[str, ...]) -> Config:
    """`keys` of `model` win over the file, but not a tenant's own budget. `challengers` are kinds to add."""
    added = {kind: {"kind": kind} for kind in challengers}
    default_kind = config.model.get("kind", "rule")
    theirs = {key: keys[key] for key in keys.keys() - {"budget", "budget_scope"}}
    tenants = {
        name: msgspec.structs.replace(
            override,
            model=_overridden(override.model, default_kind, theirs, config.model | override.model),
            challengers=None if override.challengers is None else override.challengers | added,
        )
        for name, override in config.tenants.items()
    }
    model = _overridden(config.model, default_kind, keys, config.model)
    return msgspec.structs.replace(
        config, model=model, challengers=config.challengers | added, tenants=tenants
    )


def _overridden(
    model: dict[str, Any], kind: str, keys: dict[str, Any], inherited: dict[str, Any]
) -> dict[str, Any]:
    if keys.get("kind", model.get("kind", kind)) != model.get("kind", kind):
        model = {key: model[key] for key in model.keys() & {"rule", *Policy.__struct_fields__}}
    model = model | keys
    for key in keys.keys() & {"exclude", "exclude_from_rules"}:
        model[key] = [*inherited.get(key, ()), *keys[key]]
    if "costs" in keys:
        model["costs"] = inherited.get("costs", {}) | keys["costs"]
    return model
