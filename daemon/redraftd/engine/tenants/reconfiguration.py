"""Which setup each tenant gets when the configuration changes."""

from typing import Any

import msgspec

from redraftd.config.model import Setup
from redraftd.engine.events import Configure
from redraftd.engine.tenants.models import TenantModels

_key = msgspec.json.Encoder().encode


def moves(models: TenantModels, old: Configure) -> list[tuple[int, Setup]]:
    """The tenants that must change to follow the settings that have replaced the `old` ones."""
    new, rows, found = models.settings, models.tenants.used, []
    named = old.overrides.keys() | new.overrides.keys()
    is_same_file = (old.default, old.overrides) == (new.default, new.overrides)
    learners = rows["learned"] > 0
    cases = list(zip(rows["group"].tolist(), rows["pinned"].tolist(), learners.tolist(), strict=True))
    decided: dict[tuple[Any, ...], Setup | None] = {}
    for name, tenant in models.tenants.numbers.items():
        if (case := (*cases[tenant], name in named and name)) not in decided:
            setup = _successor(models, tenant, old, is_same_file)
            decided[case] = None if _key(setup) == _key(models.group_of(tenant).setup) else setup
        if successor := decided[case]:
            found.append((tenant, successor))
    return found


def _successor(models: TenantModels, tenant: int, old: Configure, is_same_file: bool) -> Setup:
    name, row, succession = models.tenants.names[tenant], models.tenants.table[tenant], models.succession
    wanted, current, restart = models.wanted(name), models.group_of(tenant).setup, models.settings.restart
    main = wanted.learners["model"]
    goes_on = any(succession.same(learner, main) for learner in current.learners.values())
    keep = row["pinned"] or (row["learned"] and not goes_on and not restart)
    stays = is_same_file and not restart and not succession.same(current.learners["model"], main)
    untouched = wanted == old.overrides.get(name, old.default)
    if untouched and (keep or stays or main == current.learners["model"]):
        return succession.overruled(current, wanted)  # so an imported tenant keeps its own policy
    return succession.keeping_models(wanted, current) if keep else wanted


def is_outdated(models: TenantModels, tenant: int) -> bool:
    """Whether it kept a main model which the configuration no longer gives it."""
    wanted = models.wanted(models.tenants.names[tenant]).learners["model"]
    is_wanted = models.succession.same(models.group_of(tenant).main.learner, wanted)
    return not is_wanted and not models.tenants.table["pinned"][tenant]
