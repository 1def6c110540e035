"""Mergeable models that neither classify nor give a density, one to a file."""

from redraft.algebra.registry import exporter

__getattr__ = exporter(__name__)
