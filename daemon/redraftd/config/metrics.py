"""The `metrics` section."""

from typing import Annotated

from msgspec import Meta

from redraftd.config.section import Section


class Metrics(Section):
    tenants: Annotated[int, Meta(ge=0, le=10_000)] = 100  # that get series of their own, per worker
    watch: tuple[str, ...] = ()  # the first in line for those places

    def __post_init__(self) -> None:
        if len(self.watch) > self.tenants:
            raise ValueError(f"watch names {len(self.watch)} tenants, so raise tenants to at least that")
