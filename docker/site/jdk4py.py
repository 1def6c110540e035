"""Stands in for the Java runtime, so that a command that needs it says so."""

from redraft.errors import RedraftError

raise RedraftError("The image has no local broker. Use docker/compose.yaml, or install Redraft with pip.")
