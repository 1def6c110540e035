"""The `input` section: how a team's own messages are read."""

from redraftd.config.section import Section


class Input(Section):
    pass
