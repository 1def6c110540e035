"""The configuration file."""

from redraftd.config.file import Config, load, parse

__all__ = ["Config", "load", "parse"]
