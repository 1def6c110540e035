"""The `metrics` section."""

from redraftd.config.section import Section


class Metrics(Section):
    pass
