"""The `labels` section: how long records wait for their labels, and what is assumed of those that get none."""

from redraftd.config.section import Section


class Labels(Section):
    pass
